//! The values of cells, as spreadsheets, Python and R write them.

use crate::formats::{Reason, location};
use crate::post::GeoSource;

pub fn is_missing(cell: &str) -> bool {
    const MISSING: [&str; 10] = ["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "[]"];
    cell.len() <= 4 && MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// A coordinate, perhaps as `48.1°` or `11.5 W`. `hemispheres` are its letters for + and −.
pub fn degrees(what: &str, cell: &str, hemispheres: [char; 2]) -> Result<f64, Reason> {
    let (number, sign) = match cell.strip_suffix(hemispheres) {
        Some(number) if number.starts_with(|c: char| c.is_ascii_digit()) => {
            (number, if cell.ends_with(hemispheres[0]) { 1.0 } else { -1.0 })
        }
        _ => (cell, 1.0),
    };
    Ok(sign * location::number(what, number.trim_end_matches([' ', '°']))?)
}

pub fn metres(cell: &str) -> Result<f64, Reason> {
    const WHAT: &str = "the spatial error";
    if cell.split_once(',').is_some_and(|(_, digits)| digits.len() == 3) {
        return Err(Reason::about(WHAT, cell, "has a comma that may mark thousands or decimals"));
    }
    location::number(WHAT, cell)
}

/// Whether the cell is WKT or GeoJSON, which put the longitude first.
pub fn is_geometry(cell: &str) -> bool {
    let cell = cell.to_ascii_lowercase();
    cell.contains("point")
        && (cell.contains("coordinates") || cell.ends_with(')'))
        && numbers::<2>("", &cell).is_ok()
}

/// The items of `1,2`, `[1, 2]`, `c(1, 2)`, `POINT(1 2)` or `{'coordinates': [1, 2]}`.
fn items(cell: &str) -> impl Iterator<Item = &str> {
    let list = cell.rsplit(['[', '(']).next().unwrap_or(cell);
    let list = list.split([']', ')']).next().unwrap_or(list);
    list.split([',', ' ', ';', '|']).filter(|item| !item.is_empty())
}

pub fn is_missing_pair(cell: &str) -> bool {
    items(cell).all(is_missing)
}

pub fn numbers<const N: usize>(what: &str, cell: &str) -> Result<[f64; N], Reason> {
    let numbers =
        items(cell).map(|part| location::number(what, part)).collect::<Result<Vec<_>, _>>()?;
    numbers.try_into().map_err(|_| Reason::about(what, cell, &format!("is not {N} numbers")))
}

/// A column that says whether the point is the device's own: Harvard's `GPS`, our `geo_source`.
pub fn geo_source(cell: &str) -> GeoSource {
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    if among(["t", "true", "1", "1.0", "yes", "exact"]) {
        GeoSource::Exact
    } else if among(["f", "false", "0", "0.0", "no", "place"]) {
        GeoSource::Place
    } else {
        GeoSource::Unknown
    }
}

/// What lies between the quotes of a Python `b'…'`.
pub fn python_bytes_body(cell: &str) -> Option<&str> {
    let between = |quote| cell.strip_prefix('b')?.strip_prefix(quote)?.strip_suffix(quote);
    between('\'').or_else(|| between('"')).filter(|body| body.is_ascii())
}

/// The text of a script that printed `text.encode()` by mistake.
pub fn python_bytes(cell: &str) -> Option<String> {
    let mut rest = python_bytes_body(cell)?;
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let (byte, length) = match escaped.bytes().next()? {
            b'x' => (u8::from_str_radix(escaped.get(1..3)?, 16).ok()?, 3),
            b'n' => (b'\n', 1),
            b'r' => (b'\r', 1),
            b't' => (b'\t', 1),
            other => (other, 1),
        };
        bytes.push(byte);
        rest = &escaped[length..];
    }
    bytes.extend(rest.bytes());
    String::from_utf8(bytes).ok()
}
