//! `/healthz` and `/metrics`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde::Serialize;
use utoipa::ToSchema;

use crate::database::Database;
use crate::problem::Problem;
use crate::server::App;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Hash, PartialEq, Eq, EncodeLabelSet)]
struct Labels {
    route: String,
    status: u16,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Histogram, fn() -> Histogram>,
    connections: Gauge,
    live_streams: Gauge,
}

impl Metrics {
    pub fn new(database: &Database) -> Self {
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 2.0, 16));
        let requests = Family::new_with_constructor(buckets);
        let (connections, live_streams) = (Gauge::default(), Gauge::default());
        let mut registry = Registry::with_prefix("starling");
        registry.register("http_request_seconds", "Time to an answer's headers", requests.clone());
        registry.register("database_connections", "Open connections", connections.clone());
        registry.register("cancelled_queries", "Queries given up", database.cancelled.clone());
        registry.register("live_streams", "Open live streams", live_streams.clone());
        Self { registry, requests, connections, live_streams }
    }
}

pub async fn record(State(metrics): State<Arc<Metrics>>, request: Request, next: Next) -> Response {
    // The pattern, not the path: clients must not be able to mint label values.
    let route = request.extensions().get().map_or("unknown", MatchedPath::as_str).to_owned();
    let start = Instant::now();
    let response = next.run(request).await;
    let labels = Labels { route, status: response.status().as_u16() };
    metrics.requests.get_or_create(&labels).observe(start.elapsed().as_secs_f64());
    response
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "server", responses(
    (status = OK, description = "The metrics", body = String, content_type = "application/openmetrics-text"),
))]
pub async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Problem> {
    app.metrics.connections.set(app.database.open_connections().into());
    app.metrics.live_streams.set(app.live_streams.open() as i64);
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry)
        .map_err(Problem::internal)?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        text,
    ))
}

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
}

/// Whether the database answers
#[utoipa::path(get, path = "/healthz", tag = "server", security(()), responses(
    (status = OK, description = "It does", body = Health),
))]
pub async fn health(State(app): State<App>) -> Result<Json<Health>, Problem> {
    let answer = app.database.fetch(sqlx::query_scalar("SELECT ''"));
    let late = |_| Problem::unavailable("the database does not answer");
    tokio::time::timeout(HEALTH_TIMEOUT, answer).await.map_err(late)??;
    Ok(Json(Health { status: "ok" }))
}
