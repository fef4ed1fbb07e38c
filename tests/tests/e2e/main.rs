//! The end-to-end tests. They are one binary, so that they link once and share their servers.

mod embedded;
mod index;
mod ingest;
mod live;
mod mail;
mod partitions;
mod regions;
mod rest;
mod retention;
mod sample_files;
mod sql_docs;
mod up;
