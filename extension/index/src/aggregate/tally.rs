//! How many of some rows of a segment list each term of a field.

use crate::interner::Interner;
use crate::segment::FieldIndex;
use crate::{Result, RowSet, interrupt};

/// Terms' hashes are below this.
pub const HASHES: usize = 1 << 16;

pub struct Tally {
    /// Ascending, each with its count and its hash.
    terms: Vec<u32>,
    counts: Vec<u32>,
    hashes: Vec<u32>,
    /// The counts are of the other rows, and are to be taken from the segment's own.
    is_complement: bool,
}

impl Tally {
    /// `zeros` is scratch space, and is left as all zeros.
    pub fn of(index: &FieldIndex, rows: &RowSet, zeros: &mut Vec<u32>) -> Result<Tally> {
        interrupt::check();
        let missing = rows.few_missing();
        let counted = missing.as_ref().unwrap_or(rows).to_vec();
        let mut listed = Vec::with_capacity(counted.len());
        index.for_each_listed(&counted, |_, term| listed.push(term))?;
        let (terms, counts): (Vec<u32>, Vec<u32>) = if listed.len() < index.len() as usize / 64 {
            radsort::sort(&mut listed);
            listed.chunk_by(u32::eq).map(|run| (run[0], run.len() as u32)).unzip()
        } else {
            zeros.resize(zeros.len().max(index.len() as usize), 0);
            let mut seen = RowSet::none(index.len());
            for term in listed {
                zeros[term as usize] += 1;
                seen.insert(term);
            }
            let terms = seen.to_vec();
            let counts =
                terms.iter().map(|&term| std::mem::take(&mut zeros[term as usize])).collect();
            (terms, counts)
        };
        Ok(Tally { hashes: index.hashes(&terms)?, terms, counts, is_complement: missing.is_some() })
    }

    pub fn memory(&self) -> usize {
        12 * self.terms.len()
    }

    /// The count of every term, for a complement.
    fn all_counts(&self, index: &FieldIndex) -> Result<Vec<u32>> {
        let mut counts = index.all_counts()?;
        self.terms
            .iter()
            .zip(&self.counts)
            .for_each(|(&term, count)| counts[term as usize] -= count);
        Ok(counts)
    }

    /// The terms whose count is not zero.
    pub fn into_terms(self, index: &FieldIndex) -> Result<Vec<u32>> {
        if !self.is_complement {
            return Ok(self.terms);
        }
        let counts = self.all_counts(index)?;
        Ok((0..index.len()).filter(|&term| counts[term as usize] > 0).collect())
    }

    /// Calls `visit` with the hash and the count of each term, in no order. A count may be zero.
    #[inline]
    pub fn for_each_hash(&self, index: &FieldIndex, mut visit: impl FnMut(u32, u32)) -> Result<()> {
        let mut visit_all = |hashes: &[u32], counts: &[u32]| {
            hashes.iter().zip(counts).for_each(|(&hash, &count)| visit(hash, count));
        };
        match self.is_complement {
            true => visit_all(&index.all_hashes()?, &self.all_counts(index)?),
            false => visit_all(&self.hashes, &self.counts),
        }
        Ok(())
    }

    /// The terms whose hash is wanted, ascending, with their counts.
    fn with_hashes(&self, index: &FieldIndex, wanted: &RowSet) -> Result<Vec<(u32, u32)>> {
        let places = |hashes: &[u32]| -> Vec<u32> {
            (0..)
                .zip(hashes)
                .filter(|&(_, &hash)| wanted.contains(hash))
                .map(|(place, _)| place)
                .collect()
        };
        if !self.is_complement {
            let listed = |place: u32| (self.terms[place as usize], self.counts[place as usize]);
            return Ok(places(&self.hashes).into_iter().map(listed).collect());
        }
        let terms = places(&index.all_hashes()?);
        let missing =
            |term: u32| self.terms.binary_search(&term).map_or(0, |place| self.counts[place]);
        Ok(terms
            .iter()
            .zip(index.counts(&terms)?)
            .map(|(&term, all)| (term, all - missing(term)))
            .collect())
    }
}

/// Exact counts, across segments, of all terms that have certain hashes.
pub struct ExactCounts {
    wanted: RowSet,
    terms: Interner,
    counts: Vec<u64>,
}

impl ExactCounts {
    pub fn new(hashes: impl IntoIterator<Item = u32>) -> ExactCounts {
        let mut wanted = RowSet::none(HASHES as u32);
        hashes.into_iter().for_each(|hash| wanted.insert(hash));
        ExactCounts { wanted, terms: Interner::default(), counts: Vec::new() }
    }

    pub fn add(&mut self, index: &FieldIndex, tally: &Tally) -> Result<()> {
        interrupt::check();
        let mut texts = index.terms()?;
        for (term, count) in
            tally.with_hashes(index, &self.wanted)?.into_iter().filter(|&(_, count)| count > 0)
        {
            let number = self.terms.intern(texts.get(term)?) as usize;
            self.counts.resize(self.terms.len() as usize, 0);
            self.counts[number] += u64::from(count);
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        (0..).zip(&self.counts).map(|(number, &count)| (self.terms.get(number), count))
    }
}
