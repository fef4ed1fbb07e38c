//! Formats, sources, Kafka and the one writer.

pub mod database;
pub mod files;
pub mod formats;
pub mod mail;
pub mod post;
pub mod schema;
