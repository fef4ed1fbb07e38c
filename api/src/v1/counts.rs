//! `/v1/count`, `/v1/avgSize` and `/v1/stats`.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::question::{Question, answer};
use crate::facets::{self, Facet, Stats};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;

#[derive(Deserialize, IntoParams)]
pub struct CountQuestion {}

impl Question for CountQuestion {
    type Answer = u64;

    fn facet(&self, _: &Filter) -> Result<Facet<u64>, Problem> {
        Ok(facets::count())
    }
}

/// How many posts match
#[utoipa::path(get, path = "/v1/count", tag = "v1", params(Filter), responses(
    (status = OK, description = "A bare integer", body = u64, content_type = "application/json"),
))]
pub async fn count(State(app): State<App>, params: Params) -> Result<Json<u64>, Problem> {
    answer::<CountQuestion>(&app, params).await
}

/// The mean length of the matching posts
#[utoipa::path(get, path = "/v1/avgSize", tag = "v1", params(Filter), responses(
    (status = OK, description = "Characters, rounded; 0 when nothing matches", body = u64, content_type = "application/json"),
))]
pub async fn average_size(State(app): State<App>, params: Params) -> Result<Json<u64>, Problem> {
    let selection = params.finish::<Filter>()?.selection()?;
    let totals = facets::ask(&app.database, &selection, facets::stats(false)).await?;
    Ok(Json(totals.avg_length.unwrap_or(0.0).round() as u64))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StatsQuestion {
    /// Whether to count distinct authors, which is the slow part; true by default
    authors: Option<bool>,
}

impl Question for StatsQuestion {
    type Answer = Stats;

    fn facet(&self, _: &Filter) -> Result<Facet<Stats>, Problem> {
        Ok(facets::stats(self.authors.unwrap_or(true)))
    }
}

/// Totals of the matching posts
#[utoipa::path(get, path = "/v1/stats", tag = "v1", params(Filter, StatsQuestion), responses(
    (status = OK, description = "The totals", body = Stats),
))]
pub async fn stats(State(app): State<App>, params: Params) -> Result<Json<Stats>, Problem> {
    answer::<StatsQuestion>(&app, params).await
}
