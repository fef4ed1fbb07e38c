//! The web service of Harvard CGA's Billion Object Platform, so that its clients work unchanged.
//!
//! Unknown parameters are ignored here: BOP's own client sends some.

mod constraints;
mod documents;
mod heatmap;
mod search;
mod time;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::Problem;
use crate::server::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(search::search)).routes(routes!(documents::export))
}

/// Respells a parameter that the database blamed.
fn in_bop_terms(problem: Problem) -> Problem {
    problem.renamed(|parameter| {
        match parameter {
            "q" => "q.text",
            "step" => "a.time.gap",
            "level" => "a.hm.gridLevel",
            other => other,
        }
        .to_owned()
    })
}
