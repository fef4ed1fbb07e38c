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

/// Narrows the places where the phrase could start, word by word.
fn phrase(segment: &Segment, words: &[Pattern]) -> Result<RowSet> {
    let index = segment.field(Field::Word);
    let terms = words.iter().map(|word| word.find(&index)).collect::<Result<Vec<_>>>()?;
    if terms.iter().any(Range::is_empty) {
        return Ok(RowSet::none(segment.rows()));
    }
    // The first word's rows alone thin out the second's, so its positions can wait until last.
    let mut rows = index.rows_with(terms[0].clone())?;
    let mut starts: Option<Vec<u64>> = None;
    for offset in (1..words.len()).chain([0]) {
        let mut found = Vec::new();
        index.for_each_occurrences(terms[offset].clone(), |_, term_rows, positions| {
            let mut len = found.len();
            found.resize(len + term_rows.len(), 0);
            for (&row, &position) in term_rows.iter().zip(positions) {
                // Counted from the phrase's end, so that it cannot be negative.
                found[len] = u64::from(row) << 32
                    | (u64::from(position >> 1) + (words.len() - offset) as u64);
                len += usize::from(rows.contains(row));
            }
            found.truncate(len);
            Ok(())
        })?;
        if terms[offset].len() > 1 {
            found.sort_unstable();
        }
        if let Some(earlier) = &starts {
            keep_common(&mut found, earlier);
        }
        rows = RowSet::none(segment.rows());
        found.iter().for_each(|start| rows.insert((start >> 32) as u32));
        if found.is_empty() {
            break;
        }
        starts = Some(found);
    }
    Ok(rows)
}

/// Keeps the values that `other` has too. Both lists ascend.
fn keep_common(values: &mut Vec<u64>, other: &[u64]) {
    let (mut read, mut other_read, mut len) = (0, 0, 0);
    while let (Some(&value), Some(&other_value)) = (values.get(read), other.get(other_read)) {
        values[len] = value;
        len += usize::from(value == other_value);
        read += usize::from(value <= other_value);
        other_read += usize::from(other_value <= value);
    }
    values.truncate(len);
}
