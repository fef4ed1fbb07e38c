//! `/v1/regions`.

use std::collections::{BTreeSet, HashMap};

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::question::{Question, answer};
use crate::facets::{self, Facet};
use crate::filter::Filter;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::{Step, Timestamp};

/// Null when there is no such layer.
const NAMES: &str = "SELECT coalesce(jsonb_object_agg(code, name), (
        SELECT '{}'::jsonb FROM starling.region_layers WHERE name = $1), 'null')::text
    FROM starling.regions WHERE layer = $1 AND code = ANY ($2)";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RegionsQuestion {
    /// One of `/v1/layers`
    #[param(example = "countries")]
    layer: String,

    /// Splits each region's posts into time buckets of this length, such as `day`
    #[param(value_type = Option<String>)]
    step: Option<Step>,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct RegionCount {
    /// Its code in the layer.
    region: String,
    /// Left out by `/v1/facets`.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    bucket: Option<Timestamp>,
    count: u64,
    /// How many distinct authors.
    authors: u64,
    /// The mean, from −1 to 1.
    sentiment: Option<f32>,
}

impl Question for RegionsQuestion {
    type Answer = Vec<RegionCount>;

    fn facet(&self, filter: &Filter) -> Result<Facet<Vec<RegionCount>>, Problem> {
        Ok(Facet::new("regions")
            .with("layer", &self.layer)
            .with("step", self.step.map(Step::interval))
            .with("tz", filter.zone().name()))
    }

    fn complete(rows: &mut Vec<RegionCount>, filter: &Filter) {
        for bucket in rows.iter_mut().filter_map(|row| row.bucket.as_mut()) {
            *bucket = bucket.in_zone(filter.zone());
        }
    }
}

/// Posts per region
#[utoipa::path(get, path = "/v1/regions", tag = "v1", params(Filter, RegionsQuestion), responses(
    (status = OK, description = "The regions that hold posts", body = Vec<RegionCount>),
))]
pub async fn regions(
    State(app): State<App>,
    params: Params,
) -> Result<Json<Vec<RegionCount>>, Problem> {
    let RegionsQuestion { layer, .. } = params.clone().take()?;
    let mut rows = answer::<RegionsQuestion>(&app, params).await?;
    let codes: BTreeSet<String> = rows.iter().map(|row| row.region.clone()).collect();
    let statement = sqlx::query_scalar(NAMES).bind(layer).bind(Vec::from_iter(codes));
    let names: Option<HashMap<String, Option<String>>> =
        facets::parse(&app.database.fetch(statement).await?)?;
    // Posts may come tagged with a layer whose shapes were never loaded.
    if names.is_none() && rows.is_empty() {
        return Err(Problem::invalid("layer", "there is no such layer: see /v1/layers"));
    }
    for row in rows.iter_mut() {
        row.name = names.as_ref().and_then(|names| names.get(&row.region)?.clone());
    }
    Ok(rows)
}
