//! The `q.*` parameters, and Lucene's range syntax for times and boxes.

use std::str::FromStr;

use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::filter::Selection;
use crate::values::{Bbox, Moment, Zone, deserialize_from_text, numbers, storable};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Constraints {
    /// A query
    #[serde(rename = "q.text")]
    #[param(example = "coffee")]
    pub text: Option<String>,

    /// One author's exact name
    #[serde(rename = "q.user")]
    user: Option<String>,

    /// `[2013-03-01 TO 2013-04-01T00:00:00]` in UTC, both ends included; `*` leaves an end open
    #[serde(rename = "q.time")]
    #[param(value_type = Option<String>)]
    pub time: Option<TimeRange>,

    /// `[lat,lon TO lat,lon]`, from south-west to north-east
    #[serde(rename = "q.geo")]
    #[param(value_type = Option<String>)]
    pub geo: Option<GeoRange>,
}

impl Constraints {
    pub fn selection(&self) -> Selection {
        let TimeRange { start, end } = self.time.unwrap_or_default();
        Selection {
            query: self.text.clone(),
            author: self.user.clone(),
            bbox: self.geo.map(|range| range.0),
            area: None,
            from: start,
            to: end.map(|end| storable(end + TimeDelta::microseconds(1))),
        }
    }
}

deserialize_from_text!(TimeRange, GeoRange);

fn ends(range: &str) -> Option<(&str, &str)> {
    range.trim().strip_prefix('[')?.strip_suffix(']')?.split_once(" TO ")
}

#[derive(Clone, Copy, Default)]
pub struct TimeRange {
    pub start: Option<DateTime<Utc>>,
    pub end: Option<DateTime<Utc>>,
}

impl FromStr for TimeRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (start, end) =
            ends(text).ok_or("expected [start TO end], such as [2013-03-01 TO *]")?;
        let time = |text: &str| match text.trim() {
            "*" => Ok(None),
            text => text.parse().map(|moment: Moment| Some(moment.in_zone(Zone::default()))),
        };
        match (time(start)?, time(end)?) {
            (Some(start), Some(end)) if start > end => {
                Err("the end is before the start".to_owned())
            }
            (start, end) => Ok(Self { start, end }),
        }
    }
}

#[derive(Clone, Copy)]
pub struct GeoRange(pub Bbox);

impl FromStr for GeoRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let corners = ends(text).and_then(|(low, high)| numbers(low).zip(numbers(high)));
        let ([south, west], [north, east]) =
            corners.ok_or("expected [lat,lon TO lat,lon], such as [30,-80 TO 50,-60]")?;
        Bbox::new(west, south, east, north).map(Self)
    }
}
