//! `a.time`: Solr's range facet over time.

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::constraints::{Constraints, TimeRange};
use crate::facets::{self, Answers, Bucket, Request, Ticket, ValueCount};
use crate::filter::Selection;
use crate::problem::Problem;
use crate::values::{Bounded, Step, Unit, storable};

const DEFAULT_RANGE: TimeDelta = TimeDelta::days(90);
const MAX_BUCKETS: u32 = 10_000;

type BucketLimit = Bounded<0, MAX_BUCKETS>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TimeOptions {
    /// Above 0, asks for a timeline of roughly at most so many buckets
    #[serde(rename = "a.time.limit")]
    #[param(inline)]
    limit: Option<BucketLimit>,

    /// A bucket's length, such as PT1H, P1D, P1W, P1M or P1Y, in place of the one that the limit gives
    #[serde(rename = "a.time.gap")]
    #[param(value_type = Option<String>)]
    gap: Option<Step>,

    /// The range to divide, its end excluded; `q.time` or the last 90 days by default
    #[serde(rename = "a.time.filter")]
    #[param(value_type = Option<String>)]
    filter: Option<TimeRange>,
}

pub struct PendingTimeline {
    start: DateTime<Utc>,
    end: DateTime<Utc>,
    gap: Step,
    bucket_starts: Vec<DateTime<Utc>>,
    /// `None` when `q.time` leaves nothing of the range.
    buckets: Option<Ticket<Vec<Bucket>>>,
}

impl TimeOptions {
    pub fn add_to(
        &self,
        request: &mut Request,
        constraints: &Constraints,
    ) -> Result<Option<PendingTimeline>, Problem> {
        let Some(Bounded(limit @ 1..)) = self.limit else { return Ok(None) };
        let range = self.filter.or(constraints.time).unwrap_or_default();
        let now = Utc::now().trunc_subsecs(3);
        let end = range.end.unwrap_or(now.max(range.start.unwrap_or(now)));
        let start = range.start.unwrap_or(storable(end - DEFAULT_RANGE));
        let gap = in_weeks_if_whole(self.gap.unwrap_or_else(|| gap_for(end - start, limit)));
        let bucket_starts: Vec<_> = (0..=MAX_BUCKETS)
            .map_while(|steps| gap.after(start, steps).filter(|time| *time < end))
            .collect();
        if bucket_starts.len() > MAX_BUCKETS as usize {
            let detail =
                format!("the range has more than {MAX_BUCKETS} gaps of {}", gap.iso_8601());
            return Err(Problem::invalid("a.time.gap", detail));
        }

        let matches = constraints.selection();
        let from = matches.from.map_or(start, |from| from.max(start));
        let to = matches.to.map_or(end, |to| to.min(end));
        let buckets = (from < to).then(|| {
            let selection = Selection { from: Some(from), to: Some(to), ..matches };
            request.add_over(&selection, facets::timeline(gap).with("origin", start))
        });
        Ok(Some(PendingTimeline { start, end, gap, bucket_starts, buckets }))
    }
}

fn gap_for(range: TimeDelta, limit: u32) -> Step {
    let within = |count: i64, cap: u32| count < limit.min(cap).into();
    let (count, unit) = if within(range.num_hours(), 96) {
        (1, Unit::Hour)
    } else if within(range.num_days(), 28) {
        (1, Unit::Day)
    } else if within(range.num_weeks(), 100) {
        (1, Unit::Week)
    } else {
        ((range.num_days() as u32).div_ceil(limit).max(7), Unit::Day)
    };
    Step { count, unit }
}

fn in_weeks_if_whole(gap: Step) -> Step {
    if gap.unit == Unit::Day && gap.count.is_multiple_of(7) {
        Step { count: gap.count / 7, unit: Unit::Week }
    } else {
        gap
    }
}

#[derive(Serialize, ToSchema)]
pub struct Timeline {
    start: DateTime<Utc>,
    end: DateTime<Utc>,
    gap: String,
    /// Each bucket's start and count, zeros included.
    counts: Vec<ValueCount>,
}

impl PendingTimeline {
    /// The database has buckets only where `q.time` overlaps the range: the others are zero.
    pub fn finish(&self, answers: &Answers) -> Result<Timeline, Problem> {
        let zero = |start: &DateTime<Utc>| ValueCount {
            value: start.to_rfc3339_opts(SecondsFormat::AutoSi, true),
            count: 0,
        };
        let mut counts: Vec<ValueCount> = self.bucket_starts.iter().map(zero).collect();
        let buckets = self.buckets.as_ref().map(|ticket| answers.get(ticket)).transpose()?;
        for bucket in buckets.unwrap_or_default() {
            let place = self.bucket_starts.binary_search(&bucket.bucket.utc()).map_err(|_| {
                Problem::internal(format!(
                    "a time bucket starts at {}, off the gaps",
                    bucket.bucket.utc()
                ))
            })?;
            counts[place].count = bucket.count;
        }
        Ok(Timeline { start: self.start, end: self.end, gap: self.gap.iso_8601(), counts })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_follow_bop() {
        for (hours, limit, gap) in [
            (95, 100, "PT1H"),
            (96, 100, "P1D"),
            (48, 48, "P1D"),
            (27 * 24, 100, "P1D"),
            (28 * 24, 100, "P1W"),
            (699 * 24, 1000, "P1W"),
            (700 * 24, 1000, "P1W"),
            (1000 * 24, 100, "P10D"),
            (1400 * 24, 100, "P2W"),
            (90 * 24, 1, "P90D"),
        ] {
            let chosen = in_weeks_if_whole(gap_for(TimeDelta::hours(hours), limit));
            assert_eq!(chosen.iso_8601(), gap, "{hours} hours, limit {limit}");
        }
    }
}
