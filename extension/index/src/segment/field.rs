//! Reads one field: its sorted terms, each term's rows, and each row's terms.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::format::integers::{self, Order};
use crate::format::{Blobs, BlobsReader, Column, Store};
use crate::{Result, RowSet};

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub len: u32,
    pub terms: Blobs,
    /// The first term of each chunk of `terms`.
    pub guide: Blobs,
    /// A 16-bit hash of each term, the same in every segment.
    pub hashes: Column,
    /// How many rows list each term.
    pub counts: Column,
    /// Each term's rows. In the word field, a row stands once for each occurrence.
    pub postings: Blobs,
    /// Beside each occurrence of a word: its position times two, plus one in running text.
    pub positions: Option<Blobs>,
    pub listed: Listed,
}

/// The terms of each row that top-N lists count.
#[derive(Serialize, Deserialize)]
pub(super) enum Listed {
    /// The term's number plus one, or 0.
    One(Column),
    /// Where each row's distinct terms start, and all of them in a row.
    Few { starts: Column, terms: Column },
    /// The same for words, in a form of which one row's can be read alone.
    Many(Blobs),
}

#[derive(Clone, Copy)]
pub struct FieldIndex<'a> {
    layout: &'a Layout,
    store: &'a Store,
    rows: u32,
}

impl<'a> FieldIndex<'a> {
    pub(super) fn new(layout: &'a Layout, store: &'a Store, rows: u32) -> Self {
        FieldIndex { layout, store, rows }
    }

    pub fn len(&self) -> u32 {
        self.layout.len
    }

    /// Gives the term of each number.
    pub fn terms(&self) -> Result<BlobsReader<'a>> {
        self.layout.terms.reader(self.store)
    }

    /// The number of `term`, as a range that is empty if no row has it.
    pub fn find(&self, term: &[u8]) -> Result<Range<u32>> {
        let mut terms = self.terms()?;
        let first = self.count_while(&mut terms, |other| other < term)?;
        Ok(first..first + u32::from(first < self.len() && terms.get(first)? == term))
    }

    /// The numbers of the terms that begin with `prefix`.
    pub fn find_prefix(&self, prefix: &[u8]) -> Result<Range<u32>> {
        let mut terms = self.terms()?;
        let first = self.count_while(&mut terms, |term| term < prefix)?;
        Ok(first..self.count_while(&mut terms, |term| term < prefix || term.starts_with(prefix))?)
    }

    /// The numbers of the terms that sort before `term`.
    pub fn find_before(&self, term: &[u8]) -> Result<Range<u32>> {
        Ok(0..self.find(term)?.start)
    }

    /// How many terms pass a test that holds for a leading run of them.
    fn count_while(&self, terms: &mut BlobsReader, test: impl Fn(&[u8]) -> bool) -> Result<u32> {
        let search = |blobs: &mut BlobsReader, mut range: Range<u32>| -> Result<u32> {
            while !range.is_empty() {
                let middle = range.start.midpoint(range.end);
                range = if test(blobs.get(middle)?) {
                    middle + 1..range.end
                } else {
                    range.start..middle
                };
            }
            Ok(range.start)
        };
        match search(&mut self.layout.guide.reader(self.store)?, 0..terms.chunks() as u32)? {
            0 => Ok(0),
            chunks => {
                let range = terms.turn_to(chunks as usize - 1)?;
                search(terms, range)
            }
        }
    }

    /// The rows that have any of `terms`.
    pub fn rows_with(&self, terms: Range<u32>) -> Result<RowSet> {
        let mut set = RowSet::none(self.rows);
        self.for_each_postings(terms, |_, rows| rows.iter().for_each(|&row| set.insert(row)))?;
        Ok(set)
    }

    pub fn for_each_postings(
        &self,
        terms: Range<u32>,
        mut visit: impl FnMut(u32, &[u32]),
    ) -> Result<()> {
        let (mut postings, mut rows) = (self.layout.postings.reader(self.store)?, Vec::new());
        for term in terms {
            integers::read(postings.get(term)?, Order::Ascending, &mut rows);
            visit(term, &rows);
        }
        Ok(())
    }

    /// [`FieldIndex::for_each_postings`] for words, with the positions beside the rows.
    pub fn for_each_occurrences(
        &self,
        terms: Range<u32>,
        mut visit: impl FnMut(u32, &[u32], &[u32]) -> Result<()>,
    ) -> Result<()> {
        let mut postings = self.layout.postings.reader(self.store)?;
        let mut positions =
            self.layout.positions.as_ref().expect("words have positions").reader(self.store)?;
        let (mut rows, mut places) = (Vec::new(), Vec::new());
        for term in terms {
            integers::read(postings.get(term)?, Order::Ascending, &mut rows);
            integers::read(positions.get(term)?, Order::Any, &mut places);
            visit(term, &rows, &places)?;
        }
        Ok(())
    }

    /// Calls `visit` with each listed term of each of `rows`, and the row's place in `rows`.
    #[inline]
    pub fn for_each_listed(&self, rows: &[u32], mut visit: impl FnMut(usize, u32)) -> Result<()> {
        match &self.layout.listed {
            _ if self.len() == 0 => {}
            Listed::One(column) => {
                for (place, value) in column.gather(self.store, rows)?.into_iter().enumerate() {
                    if let Some(term) = value.checked_sub(1) {
                        visit(place, term);
                    }
                }
            }
            Listed::Few { starts, terms } => {
                let (places, numbers) = starts.expand(self.store, rows)?;
                let terms = terms.gather(self.store, &numbers)?;
                places.into_iter().zip(terms).for_each(|(place, term)| visit(place as usize, term));
            }
            Listed::Many(lists) => lists.for_each(self.store, rows, |place, list| {
                integers::read_deltas(list, 0).for_each(|term| visit(place, term));
            })?,
        }
        Ok(())
    }

    /// How many of all the segment's rows list each of `terms`, which ascend.
    pub fn counts(&self, terms: &[u32]) -> Result<Vec<u32>> {
        self.layout.counts.gather(self.store, terms)
    }

    pub fn all_counts(&self) -> Result<Vec<u32>> {
        self.layout.counts.read_all(self.store, self.len())
    }

    pub fn all_hashes(&self) -> Result<Vec<u32>> {
        self.layout.hashes.read_all(self.store, self.len())
    }

    /// The 16-bit hash of each of `terms`, which ascend.
    pub fn hashes(&self, terms: &[u32]) -> Result<Vec<u32>> {
        self.layout.hashes.gather(self.store, terms)
    }
}

/// The hash that [`FieldIndex::hashes`] gives for a term.
pub fn term_hash(term: &[u8]) -> u16 {
    xxhash_rust::xxh3::xxh3_64(term) as u16
}
