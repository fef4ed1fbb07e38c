//! `/v1/layers`: the region layers and their shapes.

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{GEOJSON, path_parts, with_etag};
use crate::facets;
use crate::params::{Nothing, Params};
use crate::problem::Problem;
use crate::server::App;
use crate::values::Bbox;

const LAYERS: &str = "SELECT coalesce(json_agg(layers ORDER BY layer), '[]')::text FROM (
        SELECT layer, count(*) AS regions, ARRAY[min(west), min(south), max(east), max(north)] AS extent
        FROM starling.regions GROUP BY layer
    ) AS layers";

#[derive(Deserialize, Serialize, ToSchema)]
pub struct Layer {
    layer: String,
    /// How many regions it has.
    regions: u64,
    /// West, south, east, north.
    extent: [f64; 4],
}

/// The region layers that are loaded
#[utoipa::path(get, path = "/v1/layers", tag = "v1", responses(
    (status = OK, description = "The layers by name", body = Vec<Layer>),
))]
pub async fn layers(State(app): State<App>, params: Params) -> Result<Json<Vec<Layer>>, Problem> {
    params.finish::<Nothing>()?;
    facets::parse(&app.database.fetch(sqlx::query_scalar(LAYERS)).await?).map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ShapeOptions {
    /// Only the regions that touch west,south,east,north
    #[param(value_type = Option<String>)]
    bbox: Option<Bbox>,

    /// Degrees to simplify by; 1/4,000 of the width of what is returned by default
    #[param(minimum = 0, maximum = 360)]
    tolerance: Option<f64>,
}

/// A layer's shapes
#[utoipa::path(get, path = "/v1/layers/{layer}", tag = "v1",
    params(("layer" = String, Path, example = "countries"), ShapeOptions),
    responses(
        (status = OK, description = "A FeatureCollection", body = Object, content_type = "application/geo+json"),
        (status = NOT_MODIFIED, description = "The shapes still have that ETag"),
    ),
)]
pub async fn shapes(
    State(app): State<App>,
    path: Result<Path<String>, PathRejection>,
    headers: HeaderMap,
    params: Params,
) -> Result<Response, Problem> {
    let layer = path_parts(path)?;
    let ShapeOptions { bbox, tolerance } = params.finish()?;
    if tolerance.is_some_and(|degrees| !(0.0..=360.0).contains(&degrees)) {
        return Err(Problem::invalid("tolerance", "invalid tolerance: expected 0 to 360 degrees"));
    }
    let statement = sqlx::query_scalar(include_str!("shapes.sql"))
        .bind(layer)
        .bind(bbox.map(Bbox::sides))
        .bind(tolerance);
    let geojson = app.database.fetch(statement).await?;
    if geojson.is_empty() {
        return Err(Problem::new(StatusCode::NOT_FOUND, "there is no such layer: see /v1/layers"));
    }
    Ok(with_etag(&headers, GEOJSON, geojson.into_bytes()))
}
