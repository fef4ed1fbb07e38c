//! `starling publish`

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::ensure;
use starling_ingest::files::{self, Item, Progress, Record};
use starling_ingest::kafka::{self, Keep, Publisher};
use starling_ingest::post::Event;

use crate::report::{self, ProgressLine};

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    files: files::Options,

    #[command(flatten)]
    kafka: kafka::Options,
}

pub async fn run(args: Args) -> anyhow::Result<()> {
    tokio::task::spawn_blocking(move || publish(&args)).await?
}

fn publish(args: &Args) -> anyhow::Result<()> {
    let mut publisher = Publisher::connect(&args.kafka, Keep::AsTheBrokersDo)?;
    let (progress, mut line) = (Progress::default(), ProgressLine::start());
    let (mut sent, mut unreadable) = (Ok(()), 0);
    files::read(&args.paths, &args.files, &progress, &mut |item| {
        match item {
            Item::Record(record) => sent = send(&mut publisher, record),
            Item::Mail(..) => publisher.counts.skip("mail, which only `import` takes".into()),
            Item::Note(note) => line.say(note),
            Item::Unreadable(why) => {
                unreadable += 1;
                line.say(format_args!("error: {why}"));
            }
        }
        line.show(&progress, publisher.counts.stored);
        if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    line.clear();
    sent?;
    publisher.flush()?;
    report::published(&publisher.counts);
    ensure!(unreadable == 0, "{unreadable} of the files could not be read in full");
    Ok(())
}

fn send(publisher: &mut Publisher, record: Record<'_>) -> anyhow::Result<()> {
    match (record.events.as_deref(), record.message()) {
        (Ok([post @ Event::Post(_)]), Some(whole)) => publisher.send(post, &whole),
        _ => publisher.forward(record.origin, record.raw, record.events),
    }
}
