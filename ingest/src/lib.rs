//! Formats, sources, Kafka and the one writer.

pub mod post;
