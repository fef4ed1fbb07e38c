//! `/v1/timeline`.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::question::{Question, answer};
use crate::facets::{self, Bucket, Facet};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::{Step, Unit};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TimelineQuestion {
    /// A bucket's length, such as `hour`, `15 minutes` or `P3M`; a day by default
    #[param(value_type = Option<String>, example = "day")]
    step: Option<Step>,
}

impl Question for TimelineQuestion {
    type Answer = Vec<Bucket>;

    fn facet(&self, filter: &Filter) -> Result<Facet<Vec<Bucket>>, Problem> {
        let step = self.step.unwrap_or(Step { count: 1, unit: Unit::Day });
        Ok(facets::timeline(step).with("tz", filter.zone().name()))
    }

    fn complete(buckets: &mut Vec<Bucket>, filter: &Filter) {
        for bucket in buckets {
            bucket.bucket = bucket.bucket.in_zone(filter.zone());
        }
    }
}

/// Posts per time bucket
#[utoipa::path(get, path = "/v1/timeline", tag = "v1", params(Filter, TimelineQuestion), responses(
    (status = OK, description = "The buckets in order, empty ones too", body = Vec<Bucket>),
))]
pub async fn timeline(
    State(app): State<App>,
    params: Params,
) -> Result<Json<Vec<Bucket>>, Problem> {
    answer::<TimelineQuestion>(&app, params).await
}
