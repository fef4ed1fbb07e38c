//! The columns of an export, stated once for every format.

use chrono::{DateTime, Utc};

use crate::post::Post;

pub struct Column {
    pub name: &'static str,
    pub read: Read,
}

/// A column's type, and how to get its value from a post.
#[derive(Clone, Copy)]
pub enum Read {
    Text(fn(&Post) -> Option<&str>),
    /// Text that starling makes from numbers, so that it can hold no formula.
    Computed(fn(&Post) -> Option<String>),
    Time(fn(&Post) -> DateTime<Utc>),
    Double(fn(&Post) -> Option<f64>),
    Float(fn(&Post) -> Option<f32>),
    /// With the separator that joins the items in CSV.
    List(fn(&Post) -> &[String], &'static str),
}

pub const fn column(name: &'static str, read: Read) -> Column {
    Column { name, read }
}

pub const ID: Column = column("id", Read::Text(|post| Some(&post.id)));
pub const CREATED_AT: Column = column("created_at", Read::Time(|post| post.created_at));
pub const TEXT: Column = column("text", Read::Text(|post| post.text.as_deref()));
// A region's code may hold spaces.
pub const REGIONS: Column = column("regions", Read::List(|post| &post.regions, "|"));

/// The first two are a post's key.
pub static POST: [Column; 14] = [
    column("source", Read::Text(|post| Some(&post.source))),
    ID,
    CREATED_AT,
    column("author", Read::Text(|post| post.author.as_deref())),
    TEXT,
    column("lang", Read::Text(|post| post.lang.as_deref())),
    column("lon", Read::Double(|post| post.lon)),
    column("lat", Read::Double(|post| post.lat)),
    column("geo_source", Read::Text(|post| post.geo_source.as_deref())),
    column("geo_error_m", Read::Float(|post| post.geo_error_m)),
    column("sentiment", Read::Float(|post| post.sentiment)),
    column("hashtags", Read::List(|post| &post.hashtags, " ")),
    column("mentions", Read::List(|post| &post.mentions, " ")),
    REGIONS,
];
