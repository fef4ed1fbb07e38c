//! The types of parameter values. Each parses from text, for query strings and flags alike.

mod place;
mod step;
mod time;

use std::str::FromStr;

pub use place::{Bbox, Point, numbers};
use serde::de::{Deserialize, Deserializer, Error};
pub use step::{Step, Unit};
pub use time::{Moment, Timestamp, Zone, storable};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

/// Implements `Deserialize` by way of `FromStr`.
macro_rules! deserialize_from_text {
    ($($name:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                $crate::values::parse_text(source)
            }
        }
    )+};
}
pub(crate) use deserialize_from_text;

deserialize_from_text!(Bbox, Point, Step, Moment, Timestamp, Zone);

pub fn parse_text<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    source: D,
) -> Result<T, D::Error> {
    String::deserialize(source)?.parse().map_err(D::Error::custom)
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Bounded<const MIN: u32, const MAX: u32>(pub u32);

pub type RowLimit = Bounded<1, 10_000>;

impl<const MIN: u32, const MAX: u32> FromStr for Bounded<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().parse().ok().filter(|number| (MIN..=MAX).contains(number));
        number.map(Self).ok_or_else(|| format!("expected a whole number from {MIN} to {MAX}"))
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Bounded<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        parse_text(source)
    }
}

impl<const MIN: u32, const MAX: u32> utoipa::PartialSchema for Bounded<MIN, MAX> {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(MIN)).maximum(Some(MAX)).into()
    }
}

impl<const MIN: u32, const MAX: u32> utoipa::ToSchema for Bounded<MIN, MAX> {}
