//! The query functions that return one aggregate as plain rows.

use pgrx::IntoDatum;
use pgrx::pg_sys::Datum;
use starling_index::Result;
use starling_index::aggregate::{
    self, Collector, Count, Heatmap, RegionCounts, Stats, Timeline, Top, row_limit, run_one,
};
use starling_index::filter::Filter;
use starling_index::grid::Level;
use starling_index::segment::Mood;

use super::options;
use crate::definition::Role;
use crate::needs::{Needs, role_of};
use crate::pg::call::{Call, Reply, export};
use crate::pg::geometry::Spatial;
use crate::pg::time::{calendar, span_of};
use crate::pg::value::text_datum;
use crate::store::reading::IndexedTable;

export!(count_matches, heatmap, timeline, top, trending, stats, region_counts);

fn open(call: &Call, filter: &Filter, roles: &[Role]) -> Result<IndexedTable> {
    IndexedTable::open(call.table(0)?, Needs::of(roles).and_filter(filter))
}

fn collect<C: Collector>(
    call: &Call,
    roles: &[Role],
    collector: impl FnOnce(&Filter) -> Result<C>,
) -> Result<C> {
    let filter = options::filter(call)?;
    run_one(&open(call, &filter, roles)?, &filter, collector(&filter)?)
}

fn max_rows(call: &Call, number: usize) -> Result<usize> {
    row_limit(call.required(number, "max_rows")?.get::<i32>().into())
}

fn bigint(count: u64) -> Option<Datum> {
    Some(count.into())
}

/// `count, positive, negative, sentiment`
fn mood_columns(mood: Mood) -> [Option<Datum>; 4] {
    [bigint(mood.count), bigint(mood.positive), bigint(mood.negative), mood.mean().into_datum()]
}

fn count_matches(call: &Call) -> Reply {
    Ok(bigint(collect(call, &[], |_| Ok(Count::default()))?.0))
}

fn heatmap(call: &Call) -> Reply {
    let level = Level::new(call.required(4, "level")?.get())?;
    let cells = collect(call, options::HEATMAP, |_| Ok(Heatmap::new(level, true)))?.finish();
    let spatial = Spatial::declared(call.argument_type(2));
    call.rows(cells, |(cell, mood)| {
        let [count, positive, negative, sentiment] = mood_columns(mood);
        [
            cell.id().into_datum(),
            Some(spatial.envelope(cell.bounds())),
            count,
            positive,
            negative,
            sentiment,
        ]
    })
}

fn timeline(call: &Call) -> Reply {
    let calendar = calendar(call.required(4, "step")?, &call.required(5, "tz")?.text(), None)?;
    let buckets =
        collect(call, options::TIMELINE, |filter| Timeline::new(calendar, filter.during))?
            .finish()?;
    call.rows(buckets, |(start, mood)| {
        let [count, positive, negative, sentiment] = mood_columns(mood);
        [start.into_datum(), count, positive, negative, sentiment]
    })
}

fn top(call: &Call) -> Reply {
    let (field, max_rows) =
        (options::field(&call.required(4, "field")?.text())?, max_rows(call, 5)?);
    let values = collect(call, &[role_of(field)], |_| Ok(Top::new(field, max_rows)))?.finish();
    call.rows(values, |(value, count)| [Some(text_datum(&value)), bigint(count)])
}

fn trending(call: &Call) -> Reply {
    let filter = options::filter(call)?;
    let baseline = options::baseline(call.argument(4).map(span_of), filter.during);
    let trends = aggregate::trending(
        &open(call, &filter, options::TRENDING)?,
        &filter,
        baseline,
        max_rows(call, 5)?,
    )?;
    call.rows(trends, |trend| {
        [
            Some(text_datum(&trend.value)),
            bigint(trend.count),
            trend.expected.into_datum(),
            trend.score.into_datum(),
        ]
    })
}

fn stats(call: &Call) -> Reply {
    let totals = collect(call, options::STATS, |_| Ok(Stats::new(true)))?.finish();
    call.rows([totals], |totals| {
        let span = Some(totals.span).filter(|span| !span.is_empty());
        [
            bigint(totals.count),
            bigint(totals.total_length),
            totals.avg_length().into_datum(),
            totals.authors.and_then(bigint),
            span.map(|span| span.first.into()),
            span.map(|span| span.last.into()),
        ]
    })
}

fn region_counts(call: &Call) -> Reply {
    let (layer, zone) = (call.required(4, "layer")?.text(), call.required(6, "tz")?.text());
    let calendar = call.argument(5).map(|step| calendar(step, &zone, None)).transpose()?;
    let regions =
        collect(call, options::REGIONS, |_| Ok(RegionCounts::new(&layer, calendar)))?.finish();
    call.rows(regions, |row| {
        let region = Some(text_datum(&row.region));
        [
            region,
            row.bucket.into_datum(),
            bigint(row.mood.count),
            bigint(row.authors),
            row.mood.mean().into_datum(),
        ]
    })
}
