//! Region layers: loading them from files, and tagging posts with them in the worker.

mod feature;
mod geojson;
mod load;
mod shapefile;
mod source;
mod tagging;

pub use load::{Loaded, Options, load, load_countries};
pub(crate) use tagging::{Tagging, Tags};
