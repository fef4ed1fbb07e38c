//! A private PostgreSQL server, run from the machine's own PostgreSQL installation.
//!
//! It needs no write access to that installation, works for root and for ordinary users, lets no
//! other local user in, and stops when the process that started it ends, however that ends.

mod account;
mod installation;
mod process;
mod server;
mod tuning;

pub use installation::Installation;
pub use process::{Scratch, Supervised};
pub use server::{Options, Server};
pub use tuning::{memory_bytes, tuned_settings};
