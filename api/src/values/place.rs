//! Boxes and points in degrees.

use std::str::FromStr;

use serde::{Serialize, Serializer};

/// Longitudes are within ±180, and `west > east` crosses the date line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bbox {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Bbox {
    pub const WORLD: Self = Self { west: -180.0, south: -90.0, east: 180.0, north: 90.0 };

    /// Takes longitudes past ±180, as a map that was panned around the world gives them.
    pub fn new(west: f64, south: f64, east: f64, north: f64) -> Result<Self, String> {
        if check_latitude(south)? > check_latitude(north)? {
            return Err(format!("south ({south}) is above north ({north})"));
        }
        Ok(if east - west >= 360.0 {
            Self { south, north, ..Self::WORLD }
        } else {
            Self { west: wrap(west), south, east: wrap(east), north }
        })
    }

    pub fn crosses_date_line(self) -> bool {
        self.west > self.east
    }

    pub fn width(self) -> f64 {
        self.east - self.west + if self.crosses_date_line() { 360.0 } else { 0.0 }
    }

    pub fn height(self) -> f64 {
        self.north - self.south
    }

    pub fn middle(self) -> Point {
        Point(wrap(self.west + self.width() / 2.0), self.south.midpoint(self.north))
    }

    pub fn sides(self) -> [f64; 4] {
        [self.west, self.south, self.east, self.north]
    }
}

impl FromStr for Bbox {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [west, south, east, north] =
            numbers(text).ok_or("expected west,south,east,north in degrees")?;
        Self::new(west, south, east, north)
    }
}

impl Serialize for Bbox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.sides().serialize(serializer)
    }
}

/// Longitude, then latitude.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Point(pub f64, pub f64);

impl FromStr for Point {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [lon, lat] = numbers(text).ok_or("expected lon,lat in degrees")?;
        Ok(Self(wrap(lon), check_latitude(lat)?))
    }
}

/// Exactly `N` finite numbers, separated by commas.
pub fn numbers<const N: usize>(text: &str) -> Option<[f64; N]> {
    let finite = |part: &str| part.trim().parse().ok().filter(|number: &f64| number.is_finite());
    text.split(',').map(finite).collect::<Option<Vec<f64>>>()?.try_into().ok()
}

fn check_latitude(latitude: f64) -> Result<f64, String> {
    if latitude.abs() <= 90.0 {
        Ok(latitude)
    } else {
        Err(format!("latitude {latitude} is outside -90 to 90"))
    }
}

fn wrap(longitude: f64) -> f64 {
    if longitude.abs() <= 180.0 { longitude } else { (longitude + 180.0).rem_euclid(360.0) - 180.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_wrap_around_the_world() {
        for (text, sides, width) in [
            ("-80, 30, -60, 50", [-80.0, 30.0, -60.0, 50.0], 20.0),
            ("-190,0,-170,1", [170.0, 0.0, -170.0, 1.0], 20.0),
            ("170,0,-170,1", [170.0, 0.0, -170.0, 1.0], 20.0),
            ("370,0,380,1", [10.0, 0.0, 20.0, 1.0], 10.0),
            ("-300,0,60,1", [-180.0, 0.0, 180.0, 1.0], 360.0),
        ] {
            let bbox: Bbox = text.parse().unwrap();
            assert_eq!((bbox.sides(), bbox.width()), (sides, width), "{text}");
        }
        assert_eq!("170,0,-150,10".parse::<Bbox>().unwrap().middle(), Point(-170.0, 5.0));
    }

    #[test]
    fn bad_boxes_are_refused() {
        for text in ["1,2,3", "1,2,3,4,5", "0,5,1,4", "0,0,1,91", "NaN,0,1,1", "0,0,inf,1"] {
            assert!(text.parse::<Bbox>().is_err(), "{text}");
        }
    }
}
