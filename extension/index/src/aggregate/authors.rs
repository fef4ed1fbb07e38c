//! Exact counts of distinct authors, for any number of groups of rows.
//!
//! When the authors do not fit in memory, each pass over the table takes one range of their hashes.

use std::ops::Range;

use super::MEMORY_BUDGET;
use super::top::HASHES;
use crate::interner::Interner;
use crate::segment::{Field, Segment};
use crate::{Result, RowSet};

pub struct DistinctAuthors {
    hashes: Range<u32>,
    overflowed: bool,
    authors: Interner,
    /// A group in the high half and an author in the low half; sorted and distinct up to `tidy`.
    pairs: Vec<u64>,
    tidy: usize,
    counts: Vec<u64>,
    scratch: Vec<u32>,
}

impl Default for DistinctAuthors {
    fn default() -> Self {
        let (authors, pairs, counts, scratch) = Default::default();
        DistinctAuthors {
            hashes: 0..HASHES as u32,
            overflowed: false,
            authors,
            pairs,
            tidy: 0,
            counts,
            scratch,
        }
    }
}

impl DistinctAuthors {
    pub fn count(&self, group: u32) -> u64 {
        self.counts.get(group as usize).copied().unwrap_or(0)
    }

    /// Adds rows to group 0, which must then be the only group.
    pub fn add_all(&mut self, segment: &Segment, rows: &RowSet) -> Result<()> {
        if !self.overflowed {
            let terms = segment.field(Field::Author).tally(rows, &mut self.scratch)?.terms;
            self.number(segment, &terms, |_, _| {})?;
            self.check_memory();
        }
        Ok(())
    }

    /// Adds `rows` to groups, given as pairs of a place in `rows` and a group.
    pub fn add(&mut self, segment: &Segment, rows: &[u32], members: &[(usize, u32)]) -> Result<()> {
        const NONE: u32 = u32::MAX;
        if self.overflowed {
            return Ok(());
        }
        let index = segment.field(Field::Author);
        let (mut terms, mut seen) = (vec![NONE; rows.len()], RowSet::none(index.len()));
        index.for_each_listed(rows, |place, term| terms[place] = term)?;
        members
            .iter()
            .map(|&(place, _)| terms[place])
            .filter(|&term| term != NONE)
            .for_each(|term| seen.insert(term));
        let mut numbers = vec![NONE; index.len() as usize];
        self.number(segment, &seen.to_vec(), |term, number| numbers[term as usize] = number)?;
        let start = self.pairs.len();
        for &(place, group) in members {
            if let Some(&number) =
                numbers.get(terms[place] as usize).filter(|&&number| number != NONE)
            {
                self.pairs.push(u64::from(group) << 32 | u64::from(number));
            }
        }
        self.pairs[start..].sort_unstable();
        if self.pairs.len() > 2 * self.tidy && self.memory() > MEMORY_BUDGET {
            self.tidy_up();
        }
        self.check_memory();
        Ok(())
    }

    /// Gives those of `terms` that belong to this pass a number that holds across segments.
    fn number(
        &mut self,
        segment: &Segment,
        terms: &[u32],
        mut numbered: impl FnMut(u32, u32),
    ) -> Result<()> {
        let index = segment.field(Field::Author);
        let mut texts = index.terms()?;
        for (&term, hash) in terms.iter().zip(index.hashes(terms)?) {
            if self.hashes.contains(&hash) {
                numbered(term, self.authors.intern(texts.get(term)?));
            }
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        self.authors.memory() + 8 * self.pairs.len()
    }

    fn tidy_up(&mut self) {
        // The stable sort merges the sorted runs that it finds.
        self.pairs.sort();
        self.pairs.dedup();
        self.tidy = self.pairs.len();
    }

    fn check_memory(&mut self) {
        self.overflowed =
            self.authors.memory() + 8 * self.tidy > MEMORY_BUDGET && self.hashes.len() > 1;
    }

    pub fn needs_another_pass(&mut self) -> bool {
        let Range { start, end } = self.hashes;
        if std::mem::take(&mut self.overflowed) {
            self.hashes = start..start.midpoint(end);
        } else {
            self.tidy_up();
            let groups = self
                .pairs
                .chunk_by(|a, b| a >> 32 == b >> 32)
                .map(|run| (run[0] >> 32, run.len() as u64));
            let ungrouped = self.pairs.is_empty().then_some((0, self.authors.len().into()));
            for (group, count) in groups.chain(ungrouped) {
                self.counts.resize(self.counts.len().max(group as usize + 1), 0);
                self.counts[group as usize] += count;
            }
            self.hashes = end..(2 * end - start).min(HASHES as u32);
        }
        (self.authors, self.pairs, self.tidy) = Default::default();
        !self.hashes.is_empty()
    }
}
