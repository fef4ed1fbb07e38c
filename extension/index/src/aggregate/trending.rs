//! Hashtags that a window of time has far more of than a baseline period would predict.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::tally::{ExactCounts, Tally};
use super::{Collector, Count, Table, Top, View, run, run_one};
use crate::filter::Filter;
use crate::row::Span;
use crate::segment::{Field, shown, term_hash};
use crate::{Error, Result, RowSet};

const MAX_CANDIDATES: usize = 1 << 19;

#[derive(Debug, Clone, PartialEq)]
pub struct Trend {
    /// The commonest spelling in the window.
    pub value: String,
    pub count: u64,
    /// The baseline's count, scaled by the matching posts in the window over those in the baseline.
    pub expected: f64,
    /// `(count - expected) / sqrt(expected + 1)`: Poisson standard deviations, damped for new tags.
    pub score: f64,
}

/// The highest scores first. With no posts in the baseline, a score is just the count.
pub fn trending(
    table: &dyn Table,
    window: &Filter,
    baseline: Span,
    max_rows: usize,
) -> Result<Vec<Trend>> {
    let baseline = Filter { during: Some(baseline), ..window.clone() };
    // A score is never above its count, so only the commonest hashtags are candidates.
    let mut candidates =
        if baseline.during.is_some_and(Span::is_empty) { max_rows + 1 } else { 200 * max_rows + 1 };
    loop {
        candidates = candidates.min(MAX_CANDIDATES);
        let (mut top, mut posts) = (Top::new(Field::Hashtag, candidates), Count::default());
        run(table, vec![(window, &mut top), (window, &mut posts)])?;
        let top = top.finish();
        let hashes = top.iter().map(|(tag, _)| term_hash(tag.as_bytes()).into());
        let before = run_one(
            table,
            &baseline,
            Baseline { counts: ExactCounts::new(hashes), posts: 0, scratch: Vec::new() },
        )?;
        let counts_before: HashMap<&[u8], u64> = before.counts.iter().collect();

        let highest_unseen =
            top.get(candidates - 1).map_or(f64::NEG_INFINITY, |&(_, count)| count as f64);
        let score = |(value, count): (String, u64)| {
            let count_before = counts_before.get(value.as_bytes()).copied().unwrap_or(0);
            let expected = count_before as f64 * posts.0 as f64 / before.posts.max(1) as f64;
            Trend {
                value,
                count,
                expected,
                score: (count as f64 - expected) / (expected + 1.0).sqrt(),
            }
        };
        let mut trends: Vec<Trend> = top.into_iter().map(score).collect();
        // Stable, so equal scores stay in order of count and then name, and unseen tags lose ties.
        trends.sort_by(|a, b| b.score.total_cmp(&a.score));
        trends.truncate(max_rows);
        if trends.last().is_none_or(|last| last.score >= highest_unseen) {
            let spellings = vec![BTreeMap::new(); trends.len()];
            return Ok(run_one(table, window, Spellings { trends, spellings })?.finish());
        }
        if candidates == MAX_CANDIDATES {
            let advice = "ask for fewer rows or a shorter window";
            return Err(Error::Limit(format!(
                "trending would have to rank more than {MAX_CANDIDATES} hashtags; {advice}"
            )));
        }
        // Counts fall about as one over the rank, which tells how far down the list to go.
        let lowest_kept = trends.last().map_or(1.0, |last| last.score.max(1.0));
        candidates *= (1.5 * highest_unseen / lowest_kept).clamp(2.0, 1000.0) as usize;
    }
}

struct Baseline {
    counts: ExactCounts,
    posts: u64,
    scratch: Vec<u32>,
}

impl Collector for Baseline {
    fn collect(&mut self, view: &View, rows: &RowSet) -> Result<()> {
        self.posts += u64::from(rows.len());
        let index = view.segment.field(Field::Hashtag);
        self.counts.add(&index, &Tally::of(&index, rows, &mut self.scratch)?)
    }
}

struct Spellings {
    trends: Vec<Trend>,
    /// For each trend, the posts with each spelling other than the folded one.
    spellings: Vec<BTreeMap<String, u64>>,
}

impl Spellings {
    fn finish(mut self) -> Vec<Trend> {
        for (trend, spellings) in self.trends.iter_mut().zip(self.spellings) {
            let mut most = trend.count.saturating_sub(spellings.values().sum());
            for (spelling, count) in spellings {
                if count > most {
                    (trend.value, most) = (spelling, count);
                }
            }
        }
        self.trends
    }
}

impl Collector for Spellings {
    fn collect(&mut self, view: &View, rows: &RowSet) -> Result<()> {
        let index = view.segment.field(Field::Spelling);
        let mut terms = index.terms()?;
        for (trend, spellings) in self.trends.iter().zip(&mut self.spellings) {
            let mut counts = Vec::new();
            index.for_each_postings(
                index.find_prefix(&[trend.value.as_bytes(), &[0]].concat())?,
                |term, postings| {
                    counts.push((
                        term,
                        postings.chunk_by(u32::eq).filter(|run| rows.contains(run[0])).count()
                            as u64,
                    ));
                },
            )?;
            for (term, count) in counts {
                *spellings.entry(shown(terms.get(term)?)).or_default() += count;
            }
        }
        Ok(())
    }
}
