//! What the OpenAPI document says of every route, and the page that shows it.

use axum::Router;
use utoipa::OpenApi;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::access::KEY_PARAMETER;
use crate::problem::{self, Problem};
use crate::v1::tiles;

#[derive(OpenApi)]
#[openapi(
    info(title = "starling", description = "Search, map and export geo-tagged posts."),
    tags(
        (name = "v1", description = "Posts and aggregates"),
        (name = "bop", description = "The Billion Object Platform's routes, also under /bopws"),
        (name = "server", description = "Health and metrics"),
    ),
    components(schemas(Problem)),
)]
struct Preface;

/// `/openapi.json` and `/docs`, whose files are in the binary.
pub fn routes(operations: openapi::OpenApi, wants_key: bool) -> Router {
    let mut document = Preface::openapi().merge_from(operations);
    // The router cannot match part of a segment, so the suffix is in the document alone.
    if let Some(tile) = document.paths.paths.shift_remove(tiles::ROUTE) {
        document.paths.paths.insert(format!("{}{}", tiles::ROUTE, tiles::SUFFIX), tile);
    }
    let failure = ResponseBuilder::new()
        .description("The request failed")
        .content(problem::MEDIA_TYPE, Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post].into_iter().flatten() {
            for statuses in ["4XX", "5XX"] {
                operation.responses.responses.insert(statuses.to_owned(), failure.clone().into());
            }
        }
    }
    if wants_key {
        describe_key(&mut document);
    }
    // By default the page would send the document's address to a validator on the web.
    let config = Config::default().validator_url("none").try_it_out_enabled(true);
    SwaggerUi::new("/docs").url("/openapi.json", document).config(config).into()
}

fn describe_key(document: &mut openapi::OpenApi) {
    let schemes = [
        ("header", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer))),
        ("parameter", SecurityScheme::ApiKey(ApiKey::Query(ApiKeyValue::new(KEY_PARAMETER)))),
    ];
    for (name, scheme) in schemes {
        document.components.get_or_insert_default().add_security_scheme(name, scheme);
        let requirement = openapi::SecurityRequirement::new(name, Vec::<String>::new());
        document.security.get_or_insert_default().push(requirement);
    }
}
