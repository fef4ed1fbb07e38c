//! The harness of the end-to-end tests and the benchmarks: real servers and the real binary.
//!
//! It runs what is in the build folder and builds nothing itself; `make test` builds first.
//! Its functions panic on failure, with what the server or program said.

mod command;
mod database;
mod kafka;
mod paths;
mod wait;

pub use command::{Output, Running, Starling, starling};
pub use database::{Database, Sql, server_options, start_server};
pub use kafka::Kafka;
pub use paths::{build_folder, repository, shared_data, staged_extension};
pub use wait::{PATIENCE, free_port, wait_for, wait_until};
