//! A segment: an immutable index of some rows of one partition, sorted by the Z-order of their
//! points so that every grid cell is one range of row numbers.

mod builder;
mod field;
mod field_builder;
mod moods;
mod points;
mod terms;
mod times;
mod tombstones;

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

pub use builder::{Builder, MAX_WEIGHT};
pub(crate) use field::{FieldIndex, term_hash};
pub use moods::Mood;
pub(crate) use moods::{Moods, Summary};
pub(crate) use points::Points;
pub use terms::Field;
pub(crate) use terms::{label_prefix, region_prefix, shown};
pub(crate) use times::{NO_TICK, TICKS_PER_PERIOD, Times};
pub use tombstones::{Tombstone, Tombstones};

use crate::format::{Column, ColumnReader, Source, Store};
use crate::row::{RowId, Span};
use crate::{Result, RowSet};

#[derive(Serialize, Deserialize)]
struct Header {
    rows: u32,
    addresses: Column,
    writers: Column,
    writer_range: (u32, u32),
    /// Characters of text plus one, or 0 for no text.
    lengths: Counter,
    /// Positions in the text.
    words: Counter,
    times: times::Layout,
    points: points::Layout,
    moods: moods::Layout,
    fields: Vec<field::Layout>,
}

/// A column with its totals.
#[derive(Serialize, Deserialize)]
struct Counter {
    column: Column,
    total: u64,
    nonzero: u64,
}

pub struct Segment {
    store: Store,
    header: Header,
    /// What counts of distinct authors have learned of this segment's authors, and for which numbering.
    pub(crate) author_numbers: RefCell<(u64, Vec<u32>)>,
}

impl Segment {
    /// Reads the header alone; everything else is read when a query needs it.
    pub fn open(source: Box<dyn Source>) -> Result<Segment> {
        let (store, header) = Store::open(source)?;
        Ok(Segment { store, header, author_numbers: RefCell::default() })
    }

    /// The bytes that the segment holds in memory.
    pub fn memory(&self) -> usize {
        let header = size_of::<Header>() + size_of_val(self.header.fields.as_slice());
        header + self.store.memory() + 4 * self.author_numbers.borrow().1.len()
    }

    /// The part of [`Segment::memory`] that sweeping cannot free.
    pub fn fixed_memory(&self) -> usize {
        self.store.source_memory()
    }

    /// Frees what was not used since the previous sweep.
    pub fn sweep(&self) {
        self.store.sweep();
    }

    /// Reads every chunk, to check its checksum.
    pub fn check(&self) -> Result<()> {
        self.store.check()
    }

    pub fn rows(&self) -> u32 {
        self.header.rows
    }

    pub fn span(&self) -> Span {
        self.header.times.span
    }

    pub(crate) fn field(&self, field: Field) -> FieldIndex<'_> {
        FieldIndex::new(&self.header.fields[field as usize], &self.store, self.rows())
    }

    pub(crate) fn times(&self) -> Times<'_> {
        Times::new(&self.header.times, &self.store)
    }

    pub(crate) fn points(&self) -> Result<Points<'_>> {
        Points::new(&self.header.points, &self.store)
    }

    /// The number of rows that have a point. They come first.
    pub(crate) fn located(&self) -> u32 {
        self.header.points.located
    }

    pub(crate) fn moods(&self) -> Result<Moods<'_>> {
        Moods::new(&self.header.moods, &self.store)
    }

    pub(crate) fn ids(&self) -> Ids<'_> {
        Ids {
            addresses: self.header.addresses.reader(&self.store),
            writers: self.header.writers.reader(&self.store),
        }
    }

    /// Keeps the rows whose writer is from `first` to `last`, on the circle of transaction ids.
    pub(crate) fn keep_written(&self, first: u32, last: u32, rows: &mut RowSet) -> Result<()> {
        let wanted = |writer: u32| writer.wrapping_sub(first) <= last.wrapping_sub(first);
        let (least, greatest) = self.header.writer_range;
        if !wanted(least) && !(least..=greatest).contains(&first) {
            *rows = RowSet::none(self.rows());
        }
        let listed = rows.to_vec();
        for (row, writer) in listed.iter().zip(self.header.writers.gather(&self.store, &listed)?) {
            if !wanted(writer) {
                rows.remove(*row);
            }
        }
        Ok(())
    }

    /// The number of positions in the text of each of `rows`.
    pub(crate) fn word_counts(&self, rows: &[u32]) -> Result<Vec<u32>> {
        self.header.words.column.gather(&self.store, rows)
    }

    /// The positions in the texts of `rows`, in all.
    pub(crate) fn total_words(&self, rows: &RowSet) -> Result<u64> {
        Ok(self.sum(&self.header.words, rows)?.0)
    }

    /// The characters in the texts of `rows`, and how many of them have a text.
    pub(crate) fn total_length(&self, rows: &RowSet) -> Result<(u64, u64)> {
        let (total, texts) = self.sum(&self.header.lengths, rows)?;
        Ok((total - texts, texts))
    }

    /// The sum of a counter over `rows`, and how many of its terms are not zero.
    fn sum(&self, counter: &Counter, rows: &RowSet) -> Result<(u64, u64)> {
        let missing = rows.few_missing();
        let values =
            counter.column.gather(&self.store, &missing.as_ref().unwrap_or(rows).to_vec())?;
        let total: u64 = values.iter().map(|&value| u64::from(value)).sum();
        let nonzero = values.iter().filter(|&&value| value != 0).count() as u64;
        Ok(match missing {
            Some(_) => (counter.total - total, counter.nonzero - nonzero),
            None => (total, nonzero),
        })
    }
}

pub(crate) struct Ids<'a> {
    addresses: ColumnReader<'a>,
    writers: ColumnReader<'a>,
}

impl Ids<'_> {
    pub fn address(&mut self, row: u32) -> Result<u64> {
        self.addresses.get(row)
    }

    pub fn get(&mut self, row: u32) -> Result<RowId> {
        Ok(RowId { address: self.address(row)?, writer: self.writers.get(row)? as u32 })
    }
}
