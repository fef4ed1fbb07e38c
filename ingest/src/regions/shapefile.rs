//! ESRI shapefiles.

use std::io::Cursor;

use anyhow::{Context, Result, ensure};
use shapefile::dbase::encoding::DynEncoding;
use shapefile::dbase::{FieldValue, ReaderBuilder, Record};
use shapefile::record::traits::HasXY;
use shapefile::{PolygonRing, Shape, ShapeReader};
use starling_index::area::Polygon;
use starling_index::grid::Point;

use super::feature::{Feature, FeatureSet};

/// Where a .dbf file states its encoding, and GDAL's and ArcGIS's default, which `dbase` lacks.
const CODE_PAGE_AT: usize = 29;
const ANSI: u8 = 0x57;

/// `part` gives the file with this extension, if there is one.
pub fn read(mut part: impl FnMut(&str) -> Result<Option<Vec<u8>>>) -> Result<FeatureSet> {
    let mut text = |extension| -> Result<Option<String>> {
        Ok(part(extension)?.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
    };
    let crs = text("prj")?.filter(|crs| !crs.is_empty());
    let code_page = text("cpg")?;
    let shp = part("shp")?.context("there is no such .shp file")?;
    let shapes = ShapeReader::new(Cursor::new(shp)).and_then(ShapeReader::read);
    let shapes = shapes.context("its .shp file is damaged")?;
    let dbf = part("dbf")?.context("its .dbf file, which holds the codes and names, is missing")?;
    let code_page =
        code_page.as_deref().or((dbf.get(CODE_PAGE_AT) == Some(&ANSI)).then_some("1252"));
    let mut table = ReaderBuilder::new();
    if let Some(encoding) = code_page.and_then(DynEncoding::from_name) {
        table = table.with_encoding(encoding);
    }
    let records = table.build(Cursor::new(dbf)).and_then(|mut table| table.read());
    let records =
        records.context("its .dbf file is damaged, or needs a .cpg file to name its encoding")?;
    ensure!(
        shapes.len() == records.len(),
        "it has {} shapes but {} records: save it again, as with `ogr2ogr out.geojson FILE`",
        shapes.len(),
        records.len()
    );
    let features = shapes.into_iter().zip(records).map(|(shape, record)| feature(&shape, record));
    Ok(FeatureSet { features: features.collect(), crs })
}

fn feature(shape: &Shape, record: Record) -> Feature {
    let properties = record.into_iter().filter_map(|(key, value)| match value {
        FieldValue::Character(text) => Some((key, text?)),
        FieldValue::Numeric(number) => Some((key, number?.to_string())),
        FieldValue::Float(number) => Some((key, number?.to_string())),
        FieldValue::Integer(number) => Some((key, number.to_string())),
        _ => None,
    });
    let polygons = match shape {
        Shape::Polygon(polygon) => polygons(polygon.rings()),
        Shape::PolygonM(polygon) => polygons(polygon.rings()),
        Shape::PolygonZ(polygon) => polygons(polygon.rings()),
        _ => Vec::new(),
    };
    let geometry = serde_json::json!({"type": "MultiPolygon", "coordinates": polygons});
    Feature { properties: properties.collect(), geometry: geometry.to_string() }
}

/// Rings come in any order, and only their winding marks holes. Each hole goes to the smallest
/// shell around it; one with no shell was wound the wrong way, and is a shell itself.
fn polygons<P: HasXY>(rings: &[PolygonRing<P>]) -> Vec<Vec<Vec<[f64; 2]>>> {
    let points = |ring: &PolygonRing<P>| -> Vec<Point> {
        ring.points().iter().map(|point| Point { x: point.x(), y: point.y() }).collect()
    };
    let (shells, holes): (Vec<_>, Vec<_>) =
        rings.iter().partition(|ring| matches!(ring, PolygonRing::Outer(_)));
    let mut polygons: Vec<Vec<Vec<Point>>> =
        shells.into_iter().map(|shell| vec![points(shell)]).collect();
    let mut outlines: Vec<(usize, Polygon)> = (polygons.iter().enumerate())
        .filter_map(|(at, shell)| Some((at, Polygon::new(shell, 0.0)?)))
        .collect();
    let width = |outline: &Polygon| outline.bounds().east - outline.bounds().west;
    outlines.sort_by(|a, b| width(&a.1).total_cmp(&width(&b.1)));
    for hole in holes.into_iter().map(points) {
        match outlines.iter().find(|(_, outline)| hole.iter().all(|&point| outline.covers(point))) {
            Some(&(at, _)) => polygons[at].push(hole),
            None => polygons.push(vec![hole]),
        }
    }
    let pairs = |ring: Vec<Point>| ring.into_iter().map(|Point { x, y }| [x, y]).collect();
    polygons.into_iter().map(|rings| rings.into_iter().map(pairs).collect()).collect()
}
