//! Formats, sources, Kafka and the one writer.
