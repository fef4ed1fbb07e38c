//! `starling status`

use std::io::Write;

use starling_ingest::{kafka, schema, status};
use tabwriter::TabWriter;

use crate::settings;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: settings::Database,

    #[command(flatten)]
    kafka: kafka::Options,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let database = args.database.open()?;
    let client = schema::connect(&database).await?;
    let mut tables = status::tables(&client).await?;
    if args.kafka.brokers.is_some() {
        tables.push(status::lag_now(&client, &args.kafka).await?);
    }
    let mut out = TabWriter::new(std::io::stdout().lock());
    writeln!(out, "starling {}, {database}", env!("CARGO_PKG_VERSION"))?;
    for table in tables {
        writeln!(out, "\n{}{}", table.title, if table.rows.is_empty() { ": none" } else { "" })?;
        for row in std::iter::once(&table.columns).chain(&table.rows).filter(|it| !it.is_empty()) {
            writeln!(out, "  {}", row.join("\t"))?;
        }
    }
    Ok(out.flush()?)
}
