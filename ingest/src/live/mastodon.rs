//! A Mastodon server's public stream. It cannot be resumed, so gaps are filled from the timeline.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use reqwest::Client;
use reqwest::header::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use url::{Position, Url};

use super::filter::Filter;
use super::outlet::Record;
use super::reconnect::{Backoff, Interruption, excerpt};
use super::socket::Socket;
use super::{Outlet, Secret, http, required};
use crate::formats::mastodon::decode_event;

const SOURCE: &str = "mastodon";

#[derive(clap::Args)]
pub struct Options {
    /// The server, such as https://mastodon.social
    #[arg(long, value_name = "URL")]
    mastodon_url: Url,

    /// A user's token with read:statuses; best set by its variable or in the settings file
    #[arg(long, value_name = "TOKEN")]
    mastodon_token: Option<Secret>,

    /// Only the posts of the server's own users
    #[arg(long)]
    local: bool,

    /// Connect again after this many silent seconds; the server pings every 30
    #[arg(long, value_name = "SECONDS", default_value_t = 75)]
    silence: u32,

    #[command(flatten)]
    filter: Filter,
}

struct Harvester<'a> {
    options: &'a Options,
    outlet: &'a Outlet,
    server: &'a str,
    authorization: HeaderMap,
    client: Client,
    silence: Duration,
    cursor: String,
    /// The greatest id of a status that has been passed on.
    newest: Option<String>,
}

#[derive(Deserialize)]
struct Frame {
    event: String,
    #[serde(default)]
    payload: String,
}

pub async fn harvest(options: &Options, outlet: &Outlet) -> anyhow::Result<()> {
    options.filter.without_box("Mastodon")?;
    let url = &options.mastodon_url;
    ensure!(matches!(url.scheme(), "https" | "http"), "--mastodon-url should begin with https://");
    let authorization = http::bearer(required(&options.mastodon_token, "mastodon_token")?)?;
    let silence = Duration::from_secs(options.silence.into());
    let server = &url[Position::BeforeHost..Position::AfterPort];
    let scope = if options.local { "local" } else { "public" };
    let cursor = options.filter.cursor_name(&format!("{SOURCE}-{server}-{scope}"));
    let mut harvester = Harvester {
        client: http::client(authorization.clone(), silence)?,
        newest: outlet.cursor(&cursor).await?,
        options,
        outlet,
        server,
        authorization,
        silence,
        cursor,
    };
    let mut backoff = Backoff::new(SOURCE);
    loop {
        let Err(interruption) = harvester.follow().await;
        backoff.wait(interruption).await?;
    }
}

impl Harvester<'_> {
    async fn follow(&mut self) -> Result<Infallible, Interruption> {
        let url = self.stream_url().await?;
        let mut socket = Socket::open(&url, self.authorization.clone(), self.silence).await?;
        // With the stream open first, no post can fall between the timeline and it.
        self.fill_gap().await?;
        tracing::info!("{SOURCE}: connected to {}", self.server);
        loop {
            let raw = socket.next().await?;
            let Ok(Frame { event, payload }) = serde_json::from_slice(&raw) else {
                return Err(Interruption::Server(anyhow!("the stream said {:?}", excerpt(&raw))));
            };
            self.pass_on(&event, &payload).await?;
        }
    }

    fn endpoint(&self, path: &str) -> Url {
        let mut url = self.options.mastodon_url.clone();
        url.set_path(path);
        url
    }

    async fn stream_url(&self) -> Result<Url, Interruption> {
        let instance: Value =
            http::json(self.client.get(self.endpoint("/api/v2/instance"))).await?;
        let named = instance.pointer("/configuration/urls/streaming").and_then(Value::as_str);
        let mut url = (named.and_then(|url| Url::parse(url).ok()))
            .context("the server names no streaming address")
            .map_err(Interruption::Fatal)?;
        // The token must not travel in the clear if the user's own address would not let it.
        let plain =
            self.options.mastodon_url.scheme() == "http" && matches!(url.scheme(), "ws" | "http");
        (url.set_scheme(if plain { "ws" } else { "wss" }))
            .map_err(|()| Interruption::Fatal(anyhow!("cannot stream from {url}")))?;
        url.set_path("/api/v1/streaming");
        url.set_query(Some(if self.options.local {
            "stream=public:local"
        } else {
            "stream=public"
        }));
        Ok(url)
    }

    async fn fill_gap(&mut self) -> Result<(), Interruption> {
        while let Some(after) = self.newest.clone() {
            let local = self.options.local.to_string();
            let query = [("min_id", after.as_str()), ("limit", "40"), ("local", &local)];
            let request = self.client.get(self.endpoint("/api/v1/timelines/public")).query(&query);
            let page: Vec<Box<RawValue>> = http::json(request).await?;
            // Oldest first, so that the cursor never passes a status that is not yet stored.
            for status in page.iter().rev() {
                self.pass_on("update", status.get()).await?;
            }
            if self.newest == Some(after) {
                break;
            }
        }
        Ok(())
    }

    async fn pass_on(&mut self, event: &str, payload: &str) -> Result<(), Interruption> {
        #[derive(Deserialize)]
        struct Status {
            id: String,
        }
        let decoded = decode_event(self.server, event, payload);
        let mut record = Record::new(SOURCE, payload.as_bytes(), decoded, &self.options.filter);
        // Ids are opaque, but Mastodon says to order them by length and then as text.
        if event == "update"
            && let Ok(Status { id }) = serde_json::from_str(payload)
            && id.bytes().all(|byte| byte.is_ascii_graphic())
            && self.newest.as_ref().is_none_or(|newest| (id.len(), &id) > (newest.len(), newest))
        {
            record = record.reaching(&self.cursor, &id);
            self.newest = Some(id);
        }
        self.outlet.send(record).await.map_err(Interruption::Fatal)
    }
}
