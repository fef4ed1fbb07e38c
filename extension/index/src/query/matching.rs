//! Evaluates a query on one segment.

use std::ops::Range;

use starling_text::sentiment::Label;

use super::{Pattern, Query};
use crate::segment::{Field, FieldIndex, Segment};
use crate::{Result, RowSet, interrupt};

impl Query {
    pub(crate) fn matches(&self, segment: &Segment) -> Result<RowSet> {
        interrupt::check();
        let mut rows = RowSet::all(segment.rows());
        match self {
            Query::All => {}
            Query::Term(field, pattern) => {
                let index = segment.field(*field);
                rows = index.rows_with(pattern.find(&index)?)?;
            }
            Query::Phrase(words) => rows = phrase(segment, words)?,
            Query::Sentiment(label) => keep_sentiment(segment, *label, &mut rows)?,
            Query::Located => rows.remove_range(segment.located()..segment.rows()),
            Query::Not(inner) => rows.subtract(&inner.matches(segment)?),
            Query::And(parts) => {
                // A column is read for each row that is left, so it comes last.
                let (columns, terms): (Vec<_>, Vec<_>) =
                    parts.iter().partition(|part| matches!(part, Query::Sentiment(_)));
                for part in terms.into_iter().chain(columns) {
                    match part {
                        _ if rows.is_empty() => break,
                        Query::Sentiment(label) => keep_sentiment(segment, *label, &mut rows)?,
                        _ => rows.intersect(&part.matches(segment)?),
                    }
                }
            }
            Query::Or(parts) => {
                rows = RowSet::none(segment.rows());
                for part in parts {
                    rows.unite(&part.matches(segment)?);
                }
            }
        }
        Ok(rows)
    }
}

impl Pattern {
    fn find(&self, index: &FieldIndex) -> Result<Range<u32>> {
        if self.is_prefix {
            index.find_prefix(self.text.as_bytes())
        } else {
            index.find(self.text.as_bytes())
        }
    }
}

fn keep_sentiment(segment: &Segment, label: Label, rows: &mut RowSet) -> Result<()> {
    let moods = segment.moods()?;
    let wanted: Vec<bool> =
        moods.scores.iter().map(|score| score.map(Label::of) == Some(label)).collect();
    let listed = rows.to_vec();
    for (&row, code) in listed.iter().zip(moods.codes(&listed)?) {
        rows.words_mut()[row as usize / 64] &= !(u64::from(!wanted[code as usize]) << (row % 64));
    }
    Ok(())
}

/// Where a word occurs, in order of row and then position.
#[derive(Default)]
struct Occurrences {
    rows: Vec<u32>,
    /// As stored: twice the position, and a flag.
    positions: Vec<u32>,
}

impl Occurrences {
    fn of(index: &FieldIndex, terms: Range<u32>) -> Result<Occurrences> {
        let (mut all, is_prefix) = (Occurrences::default(), terms.len() > 1);
        index.for_each_occurrences(terms, |_, rows, positions| {
            all.rows.extend_from_slice(rows);
            all.positions.extend_from_slice(positions);
            Ok(())
        })?;
        if is_prefix {
            let mut pairs: Vec<(u32, u32)> = all.rows.into_iter().zip(all.positions).collect();
            pairs.sort_unstable();
            (all.rows, all.positions) = pairs.into_iter().unzip();
        }
        Ok(all)
    }

    /// Each row, with where a phrase would start that has this word at `offset`.
    fn starts(&self, offset: u32) -> impl Iterator<Item = (u32, u32)> {
        let start =
            move |(&row, position): (&u32, &u32)| (row, (position >> 1).wrapping_sub(offset));
        self.rows.iter().zip(&self.positions).map(start)
    }

    /// Keeps the starts, which ascend, of phrases that have this word at `offset`.
    fn confirm(&self, offset: u32, starts: &mut Vec<(u32, u32)>) {
        const STRIDE: usize = 32;
        let mut at = 0;
        starts.retain(|&(row, start)| {
            let wanted = (row, start + offset);
            let place = |at: usize| Some((*self.rows.get(at)?, self.positions[at] >> 1));
            for stride in [STRIDE, 1] {
                while place(at + stride - 1).is_some_and(|place| place < wanted) {
                    at += stride;
                }
            }
            place(at) == Some(wanted)
        });
    }
}

fn phrase(segment: &Segment, words: &[Pattern]) -> Result<RowSet> {
    let (index, mut rows) = (segment.field(Field::Word), RowSet::none(segment.rows()));
    let terms = words.iter().map(|word| word.find(&index)).collect::<Result<Vec<_>>>()?;
    if terms.iter().any(Range::is_empty) {
        return Ok(rows);
    }
    // A bit for each row and start modulo four rules out nearly all of the second word's places.
    let first = Occurrences::of(&index, terms[0].clone())?;
    let (mut sieve, bit) = (RowSet::none(4 * segment.rows()), |(row, start)| 4 * row + start % 4);
    first.starts(0).for_each(|start| sieve.insert(bit(start)));
    let second = Occurrences::of(&index, terms[1].clone())?;
    let is_possible = |&start: &(u32, u32)| sieve.contains(bit(start)) && start.1 != u32::MAX;
    let mut starts: Vec<(u32, u32)> = second.starts(1).filter(is_possible).collect();

    first.confirm(0, &mut starts);
    for (offset, terms) in (0..).zip(terms).skip(2) {
        if !starts.is_empty() {
            Occurrences::of(&index, terms)?.confirm(offset, &mut starts);
        }
    }
    starts.into_iter().for_each(|(row, _)| rows.insert(row));
    Ok(rows)
}
