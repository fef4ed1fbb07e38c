//! `/v1/mail/pairs`: who writes to whom. Mail is private, so it is served only behind a key.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::facets;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;

const MAX_PAIRS: u32 = 100_000;

const PAIRS: &str = "SELECT coalesce(json_agg(pairs), '[]')::text FROM (
        SELECT sender, recipient, total FROM social.sent_counts
        WHERE ($1 IS NULL OR sender = lower($1)) AND ($2 IS NULL OR recipient = lower($2))
        ORDER BY total DESC, sender, recipient LIMIT $3 OFFSET $4
    ) AS pairs";

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Pair {
    sender: String,
    recipient: String,
    /// How many messages.
    total: u64,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PairOptions {
    /// Only this From address, in any case
    sender: Option<String>,

    /// Only this To address, in any case
    recipient: Option<String>,

    /// How many pairs; 1,000 by default
    #[param(minimum = 1, maximum = 100_000)]
    limit: Option<u32>,

    /// How many pairs to pass over
    offset: Option<u32>,
}

/// Messages per sender and recipient
#[utoipa::path(get, path = "/v1/mail/pairs", tag = "v1", params(PairOptions), responses(
    (status = OK, description = "The pairs, the busiest first", body = Vec<Pair>),
))]
pub async fn pairs(State(app): State<App>, params: Params) -> Result<impl IntoResponse, Problem> {
    if !app.has_key {
        let detail = "mail is served only with an API key: start the server with --api-key";
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    let PairOptions { sender, recipient, limit, offset } = params.finish()?;
    let limit = limit.unwrap_or(1000);
    if !(1..=MAX_PAIRS).contains(&limit) {
        return Err(Problem::invalid("limit", format!("invalid limit: expected 1 to {MAX_PAIRS}")));
    }
    let statement = sqlx::query_scalar(PAIRS)
        .bind(sender)
        .bind(recipient)
        .bind(i64::from(limit))
        .bind(i64::from(offset.unwrap_or(0)));
    let pairs: Vec<Pair> = facets::parse(&app.database.fetch_mail(statement).await?)?;
    Ok(([(header::CACHE_CONTROL, "no-store")], Json(pairs)))
}
