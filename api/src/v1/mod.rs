//! starling's own routes.

mod counts;
mod export;
mod heatmap;
mod layers;
pub mod live;
mod mail;
mod posts;
mod question;
mod regions;
mod several;
mod summary;
pub mod tiles;
mod timeline;
mod top;

use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::Problem;
use crate::server::App;

const GEOJSON: &str = crate::export::Format::Geojson.media_type();

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(posts::posts))
        .routes(routes!(counts::count))
        .routes(routes!(counts::average_size))
        .routes(routes!(counts::stats))
        .routes(routes!(heatmap::heatmap))
        .routes(routes!(tiles::tile))
        .routes(routes!(tiles::tile_json))
        .routes(routes!(timeline::timeline))
        .routes(routes!(top::top))
        .routes(routes!(top::trending))
        .routes(routes!(regions::regions))
        .routes(routes!(layers::layers))
        .routes(routes!(layers::shapes))
        .routes(routes!(several::several))
        .routes(routes!(summary::summary))
        .routes(routes!(live::live))
        .routes(routes!(export::export))
        .routes(routes!(mail::pairs))
}

/// The variable parts of a path. Parts that cannot be read name nothing that exists.
fn path_parts<T>(path: Result<Path<T>, PathRejection>) -> Result<T, Problem> {
    path.map(|Path(parts)| parts).map_err(|error| Problem::new(StatusCode::NOT_FOUND, error))
}

/// Answers with an ETag, or with 304 when the client has this body already.
fn with_etag(request: &HeaderMap, media_type: &'static str, body: Vec<u8>) -> Response {
    // Weak, since the body may yet be compressed.
    let etag = format!("W/\"{:.32x}\"", Sha256::digest(&body));
    let known = request.get(header::IF_NONE_MATCH).and_then(|value| value.to_str().ok());
    let is_known = known.is_some_and(|known| known.contains(&etag));
    let caching = [(header::ETAG, etag), (header::CACHE_CONTROL, "private, no-cache".to_owned())];
    if is_known {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    (caching, [(header::CONTENT_TYPE, media_type)], Body::from(body)).into_response()
}
