//! `starling ingest`

use starling_ingest::{kafka, maintenance};

use crate::{report, settings, shutdown};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    writing: settings::Writing,

    #[command(flatten)]
    reading: kafka::ReadOptions,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let database = args.writing.database.open()?;
    let stop = shutdown::on_signal_with_deadline()?;
    tokio::spawn(maintenance::run_periodically(database.clone(), stop.clone()));
    let connections = args.writing.connections;
    let counts = kafka::ingest::ingest(database.clone(), connections, args.reading, stop.clone());
    report::stored(&counts.await?);
    if !stop.is_cancelled() {
        maintenance::run_once(&database.connect().await?).await?;
    }
    Ok(())
}
