//! `/v1/summary`: where and when the data is.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use crate::facets::{self, Cells, Request, Stats, ValueCount};
use crate::filter::Selection;
use crate::grid;
use crate::params::{Nothing, Params};
use crate::problem::Problem;
use crate::server::App;
use crate::values::Timestamp;

/// Cells of about 150 km.
const FOCUS_LEVEL: u32 = 8;
const MAX_VALUES: u32 = 200;

#[derive(Serialize, ToSchema)]
pub struct Summary {
    count: u64,
    /// How many have a location.
    located: u64,
    first: Option<Timestamp>,
    last: Option<Timestamp>,
    /// West, south, east and north of every location.
    extent: Option<[f64; 4]>,
    /// The same without the outermost 5% on each side.
    focus: Option<[f64; 4]>,
    sources: Vec<ValueCount>,
    languages: Vec<ValueCount>,
}

/// Where and when the posts are
#[utoipa::path(get, path = "/v1/summary", tag = "v1", responses(
    (status = OK, description = "A summary of all posts", body = Summary),
))]
pub async fn summary(State(app): State<App>, params: Params) -> Result<Json<Summary>, Problem> {
    params.finish::<Nothing>()?;
    let mut request = Request::new(&Selection::default());
    let stats = request.add(facets::stats(false));
    let cells = request.add(facets::heatmap(FOCUS_LEVEL, false));
    let [sources, languages] =
        ["source", "lang"].map(|field| request.add(facets::top(field, MAX_VALUES)));
    let answers = request.send(&app.database).await?;

    let Stats { count, located, first, last, extent, .. } = answers.get(&stats)?;
    let cells = answers.get(&cells)?;
    let focus = extent.map(|extent| focus(&cells, extent).unwrap_or(extent));
    let (sources, languages) = (answers.get(&sources)?, answers.get(&languages)?);
    Ok(Json(Summary { count, located, first, last, extent, focus, sources, languages }))
}

fn focus(cells: &Cells, [west, south, east, north]: [f64; 4]) -> Option<[f64; 4]> {
    let corner = |share: f64| {
        let [x, y] = [&cells.x, &cells.y].map(|axis| quantile(axis, &cells.count, share));
        Some(grid::cell_bounds(x?, y?, cells.level))
    };
    let (low, high) = (corner(0.05)?, corner(0.95)?);
    Some([low.west.max(west), low.south.max(south), high.east.min(east), high.north.min(north)])
}

fn quantile(values: &[u32], weights: &[u64], share: f64) -> Option<u32> {
    let mut weighted: Vec<(&u32, &u64)> = values.iter().zip(weights).collect();
    weighted.sort_unstable();
    let mut remaining = weights.iter().sum::<u64>() as f64 * share;
    weighted.into_iter().find_map(|(&value, &weight)| {
        remaining -= weight as f64;
        (remaining <= 0.0).then_some(value)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_focus_leaves_out_stray_posts() {
        let (x, y, count) = (vec![0, 2, 2], vec![1, 2, 1], vec![1, 98, 1]);
        let cells = Cells { level: 2, x, y, count, ..Cells::default() };
        assert_eq!(focus(&cells, [-170.0, -40.0, 20.0, 50.0]), Some([0.0, 0.0, 20.0, 50.0]));
    }
}
