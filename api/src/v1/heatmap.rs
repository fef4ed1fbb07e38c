//! `/v1/heatmap`.

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::GEOJSON;
use super::question::{Question, answer};
use crate::facets::{self, Cell, Cells, Facet};
use crate::filter::Filter;
use crate::grid;
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::{Bbox, Bounded};

type Level = Bounded<0, { grid::MAX_LEVEL }>;
type CellLimit = Bounded<1, 1_000_000>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HeatmapQuestion {
    /// A cell's side is 360 / 2^level degrees; by default the finest that `cells` allows
    #[param(inline)]
    level: Option<Level>,

    /// How many cells may cover `bbox`, or the world; 10,000 by default
    #[param(inline)]
    cells: Option<CellLimit>,

    /// Whether to add each cell's sentiment
    sentiment: Option<bool>,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(from = "Cells")]
pub struct Grid {
    /// A cell's side in degrees.
    side: f64,
    #[serde(flatten)]
    cells: Cells,
}

impl From<Cells> for Grid {
    fn from(cells: Cells) -> Self {
        Self { side: grid::side(cells.level), cells }
    }
}

impl Question for HeatmapQuestion {
    type Answer = Grid;

    fn facet(&self, filter: &Filter) -> Result<Facet<Grid>, Problem> {
        let cells = self.cells.map_or(10_000, |cells| cells.0);
        let finest = || grid::level_for(filter.bbox.unwrap_or(Bbox::WORLD), cells);
        let level = self.level.map_or_else(finest, |level| level.0);
        Ok(facets::heatmap(level, self.sentiment.unwrap_or(false)).read_as())
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Grid,
    Geojson,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Output {
    /// `grid` by default
    #[param(inline)]
    format: Option<Shape>,
}

/// Posts per grid cell
#[utoipa::path(get, path = "/v1/heatmap", tag = "v1", params(Filter, HeatmapQuestion, Output), responses(
    (status = OK, description = "The cells that hold posts", content(
        (Grid = "application/json"),
        (Object = "application/geo+json"),
    )),
))]
pub async fn heatmap(State(app): State<App>, mut params: Params) -> Result<Response, Problem> {
    let output: Output = params.take()?;
    let grid = answer::<HeatmapQuestion>(&app, params).await?;
    Ok(match output.format {
        None | Some(Shape::Grid) => grid.into_response(),
        Some(Shape::Geojson) => {
            let features = grid.cells.iter().map(|cell| feature(cell, grid.cells.level)).collect();
            ([(header::CONTENT_TYPE, GEOJSON)], Json(FeatureCollection { features }))
                .into_response()
        }
    })
}

#[derive(Serialize)]
#[serde(tag = "type")]
struct FeatureCollection {
    features: Vec<Feature>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
struct Feature {
    geometry: Polygon,
    properties: Cell,
}

#[derive(Serialize)]
#[serde(tag = "type")]
struct Polygon {
    coordinates: [[[f64; 2]; 5]; 1],
}

fn feature(cell: Cell, level: u32) -> Feature {
    let Bbox { west, south, east, north } = grid::cell_bounds(cell.x, cell.y, level);
    let ring = [[west, south], [east, south], [east, north], [west, north], [west, south]];
    Feature { geometry: Polygon { coordinates: [ring] }, properties: cell }
}
