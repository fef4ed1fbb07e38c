//! `/v1/top` and `/v1/trending`.

use axum::Json;
use axum::extract::State;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::question::{Question, answer};
use crate::facets::{self, Facet, ValueCount};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::{Moment, RowLimit};

const DEFAULT_LIMIT: u32 = 10;

#[derive(Clone, Copy, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Field {
    #[default]
    Hashtag,
    Mention,
    Word,
    Author,
    Lang,
    Source,
    Region,
    Geo,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TopQuestion {
    /// `hashtag` by default
    #[param(inline)]
    field: Option<Field>,

    /// How many values; 10 by default
    #[param(inline)]
    limit: Option<RowLimit>,
}

impl Question for TopQuestion {
    type Answer = Vec<ValueCount>;

    fn facet(&self, _: &Filter) -> Result<Facet<Vec<ValueCount>>, Problem> {
        let limit = self.limit.map_or(DEFAULT_LIMIT, |limit| limit.0);
        Ok(facets::top(self.field.unwrap_or_default(), limit))
    }
}

/// The commonest values of a field
#[utoipa::path(get, path = "/v1/top", tag = "v1", params(Filter, TopQuestion), responses(
    (status = OK, description = "The values, commonest first", body = Vec<ValueCount>),
))]
pub async fn top(State(app): State<App>, params: Params) -> Result<Json<Vec<ValueCount>>, Problem> {
    answer::<TopQuestion>(&app, params).await
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Ranking {
    Count,
    Burst,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TrendingQuestion {
    /// `count`, or `burst` against a baseline period, which needs `from`; `count` unless a baseline is given
    #[param(inline)]
    by: Option<Ranking>,

    /// The baseline's start; by default it is the seven window lengths before `from`
    #[param(value_type = Option<String>)]
    baseline_from: Option<Moment>,

    /// The baseline's end, excluded
    #[param(value_type = Option<String>)]
    baseline_to: Option<Moment>,

    /// How many hashtags; 10 by default
    #[param(inline)]
    limit: Option<RowLimit>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Trend {
    value: String,
    count: u64,
    /// The count that the baseline predicts; 0 by count.
    expected: f64,
    /// (count − expected) / √(expected + 1)
    score: f64,
}

impl Question for TrendingQuestion {
    type Answer = Vec<Trend>;

    fn facet(&self, filter: &Filter) -> Result<Facet<Vec<Trend>>, Problem> {
        let (from, to) = filter
            .period(("baseline_from", self.baseline_from), ("baseline_to", self.baseline_to))?;
        let (from, to) = match (self.by, from.or(to)) {
            // Against an empty baseline nothing is expected, so the score is the count.
            (None | Some(Ranking::Count), None) => {
                (Some(DateTime::UNIX_EPOCH), Some(DateTime::UNIX_EPOCH))
            }
            (Some(Ranking::Count), Some(_)) => {
                return Err(Problem::invalid("by", "a baseline applies only to by=burst"));
            }
            _ if filter.selection()?.from.is_none() => {
                return Err(Problem::invalid(
                    "from",
                    "a burst needs from, the start of its window",
                ));
            }
            _ => (from, to),
        };
        Ok(Facet::new("trending")
            .with("baseline_from", from)
            .with("baseline_to", to)
            .with("max_rows", self.limit.map_or(DEFAULT_LIMIT, |limit| limit.0)))
    }
}

/// The top hashtags of a window, by count or by burst
#[utoipa::path(get, path = "/v1/trending", tag = "v1", params(Filter, TrendingQuestion), responses(
    (status = OK, description = "The hashtags, highest first", body = Vec<Trend>),
))]
pub async fn trending(State(app): State<App>, params: Params) -> Result<Json<Vec<Trend>>, Problem> {
    answer::<TrendingQuestion>(&app, params).await
}
