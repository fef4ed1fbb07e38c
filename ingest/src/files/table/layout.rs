//! Decides from a table's header and first rows how to read it, or says what is unclear.

use super::cells;
use super::columns::{Columns, Field, Mapping, simplify};
use super::sample::{Sample, is_time};
use crate::files::Options;
use crate::formats::clean::excerpt;
use crate::formats::location;
use crate::formats::time::{self, Convention, DateOrder};

const LOCATION: [Field; 5] =
    [Field::Lat, Field::Lon, Field::LatLon, Field::LonLat, Field::Geometry];
const GEOMETRY_NAMES: [&str; 4] = ["coordinates", "geometry", "geom", "wkt"];

pub struct Layout {
    pub columns: Columns,
    /// How many fields a row may have.
    pub width: usize,
    pub convention: Convention,
    pub holds_tweets: bool,
    /// twarc-csv writes a line break as `\n`, and only exact points as points.
    pub from_twarc: bool,
    /// BOP kept only tweets with exact points.
    pub from_bop: bool,
    /// starling's own export, whose text is unescaped already.
    pub from_starling: bool,
    pub python_text: bool,
    pub notes: Vec<String>,
}

struct Detector<'a> {
    sample: &'a Sample,
    options: &'a Options,
    names: Vec<String>,
    columns: Columns,
    notes: Vec<String>,
}

pub fn detect(sample: &Sample, options: &Options) -> Result<Layout, String> {
    let names: Vec<_> = sample.header.iter().map(|name| simplify(name)).collect();
    let position = |wanted: &str| names.iter().position(|name| name == wanted);
    let from_bop = ["id", "createdat", "coord", "username"].iter().all(|n| position(n).is_some());
    let from_twarc = ["conversationid", "authorusername"].iter().all(|n| position(n).is_some());
    let from_starling = ["source", "geosource"].iter().all(|name| position(name).is_some());
    let tweet_names = ["tweet", "screenname"];
    let holds_tweets = from_bop
        || from_twarc
        || names.iter().any(|name| tweet_names.iter().any(|part| name.contains(part)));

    let mut columns = Columns::named_in(&sample.header);
    if from_bop {
        columns.set(Field::LatLon, position("coord"));
    }
    if from_starling {
        columns.set(Field::Source, position("source"));
    }
    let mut detector = Detector { sample, options, names, columns, notes: Vec::new() };
    detector.apply_map()?;
    detector.check_names_are_unique()?;
    detector.find_text()?;
    detector.find_time()?;
    detector.find_location()?;
    detector.check_axes()?;

    let text = detector.columns.get(Field::Text);
    Ok(Layout {
        // Fields beyond the header could be the rest of a last column that lost its quotes.
        width: if text.is_some_and(|text| text + 1 == sample.header.len()) {
            sample.header.len()
        } else {
            sample.width
        },
        convention: Convention { order: detector.date_order()?, zone: options.time_zone },
        python_text: text.is_some_and(|text| sample.mostly(text, is_python_bytes)),
        columns: detector.columns,
        notes: detector.notes,
        holds_tweets,
        from_twarc,
        from_bop,
        from_starling,
    })
}

fn is_python_bytes(cell: &str) -> bool {
    cells::python_bytes_body(cell).is_some()
}

impl Detector<'_> {
    fn is_mapped(&self, field: Field) -> bool {
        self.options.map.iter().any(|mapping| mapping.field == field)
    }

    fn is_open(&self, field: Field) -> bool {
        !self.columns.has(field) && !self.is_mapped(field)
    }

    /// The columns that hold no field yet, and whose values mostly pass `test`.
    fn spare(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        let unused = |column: &usize| self.columns.used().all(|(_, used)| used != *column);
        (0..self.sample.width).filter(unused).filter(|c| self.sample.mostly(*c, &test)).collect()
    }

    fn listing(&self) -> String {
        let names: Vec<_> = (0..self.sample.width).map(|column| self.sample.name(column)).collect();
        format!("its columns are {}", excerpt(&names.join(", "), 400))
    }

    fn apply_map(&mut self) -> Result<(), String> {
        let is_pair = |field| matches!(field, Field::LatLon | Field::LonLat | Field::Geometry);
        // What the user says about the point overrules every guess about it.
        if self.options.map.iter().any(|mapping| is_pair(mapping.field)) {
            LOCATION.into_iter().for_each(|field| self.columns.set(field, None));
        }
        for mapping @ Mapping { field, column } in &self.options.map {
            let numbered = column.parse().ok().filter(|n| (1..=self.sample.width).contains(n));
            let found = mapping.by_name(&self.sample.header).or(numbered.map(|n: usize| n - 1));
            if found.is_none() && !column.is_empty() {
                return Err(format!("--map names no column of it: {column:?}; {}", self.listing()));
            }
            self.columns.set(*field, found);
        }
        Ok(())
    }

    fn check_names_are_unique(&self) -> Result<(), String> {
        for (field, column) in self.columns.used().filter(|(field, _)| !self.is_mapped(*field)) {
            let header = &self.sample.header;
            let differs = |other| !self.sample.values(other).eq(self.sample.values(column));
            if (0..header.len()).any(|other| header[other] == header[column] && differs(other)) {
                let (name, field) = (self.sample.name(column), field.name());
                return Err(format!("two columns are named {name}; give --map {field}=NUMBER"));
            }
        }
        Ok(())
    }

    fn find_text(&mut self) -> Result<(), String> {
        if !self.is_open(Field::Text) {
            return Ok(());
        }
        let is_prose =
            |cell: &str| cell.contains(' ') && !is_time(cell) && !cells::is_geometry(cell);
        match self.spare(is_prose)[..] {
            [column] if self.sample.header.is_empty() => {
                self.columns.set(Field::Text, Some(column))
            }
            _ => {
                let listing = self.listing();
                return Err(format!("no column is named text; give --map text=COLUMN ({listing})"));
            }
        }
        Ok(())
    }

    fn find_time(&mut self) -> Result<(), String> {
        if self.is_open(Field::Time) {
            let dated = self.spare(is_time);
            let hinted = |name: &String| name.contains("date") || name.contains("time");
            // Unix time, or a spreadsheet's day and fraction.
            let is_epoch = |cell: &str| {
                (cell.len() >= 10 || cell.contains('.'))
                    && cell.len() <= 16
                    && time::parse_utc(cell).is_ok()
            };
            let candidate = dated.first().copied().or(self.names.iter().position(hinted));
            match (&dated[..], candidate.or(self.spare(is_epoch).first().copied())) {
                ([column], _) if self.names.is_empty() => {
                    self.columns.set(Field::Time, Some(*column))
                }
                (_, Some(column)) => {
                    let name = self.sample.name(column);
                    return Err(format!(
                        "no column is named time; if {name} is the time of the post, give \
                         --map time={name}, or --map time= if there is none"
                    ));
                }
                (_, None) => {}
            }
        }
        let Some(date) = self.columns.get(Field::Time) else {
            if self.options.undated.is_none() {
                let note = "it has no times, so posts without one in their id are dated \
                            1970-01-01; give --undated TIME for another date";
                self.notes.push(note.into());
            }
            return Ok(());
        };
        if self.is_open(Field::Clock) && self.sample.mostly(date, |cell| !cell.contains(':')) {
            let named =
                |column: &usize| self.names.get(*column).is_some_and(|n| n.contains("time"));
            let clock = self.spare(time::is_time_of_day).into_iter().find(named);
            self.columns.set(Field::Clock, clock.filter(|_| self.sample.mostly(date, is_time)));
        }
        Ok(())
    }

    fn date_order(&self) -> Result<Option<DateOrder>, String> {
        let (None, Some(column)) = (self.options.date_order, self.columns.get(Field::Time)) else {
            return Ok(self.options.date_order);
        };
        let mut proofs = self.sample.values(column).filter_map(time::proven_order);
        let first = proofs.next();
        let order = first.filter(|first| proofs.all(|proof| proof == *first));
        match self.sample.values(column).find(|cell| time::needs_order(cell)) {
            Some(cell) if order.is_none() => Err(format!(
                "its dates, such as {cell:?}, do not show which number is the day and which the \
                 month; give --date-order dmy, mdy or ymd"
            )),
            _ => Ok(order),
        }
    }

    fn find_location(&mut self) -> Result<(), String> {
        let (lat, lon) = (self.columns.get(Field::Lat), self.columns.get(Field::Lon));
        if let (Some(column), None) | (None, Some(column)) = (lat, lon) {
            let (name, listing) = (self.sample.name(column), self.listing());
            return Err(format!(
                "{name} is only one half of a point; give --map lat=COLUMN,lon=COLUMN ({listing})"
            ));
        }
        if !LOCATION.into_iter().all(|field| self.is_open(field)) {
            return Ok(());
        }
        let name = |column: usize| self.names.get(column).map(String::as_str);
        let is_pair = |cell: &str| {
            cell.contains('.') && !cell.contains("]]") && cells::numbers::<2>("", cell).is_ok()
        };
        let pairs = self.spare(is_pair);
        // Where few posts have a point, the first rows may have none.
        let awaited = (0..self.names.len()).find(|c| {
            GEOMETRY_NAMES.contains(&&*self.names[*c]) && self.sample.values(*c).next().is_none()
        });
        // Twitter's `geo` looks like GeoJSON but has the latitude first.
        let is_standard =
            |c: &&usize| name(**c) != Some("geo") && self.sample.mostly(**c, cells::is_geometry);
        let is_decimal = |cell: &str| {
            // Neither a count nor a score.
            location::number("", cell)
                .is_ok_and(|n| n.fract() != 0.0 && (1.0..=180.0).contains(&n.abs()))
        };
        if let Some(column) = pairs.iter().find(is_standard) {
            self.columns.set(Field::Geometry, Some(*column));
        } else if let Some(column) = pairs.first() {
            let name = self.sample.name(*column);
            return Err(format!(
                "column {name} does not say whether latitude or longitude comes first; give \
                 --map latlon={name} or --map lonlat={name}"
            ));
        } else if awaited.is_some() {
            self.columns.set(Field::Geometry, awaited);
        } else if let [a, b, ..] = self.spare(is_decimal)[..] {
            let (a, b) = (self.sample.name(a), self.sample.name(b));
            return Err(format!(
                "no columns are named lat and lon; if {a} and {b} are, give \
                 --map lat=COLUMN,lon=COLUMN, or --map lat=,lon= if there are none"
            ));
        } else if !self.columns.has(Field::Bbox) {
            self.notes.push("it has no coordinates, so its posts get no location".into());
        }
        Ok(())
    }

    /// If the axes are swapped, the rows that still fit on the globe are in the wrong place.
    fn check_axes(&self) -> Result<(), String> {
        let points: Vec<_> = (self.sample.rows.iter())
            .filter_map(|row| {
                let cell = |field| self.columns.get(field).and_then(|column| row.get(column));
                super::row::point(|field| cell(field).map_or("", String::as_str).into()).ok()?
            })
            .collect();
        let swapped =
            points.iter().filter(|[_, lat]| lat.abs() > 90.0 && lat.abs() <= 180.0).count();
        let telling = swapped * 2 > points.len() || swapped >= 3 && swapped * 20 >= points.len();
        if telling && points.iter().all(|[lon, _]| lon.abs() <= 90.0) {
            return Err("latitude and longitude look swapped: latitudes go beyond 90 and \
                        longitudes do not; name them with --map lat=COLUMN,lon=COLUMN"
                .into());
        }
        Ok(())
    }
}
