//! A table's first rows, from which its dialect and header are found.

use super::cells;
use super::columns::{Columns, Mapping};
use super::split::{Dialect, Fields, Split};
use crate::formats::time;

const DELIMITERS: [u8; 4] = *b",\t;|";
/// Titles and export details may take so many rows above the header.
const MAX_HEADER_ROW: usize = 30;
const MAX_ROWS: usize = 5000;

pub struct Sample {
    pub dialect: Dialect,
    /// Empty if the table has none.
    pub header: Vec<String>,
    /// Where the rows below the header start.
    pub data_start: usize,
    pub rows: Vec<Vec<String>>,
    /// How many fields a row should have.
    pub width: usize,
}

/// The rows that are not blank, each with where it ends.
fn rows(dialect: Dialect, bytes: &[u8], ended: bool) -> impl Iterator<Item = (Vec<String>, usize)> {
    let (mut start, mut fields) = (0, Fields::default());
    std::iter::from_fn(move || {
        while start < bytes.len() {
            let rest = &bytes[start..];
            match dialect.split(rest, ended, &mut fields) {
                Split::NeedMore => break,
                Split::Unclosed(length) => start += length,
                Split::Row(length) => {
                    start += length;
                    if fields.filled(rest) > 0 {
                        // Bytes that are not UTF-8 are for the row's own reading to report.
                        let row = &rest[..length];
                        let ascii =
                            || row.iter().map(|byte| char::from(*byte.min(&0x7f))).collect();
                        let row = String::from_utf8(row.to_vec()).unwrap_or_else(|_| ascii());
                        return Some((fields.all(&row), start));
                    }
                }
            }
        }
        None
    })
}

fn line_end(bytes: &[u8]) -> u8 {
    let first = memchr::memchr2(b'\r', b'\n', bytes).unwrap_or(bytes.len());
    match bytes[first..].iter().find(|byte| **byte != b'\r') {
        None | Some(b'\n') if bytes.contains(&b'\n') => b'\n',
        _ if first == bytes.len() => b'\n',
        _ => b'\r',
    }
}

/// The commonest number of fields, and how many rows have it.
fn usual_width<'a>(rows: impl Iterator<Item = &'a Vec<String>>) -> (usize, usize) {
    let mut widths: Vec<_> = rows.map(Vec::len).collect();
    widths.sort_unstable_by(|a, b| b.cmp(a));
    let runs = widths.chunk_by(|a, b| a == b).map(|run| (run[0], run.len()));
    runs.max_by_key(|(_, count)| *count).unwrap_or_default()
}

pub fn is_time(cell: &str) -> bool {
    cell.parse::<f64>().is_err() && (time::parse_utc(cell).is_ok() || time::needs_order(cell))
}

fn holds_values(row: &[String]) -> bool {
    row.iter().any(|cell| {
        is_time(cell) || cell.parse::<f64>().is_ok() && (cell.contains('.') || cell.len() > 8)
    }) || row.iter().any(|cell| cells::is_geometry(cell))
}

/// How many of the row's cells are names that we know or that `--map` gives.
fn known_names(row: &[String], map: &[Mapping]) -> usize {
    let mapped = map.iter().filter(|mapping| mapping.by_name(row).is_some()).count();
    if holds_values(row) { 0 } else { Columns::named_in(row).used().count() + mapped }
}

impl Sample {
    /// `None` if the bytes do not look like a table.
    pub fn of(bytes: &[u8], ended: bool, map: &[Mapping]) -> Option<Self> {
        let line_end = line_end(bytes);
        let (_, dialect, above, has_header) = DELIMITERS
            .into_iter()
            .rev()
            .filter_map(|delimiter| {
                let dialect = Dialect { delimiter, line_end };
                let top = rows(dialect, bytes, ended).take(MAX_HEADER_ROW);
                let top: Vec<_> = top.map(|(row, _)| row).collect();
                let (width, regular) = usual_width(top.iter());
                let names = top.iter().map(|row| known_names(row, map)).enumerate().rev();
                let (row, names) = names.max_by_key(|(_, names)| *names)?;
                if names >= 2 || names == 1 && row == 0 && top[0].len() == width {
                    return Some(((names, regular), dialect, row + 1, true));
                }
                let is_full = |row: &[String]| {
                    row.len() == width && row.iter().skip(1).any(|cell| !cell.is_empty())
                };
                let first = top.iter().position(|row| is_full(row))?;
                let has_header = !holds_values(&top[first]);
                // Without a header, a short row above may be a post that has lost a field.
                let is_title = |row: &&Vec<String>| !holds_values(row);
                let above = top.iter().take_while(is_title).count().min(first);
                let is_table = regular * 2 > top.len();
                is_table.then_some((
                    (0, regular),
                    dialect,
                    if has_header { first + 1 } else { above },
                    has_header,
                ))
            })
            .max_by_key(|(score, ..)| *score)?;

        let mut rows = rows(dialect, bytes, ended);
        let (last_above, data_start) = rows.by_ref().take(above).last().unwrap_or_default();
        let header = if has_header { last_above } else { Vec::new() };
        let rows: Vec<_> = rows.take(MAX_ROWS).map(|(row, _)| row).collect();
        let width = header.len().max(usual_width(rows.iter()).0);
        Some(Self { dialect, header, data_start, rows, width })
    }

    /// Whether a fault in it should count, even if it only happened to lie in a folder.
    pub fn resembles_posts(&self) -> bool {
        let is_regular = usual_width(self.rows.iter()).1 * 2 >= self.rows.len();
        let is_dated = (0..self.width).any(|column| self.mostly(column, is_time));
        is_regular && (Columns::named_in(&self.header).used().count() >= 2 || is_dated)
    }

    /// The column's values that are not missing.
    pub fn values(&self, column: usize) -> impl Iterator<Item = &str> {
        let cells = self.rows.iter().filter_map(move |row| row.get(column));
        cells.map(String::as_str).filter(|cell| !cells::is_missing(cell))
    }

    /// Whether the column has values, and most of its first ones pass `test`.
    pub fn mostly(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let votes = self.values(column).take(50).map(|cell| if test(cell) { 1 } else { -1 });
        votes.sum::<i32>() > 0
    }

    /// How to write the column in `--map`.
    pub fn name(&self, column: usize) -> String {
        let name = self.header.get(column).filter(|name| !name.is_empty());
        name.map_or((column + 1).to_string(), |name| name.escape_debug().to_string())
    }
}
