//! GeoJSON: collections, features or bare geometries, one or many to a file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::feature::{Feature, FeatureSet};

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    features: Option<Vec<Object<'a>>>,
    geometry: Option<&'a RawValue>,
    coordinates: Option<&'a RawValue>,
    properties: Option<Value>,
    id: Option<Value>,
    /// Dropped from the standard in 2016, and still written by GDAL and QGIS.
    crs: Option<Value>,
}

pub fn read(bytes: &[u8]) -> Result<FeatureSet> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut set = FeatureSet { features: Vec::new(), crs: None };
    for object in serde_json::Deserializer::from_slice(bytes).into_iter::<Object<'_>>() {
        let object = object.context("it is neither GeoJSON in UTF-8 nor a shapefile")?;
        if let Some(Value::String(name)) = object.crs.as_ref().map(|crs| &crs["properties"]["name"])
        {
            set.crs = Some(name.clone()).filter(|name| !name.ends_with("CRS84"));
        }
        add(object, &mut set.features)?;
    }
    ensure!(!set.features.is_empty(), "it has no features");
    Ok(set)
}

fn add(object: Object<'_>, features: &mut Vec<Feature>) -> Result<()> {
    let geometry = match (object.kind.as_str(), object.coordinates) {
        ("FeatureCollection", _) => {
            return object.features.into_iter().flatten().try_for_each(|one| add(one, features));
        }
        ("Feature", _) => object.geometry.map_or("null", RawValue::get).to_owned(),
        (kind @ ("Polygon" | "MultiPolygon"), Some(coordinates)) => {
            format!(r#"{{"type":"{kind}","coordinates":{coordinates}}}"#)
        }
        ("Topology", _) => {
            bail!("it is TopoJSON: convert it first, as with `ogr2ogr out.geojson FILE`")
        }
        (kind, _) => bail!("it holds a {kind:?} where features or polygons should be"),
    };
    let own_id = object.id.map(|id| ("id".to_owned(), id));
    let listed = object
        .properties
        .and_then(|all| if let Value::Object(all) = all { Some(all) } else { None });
    let properties: BTreeMap<String, String> = (own_id
        .into_iter()
        .chain(listed.into_iter().flatten()))
    .filter_map(|(key, value)| match value {
        Value::String(text) => Some((key, text)),
        // Rust prints 25.0 as 25.
        Value::Number(number) if number.is_f64() => Some((key, number.as_f64()?.to_string())),
        Value::Number(number) => Some((key, number.to_string())),
        _ => None,
    })
    .collect();
    features.push(Feature { properties, geometry });
    Ok(())
}
