//! `starling generate`

use std::io::ErrorKind;

use chrono::{DateTime, Utc};
use starling_sample::Corpus;

#[derive(clap::Args)]
pub struct Args {
    /// How many posts to write
    rows: u64,

    /// The same seed and --end give the same posts
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// How many days the posts span
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u32).range(1..))]
    days: u32,

    /// When the posts end, such as 2026-04-01T00:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    end: Option<DateTime<Utc>>,

    /// Write simple sentences, as the demo does, instead of word salad from a large vocabulary
    #[arg(long)]
    readable: bool,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let Args { rows, seed, days, end, readable } = args;
    let corpus = Corpus { rows, seed, days, end: end.unwrap_or_else(Utc::now), readable };
    match corpus.write_csv(std::io::stdout().lock()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}
