//! `starling enrich`

use starling_ingest::kafka;

use crate::{report, shutdown};

#[derive(clap::Args)]
pub struct Args {
    /// Topic for the enriched posts; if starling creates it, it keeps them for ever
    #[arg(long, value_name = "TOPIC", default_value = "posts-archive")]
    archive_topic: String,

    #[command(flatten)]
    reading: kafka::ReadOptions,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let stop = shutdown::on_signal_with_deadline()?;
    let enrich = move || kafka::enrich::enrich(&args.reading, &args.archive_topic, &stop);
    report::published(&tokio::task::spawn_blocking(enrich).await??);
    Ok(())
}
