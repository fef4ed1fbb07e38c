//! JSON Lines and GeoJSON.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Encoder;
use super::columns::{Column, Read};
use crate::post::Post;

/// A post's columns as one object.
struct Object<'a>(&'a [Column], &'a Post);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(columns, post) = *self;
        let mut object = serializer.serialize_map(None)?;
        for Column { name, read } in columns {
            match read {
                Read::Text(get) => object.serialize_entry(name, &get(post)),
                Read::Computed(get) => object.serialize_entry(name, &get(post)),
                Read::Time(get) => object.serialize_entry(name, &get(post)),
                Read::Double(get) => object.serialize_entry(name, &get(post)),
                Read::Float(get) => object.serialize_entry(name, &get(post)),
                Read::List(get, _) => object.serialize_entry(name, get(post)),
            }?;
        }
        object.end()
    }
}

pub struct Lines(pub &'static [Column]);

impl Encoder for Lines {
    fn write(&mut self, post: Post, out: &mut Vec<u8>) -> anyhow::Result<()> {
        serde_json::to_writer(&mut *out, &Object(self.0, &post))?;
        out.push(b'\n');
        Ok(())
    }

    fn finish(&mut self, _: &mut Vec<u8>) -> anyhow::Result<()> {
        Ok(())
    }
}

/// A FeatureCollection with a feature on each line.
pub struct Features {
    columns: &'static [Column],
    /// An export without coordinates must not have them as geometry either.
    has_location: bool,
    separator: &'static [u8],
}

#[derive(serde::Serialize)]
#[serde(tag = "type")]
struct Feature<'a> {
    geometry: Option<Point>,
    properties: Object<'a>,
}

#[derive(serde::Serialize)]
#[serde(tag = "type")]
struct Point {
    coordinates: (f64, f64),
}

impl Features {
    pub fn start(columns: &'static [Column], out: &mut Vec<u8>) -> Self {
        out.extend(br#"{"type":"FeatureCollection","features":["#);
        let has_location = columns.iter().any(|column| column.name == "lon");
        Self { columns, has_location, separator: b"\n" }
    }
}

impl Encoder for Features {
    fn write(&mut self, post: Post, out: &mut Vec<u8>) -> anyhow::Result<()> {
        out.extend(std::mem::replace(&mut self.separator, b",\n"));
        let location = post.lon.zip(post.lat).filter(|_| self.has_location);
        let geometry = location.map(|coordinates| Point { coordinates });
        Ok(serde_json::to_writer(
            out,
            &Feature { geometry, properties: Object(self.columns, &post) },
        )?)
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        out.extend(b"\n]}\n");
        Ok(())
    }
}
