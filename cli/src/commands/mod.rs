//! One file a command: a clap `Args` struct and `pub async fn run`.

mod migrate;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create or upgrade the extension and the `social` schema
    Migrate(migrate::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Migrate(args) => migrate::run(args).await,
        }
    }
}
