//! Field values as services and database dumps really write them.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Reason, time};

/// A string that may hold half of a surrogate pair, as one cut to length in UTF-16 does.
#[derive(Clone, Default)]
pub struct Text(pub String);

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.0
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // serde_json refuses a lone surrogate in a string, but hands it over in bytes.
        deserializer.deserialize_bytes(TextVisitor)
    }
}

struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = Text;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Text, E> {
        Ok(Text(text.to_owned()))
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Text, E> {
        String::from_utf8(bytes.to_vec())
            .or_else(|error| String::from_utf8(replace_surrogates(error.into_bytes())))
            .map(Text)
            .map_err(|_| E::custom(Reason::not_utf8()))
    }
}

fn replace_surrogates(mut bytes: Vec<u8>) -> Vec<u8> {
    for start in 0..bytes.len() {
        if let [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] = bytes[start..] {
            bytes[start..start + 3].copy_from_slice("\u{fffd}".as_bytes());
        }
    }
    bytes
}

/// A number or a string, bare or in MongoDB's wrapping: `{"$numberLong": "7"}`, `{"$date": …}`.
#[derive(Clone)]
pub enum Scalar {
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub fn into_id(self) -> Result<String, Reason> {
        const EXACT_IN_A_FLOAT: f64 = (1u64 << 53) as f64;
        match self {
            Self::Integer(id) => Ok(id.to_string()),
            Self::Text(id) => Ok(id),
            Self::Float(id) if id.fract() == 0.0 && id.abs() < EXACT_IN_A_FLOAT => {
                Ok(id.to_string())
            }
            Self::Float(id) => Err(Reason::new(format!(
                "the id {id:e} was rounded by the program that wrote it; export ids as strings"
            ))),
        }
    }

    pub fn to_time(&self) -> Result<DateTime<Utc>, Reason> {
        match self {
            Self::Integer(number) => time::parse_utc(&number.to_string()),
            Self::Float(number) => time::parse_utc(&number.to_string()),
            Self::Text(text) => time::parse_utc(text),
        }
    }
}

/// The id in the string field if there is one: JavaScript rounds the numeric one.
pub fn id(string: Option<Scalar>, number: Option<Scalar>) -> Result<Option<String>, Reason> {
    string.or(number).map(Scalar::into_id).transpose()
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number or a string")
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(number.into()))
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Scalar, E> {
        Ok(Scalar::Float(number))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Scalar, A::Error> {
        match map.next_key::<String>()? {
            Some(key) if key.starts_with('$') => {
                let value = map.next_value()?;
                while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
                Ok(value)
            }
            _ => Err(Error::invalid_type(serde::de::Unexpected::Map, &self)),
        }
    }
}

/// A coordinate. A personal archive writes them as strings.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Scalar")]
pub struct Degrees(pub f64);

impl TryFrom<Scalar> for Degrees {
    type Error = Reason;

    fn try_from(scalar: Scalar) -> Result<Self, Reason> {
        match scalar {
            Scalar::Integer(number) => Ok(Self(number as f64)),
            Scalar::Float(number) => Ok(Self(number)),
            Scalar::Text(text) => super::location::number("the coordinate", &text).map(Self),
        }
    }
}
