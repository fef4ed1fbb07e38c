//! The stored index: how it is written, merged, rebuilt, checked and read.

pub mod build;
mod cache;
pub mod merge;
pub mod pending;
pub mod pieces;
pub mod reading;
mod stamp;
mod toast;
pub mod verify;

pub use cache::define_setting;
