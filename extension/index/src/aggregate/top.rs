//! The exact commonest values of a field.
//!
//! Reading the text of every term would cost more than counting them. So counts are first added
//! up by the terms' 16-bit hashes, which bounds each value's count from above; texts are then read
//! only for the heaviest hashes, in rounds, until no hash that is left could make the list.

use std::cmp::Reverse;
use std::rc::Rc;

use super::{Collector, MEMORY_BUDGET, View};
use crate::interner::Interner;
use crate::segment::{Field, Segment, Tally, shown};
use crate::{Result, RowSet, interrupt};

pub(super) const HASHES: usize = 1 << 16;

/// About what a round holds for each value that it reads.
const BYTES_PER_VALUE: usize = 64;

/// One segment's counts, with the hash of each term.
struct Counted {
    segment: Rc<Segment>,
    tally: Tally,
    hashes: Vec<u32>,
}

pub struct Top {
    field: Field,
    max_rows: usize,
    scratch: Vec<u32>,
    /// By hash: the sum of the counts that are not yet in `best`, and how many terms they are.
    unread: Vec<(u64, u32)>,
    /// All segments' counts while they fit; otherwise each round is a pass over the table.
    held: Option<Vec<Counted>>,
    held_bytes: usize,
    round: Option<Round>,
    best: Vec<(String, u64)>,
}

/// Exact counts of all values that have certain hashes.
pub(super) struct Round {
    wanted: RowSet,
    values: Interner,
    counts: Vec<u64>,
}

impl Round {
    pub fn new(hashes: impl IntoIterator<Item = u32>) -> Round {
        let mut wanted = RowSet::none(HASHES as u32);
        hashes.into_iter().for_each(|hash| wanted.insert(hash));
        Round { wanted, values: Interner::default(), counts: Vec::new() }
    }

    pub fn add(
        &mut self,
        segment: &Segment,
        field: Field,
        tally: &Tally,
        hashes: &[u32],
    ) -> Result<()> {
        interrupt::check();
        let mut terms = segment.field(field).terms()?;
        for (place, _) in hashes.iter().enumerate().filter(|&(_, &hash)| self.wanted.contains(hash))
        {
            let value = self.values.intern(terms.get(tally.terms[place])?) as usize;
            self.counts.resize(self.values.len() as usize, 0);
            self.counts[value] += u64::from(tally.counts[place]);
        }
        Ok(())
    }

    pub fn counts(&self) -> impl Iterator<Item = (&[u8], u64)> {
        (0..).zip(&self.counts).map(|(value, &count)| (self.values.get(value), count))
    }
}

impl Top {
    pub fn new(field: Field, max_rows: usize) -> Top {
        let (scratch, best, unread) = (Vec::new(), Vec::new(), vec![(0, 0); HASHES]);
        Top {
            field,
            max_rows,
            scratch,
            unread,
            held: Some(Vec::new()),
            held_bytes: 0,
            round: None,
            best,
        }
    }

    /// Commonest first; equal counts in the order of their bytes.
    pub fn finish(self) -> Vec<(String, u64)> {
        self.best
    }

    /// The count that a value needs to enter the list.
    fn bar(&self) -> u64 {
        if self.best.len() < self.max_rows {
            1
        } else {
            self.best.last().map_or(u64::MAX, |&(_, count)| count)
        }
    }

    fn next_round(&mut self) -> Option<Round> {
        let bar = self.bar();
        let open = (0..).zip(&self.unread).filter(|(_, (total, _))| *total >= bar);
        let mut open: Vec<(Reverse<u64>, u32)> =
            open.map(|(hash, &(total, _))| (Reverse(total), hash)).collect();
        // Until the list is full there is no bar, and a few heavy hashes will set one.
        let opening = 2 * self.max_rows + 16;
        if self.best.len() < self.max_rows && open.len() > opening {
            open.select_nth_unstable(opening);
            open.truncate(opening);
        }
        open.sort_unstable();
        let mut bytes = 0;
        let hashes = open.into_iter().map_while(|(_, hash)| {
            (bytes < MEMORY_BUDGET).then(|| {
                bytes +=
                    std::mem::take(&mut self.unread[hash as usize]).1 as usize * BYTES_PER_VALUE;
                hash
            })
        });
        let round = Round::new(hashes);
        (bytes > 0).then_some(round)
    }

    fn close_round(&mut self, round: &Round) {
        let bar = self.bar();
        self.best.extend(
            round
                .counts()
                .filter(|&(_, count)| count >= bar)
                .map(|(term, count)| (shown(term), count)),
        );
        self.best.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        self.best.truncate(self.max_rows);
    }
}

impl Collector for Top {
    fn collect(&mut self, view: &View, rows: &RowSet) -> Result<()> {
        let index = view.segment.field(self.field);
        let tally = index.tally(rows, &mut self.scratch)?;
        let hashes = index.hashes(&tally.terms)?;
        if let Some(round) = &mut self.round {
            return round.add(&view.segment, self.field, &tally, &hashes);
        }
        for (&hash, &count) in hashes.iter().zip(&tally.counts) {
            let (total, terms) = &mut self.unread[hash as usize];
            *total += u64::from(count);
            *terms += 1;
        }
        self.held_bytes += 12 * hashes.len() + view.segment.fixed_memory();
        self.held.take_if(|_| self.held_bytes > MEMORY_BUDGET);
        if let Some(held) = &mut self.held {
            held.push(Counted { segment: view.segment.clone(), tally, hashes });
        }
        Ok(())
    }

    fn needs_another_pass(&mut self) -> Result<bool> {
        if let Some(round) = self.round.take() {
            self.close_round(&round);
        }
        while let Some(mut round) = self.next_round() {
            let Some(held) = &self.held else {
                self.round = Some(round);
                return Ok(true);
            };
            for Counted { segment, tally, hashes } in held {
                round.add(segment, self.field, tally, hashes)?;
            }
            self.close_round(&round);
        }
        Ok(false)
    }
}
