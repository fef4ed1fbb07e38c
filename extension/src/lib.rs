//! The starling PostgreSQL extension.
