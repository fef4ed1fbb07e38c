//! X's filtered, sample and compliance streams.

mod rules;

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use reqwest::Client;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::io::StreamReader;
use url::Url;

use super::filter::Filter;
use super::outlet::Record;
use super::reconnect::{Backoff, Interruption};
use super::{Outlet, Secret, http, required};
use crate::formats::{self, MAX_RECORD_BYTES};

const SOURCE: &str = "x";
const FIELDS: [(&str, &str); 4] = [
    ("tweet.fields", "created_at,author_id,lang,geo,entities,note_tweet,edit_history_tweet_ids"),
    ("expansions", "author_id,geo.place_id"),
    ("user.fields", "username"),
    ("place.fields", "geo,full_name,country_code,place_type"),
];
const COMPLIANCE_PARTITIONS: [&str; 4] = ["1", "2", "3", "4"];

#[derive(clap::Args)]
pub struct Options {
    /// The app's bearer token; best set by its variable or in the settings file
    #[arg(long, value_name = "TOKEN")]
    x_token: Option<Secret>,

    /// A rule in X's own syntax, beside those made from the filters; may be repeated
    #[arg(long = "rule", value_name = "RULE", allow_hyphen_values = true)]
    rules: Vec<String>,

    /// Read the 1% sample instead of the filtered stream (Enterprise)
    #[arg(long, conflicts_with = "rules")]
    sample: bool,

    /// Also read the compliance streams, which alone carry deletions (Enterprise)
    #[arg(long)]
    compliance: bool,

    /// X's API
    #[arg(long, value_name = "URL", default_value = "https://api.x.com")]
    x_url: Url,

    /// Connect again after this many silent seconds; X sends a keep-alive every 20
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    silence: u32,

    #[command(flatten)]
    filter: Filter,
}

pub async fn harvest(options: &Options, outlet: &Outlet) -> anyhow::Result<()> {
    ensure!(
        matches!(options.x_url.scheme(), "https" | "http"),
        "--x-url should begin with https://"
    );
    let authorization = http::bearer(required(&options.x_token, "x_token")?)?;
    let client = http::client(authorization, Duration::from_secs(options.silence.into()))?;
    let endpoint = |path: &str, query: &[(&str, &str)]| {
        let mut url = options.x_url.clone();
        url.set_path(path);
        for (key, value) in query {
            url.query_pairs_mut().append_pair(key, value);
        }
        url
    };

    let mut filter = options.filter.clone();
    let mut streams = Vec::new();
    if options.sample {
        streams.push(endpoint("/2/tweets/sample/stream", &FIELDS));
    } else {
        let wanted =
            [rules::from_filter(&filter, !options.rules.is_empty())?, options.rules.clone()];
        let (url, wanted) = (endpoint("/2/tweets/search/stream/rules", &[]), wanted.concat());
        let mut backoff = Backoff::new(SOURCE);
        while let Err(interruption) = rules::set(&client, &url, &wanted).await {
            backoff.wait(interruption).await?;
        }
        // X has matched the keywords, in links and quoted posts too.
        filter.keywords.clear();
        streams.push(endpoint("/2/tweets/search/stream", &FIELDS));
    }
    if options.compliance {
        for path in ["/2/tweets/compliance/stream", "/2/users/compliance/stream"] {
            streams.extend(COMPLIANCE_PARTITIONS.map(|n| endpoint(path, &[("partition", n)])));
        }
    } else {
        tracing::info!("{SOURCE}: deletions arrive only with --compliance, or by importing them");
    }
    try_join_all(streams.iter().map(|url| keep_following(&client, url, &filter, outlet))).await?;
    Ok(())
}

async fn keep_following(
    client: &Client,
    url: &Url,
    filter: &Filter,
    outlet: &Outlet,
) -> anyhow::Result<()> {
    let mut backoff = Backoff::new(SOURCE);
    loop {
        let Err(interruption) = follow(client, url, filter, outlet).await;
        backoff.wait(interruption).await?;
    }
}

async fn follow(
    client: &Client,
    url: &Url,
    filter: &Filter,
    outlet: &Outlet,
) -> Result<Infallible, Interruption> {
    let body = http::send(client.get(url.clone())).await?.bytes_stream();
    tracing::info!("{SOURCE}: connected to {}", url.path());
    let body = StreamReader::new(body.map_err(|error| std::io::Error::other(error.without_url())));
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_RECORD_BYTES);
    let mut lines = FramedRead::new(body, codec);
    while let Some(line) = lines.next().await {
        let line = line.map_err(Interruption::network)?;
        let line = line.trim_ascii();
        if line.is_empty() {
            continue;
        }
        let record = Record::new(SOURCE, line, formats::decode(line), filter);
        outlet.send(record).await.map_err(Interruption::Fatal)?;
        if let Some(complaint) = complaint(line) {
            return Err(complaint);
        }
    }
    Err(Interruption::Network(anyhow!("the stream has ended")))
}

/// X announces the end of a stream in a line with errors and no data.
fn complaint(line: &[u8]) -> Option<Interruption> {
    #[derive(serde::Deserialize)]
    struct Line {
        data: Option<serde::de::IgnoredAny>,
        title: Option<String>,
        connection_issue: Option<String>,
        #[serde(default)]
        errors: Vec<Line>,
    }
    let line = serde_json::from_slice(line).ok().filter(|line: &Line| line.data.is_none())?;
    let error = line.errors.first().unwrap_or(&line);
    Some(match error.connection_issue.as_deref() {
        Some("TooManyConnections") => Interruption::RateLimit(None),
        _ => Interruption::Network(anyhow!("X said {:?}", error.title.as_ref()?)),
    })
}
