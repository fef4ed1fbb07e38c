//! Bodies of Facebook's Page `feed` webhook.

use serde::Deserialize;
use serde_json::Value;

use super::message::json_fault;
use super::scalar::{self, Scalar};
use super::{Decoded, part, required};
use crate::post::{Event, FACEBOOK, Post};

#[derive(Deserialize)]
pub struct Body {
    entry: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    time: Option<Scalar>,
    #[serde(default)]
    changes: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    field: String,
    /// Each field has a shape of its own.
    #[serde(default)]
    value: Value,
}

#[derive(Deserialize)]
struct FeedChange {
    item: String,
    verb: String,
    post_id: Option<Scalar>,
    comment_id: Option<Scalar>,
    created_time: Option<Scalar>,
    message: Option<String>,
    from: Option<Sender>,
    sender_id: Option<Scalar>,
    sender_name: Option<String>,
    #[serde(default)]
    published: Value,
    #[serde(default)]
    is_hidden: Value,
}

#[derive(Deserialize)]
struct Sender {
    id: Option<Scalar>,
    name: Option<String>,
}

impl Body {
    pub fn events(self) -> Vec<Event> {
        let mut events = Vec::new();
        for Entry { time, changes } in self.entry {
            events.extend(changes.into_iter().flat_map(|change| part(change.events(&time))));
        }
        if events.is_empty() {
            events.push(Event::skip("webhook without changes"));
        }
        events
    }
}

impl Change {
    fn events(self, entry_time: &Option<Scalar>) -> Decoded {
        if self.field != "feed" {
            return Ok(vec![Event::skip("change outside the feed")]);
        }
        let change: FeedChange = serde_json::from_value(self.value).map_err(json_fault)?;
        let id = match change.item.as_str() {
            "comment" => change.comment_id,
            "status" | "post" | "photo" | "video" | "share" | "link" | "note" => change.post_id,
            _ => None,
        };
        let Some(id) = scalar::id(id, None)? else {
            return Ok(vec![Event::skip("feed item other than a post or comment")]);
        };
        if change.verb == "remove" {
            return Ok(vec![Event::Delete { source: FACEBOOK, id }]);
        }
        let (created, changed) = (change.created_time.as_ref(), entry_time.as_ref());
        let changed_at = required(changed.or(created), "time")?.to_time()?;
        let unseen = change.published == 0 || change.published == false || change.is_hidden == true;
        let (author_id, author) =
            change.from.map_or((change.sender_id, change.sender_name), |from| (from.id, from.name));
        let post = Post {
            source: FACEBOOK,
            id,
            created_at: created.map_or(Ok(changed_at), Scalar::to_time)?,
            author,
            author_id: scalar::id(author_id, None)?,
            text: change.message.unwrap_or_default(),
            ..Post::default()
        };
        Ok(vec![match (change.verb.as_str(), unseen) {
            ("add", false) => Event::Post(post),
            ("add", true) => Event::skip("unpublished post"),
            ("edit" | "edited" | "unhide", false) => {
                Event::Edit(Post { edited_at: Some(changed_at), ..post })
            }
            ("hide", _) | ("edit" | "edited", true) => {
                Event::Hide { source: FACEBOOK, id: post.id, at: changed_at }
            }
            _ => Event::skip("change that leaves the post as it is"),
        }])
    }
}
