//! The rows' times: exactly, and as 16-bit ticks that answer nearly every question alone.

use serde::{Deserialize, Serialize};

use crate::format::{Column, ColumnReader, Keep, Section, SectionWriter, Store, StoreWriter};
use crate::row::{Span, Time};
use crate::row_set::{ones, take_below};
use crate::{Result, RowSet};

/// Ticks 0 and `LAST_TICK` stand for all that is earlier and later than the finite times.
const LAST_TICK: u16 = u16::MAX - 1;
pub const NO_TICK: u16 = u16::MAX;
pub const TICKS_PER_PERIOD: u16 = 60;
const PAGE_ROWS: u32 = 1 << 14;

const SECOND: i64 = 1_000_000;
/// Their periods are a minute, a quarter of an hour, an hour and a day, which calendars seldom cut.
const TICK_LENGTHS: [i64; 4] = [SECOND, 15 * SECOND, 60 * SECOND, 1440 * SECOND];

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub span: Span,
    has_nulls: bool,
    clock: Clock,
    ticks: Section,
    /// Every time is a multiple of this, and is stored divided by it.
    grain: i64,
    exact: Column,
}

/// Tick 1 starts at `origin`.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Clock {
    origin: Time,
    tick: i64,
}

impl Clock {
    /// The finest clock whose ticks reach over `finite`.
    fn fitting(finite: Span) -> Clock {
        let finite = if finite.is_empty() { Span::from(0) } else { finite };
        let longer = std::iter::successors(Some(TICK_LENGTHS[3]), |tick| Some(tick * 8));
        let clock =
            |tick| Clock { origin: finite.first - finite.first.rem_euclid(tick * 60), tick };
        let mut clocks = TICK_LENGTHS.into_iter().chain(longer).map(clock);
        clocks.find(|clock| clock.tick_of(finite.last) < LAST_TICK).expect("the lengths never end")
    }

    fn tick_of(self, time: Time) -> u16 {
        match time {
            Time::MAX => LAST_TICK,
            _ if time < self.origin => 0,
            _ => (time.abs_diff(self.origin) / self.tick as u64 + 1).min(LAST_TICK.into()) as u16,
        }
    }

    fn span_of(self, tick: u16) -> Span {
        let start = |tick: u16| {
            self.origin
                .saturating_add_unsigned((self.tick as u64).saturating_mul((tick - 1).into()))
        };
        Span {
            first: if tick == 0 { Time::MIN } else { start(tick) },
            last: if tick >= LAST_TICK { Time::MAX } else { start(tick + 1) - 1 },
        }
    }
}

const SIGN: u64 = 1 << 63;

impl Layout {
    /// Also returns each row's tick.
    pub fn write(times: &[Option<Time>], store: &mut StoreWriter) -> (Layout, Vec<u16>) {
        let known = || times.iter().flatten().copied();
        let clock = Clock::fitting(Span::of(
            known().filter(|&time| time != Time::MIN && time != Time::MAX),
        ));
        let ticks: Vec<u16> =
            times.iter().map(|time| time.map_or(NO_TICK, |time| clock.tick_of(time))).collect();
        let mut section = SectionWriter::default();
        for page in ticks.chunks(PAGE_ROWS as usize) {
            section.chunk(|out| {
                out.extend(page.iter().flat_map(|tick| tick.to_le_bytes()));
                out.resize(out.len() + (page.len().next_multiple_of(64) - page.len()) * 2, 0);
            });
        }
        let span = Span::of(known());
        let divides_all = |grain: &i64| known().all(|time| time % grain == 0);
        let grain = [SECOND, 1000].into_iter().find(divides_all).unwrap_or(1);
        let stored = times.iter().map(|time| (time.unwrap_or(span.first) / grain) as u64 ^ SIGN);
        let exact = Column::write(stored, Keep::No, store);
        let has_nulls = times.contains(&None);
        (
            Layout { span, has_nulls, clock, ticks: store.add(section, Keep::Yes), grain, exact },
            ticks,
        )
    }
}

pub struct Times<'a> {
    layout: &'a Layout,
    store: &'a Store,
    exact: ColumnReader<'a>,
}

impl<'a> Times<'a> {
    pub(super) fn new(layout: &'a Layout, store: &'a Store) -> Self {
        Times { layout, store, exact: layout.exact.reader(store) }
    }

    pub fn has_nulls(&self) -> bool {
        self.layout.has_nulls
    }

    pub fn tick_of(&self, time: Time) -> u16 {
        self.layout.clock.tick_of(time)
    }

    pub fn span_of(&self, tick: u16) -> Span {
        self.layout.clock.span_of(tick)
    }

    /// The ticks that lie wholly within `span`.
    pub fn ticks_within(&self, span: Span) -> std::ops::Range<u16> {
        let (first, last) = (self.tick_of(span.first), self.tick_of(span.last));
        first + u16::from(self.span_of(first).first < span.first)
            ..last + u16::from(self.span_of(last).last <= span.last)
    }

    /// The time of a row that has one.
    pub fn exact(&mut self, row: u32) -> Result<Time> {
        Ok((self.exact.get(row)? ^ SIGN) as i64 * self.layout.grain)
    }

    pub fn get(&mut self, row: u32, tick: u16) -> Result<Option<Time>> {
        (tick != NO_TICK).then(|| self.exact(row)).transpose()
    }

    /// The ticks of `rows`, which ascend.
    pub fn ticks(&self, mut rows: &[u32]) -> Result<Vec<u16>> {
        let mut ticks = Vec::with_capacity(rows.len());
        while let Some(row) = rows.first() {
            let page = self.store.chunk(self.layout.ticks, (row / PAGE_ROWS) as usize)?;
            let page = page.as_chunks::<2>().0;
            let on_page = take_below(&mut rows, (row / PAGE_ROWS + 1) * PAGE_ROWS);
            ticks.extend(
                on_page.iter().map(|row| u16::from_le_bytes(page[(row % PAGE_ROWS) as usize])),
            );
        }
        Ok(ticks)
    }

    /// Keeps the rows whose time is in `span`.
    pub fn keep_within(&mut self, span: Span, rows: &mut RowSet) -> Result<()> {
        if span.contains(self.layout.span) && !self.layout.has_nulls {
            return Ok(());
        }
        let touched = self.tick_of(span.first)..self.tick_of(span.last) + 1;
        let within = self.ticks_within(span);
        for (number, words) in rows.words_mut().chunks_mut(PAGE_ROWS as usize / 64).enumerate() {
            if words.iter().all(|&word| word == 0) {
                continue;
            }
            let page = self.store.chunk(self.layout.ticks, number)?;
            let groups = page.as_chunks::<2>().0.as_chunks::<64>().0;
            for (index, (word, ticks)) in
                words.iter_mut().zip(groups).enumerate().filter(|(_, (word, _))| **word != 0)
            {
                *word &= mask_within(ticks, &touched);
                let doubtful =
                    if within == touched { 0 } else { *word & !mask_within(ticks, &within) };
                for bit in ones(doubtful) {
                    if !span.contains(
                        self.exact(number as u32 * PAGE_ROWS + index as u32 * 64 + bit)?.into(),
                    ) {
                        *word &= !(1 << bit);
                    }
                }
            }
        }
        Ok(())
    }
}

/// A bit for each tick that is in `range`, in a form that compiles to vector instructions.
#[inline]
fn mask_within(ticks: &[[u8; 2]; 64], range: &std::ops::Range<u16>) -> u64 {
    /// Moves the low bit of each byte into the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let len = range.end.saturating_sub(range.start);
    let flags: [u8; 64] = std::array::from_fn(|i| {
        u8::from(u16::from_le_bytes(ticks[i]).wrapping_sub(range.start) < len)
    });
    let eights = flags.as_chunks::<8>().0;
    u64::from_le_bytes(std::array::from_fn(|i| {
        (u64::from_le_bytes(eights[i]).wrapping_mul(GATHER) >> 56) as u8
    }))
}
