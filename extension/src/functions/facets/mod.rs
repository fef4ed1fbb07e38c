//! `facets`: several aggregates from one pass over the index.

mod reply;
mod request;

use pgrx::pg_sys;
use serde_json::Value;
use starling_index::Result;
use starling_index::aggregate::{
    self, Collector, Count, Heatmap, RegionCounts, Search, Sort, Stats, Timeline, Top, row_limit,
};
use starling_index::calendar::Calendar;
use starling_index::filter::Filter;
use starling_index::grid::{Level, Point};
use starling_index::row::Span;

use self::request::Facet;
use super::options;
use crate::definition::{Definition, Role};
use crate::needs::{Needs, role_of};
use crate::pg::call::{Call, Reply, export};
use crate::pg::relation::Relation;
use crate::pg::time::{self, parse_time};
use crate::pg::value::parse;
use crate::store::reading::IndexedTable;

export!(facets);

/// A facet under way. The defaults of its options are those of the SQL function of the same name.
enum Work {
    Count(Count),
    Stats(Stats),
    Heatmap(Heatmap, Level, bool),
    Timeline(Timeline),
    Top(Top),
    Regions(RegionCounts),
    /// Makes passes of its own.
    Trending(Span, usize),
    Search(Search, Sort, usize),
}

fn facets(call: &Call) -> Reply {
    let oid = call.table(0)?;
    let facets = request::parse(&call.required(1, "request")?.text())?;
    let parse_area = |text: &str| {
        let table = Relation::open(oid);
        let reader = Definition::require(&table).reader(table.shape())?;
        reader.spatial().expect("an index has a point column").parse_area(text)
    };
    // Facets with the same conditions share a filter, so that a large area is read once.
    let (mut filters, mut filter_places, mut needs) =
        (Vec::<Filter>::new(), Vec::new(), Needs::default());
    for (place, (_, conditions, facet)) in facets.iter().enumerate() {
        let earlier = facets[..place].iter().position(|(_, other, _)| other == conditions);
        filter_places.push(earlier.map_or(filters.len(), |earlier| filter_places[earlier]));
        if earlier.is_none() {
            filters.push(conditions.filter(parse_area)?);
        }
        let filter = &filters[filter_places[place]];
        needs = needs.and(needs_of(facet, filter)?).and_filter(filter);
    }
    let filters = || filter_places.iter().map(|&place| &filters[place]);

    let table = IndexedTable::open(oid, needs)?;
    let started =
        facets.iter().zip(filters()).map(|((_, _, facet), filter)| start(&table, facet, filter));
    let mut work = started.collect::<Result<Vec<Work>>>()?;
    aggregate::run(
        &table,
        filters()
            .zip(&mut work)
            .filter_map(|(filter, work)| Some((filter, work.collector()?)))
            .collect(),
    )?;

    let mut members = Vec::new();
    for (((name, ..), filter), work) in facets.iter().zip(filters()).zip(work) {
        members.push(format!("{}:{}", Value::from(name.as_str()), work.finish(&table, filter)?));
    }
    Ok(Some(parse(&format!("{{{}}}", members.join(",")), pg_sys::JSONBOID).datum))
}

fn sort_of(name: Option<&str>, near: Option<[f64; 2]>, filter: &Filter) -> Result<(Sort, Needs)> {
    options::sort(name.unwrap_or("time"), near.map(|[x, y]| Point::new(x, y)).transpose()?, filter)
}

fn needs_of(facet: &Facet, filter: &Filter) -> Result<Needs> {
    Ok(match facet {
        Facet::Count {} => Needs::default(),
        Facet::Stats { .. } => Needs::of(options::STATS).and(Needs::of(&[Role::Geom])),
        Facet::Heatmap { .. } => Needs::of(options::HEATMAP),
        Facet::Timeline { .. } => Needs::of(options::TIMELINE),
        Facet::Top { field, .. } => {
            Needs::of(&[role_of(options::field(field.as_deref().unwrap_or("hashtag"))?)])
        }
        Facet::Trending { .. } => Needs::of(options::TRENDING),
        Facet::Regions { .. } => Needs::of(options::REGIONS),
        Facet::Search { sort, near, .. } => sort_of(sort.as_deref(), *near, filter)?.1,
    })
}

fn calendar(step: &str, zone: Option<&str>, origin: Option<&str>) -> Result<Calendar> {
    time::calendar(parse(step, pg_sys::INTERVALOID), zone.unwrap_or("UTC"), origin.map(parse_time))
}

fn start(table: &IndexedTable, facet: &Facet, filter: &Filter) -> Result<Work> {
    Ok(match facet {
        Facet::Count {} => Work::Count(Count::default()),
        Facet::Stats { authors } => Work::Stats(Stats::new(authors.unwrap_or(true))),
        Facet::Heatmap { level, sentiment } => {
            let (level, with_sentiment) =
                (Level::new(level.unwrap_or(7))?, sentiment.unwrap_or(false));
            Work::Heatmap(Heatmap::new(level, with_sentiment), level, with_sentiment)
        }
        Facet::Timeline { step, tz, origin } => {
            let calendar =
                calendar(step.as_deref().unwrap_or("1 day"), tz.as_deref(), origin.as_deref())?;
            Work::Timeline(Timeline::new(calendar, filter.during)?)
        }
        Facet::Top { field, max_rows } => Work::Top(Top::new(
            options::field(field.as_deref().unwrap_or("hashtag"))?,
            row_limit(max_rows.unwrap_or(10))?,
        )),
        Facet::Trending { baseline_from, baseline_to, max_rows } => {
            let given = request::span(baseline_from.as_deref(), baseline_to.as_deref());
            Work::Trending(
                options::baseline(given, filter.during),
                row_limit(max_rows.unwrap_or(10))?,
            )
        }
        Facet::Regions { layer, step, tz } => Work::Regions(RegionCounts::new(
            layer,
            step.as_ref().map(|step| calendar(step, tz.as_deref(), None)).transpose()?,
        )),
        Facet::Search { sort, max_rows, near, after } => {
            let (sort, max_rows) =
                (sort_of(sort.as_deref(), *near, filter)?.0, row_limit(max_rows.unwrap_or(100))?);
            let after = after.as_deref().map(str::parse).transpose()?;
            // One row more shows whether there is a next page.
            Work::Search(Search::new(table, filter, sort, max_rows + 1, after)?, sort, max_rows)
        }
    })
}

impl Work {
    fn collector(&mut self) -> Option<&mut dyn Collector> {
        Some(match self {
            Work::Count(count) => count,
            Work::Stats(stats) => stats,
            Work::Heatmap(heatmap, ..) => heatmap,
            Work::Timeline(timeline) => timeline,
            Work::Top(top) => top,
            Work::Regions(regions) => regions,
            Work::Search(search, ..) => search,
            Work::Trending(..) => return None,
        })
    }

    /// The result, as JSON text.
    fn finish(self, table: &IndexedTable, filter: &Filter) -> Result<String> {
        let result: Value = match self {
            Work::Count(count) => count.0.into(),
            Work::Stats(stats) => reply::stats(&stats.finish()),
            Work::Heatmap(heatmap, level, with_sentiment) => {
                reply::heatmap(level, with_sentiment, &heatmap.finish())
            }
            Work::Timeline(timeline) => timeline.finish()?.into_iter().map(reply::bucket).collect(),
            Work::Top(top) => top.finish().into_iter().map(reply::top).collect(),
            Work::Regions(regions) => regions.finish().into_iter().map(reply::region).collect(),
            Work::Trending(baseline, max_rows) => {
                aggregate::trending(table, filter, baseline, max_rows)?
                    .into_iter()
                    .map(reply::trend)
                    .collect()
            }
            Work::Search(search, sort, max_rows) => {
                let mut hits = search.finish();
                let has_more = hits.len() > max_rows && matches!(sort, Sort::Newest | Sort::Oldest);
                hits.truncate(max_rows);
                return reply::rows(
                    table.root.oid(),
                    &hits,
                    hits.last().copied().filter(|_| has_more),
                );
            }
        };
        Ok(result.to_string())
    }
}
