//! `starling migrate`

use crate::settings;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: settings::Database,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    let version = starling_ingest::schema::migrate(args.database.url()?).await?;
    println!("The database is ready: starling {version}, schema social.");
    Ok(())
}
