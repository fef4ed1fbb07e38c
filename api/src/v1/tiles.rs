//! The heatmap as Mapbox vector tiles, and its TileJSON.

use std::f64::consts::PI;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use mvt::{GeomEncoder, GeomType};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;

use super::{path_parts, with_etag};
use crate::facets::{self, Cells};
use crate::filter::{Filter, Selection};
use crate::grid::{self, Window};
use crate::params::Params;
use crate::problem::Problem;
use crate::server::App;
use crate::values::{Bbox, Bounded};

pub const ROUTE: &str = "/v1/tiles/{z}/{x}/{y}";
pub const SUFFIX: &str = ".mvt";

const LAYER: &str = "heatmap";
const EXTENT: u32 = 4096;
const MAX_DETAIL: u32 = 8;
const MAX_ZOOM: u32 = grid::MAX_LEVEL - MAX_DETAIL;

type Detail = Bounded<0, MAX_DETAIL>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TileOptions {
    /// A tile is 2^detail cells wide; 6 by default
    #[param(inline)]
    detail: Option<Detail>,
}

/// A tile of the Web Mercator pyramid.
#[derive(Clone, Copy)]
struct Tile {
    zoom: u32,
    x: u32,
    y: u32,
}

impl Tile {
    fn new(zoom: u32, x: u32, file_name: &str) -> Option<Self> {
        let y: u32 = file_name.strip_suffix(SUFFIX)?.parse().ok()?;
        (zoom <= MAX_ZOOM && x.max(y) < 1 << zoom).then_some(Self { zoom, x, y })
    }

    fn tiles_around(self) -> f64 {
        f64::from(1u32 << self.zoom)
    }

    fn bounds(self) -> Bbox {
        let lon = |x: u32| f64::from(x) / self.tiles_around() * 360.0 - 180.0;
        let mercator = |y: u32| PI * (1.0 - 2.0 * f64::from(y) / self.tiles_around());
        let lat = |y: u32| mercator(y).sinh().atan().to_degrees();
        Bbox {
            west: lon(self.x),
            south: lat(self.y + 1),
            east: lon(self.x + 1),
            north: lat(self.y),
        }
    }

    /// A point in the tile's own coordinates, moved to its edge if outside.
    fn project(self, lon: f64, lat: f64) -> (f64, f64) {
        let place = |share: f64, tile: u32| {
            let within = (share * self.tiles_around() - f64::from(tile)).clamp(0.0, 1.0);
            (within * f64::from(EXTENT)).round()
        };
        let from_north = 0.5 - lat.to_radians().tan().asinh() / (2.0 * PI);
        (place((lon + 180.0) / 360.0, self.x), place(from_north, self.y))
    }

    /// The box whose posts the tile's cells count, if the filter's box leaves any. It reaches to
    /// whole cells, so that a cell which two tiles share has one count.
    fn area(self, level: u32, filter: Option<Bbox>) -> Option<Bbox> {
        let Bbox { south, north, .. } = Window::covering(self.bounds(), level).bounds();
        let filter = filter.unwrap_or(Bbox::WORLD);
        let (south, north) = (south.max(filter.south), north.min(filter.north));
        let Bbox { west, east, .. } = self.bounds();
        let (west, east) = match (filter.west <= east, filter.east >= west) {
            (true, true) if filter.crosses_date_line() => (filter.west, filter.east),
            (true, true) => (west.max(filter.west), east.min(filter.east)),
            (true, false) if filter.crosses_date_line() => (west.max(filter.west), east),
            (false, true) if filter.crosses_date_line() => (west, east.min(filter.east)),
            _ => return None,
        };
        (south <= north).then_some(Bbox { west, south, east, north })
    }

    /// `None` when no cell shows in the tile.
    fn encode(self, cells: &Cells) -> Result<Option<Vec<u8>>, mvt::Error> {
        let mut tile = mvt::Tile::new(EXTENT);
        let mut layer = tile.create_layer(LAYER);
        for cell in cells.iter() {
            let bounds = grid::cell_bounds(cell.x, cell.y, cells.level);
            let (left, top) = self.project(bounds.west, bounds.north);
            let (right, bottom) = self.project(bounds.east, bounds.south);
            if left == right || top == bottom {
                continue;
            }
            let mut ring = GeomEncoder::new(GeomType::Polygon);
            for (x, y) in [(left, top), (right, top), (right, bottom), (left, bottom)] {
                ring.add_point(x, y)?;
            }
            let mut feature = layer.into_feature(ring.encode()?);
            feature.add_tag_uint("count", cell.count);
            feature.add_tag_uint("positive", cell.positive.unwrap_or(0));
            feature.add_tag_uint("negative", cell.negative.unwrap_or(0));
            if let Some(sentiment) = cell.sentiment {
                feature.add_tag_float("sentiment", sentiment);
            }
            layer = feature.into_layer();
        }
        if layer.num_features() == 0 {
            return Ok(None);
        }
        tile.add_layer(layer)?;
        tile.to_bytes().map(Some)
    }
}

/// Heatmap cells as a vector tile
#[utoipa::path(get, path = ROUTE, tag = "v1",
    params(
        ("z" = u32, Path, description = "The zoom, 0 to 22", example = 0),
        ("x" = u32, Path, description = "The column from the west", example = 0),
        ("y" = u32, Path, description = "The row from the north", example = 0),
        Filter, TileOptions,
    ),
    responses(
        (status = OK, description = "The layer `heatmap`", content_type = "application/vnd.mapbox-vector-tile"),
        (status = NO_CONTENT, description = "The tile is empty"),
        (status = NOT_MODIFIED, description = "The tile still has that ETag"),
    ),
)]
pub async fn tile(
    State(app): State<App>,
    path: Result<Path<(u32, u32, String)>, PathRejection>,
    headers: HeaderMap,
    mut params: Params,
) -> Result<Response, Problem> {
    let (zoom, x, file_name) = path_parts(path)?;
    let tile = Tile::new(zoom, x, &file_name).ok_or_else(|| {
        let rule = format!("z is at most {MAX_ZOOM}, x and y are below 2^z, and {SUFFIX} follows");
        Problem::new(StatusCode::NOT_FOUND, format!("there is no such tile: {rule}"))
    })?;
    let selection = params.take::<Filter>()?.selection()?;
    let level = zoom + params.finish::<TileOptions>()?.detail.map_or(6, |detail| detail.0);
    let cells = match tile.area(level, selection.bbox) {
        None => Cells::default(),
        bbox => {
            let selection = Selection { bbox, ..selection };
            facets::ask(&app.database, &selection, facets::heatmap(level, true)).await?
        }
    };
    Ok(match tile.encode(&cells).map_err(Problem::internal)? {
        Some(bytes) => with_etag(&headers, "application/vnd.mapbox-vector-tile", bytes),
        None => StatusCode::NO_CONTENT.into_response(),
    })
}

/// TileJSON for the tiles of a query
#[utoipa::path(get, path = "/v1/tiles.json", tag = "v1", params(Filter, TileOptions), responses(
    (status = OK, description = "TileJSON 3.0.0", body = Object),
))]
pub async fn tile_json(
    State(app): State<App>,
    uri: Uri,
    headers: HeaderMap,
    mut params: Params,
) -> Result<Json<Value>, Problem> {
    let selection = params.take::<Filter>()?.selection()?;
    params.finish::<TileOptions>()?;
    // A bad query should fail here, where a person sees it, and not in each tile.
    facets::ask(&app.database, &selection, facets::count()).await?;

    let text_of = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = if text_of("x-forwarded-proto") == Some("https") { "https" } else { "http" };
    let host = text_of(header::HOST.as_str()).unwrap_or("localhost");
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    Ok(Json(json!({
        "tilejson": "3.0.0",
        "name": "starling",
        "tiles": [format!("{scheme}://{host}{ROUTE}{SUFFIX}{query}")],
        "minzoom": 0,
        "maxzoom": MAX_ZOOM,
        "vector_layers": [{
            "id": LAYER,
            "fields": {
                "count": "Number",
                "positive": "Number",
                "negative": "Number",
                "sentiment": "Number",
            },
        }],
    })))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(bbox: Bbox, lon: f64, lat: f64) -> bool {
        (lon - bbox.west).rem_euclid(360.0) <= bbox.width()
            && (bbox.south..=bbox.north).contains(&lat)
    }

    #[test]
    fn a_tile_counts_the_points_in_it_that_the_filter_keeps() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let zoom = random.u32(0..5);
            let tile = Tile { zoom, x: random.u32(..1 << zoom), y: random.u32(..1 << zoom) };
            let [west, east] = [(); 2].map(|()| random.f64() * 360.0 - 180.0);
            let filter = Bbox::new(west, random.f64() * -90.0, east, random.f64() * 90.0).unwrap();
            let bounds = tile.bounds();
            let lon = bounds.west + random.f64() * bounds.width();
            let lat = bounds.south + random.f64() * bounds.height();
            let counted =
                tile.area(zoom + 3, Some(filter)).is_some_and(|area| holds(area, lon, lat));
            assert_eq!(counted, holds(filter, lon, lat), "{filter:?} {bounds:?} {lon} {lat}");
        }
    }

    #[test]
    fn corners_project_to_corners() {
        let tile = Tile::new(9, 154, "189.mvt").unwrap();
        let bounds = tile.bounds();
        assert!(holds(bounds, -71.1, 42.36), "Boston is in this tile");
        assert_eq!(tile.project(bounds.west, bounds.north), (0.0, 0.0));
        assert_eq!(tile.project(bounds.east, bounds.south), (4096.0, 4096.0));
    }
}
