//! Mastodon's statuses and stream events.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::message::{Message, json_fault};
use super::scalar::{Scalar, Text};
use super::{Decoded, Reason, clean, part};
use crate::post::{Event, MASTODON, Post};

#[derive(Deserialize)]
pub(super) struct Status {
    /// Local to the server that sent the status. `uri` is the same everywhere.
    id: Scalar,
    uri: String,
    created_at: Scalar,
    edited_at: Option<Scalar>,
    content: Text,
    spoiler_text: Option<Text>,
    language: Option<String>,
    visibility: Option<String>,
    reblog: Option<IgnoredAny>,
    account: Account,
}

#[derive(Deserialize)]
struct Account {
    acct: String,
    url: Option<String>,
    indexable: Option<bool>,
    noindex: Option<bool>,
}

/// A WebSocket frame that was saved to a file or a topic.
#[derive(Deserialize)]
pub(super) struct Frame {
    event: String,
    payload: Option<Text>,
}

impl Frame {
    pub fn events(self) -> Decoded {
        decode_event("", &self.event, &self.payload.unwrap_or_default().0)
    }
}

/// Decodes an event of `server`'s stream. The payload of an `update` may also be a page of a
/// timeline. Only public posts of accounts that allow indexing are kept.
pub fn decode_event(server: &str, event: &str, payload: &str) -> Decoded {
    let status = |json: &str| Message::new(json.as_bytes())?.parse::<Status>()?.live_events(server);
    let events = match event {
        "update" if payload.trim_start().starts_with('[') => {
            let page: Vec<&RawValue> = serde_json::from_str(payload).map_err(json_fault)?;
            page.into_iter().flat_map(|each| part(status(each.get()))).collect()
        }
        "update" | "status.update" => status(payload)?,
        "delete" => vec![Event::Delete { source: MASTODON, id: alias(server, payload.trim()) }],
        _ => vec![Event::skip("event other than a post")],
    };
    Ok(clean::events(events))
}

fn alias(server: &str, local_id: &str) -> String {
    format!("{server}/{local_id}")
}

impl Status {
    pub fn events_from_file(self) -> Decoded {
        self.events(None)
    }

    fn live_events(self, server: &str) -> Decoded {
        if self.account.indexable == Some(false) || self.account.noindex == Some(true) {
            return Ok(vec![Event::skip("post of an account that does not allow indexing")]);
        }
        let alias = alias(server, &self.id.clone().into_id()?);
        self.events(Some(alias))
    }

    fn events(self, alias: Option<String>) -> Decoded {
        match self.visibility.as_deref().unwrap_or("public") {
            "public" => {}
            "unlisted" | "private" | "direct" | "local" | "limited" => {
                return Ok(vec![Event::skip("post that is not public")]);
            }
            other => {
                return Err(Reason::about("the visibility", other, "is not known to be public"));
            }
        }
        if self.reblog.is_some() {
            return Ok(vec![Event::skip("boost")]);
        }
        let warning = self.spoiler_text.unwrap_or_default().0;
        let text = format!("{warning}\n{}", clean::html_text(&self.content.0));
        let Account { acct, url, .. } = self.account;
        // A server leaves its own name off its own users.
        let author = match url.as_deref().and_then(|url| url.split('/').nth(2)) {
            Some(host) if !acct.contains('@') => format!("{acct}@{host}"),
            _ => acct,
        };
        let post = Post {
            source: MASTODON,
            id: self.uri,
            created_at: self.created_at.to_time()?,
            edited_at: self.edited_at.map(|time| time.to_time()).transpose()?,
            author: Some(author),
            author_id: url,
            text: text.trim().to_owned(),
            lang: self.language,
            alias,
            ..Post::default()
        };
        Ok(vec![if post.edited_at.is_some() { Event::Edit(post) } else { Event::Post(post) }])
    }
}
