//! Gathers one field's terms row by row, and inverts them into the stored form.

use starling_text::is_stop_word;

use super::field::{Layout, Listed, term_hash};
use super::{Field, Segment};
use crate::format::integers::{self, Order};
use crate::format::{BlobsWriter, Column, Keep, StoreWriter};
use crate::interner::Interner;
use crate::{Result, interrupt};

/// Bytes in a chunk. Rows' words are probed by the thousand, so theirs are the smallest.
const TERMS_CHUNK: usize = 1900;
const WORDS_CHUNK: usize = 400;

pub(super) struct FieldBuilder {
    field: Field,
    terms: Interner,
    /// Each occurrence, in order: the term's number times two, plus one if top-N lists count it.
    tokens: Vec<u32>,
    /// Where each row's tokens start, and where the last row's end.
    starts: Vec<u32>,
}

impl FieldBuilder {
    pub fn new(field: Field) -> FieldBuilder {
        FieldBuilder { field, terms: Interner::default(), tokens: Vec::new(), starts: vec![0] }
    }

    #[inline]
    pub fn push(&mut self, term: &[u8], listed: bool) {
        self.tokens.push(self.terms.intern(term) << 1 | u32::from(listed));
    }

    pub fn end_row(&mut self) {
        self.starts.push(self.tokens.len() as u32);
    }

    pub fn row(&self, row: u32) -> &[u32] {
        &self.tokens[self.starts[row as usize] as usize..self.starts[row as usize + 1] as usize]
    }

    /// A row's terms, each with whether it is listed.
    pub fn terms_of(&self, row: u32) -> impl Iterator<Item = (&[u8], bool)> {
        self.row(row).iter().map(|token| (self.terms.get(token >> 1), token & 1 == 1))
    }

    /// What the field adds to a builder's memory, in units of about one word's share.
    pub fn load(&self) -> usize {
        self.tokens.len().max(self.terms.memory() / 8)
    }

    /// Adds `rows` of a segment without tokenising their text again.
    pub fn absorb(&mut self, segment: &Segment, rows: &[u32]) -> Result<()> {
        if self.field == Field::Word {
            return self.absorb_words(segment, rows);
        }
        let index = segment.field(self.field);
        let (mut listed, mut used) = (Vec::new(), vec![None; index.len() as usize]);
        index.for_each_listed(rows, |place, term| {
            listed.push((place as u32, term));
            used[term as usize] = Some(0);
        })?;
        let mut terms = index.terms()?;
        for (term, number) in used.iter_mut().enumerate() {
            if let Some(number) = number {
                *number = self.terms.intern(terms.get(term as u32)?);
            }
        }
        let mut listed = listed.into_iter().peekable();
        for place in 0..rows.len() as u32 {
            while let Some((_, term)) = listed.next_if(|&(at, _)| at == place) {
                self.tokens.extend(used[term as usize].map(|number| number << 1 | 1));
            }
            self.end_row();
        }
        Ok(())
    }

    fn absorb_words(&mut self, segment: &Segment, rows: &[u32]) -> Result<()> {
        const LEFT_OUT: u32 = u32::MAX;
        let mut starts = vec![LEFT_OUT; segment.rows() as usize];
        for (&row, words) in rows.iter().zip(segment.word_counts(rows)?) {
            starts[row as usize] = self.tokens.len() as u32;
            self.tokens.resize(self.tokens.len() + words as usize, 0);
            self.end_row();
        }
        let index = segment.field(Field::Word);
        let mut terms = index.terms()?;
        index.for_each_occurrences(0..index.len(), |term, rows, positions| {
            // A term that only deleted rows had must leave the index with them.
            if rows.iter().any(|&row| starts[row as usize] != LEFT_OUT) {
                let number = self.terms.intern(terms.get(term)?);
                for (&row, position) in rows.iter().zip(positions) {
                    if starts[row as usize] != LEFT_OUT {
                        self.tokens[(starts[row as usize] + (position >> 1)) as usize] =
                            number << 1 | position & 1;
                    }
                }
            }
            Ok(())
        })
    }

    /// Writes the field with its rows in `order`.
    pub fn write(mut self, order: &[u32], store: &mut StoreWriter) -> Layout {
        let sorted = self.terms.sorted();
        let (mut terms, mut guide) = (BlobsWriter::new(TERMS_CHUNK), BlobsWriter::new(usize::MAX));
        let mut hashes = Vec::with_capacity(sorted.len());
        let mut renumbered = vec![0; sorted.len()];
        for (number, &old) in sorted.iter().enumerate() {
            let term = self.terms.get(old);
            if terms.push(|out| out.extend_from_slice(term)) {
                guide.push(|out| out.extend_from_slice(term));
            }
            hashes.push(term_hash(term));
            let is_stop = self.field == Field::Word && str::from_utf8(term).is_ok_and(is_stop_word);
            renumbered[old as usize] = (number as u32) << 1 | u32::from(!is_stop);
        }
        self.terms = Interner::default();

        self.reorder(order, &renumbered);
        let (listed, counts) = self.write_listed(sorted.len(), store);
        let (postings, positions) = self.invert(sorted.len());
        Layout {
            len: sorted.len() as u32,
            terms: terms.finish(Keep::Yes, store),
            guide: guide.finish(Keep::Yes, store),
            hashes: Column::write(hashes.into_iter().map(u64::from), Keep::Yes, store),
            counts: Column::write(counts.into_iter().map(u64::from), Keep::Yes, store),
            postings: postings.finish(Keep::No, store),
            positions: positions.map(|positions| positions.finish(Keep::No, store)),
            listed,
        }
    }

    /// Puts the rows in `order`, and turns each token into its term's final number times four,
    /// plus two unless it is a stop word, plus its own low bit. All later passes read in sequence.
    fn reorder(&mut self, order: &[u32], renumbered: &[u32]) {
        let (mut tokens, mut starts) = (Vec::with_capacity(self.tokens.len()), vec![0]);
        for &row in if renumbered.is_empty() { &[] } else { order } {
            tokens.extend_from_slice(self.row(row));
            starts.push(tokens.len() as u32);
        }
        tokens
            .iter_mut()
            .for_each(|token| *token = renumbered[(*token >> 1) as usize] << 1 | *token & 1);
        (self.tokens, self.starts) = (tokens, starts);
    }

    fn rows(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.starts.len() as u32 - 1).map(|row| self.row(row))
    }

    /// Writes each row's listed terms, and returns how many rows list each term.
    fn write_listed(&self, terms: usize, store: &mut StoreWriter) -> (Listed, Vec<u32>) {
        let mut counts = vec![0; terms];
        if self.field.is_single_valued() {
            self.tokens.iter().for_each(|token| counts[(token >> 2) as usize] += 1);
            let values =
                self.rows().map(|row| row.first().map_or(0, |token| u64::from(token >> 2) + 1));
            return (Listed::One(Column::write(values, Keep::Yes, store)), counts);
        }
        let (mut lists, mut list) = (BlobsWriter::new(WORDS_CHUNK), Vec::new());
        let (mut starts, mut flat) = (vec![0], Vec::new());
        for row in self.rows() {
            list.clear();
            list.extend(row.iter().filter(|&token| token & 3 == 3).map(|token| token >> 2));
            list.sort_unstable();
            list.dedup();
            list.iter().for_each(|&term| counts[term as usize] += 1);
            if self.field == Field::Word {
                lists.push(|out| integers::write_deltas(&list, 0, out));
            } else {
                flat.extend_from_slice(&list);
                starts.push(flat.len() as u32);
            }
        }
        if self.field == Field::Word {
            return (Listed::Many(lists.finish(Keep::No, store)), counts);
        }
        let [starts, terms] = [starts, flat]
            .map(|values| Column::write(values.into_iter().map(u64::from), Keep::Yes, store));
        (Listed::Few { starts, terms }, counts)
    }

    /// Sorts the occurrences by term, by counting: each term's rows, and for words its positions.
    fn invert(mut self, terms: usize) -> (BlobsWriter, Option<BlobsWriter>) {
        let mut next = vec![0u32; terms];
        self.tokens.iter().for_each(|token| next[(token >> 2) as usize] += 1);
        next.iter_mut().fold(0, |start, slot| start + std::mem::replace(slot, start));
        let mut occurrences = vec![(0, 0); self.tokens.len()];
        for (number, row) in self.rows().enumerate() {
            interrupt::check_at(number);
            for (position, token) in row.iter().enumerate() {
                let slot = &mut next[(token >> 2) as usize];
                occurrences[*slot as usize] = (number as u32, (position as u32) << 1 | token & 1);
                *slot += 1;
            }
        }
        self.tokens = Vec::new();

        let mut postings = BlobsWriter::new(TERMS_CHUNK);
        let mut positions = (self.field == Field::Word).then(|| BlobsWriter::new(TERMS_CHUNK));
        let (mut start, mut values) = (0, Vec::new());
        for end in next {
            let of_term = &occurrences[start..end as usize];
            values.clear();
            values.extend(of_term.iter().map(|&(row, _)| row));
            postings.push(|out| integers::write(&values, Order::Ascending, out));
            if let Some(positions) = &mut positions {
                values.clear();
                values.extend(of_term.iter().map(|&(_, position)| position));
                positions.push(|out| integers::write(&values, Order::Any, out));
            }
            start = end as usize;
        }
        (postings, positions)
    }
}
