//! Bluesky's Jetstream, in either protocol.

use std::convert::Infallible;
use std::time::Duration;

use chrono::Utc;
use reqwest::header::HeaderMap;
use url::Url;

use super::Outlet;
use super::filter::Filter;
use super::outlet::Record;
use super::reconnect::{Backoff, Interruption};
use super::socket::Socket;
use crate::formats::bluesky::decode_frame;

const SOURCE: &str = "bluesky";
/// The cursor is a time, which any server understands. This much overlap covers their clocks.
const REWIND_MICROS: i64 = 5_000_000;
const REPLAY_HOURS: i64 = 36;

#[derive(clap::Args)]
pub struct Options {
    /// Jetstream server; a path that ends in /subscribe selects the first protocol
    #[arg(
        long,
        value_name = "URL",
        default_value = "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents"
    )]
    jetstream_url: Url,

    /// Connect again after this many silent seconds; the server pings every 30
    #[arg(long, value_name = "SECONDS", default_value_t = 75)]
    silence: u32,

    #[command(flatten)]
    filter: Filter,
}

pub async fn harvest(options: &Options, outlet: &Outlet) -> anyhow::Result<()> {
    options.filter.without_box("Bluesky")?;
    let cursor = options.filter.cursor_name(SOURCE);
    let mut reached: Option<i64> = outlet.cursor(&cursor).await?.and_then(|it| it.parse().ok());
    let mut backoff = Backoff::new(SOURCE);
    loop {
        let Err(interruption) = follow(options, outlet, &cursor, &mut reached).await;
        backoff.wait(interruption).await?;
    }
}

async fn follow(
    options: &Options,
    outlet: &Outlet,
    cursor: &str,
    reached: &mut Option<i64>,
) -> Result<Infallible, Interruption> {
    let mut url = options.jetstream_url.clone();
    let parameter =
        if url.path().ends_with("/subscribe") { "wantedCollections" } else { "collections" };
    url.query_pairs_mut().append_pair(parameter, "app.bsky.feed.post");
    if let Some(time) = *reached {
        url.query_pairs_mut()
            .append_pair("cursor", &time.saturating_sub(REWIND_MICROS).to_string());
    }
    let silence = Duration::from_secs(options.silence.into());
    let mut socket = Socket::open(&url, HeaderMap::new(), silence).await?;
    tracing::info!("{SOURCE}: connected");
    if reached.is_some_and(|time| time / 1_000_000 < Utc::now().timestamp() - REPLAY_HOURS * 3600) {
        tracing::warn!(
            "{SOURCE}: Jetstream replays {REPLAY_HOURS} hours, so earlier events are missed"
        );
    }
    loop {
        let raw = socket.next().await?;
        let frame = decode_frame(&raw);
        if let Ok(frame) = &frame {
            if let Some(error) = &frame.error {
                return Err(Interruption::Network(anyhow::anyhow!("the server said {error:?}")));
            }
            // One event stamped in the future must not make a restart skip to the live end.
            let time = frame.time_us.map(|time| time.min(Utc::now().timestamp_micros()));
            *reached = (*reached).max(time);
        }
        let mut record =
            Record::new(SOURCE, &raw, frame.map(|frame| frame.events), &options.filter);
        if let Some(time) = *reached {
            record = record.reaching(cursor, time);
        }
        outlet.send(record).await.map_err(Interruption::Fatal)?;
    }
}
