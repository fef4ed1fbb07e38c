//! A post as the API shows it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::values::Timestamp;

#[derive(Clone, Debug, Default, Deserialize, Serialize, ToSchema)]
#[serde(from = "Row")]
pub struct Post {
    pub source: String,
    pub id: String,
    pub created_at: DateTime<Utc>,
    pub author: Option<String>,
    pub text: Option<String>,
    pub lang: Option<String>,
    pub lon: Option<f64>,
    pub lat: Option<f64>,
    /// `exact`, `place` or `unknown`.
    pub geo_source: Option<String>,
    /// How far off the location may be, in metres.
    pub geo_error_m: Option<f32>,
    /// From −1 to 1.
    pub sentiment: Option<f32>,
    pub hashtags: Vec<String>,
    pub mentions: Vec<String>,
    /// Each as `layer/code`.
    pub regions: Vec<String>,
}

/// A text array of the table, which SQL lets be NULL or hold NULLs.
pub type SqlList = Option<Vec<Option<String>>>;

pub fn list(array: SqlList) -> Vec<String> {
    array.into_iter().flatten().flatten().collect()
}

/// A row of `social.posts` as `starling.facets` writes it.
#[derive(Deserialize)]
struct Row {
    source: String,
    id: String,
    created_at: Timestamp,
    author: Option<String>,
    text: Option<String>,
    lang: Option<String>,
    geom: Option<Geometry>,
    geo_source: Option<String>,
    geo_error_m: Option<f32>,
    sentiment: Option<f32>,
    hashtags: SqlList,
    mentions: SqlList,
    regions: SqlList,
}

#[derive(Deserialize)]
struct Geometry {
    coordinates: Vec<f64>,
}

impl From<Row> for Post {
    fn from(row: Row) -> Self {
        let coordinate = |axis: usize| row.geom.as_ref()?.coordinates.get(axis).copied();
        Self {
            lon: coordinate(0),
            lat: coordinate(1),
            source: row.source,
            id: row.id,
            created_at: row.created_at.utc(),
            author: row.author,
            text: row.text,
            lang: row.lang,
            geo_source: row.geo_source,
            geo_error_m: row.geo_error_m,
            sentiment: row.sentiment,
            hashtags: list(row.hashtags),
            mentions: list(row.mentions),
            regions: list(row.regions),
        }
    }
}
