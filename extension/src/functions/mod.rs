//! The functions that SQL calls.

mod admin;
mod facets;
mod grid;
mod options;
mod queries;
mod search;
mod text;
mod trigger;
