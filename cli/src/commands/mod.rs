//! One file a command: a clap `Args` struct and `pub async fn run`.

mod export;
mod mail;
mod migrate;
mod serve;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create or upgrade the extension and the `social` schema
    Migrate(migrate::Args),
    /// Serve the REST API and the map page
    Serve(serve::Args),
    /// Write matching posts as CSV, JSON Lines, GeoJSON or Parquet
    Export(export::Args),
    /// Export imported mail
    Mail(mail::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Migrate(args) => migrate::run(args).await,
            Self::Serve(args) => serve::run(args).await,
            Self::Mail(args) => mail::run(args).await,
            Self::Export(args) => export::run(args).await,
        }
    }
}
