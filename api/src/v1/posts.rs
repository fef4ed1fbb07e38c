//! `/v1/posts`.

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::question::{Question, answer};
use crate::facets::{self, Facet, Page};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::{Point, RowLimit};

#[derive(Clone, Copy, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Sort {
    #[default]
    Time,
    Oldest,
    Score,
    Distance,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PostsQuestion {
    /// `time` (newest first) by default. `score` is BM25
    #[param(inline)]
    sort: Option<Sort>,

    /// lon,lat to measure `distance` from; the middle of `bbox` or `area` by default
    #[param(value_type = Option<String>)]
    near: Option<Point>,

    /// Posts a page; 100 by default
    #[param(inline)]
    limit: Option<RowLimit>,

    /// The `next` of the page before
    cursor: Option<String>,
}

impl Question for PostsQuestion {
    type Answer = Page;

    fn facet(&self, _: &Filter) -> Result<Facet<Page>, Problem> {
        let sort = self.sort.unwrap_or_default();
        if self.cursor.is_some() && matches!(sort, Sort::Score | Sort::Distance) {
            return Err(Problem::invalid("cursor", "only the sorts time and oldest have pages"));
        }
        let limit = self.limit.map_or(100, |limit| limit.0);
        Ok(facets::search(sort, limit).with("near", self.near).with("after", &self.cursor))
    }
}

/// The matching posts, a page at a time
#[utoipa::path(get, path = "/v1/posts", tag = "v1", params(Filter, PostsQuestion), responses(
    (status = OK, description = "A page", body = Page),
))]
pub async fn posts(State(app): State<App>, params: Params) -> Result<Json<Page>, Problem> {
    answer::<PostsQuestion>(&app, params).await
}
