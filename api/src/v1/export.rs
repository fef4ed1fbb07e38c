//! `/v1/export`.

use axum::extract::State;
use axum::response::Response;

use crate::export::{Export, Options};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;

/// Every matching post, newest first
#[utoipa::path(get, path = "/v1/export", tag = "v1", params(Filter, Options), responses(
    (status = OK, description = "A stream in the chosen format", content(
        ("text/csv"),
        ("application/jsonl"),
        ("application/geo+json"),
        ("application/vnd.apache.parquet"),
    )),
))]
pub async fn export(State(app): State<App>, mut params: Params) -> Result<Response, Problem> {
    let filter: Filter = params.take()?;
    Export::new(&filter, params.finish()?)?.download(&app.database).await
}
