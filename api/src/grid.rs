//! The heatmap's grid, which is Solr's: square cells over 360° × 360°.

use crate::values::Bbox;

pub const MAX_LEVEL: u32 = 30;

/// A cell's side in degrees.
pub fn side(level: u32) -> f64 {
    360.0 / f64::from(1u32 << level)
}

/// The longitude or latitude at which a column or row starts.
fn edge(index: u32, level: u32) -> f64 {
    f64::from(index) * side(level) - 180.0
}

/// The part of a cell that is on the Earth.
pub fn cell_bounds(x: u32, y: u32, level: u32) -> Bbox {
    Window { level, x, y, columns: 1, rows: 1 }.bounds()
}

/// A rectangle of whole cells, from its south-west one. Columns wrap at the date line.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub level: u32,
    x: u32,
    y: u32,
    pub columns: u32,
    pub rows: u32,
}

impl Window {
    /// A point on a cell's edge belongs to the western and the northern cell.
    pub fn covering(bbox: Bbox, level: u32) -> Self {
        let (side, around) = (side(level), 1u32 << level);
        let x = (((bbox.west + 180.0) / side).ceil() as u32).saturating_sub(1);
        let y = ((bbox.south.min(90.0 - side / 2.0) + 180.0) / side) as u32;
        let reach =
            |start: u32, end: f64| (((end - edge(start, level)) / side).ceil() as u32).max(1);
        let east = bbox.east + if bbox.crosses_date_line() { 360.0 } else { 0.0 };
        let columns = reach(x, east).min(around);
        Self {
            level,
            x: if columns == around { 0 } else { x },
            y,
            columns,
            rows: reach(y, bbox.north),
        }
    }

    pub fn cells(self) -> u64 {
        u64::from(self.columns) * u64::from(self.rows)
    }

    pub fn bounds(self) -> Bbox {
        let east = edge(self.x + self.columns, self.level);
        Bbox {
            west: edge(self.x, self.level),
            south: edge(self.y, self.level).max(-90.0),
            east: if east > 180.0 { east - 360.0 } else { east },
            north: edge(self.y + self.rows, self.level).min(90.0),
        }
    }

    /// A cell's row from the north and column from the west, if it is in the window.
    pub fn position(self, x: u32, y: u32) -> Option<(usize, usize)> {
        let column = x.wrapping_sub(self.x) % (1 << self.level);
        let from_south = y.checked_sub(self.y)?;
        (column < self.columns && from_south < self.rows)
            .then(|| ((self.rows - 1 - from_south) as usize, column as usize))
    }
}

/// The finest level at which so many cells cover the box.
pub fn level_for(bbox: Bbox, cells: u32) -> u32 {
    let fits = |level: &u32| Window::covering(bbox, *level).cells() <= cells.into();
    (0..=MAX_LEVEL).take_while(fits).last().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_match_solr() {
        for (bbox, level, size, bounds) in [
            ("-80,30,-60,50", 6, (5, 4), [-84.375, 28.125, -56.25, 50.625]),
            ("-80,30,-60,50", 7, (8, 8), [-81.5625, 28.125, -59.0625, 50.625]),
            ("-180,-90,180,90", 6, (64, 32), [-180.0, -90.0, 180.0, 90.0]),
            ("170,0,-170,5", 6, (4, 1), [168.75, 0.0, -168.75, 5.625]),
            ("10,0,9,5", 6, (64, 1), [-180.0, 0.0, 180.0, 5.625]),
            ("0,0,0,0", 6, (1, 1), [-5.625, 0.0, 0.0, 5.625]),
        ] {
            let window = Window::covering(bbox.parse().unwrap(), level);
            assert_eq!(((window.columns, window.rows), window.bounds().sides()), (size, bounds));
        }
    }

    #[test]
    fn a_window_holds_the_cell_of_every_point_in_its_box() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let (west, south) = (random.f64() * 360.0 - 180.0, random.f64() * 180.0 - 90.0);
            let (width, height) = (random.f64() * 360.0, random.f64() * (90.0 - south));
            let level = random.u32(0..=MAX_LEVEL);
            let bbox = Bbox::new(west, south, west + width, south + height).unwrap();
            let x = ((west + 180.0 + random.f64() * width) % 360.0 / side(level)) as u32;
            let y = ((south + 180.0 + random.f64() * height) / side(level)) as u32;
            let window = Window::covering(bbox, level);
            assert!(window.position(x, y).is_some(), "{bbox:?} {window:?}");
        }
    }

    #[test]
    fn the_level_is_the_finest_that_fits() {
        assert_eq!([1, 8191, 8192].map(|cells| level_for(Bbox::WORLD, cells)), [0, 6, 7]);
    }
}
