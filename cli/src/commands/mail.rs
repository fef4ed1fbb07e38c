//! `starling mail export`

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;
use clap::ValueEnum;
use starling_ingest::database::Database;
use starling_ingest::mail::export::{self, Format};
use starling_ingest::schema;

use crate::settings;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write the messages, or their counts per sender and recipient
    Export(Export),
}

#[derive(clap::Args)]
struct Export {
    #[command(flatten)]
    database: settings::Database,

    /// What to write
    table: Table,

    /// The format [default: by the file's name, else avro for messages and csv for pairs]
    #[arg(long)]
    format: Option<Format>,

    /// File to write instead of standard output; only you can read a new one
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Table {
    /// social.emails, as records of agile.data.avro.Email
    Messages,
    /// social.sent_counts
    Pairs,
}

pub async fn run(Args { command: Command::Export(args) }: Args) -> anyhow::Result<()> {
    let Export { database, table, format, output } = args;
    let named = || Format::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
    let format = match (table, format.or_else(named)) {
        (Table::Messages, Some(Format::Csv)) => anyhow::bail!(export::NO_CSV_OF_MESSAGES),
        (_, Some(format)) => format,
        (Table::Messages, None) => Format::Avro,
        (Table::Pairs, None) => Format::Csv,
    };
    let client = Database::new(database.url()?)?.connect().await?;
    schema::check(&client).await?;

    let mut out = BufWriter::new(match &output {
        Some(path) if path.as_os_str() != "-" => {
            let file =
                File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
            Box::new(file.with_context(|| format!("cannot write {}", path.display()))?)
        }
        _ => Box::new(std::io::stdout()) as Box<dyn Write>,
    });
    let count = match table {
        Table::Messages => export::messages(&client, format, &mut out).await?,
        Table::Pairs => export::pairs(&client, format, &mut out).await?,
    };
    out.flush()?;
    eprintln!("{count} written");
    Ok(())
}
