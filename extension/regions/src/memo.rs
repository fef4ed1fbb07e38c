//! A grid over a layer that remembers, for each cell far from any edge, what all its points get.

use starling_index::grid::{Bounds, Point};

const COLUMNS: usize = 1024;
const ROWS: usize = 512;
/// Of a cell's side; far more than rounding can move a point.
const MARGIN: f64 = 0.01;

#[derive(Clone, Copy)]
pub(crate) enum Verdict {
    Unknown,
    /// Its points must be looked at one by one.
    Mixed,
    Outside,
    Inside(usize),
}

pub(crate) struct Memo {
    extent: Bounds,
    /// Zero is unknown, so that untouched pages cost no memory.
    cells: Vec<u32>,
}

impl Memo {
    pub fn new(extent: Bounds) -> Self {
        Self { extent, cells: vec![0; COLUMNS * ROWS] }
    }

    pub fn cell_of(&self, point: Point) -> Option<usize> {
        let Bounds { west, south, east, north } = self.extent;
        let column = ((point.x - west) / (east - west) * COLUMNS as f64) as usize;
        let row = ((point.y - south) / (north - south) * ROWS as f64) as usize;
        (self.extent.covers(point) && column < COLUMNS && row < ROWS)
            .then(|| row * COLUMNS + column)
    }

    /// A box that holds every point of the cell.
    pub fn bounds_of(&self, cell: usize) -> Bounds {
        let Bounds { west, south, east, north } = self.extent;
        let x = |offset| west + ((cell % COLUMNS) as f64 + offset) * (east - west) / COLUMNS as f64;
        let y = |offset| south + ((cell / COLUMNS) as f64 + offset) * (north - south) / ROWS as f64;
        Bounds {
            west: x(-MARGIN),
            south: y(-MARGIN),
            east: x(1.0 + MARGIN),
            north: y(1.0 + MARGIN),
        }
    }

    pub fn get(&self, cell: usize) -> Verdict {
        match self.cells[cell] {
            0 => Verdict::Unknown,
            1 => Verdict::Mixed,
            2 => Verdict::Outside,
            region => Verdict::Inside(region as usize - 3),
        }
    }

    pub fn set(&mut self, cell: usize, verdict: Verdict) {
        self.cells[cell] = match verdict {
            Verdict::Unknown => 0,
            Verdict::Mixed => 1,
            Verdict::Outside => 2,
            Verdict::Inside(region) => region as u32 + 3,
        };
    }
}
