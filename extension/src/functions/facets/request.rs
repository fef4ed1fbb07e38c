//! The JSON that `facets` takes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use starling_index::area::Area;
use starling_index::filter::Filter;
use starling_index::grid::Bounds;
use starling_index::query::Query;
use starling_index::row::{Span, Time};
use starling_index::{Error, Result};

use crate::pg::snapshot::next_transaction_id;
use crate::pg::time::parse_time;

const MAX_FACETS: usize = 16;

/// The keys of [`Conditions`]. A facet's own replace those at the top of the request.
const CONDITIONS: [&str; 7] = ["query", "author", "bbox", "area", "from", "to", "written_since"];

#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Conditions {
    query: Option<String>,
    author: Option<String>,
    bbox: Option<[f64; 4]>,
    /// WKT, EWKT or GeoJSON, the last as text or as it is.
    area: Option<Value>,
    from: Option<String>,
    to: Option<String>,
    written_since: Option<u64>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Facet {
    Count {},
    Stats {
        authors: Option<bool>,
    },
    Heatmap {
        level: Option<i32>,
        sentiment: Option<bool>,
    },
    Timeline {
        step: Option<String>,
        tz: Option<String>,
        origin: Option<String>,
    },
    Top {
        field: Option<String>,
        max_rows: Option<i64>,
    },
    Trending {
        baseline_from: Option<String>,
        baseline_to: Option<String>,
        max_rows: Option<i64>,
    },
    Regions {
        layer: String,
        step: Option<String>,
        tz: Option<String>,
    },
    Search {
        sort: Option<String>,
        max_rows: Option<i64>,
        near: Option<[f64; 2]>,
        after: Option<String>,
    },
}

/// Each facet's name, conditions and options.
pub fn parse(request: &str) -> Result<Vec<(String, Conditions, Facet)>> {
    #[derive(Deserialize)]
    struct Request {
        facets: BTreeMap<String, Map<String, Value>>,
        #[serde(flatten)]
        conditions: Map<String, Value>,
    }
    let request: Request =
        serde_json::from_str(request).map_err(|error| invalid("request", error))?;
    if request.facets.len() > MAX_FACETS {
        return Err(Error::Limit(format!("request has more than {MAX_FACETS} facets")));
    }
    let facet = |(name, mut options): (String, Map<String, Value>)| {
        let mut conditions = request.conditions.clone();
        conditions.extend(CONDITIONS.iter().filter_map(|&key| options.remove_entry(key)));
        let (conditions, facet) = (read(&name, conditions)?, read(&name, options)?);
        Ok((name, conditions, facet))
    };
    request.facets.into_iter().map(facet).collect()
}

fn read<T: DeserializeOwned>(name: &str, object: Map<String, Value>) -> Result<T> {
    serde_json::from_value(object.into())
        .map_err(|error| invalid(&format!("facet \"{name}\""), error))
}

fn invalid(what: &str, error: serde_json::Error) -> Error {
    Error::Invalid(format!("invalid {what}: {error}"))
}

/// From one time up to, but without, another; `None` if neither is given.
pub fn span(from: Option<&str>, to: Option<&str>) -> Option<Span> {
    from.or(to)?;
    let last = to.map_or(Some(Time::MAX), |to| parse_time(to).checked_sub(1));
    let span = last.map(|last| Span { first: from.map_or(Time::MIN, parse_time), last });
    Some(span.filter(|span| !span.is_empty()).unwrap_or(Span::EMPTY))
}

impl Conditions {
    pub fn filter(&self, parse_area: impl FnOnce(&str) -> Result<Area>) -> Result<Filter> {
        let mut query = Query::parse(self.query.as_deref().unwrap_or_default())?;
        if let Some(author) = &self.author {
            query = Query::And(vec![Query::author(author), query]);
        }
        let rectangle = self
            .bbox
            .map(|[west, south, east, north]| Area::rectangle(Bounds { west, south, east, north }));
        let area = self
            .area
            .as_ref()
            .map(|area| parse_area(&area.as_str().map_or_else(|| area.to_string(), String::from)));
        let written = self.written_since.map(|since| {
            // Rows keep only the low half of an id, which tells apart the last two billion.
            let next = next_transaction_id();
            (since.clamp(next.saturating_sub(1 << 31), next) as u32, next as u32)
        });
        let areas = rectangle.into_iter().chain(area).collect::<Result<_>>()?;
        Ok(Filter { query, areas, during: span(self.from.as_deref(), self.to.as_deref()), written })
    }
}
