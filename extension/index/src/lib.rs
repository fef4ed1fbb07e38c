//! The segment index: grid, segments, queries and aggregates.
