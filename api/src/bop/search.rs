//! `/tweets/search`.

use std::time::Instant;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::constraints::Constraints;
use super::documents::{Document, DocumentOptions};
use super::heatmap::{Heatmap, HeatmapOptions};
use super::in_bop_terms;
use super::time::{TimeOptions, Timeline};
use crate::facets::{self, Request, ValueCount};
use crate::filter::Selection;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::Bounded;

type ValueLimit = Bounded<0, 10_000>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TopOptions {
    /// How many of the commonest words
    #[serde(rename = "a.text.limit")]
    #[param(inline)]
    words: Option<ValueLimit>,

    /// How many of the commonest authors, whatever `q.user` is
    #[serde(rename = "a.user.limit")]
    #[param(inline)]
    users: Option<ValueLimit>,
}

/// What was not asked for is absent.
#[derive(Serialize, ToSchema)]
pub struct SearchResponse {
    #[serde(rename = "a.matchDocs")]
    count: u64,
    #[serde(rename = "d.docs", skip_serializing_if = "Option::is_none")]
    documents: Option<Vec<Document>>,
    #[serde(rename = "a.time", skip_serializing_if = "Option::is_none")]
    timeline: Option<Timeline>,
    #[serde(rename = "a.hm", skip_serializing_if = "Option::is_none")]
    heatmap: Option<Heatmap>,
    #[serde(rename = "a.hm.posSent", skip_serializing_if = "Option::is_none")]
    positive_heatmap: Option<Heatmap>,
    #[serde(rename = "a.user", skip_serializing_if = "Option::is_none")]
    users: Option<Vec<ValueCount>>,
    #[serde(rename = "a.text", skip_serializing_if = "Option::is_none")]
    words: Option<Vec<ValueCount>>,
    timing: Timing,
}

#[derive(Serialize, ToSchema)]
struct Timing {
    label: &'static str,
    millis: u64,
}

/// A count, documents and facets of the matching posts
#[utoipa::path(get, path = "/tweets/search", tag = "bop", operation_id = "bop_search",
    params(Constraints, DocumentOptions, TimeOptions, HeatmapOptions, TopOptions),
    responses((status = OK, description = "What was asked for", body = SearchResponse)),
)]
pub async fn search(
    State(app): State<App>,
    mut params: Params,
) -> Result<Json<SearchResponse>, Problem> {
    let constraints: Constraints = params.take()?;
    let selection = constraints.selection();
    let mut request = Request::new(&selection);
    let count = request.add(facets::count());
    let page =
        params.take::<DocumentOptions>()?.facet(&constraints)?.map(|facet| request.add(facet));
    let timeline = params.take::<TimeOptions>()?.add_to(&mut request, &constraints)?;
    let heatmap = params.take::<HeatmapOptions>()?.add_to(&mut request, &constraints)?;
    let limits: TopOptions = params.take()?;
    let mut top = |field: &str, limit: Option<ValueLimit>, over: &Selection| {
        let limit = limit.filter(|limit| limit.0 > 0)?;
        Some(request.add_over(over, facets::top(field, limit.0)))
    };
    let words = top("word", limits.words, &selection);
    let users = top("author", limits.users, &Selection { author: None, ..selection });

    let start = Instant::now();
    let answers = request.send(&app.database).await.map_err(in_bop_terms)?;
    let timing = Timing { label: "starling.facets", millis: start.elapsed().as_millis() as u64 };

    let page = page.map(|ticket| answers.get(&ticket)).transpose()?;
    let (heatmap, positive) = heatmap.map(|pending| pending.finish(&answers)).transpose()?.unzip();
    Ok(Json(SearchResponse {
        count: answers.get(&count)?,
        documents: page.map(|page| page.posts.into_iter().map(Document::from).collect()),
        timeline: timeline.map(|pending| pending.finish(&answers)).transpose()?,
        heatmap,
        positive_heatmap: positive.flatten(),
        users: users.map(|ticket| answers.get(&ticket)).transpose()?,
        words: words.map(|ticket| answers.get(&ticket)).transpose()?,
        timing,
    }))
}
