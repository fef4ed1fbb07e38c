//! The map page: the files of `web/dist`, under a policy that lets only them run.

use axum::extract::{Path, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use rust_embed::{Embed, EmbeddedFile};
use serde_json::json;
use url::Url;

use crate::problem::Problem;

#[derive(Embed)]
#[folder = "web/dist"]
#[allow_missing = true]
struct Files;

#[derive(Clone, clap::Args)]
#[group(id = "page")]
pub struct Options {
    /// MapLibre style for the map page to show in place of the bundled outlines
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    map_style: Option<Url>,

    /// Further origin from which that style loads tiles, fonts or icons
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = parse_url)]
    map_origin: Vec<Url>,
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    // A host goes into the policy, where other punctuation has a meaning.
    let is_plain = |host: &str| host.chars().all(|c| c.is_alphanumeric() || "-.*".contains(c));
    Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .filter(|url| url.host_str().is_some_and(is_plain))
        .ok_or("expected an http or https address, such as https://tiles.example.org")
}

impl Options {
    fn content_security_policy(&self) -> HeaderValue {
        let urls = self.map_style.iter().chain(&self.map_origin);
        let others: String =
            urls.map(|url| format!(" {}", url.origin().ascii_serialization())).collect();
        let policy = format!(
            "default-src 'none'; script-src 'self'; style-src 'self'; worker-src 'self'; \
             img-src 'self' data: blob:{others}; connect-src 'self'{others}; \
             base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        );
        policy.try_into().expect("an origin is printable ASCII")
    }
}

pub fn routes(options: &Options) -> Router {
    let settings = Json(json!({"style": options.map_style.as_ref().map(Url::as_str)}));
    Router::new()
        .route("/", get(index))
        .route("/assets/settings.json", get(async move || settings))
        .route("/assets/{*path}", get(asset))
        .with_state(options.content_security_policy())
}

async fn index(State(policy): State<HeaderValue>, request: HeaderMap) -> Result<Response, Problem> {
    let file = Files::get("index.html").ok_or_else(|| {
        Problem::unavailable("this binary has no map page: run `make web`, then build it again")
    })?;
    Ok(respond(file, policy, &request))
}

async fn asset(
    State(policy): State<HeaderValue>,
    Path(path): Path<String>,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let file = Files::get(&format!("assets/{path}"))
        .ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "the map page has no such file"))?;
    Ok(respond(file, policy, &request))
}

fn respond(file: EmbeddedFile, policy: HeaderValue, request: &HeaderMap) -> Response {
    let hash = file.metadata.sha256_hash();
    // Weak, because the body may be compressed on its way out.
    let tag = format!("W/\"{:x}\"", u128::from_be_bytes(std::array::from_fn(|i| hash[i])));
    let headers = (
        [(header::CONTENT_SECURITY_POLICY, policy)],
        [
            (header::CONTENT_TYPE, file.metadata.mimetype()),
            (header::ETAG, &tag),
            (header::CACHE_CONTROL, "no-cache"),
            // The page's URL holds the query, which is no business of a tile server.
            (header::REFERRER_POLICY, "strict-origin"),
        ],
    );
    if request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return (StatusCode::NOT_MODIFIED, headers, ()).into_response();
    }
    (headers, file.data).into_response()
}
