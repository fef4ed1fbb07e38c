//! The building blocks of a segment's bytes. `docs/architecture.md` has the layout.

mod blobs;
pub(crate) mod checksum;
mod column;
pub(crate) mod integers;
mod packed;
mod store;

pub(crate) use blobs::{Blobs, BlobsReader, BlobsWriter};
pub(crate) use column::{Column, ColumnReader};
pub(crate) use packed::Packed;
pub use store::Source;
pub(crate) use store::{Keep, Section, SectionWriter, Store, StoreWriter, Window};

/// Changes whenever stored bytes would be read differently. Partitions whose index has another
/// version count as not built.
pub const VERSION: u32 = 1;
