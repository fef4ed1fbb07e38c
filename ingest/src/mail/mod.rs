//! Mail: parsing, `social.emails`, Avro and the other exports, and IMAP.
//!
//! Mail is private, so it never becomes an `Event`, and never passes through Kafka.

pub(crate) mod avro;
mod email;
pub mod export;
pub mod imap;
mod store;

pub use email::Email;
pub use store::{Batch, Counts, Store};
