//! Which posts a request is about.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use crate::problem::Problem;
use crate::values::{Bbox, Moment, Zone};

// The filters as a client writes them. The comments are both `--help` and OpenAPI.
#[derive(Clone, Deserialize, IntoParams, clap::Args)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// A query, such as: coffee OR "flat white" -decaf lang:en
    #[arg(value_name = "QUERY")]
    #[param(example = "coffee")]
    q: Option<String>,

    /// One author's exact name, in any letter case
    #[arg(long)]
    author: Option<String>,

    /// west,south,east,north in degrees; west > east crosses the date line
    #[arg(long, allow_hyphen_values = true)]
    #[param(value_type = Option<String>)]
    pub(crate) bbox: Option<Bbox>,

    /// A polygon as WKT, EWKT or GeoJSON
    #[arg(long)]
    area: Option<String>,

    /// The first date or time to include, such as 2022-05-01 or 2022-05-01T18:30:00Z
    #[arg(long)]
    #[param(value_type = Option<String>)]
    from: Option<Moment>,

    /// The first date or time to leave out
    #[arg(long)]
    #[param(value_type = Option<String>)]
    to: Option<Moment>,

    /// The IANA time zone of time buckets and of times with no offset; UTC by default
    #[arg(long)]
    #[param(value_type = Option<String>)]
    tz: Option<Zone>,
}

impl Filter {
    pub(crate) fn zone(&self) -> Zone {
        self.tz.unwrap_or_default()
    }

    pub(crate) fn selection(&self) -> Result<Selection, Problem> {
        let (from, to) = self.period(("from", self.from), ("to", self.to))?;
        let (query, author, area) = (self.q.clone(), self.author.clone(), self.area.clone());
        Ok(Selection { query, author, bbox: self.bbox, area, from, to })
    }

    /// Two named ends of a period, in this filter's zone.
    pub(crate) fn period(
        &self,
        (start_name, start): (&str, Option<Moment>),
        (end_name, end): (&str, Option<Moment>),
    ) -> Result<Period, Problem> {
        match [start, end].map(|moment| Some(moment?.in_zone(self.zone()))) {
            [Some(start), Some(end)] if start > end => {
                Err(Problem::invalid(end_name, format!("{end_name} is before {start_name}")))
            }
            [start, end] => Ok((start, end)),
        }
    }
}

pub type Period = (Option<DateTime<Utc>>, Option<DateTime<Utc>>);

/// The filters as `starling.facets` takes them.
#[derive(Clone, Default, Serialize)]
pub struct Selection {
    pub query: Option<String>,
    pub author: Option<String>,
    pub bbox: Option<Bbox>,
    pub area: Option<String>,
    pub from: Option<DateTime<Utc>>,
    /// Excluded.
    pub to: Option<DateTime<Utc>>,
}
