//! Posts as BOP's documents: `d.docs` and `/tweets/export`.

use axum::extract::State;
use axum::response::Response;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use starling_text::sentiment::Label;
use utoipa::{IntoParams, ToSchema};

use super::constraints::Constraints;
use super::in_bop_terms;
use crate::export::Export;
use crate::export::columns::{self, Column, Read, column};
use crate::facets::{self, Facet, Page};
use crate::params::Params;
use crate::post::Post;
use crate::problem::Problem;
use crate::server::App;
use crate::values::Bounded;

type PageLimit = Bounded<0, 10_000>;
type ExportLimit = Bounded<0, { u32::MAX }>;

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Sort {
    Time,
    Score,
    Distance,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DocumentOptions {
    /// How many documents; none by default
    #[serde(rename = "d.docs.limit")]
    #[param(inline)]
    limit: Option<PageLimit>,

    /// `time` (newest first) by default; `score` is BM25; `distance` is from the middle of `q.geo`
    #[serde(rename = "d.docs.sort")]
    #[param(inline)]
    sort: Option<Sort>,
}

impl DocumentOptions {
    pub fn facet(&self, constraints: &Constraints) -> Result<Option<Facet<Page>>, Problem> {
        let Some(Bounded(limit @ 1..)) = self.limit else { return Ok(None) };
        Ok(Some(match self.sort {
            Some(Sort::Score) if constraints.text.is_some() => facets::search("score", limit),
            Some(Sort::Distance) => {
                let missing = || Problem::invalid("d.docs.sort", "sorting by distance needs q.geo");
                let area = constraints.geo.ok_or_else(missing)?;
                facets::search("distance", limit).with("near", area.0.middle())
            }
            _ => facets::search("time", limit),
        }))
    }
}

/// As in Solr, a field with no value is absent.
#[derive(Serialize, ToSchema)]
pub struct Document {
    id: String,
    created_at: DateTime<Utc>,
    /// `lat,lon`
    #[serde(skip_serializing_if = "Option::is_none")]
    coord: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    user_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sentiment_pos: Option<bool>,
}

impl From<Post> for Document {
    fn from(post: Post) -> Self {
        let (coord, sentiment_pos) = (coord(&post), is_positive(&post));
        let Post { id, created_at, author: user_name, text, .. } = post;
        Self { id, created_at, coord, user_name, text, sentiment_pos }
    }
}

fn coord(post: &Post) -> Option<String> {
    Some(format!("{},{}", post.lat?, post.lon?))
}

fn is_positive(post: &Post) -> Option<bool> {
    Some(Label::of(post.sentiment?) == Label::Positive)
}

static COLUMNS: [Column; 7] = [
    columns::ID,
    columns::CREATED_AT,
    column("coord", Read::Computed(coord)),
    column("user_name", Read::Text(|post| post.author.as_deref())),
    columns::TEXT,
    column("sentiment_pos", Read::Computed(|post| Some(is_positive(post)?.to_string()))),
    columns::REGIONS,
];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportOptions {
    /// Only the newest so many; all by default
    #[serde(rename = "d.docs.limit")]
    #[param(inline)]
    limit: Option<ExportLimit>,
}

/// The matching documents as CSV, newest first
#[utoipa::path(get, path = "/tweets/export", tag = "bop", operation_id = "bop_export",
    params(Constraints, ExportOptions),
    responses((status = OK, description = "A stream of CSV", content_type = "text/csv")),
)]
pub async fn export(State(app): State<App>, mut params: Params) -> Result<Response, Problem> {
    let selection = params.take::<Constraints>()?.selection();
    let newest =
        params.take::<ExportOptions>()?.limit.map(|limit| limit.0).filter(|&limit| limit > 0);
    Export::csv(selection, &COLUMNS, newest).download(&app.database).await.map_err(in_bop_terms)
}
