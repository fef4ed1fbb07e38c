//! `a.hm`: Solr's heatmap facet.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::constraints::{Constraints, GeoRange};
use crate::facets::{self, Answers, Cell, Cells, Request, Ticket};
use crate::filter::Selection;
use crate::grid::{self, Window};
use crate::problem::Problem;
use crate::values::{Bbox, Bounded};

// The levels that BOP indexes, and Solr's cap on a grid.
const MIN_LEVEL: u32 = 6;
const MAX_LEVEL: u32 = 23;
const MAX_CELLS: u64 = 100_000;

type CellLimit = Bounded<0, 10_000>;
type Level = Bounded<MIN_LEVEL, MAX_LEVEL>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HeatmapOptions {
    /// Above 0, asks for a heatmap of roughly at most so many cells
    #[serde(rename = "a.hm.limit")]
    #[param(inline)]
    limit: Option<CellLimit>,

    /// The grid's level, in place of the one that the limit gives
    #[serde(rename = "a.hm.gridLevel")]
    #[param(inline)]
    level: Option<Level>,

    /// The box to map; `q.geo` or the world by default
    #[serde(rename = "a.hm.filter")]
    #[param(value_type = Option<String>)]
    filter: Option<GeoRange>,

    /// Whether to add a second heatmap, of positive posts
    #[serde(rename = "a.hm.posSent")]
    positive: Option<bool>,
}

pub struct PendingHeatmap {
    window: Window,
    cells: Ticket<Cells>,
}

impl HeatmapOptions {
    pub fn add_to(
        &self,
        request: &mut Request,
        constraints: &Constraints,
    ) -> Result<Option<PendingHeatmap>, Problem> {
        let Some(Bounded(limit @ 1..)) = self.limit else { return Ok(None) };
        let bbox = self.filter.or(constraints.geo).map_or(Bbox::WORLD, |range| range.0);
        let level = self.level.map_or_else(|| level_for(bbox, limit), |level| level.0);
        let window = Window::covering(bbox, level);
        if window.cells() > MAX_CELLS {
            let detail =
                format!("the grid would have {} cells; the limit is {MAX_CELLS}", window.cells());
            return Err(Problem::invalid("a.hm.gridLevel", detail));
        }
        // Cells on the box's edge count whole, and `q.geo` does not apply.
        let bbox = Some(window.bounds()).filter(|bounds| *bounds != Bbox::WORLD);
        let selection = Selection { bbox, ..constraints.selection() };
        let facet = facets::heatmap(level, self.positive.unwrap_or(false));
        Ok(Some(PendingHeatmap { window, cells: request.add_over(&selection, facet) }))
    }
}

fn level_for(bbox: Bbox, limit: u32) -> u32 {
    let max_side = (bbox.width() + bbox.height()) / f64::from(limit).sqrt();
    (MIN_LEVEL..MAX_LEVEL).find(|&level| grid::side(level) < max_side).unwrap_or(MAX_LEVEL)
}

impl PendingHeatmap {
    /// The heatmap of all posts, and that of the positive ones if it was asked for.
    pub fn finish(&self, answers: &Answers) -> Result<(Heatmap, Option<Heatmap>), Problem> {
        let cells = answers.get(&self.cells)?;
        let map = |count: fn(&Cell) -> u64| Heatmap::new(self.window, &cells, count);
        let positive = cells.positive.is_some().then(|| map(|cell| cell.positive.unwrap_or(0)));
        Ok((map(|cell| cell.count), positive))
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Heatmap {
    grid_level: u32,
    rows: u32,
    columns: u32,
    min_x: f64,
    max_x: f64,
    min_y: f64,
    max_y: f64,
    /// Rows from north to south, each from west to east. A row or grid of zeros is null.
    #[serde(rename = "counts_ints2D")]
    counts: Option<Vec<Option<Vec<u64>>>>,
    projection: &'static str,
}

impl Heatmap {
    fn new(window: Window, cells: &Cells, count: fn(&Cell) -> u64) -> Self {
        let Window { level, rows, columns, .. } = window;
        let mut counts: Option<Vec<Option<Vec<u64>>>> = None;
        for cell in cells.iter().filter(|cell| count(cell) > 0) {
            if let Some((row, column)) = window.position(cell.x, cell.y) {
                let grid = counts.get_or_insert_with(|| vec![None; rows as usize]);
                grid[row].get_or_insert_with(|| vec![0; columns as usize])[column] = count(&cell);
            }
        }
        let [min_x, min_y, max_x, max_y] = window.bounds().sides();
        let projection = "EPSG:4326";
        Self { grid_level: level, rows, columns, min_x, max_x, min_y, max_y, counts, projection }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_follow_solr() {
        for (bbox, limit, level) in [
            ("-80,30,-60,50", 10, 6),
            ("-180,-90,180,90", 100, 6),
            ("-180,-90,180,90", 10_000, 7),
            ("-74.3,40.5,-73.7,40.9", 10_000, 16),
            ("5,5,5,5", 100, 23),
        ] {
            assert_eq!(level_for(bbox.parse().unwrap(), limit), level, "{bbox}");
        }
    }

    #[test]
    fn rows_run_from_the_north_and_columns_cross_the_date_line() {
        let window = Window::covering("175,0,-175,12".parse().unwrap(), 6);
        let (x, y, count) = (vec![63, 0, 1], vec![32, 34, 34], vec![1, 2, 3]);
        let cells = Cells { level: 6, x, y, count, ..Cells::default() };
        let heatmap = Heatmap::new(window, &cells, |cell| cell.count);
        assert_eq!(heatmap.counts, Some(vec![Some(vec![0, 2]), None, Some(vec![1, 0])]));
        assert_eq!(Heatmap::new(window, &cells, |_| 0).counts, None);
    }
}
