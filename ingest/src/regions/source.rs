//! Opens a boundary file: GeoJSON, plain or gzipped; a shapefile; or a zip of either.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::feature::FeatureSet;
use super::{geojson, shapefile};

/// Of one file once unpacked. Every census tract of the United States comes to a third of it.
const MAX_BYTES: u64 = 2 << 30;

pub fn read(path: &Path) -> Result<FeatureSet> {
    let read = || match extension(path).as_str() {
        "zip" => read_zip(path),
        "shp" | "shx" | "dbf" | "prj" => shapefile::read(|part| read_sibling(path, part)),
        "gz" => geojson::read(&read_all(flate2::read::MultiGzDecoder::new(File::open(path)?))?),
        _ => geojson::read(&read_all(File::open(path)?)?),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_all(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is over 2 GB: put it in a table, and use --table");
    Ok(bytes)
}

fn read_sibling(path: &Path, part: &str) -> Result<Option<Vec<u8>>> {
    for spelling in [part.to_owned(), part.to_uppercase()] {
        match File::open(path.with_extension(spelling)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            file => return read_all(file?).map(Some),
        }
    }
    Ok(None)
}

fn read_zip(path: &Path) -> Result<FeatureSet> {
    let mut archive = zip::ZipArchive::new(File::open(path)?)?;
    let mut names = Vec::new();
    for at in 0..archive.len() {
        names.push(archive.by_index_raw(at)?.enclosed_name().unwrap_or_default());
    }
    let is_hidden =
        |name: &Path| name.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
    let having = |extensions: &[&str]| -> Vec<&PathBuf> {
        names
            .iter()
            .filter(|name| !is_hidden(name) && extensions.contains(&&*extension(name)))
            .collect()
    };
    let mut layers = having(&["shp", "geojson"]);
    if layers.is_empty() {
        layers = having(&["json"]);
    }
    ensure!(!layers.is_empty(), "it holds no shapefile and no GeoJSON");
    ensure!(layers.len() == 1, "it holds several layers, {layers:?}: unzip it and name one");
    let mut part = |wanted: &str| {
        let is_it = |name: &PathBuf| {
            name.with_extension("") == layers[0].with_extension("") && extension(name) == wanted
        };
        names.iter().position(is_it).map(|at| read_all(archive.by_index(at)?)).transpose()
    };
    match extension(layers[0]).as_str() {
        "shp" => shapefile::read(part),
        json => geojson::read(&part(json)?.unwrap_or_default()),
    }
}
