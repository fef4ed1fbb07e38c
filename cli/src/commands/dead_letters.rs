//! `starling dead-letters`

use std::io::Write;
use std::num::NonZeroU8;

use starling_ingest::writer::Writer;
use starling_ingest::{dead_letters, schema};

use crate::{report, settings};

#[derive(clap::Args)]
pub struct Args {
    /// How many of the newest letters to list
    #[arg(long, value_name = "N", default_value_t = 100)]
    last: u32,

    #[command(flatten)]
    database: settings::Database,

    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a letter's record, byte for byte
    Show { id: i64 },
    /// Try the given letters, or all, again; those that are stored leave the list
    Replay { ids: Vec<i64> },
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let database = args.database.open()?;
    let client = schema::connect(&database).await?;
    let mut out = std::io::stdout();
    match args.action {
        None => {
            for letter in dead_letters::list(&client, args.last).await? {
                let time = letter.rejected_at.format("%FT%TZ");
                writeln!(out, "{}\t{time}\t{}\t{}", letter.id, letter.origin, letter.reason)?;
            }
        }
        Some(Action::Show { id }) => out.write_all(&dead_letters::raw(&client, id).await?)?,
        Some(Action::Replay { ids }) => {
            let mut writer = Writer::new(&database, NonZeroU8::MIN);
            let unreadable = dead_letters::replay(&client, &mut writer, &ids).await?;
            let mut counts = writer.counts();
            counts.rejected += unreadable;
            report::stored(&counts);
        }
    }
    Ok(())
}
