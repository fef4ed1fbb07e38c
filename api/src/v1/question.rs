//! What a route of its own and a facet of `/v1/facets` have in common.

use axum::Json;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::facets::{self, Facet};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;

/// The parameters of one kind of question, apart from the filters.
pub trait Question: DeserializeOwned + IntoParams {
    type Answer: DeserializeOwned + Serialize + 'static;

    fn facet(&self, filter: &Filter) -> Result<Facet<Self::Answer>, Problem>;

    /// Adds what the database's answer leaves out.
    fn complete(_answer: &mut Self::Answer, _filter: &Filter) {}
}

pub async fn answer<Q: Question>(
    app: &App,
    mut params: Params,
) -> Result<Json<Q::Answer>, Problem> {
    let filter: Filter = params.take()?;
    let facet = params.finish::<Q>()?.facet(&filter)?;
    let mut answer = facets::ask(&app.database, &filter.selection()?, facet).await?;
    Q::complete(&mut answer, &filter);
    Ok(Json(answer))
}
