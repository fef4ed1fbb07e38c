//! The readers, on small inputs written here. The public samples are in the end-to-end tests.

mod json;
mod mail;
mod mutations;
mod packing;
mod services;
mod tables;
mod times;
mod tweets;

use std::ops::ControlFlow;
use std::path::Path;

use clap::Parser;
use serde_json::{Value, json};
use starling_ingest::files::{self, Item, Options, Progress};
use starling_ingest::formats;
use starling_ingest::mail::Email;
use starling_ingest::post::{Event, Post};

/// Everything that reading gave.
#[derive(Debug, Default)]
struct Read {
    events: Vec<Event>,
    mail: Vec<Email>,
    /// Each with its line.
    rejected: Vec<(u64, String)>,
    notes: Vec<String>,
    unreadable: Vec<String>,
}

impl Read {
    fn posts(&self) -> Vec<&Post> {
        self.events.iter().filter_map(Event::post).collect()
    }

    fn ids(&self) -> Vec<&str> {
        self.posts().iter().map(|post| post.id.as_str()).collect()
    }

    #[track_caller]
    fn sound(self) -> Self {
        assert!(self.rejected.is_empty() && self.unreadable.is_empty(), "{self:#?}");
        self
    }

    #[track_caller]
    fn is_refused_with(&self, words: &str) {
        assert!(self.unreadable.iter().any(|why| why.contains(words)), "{words}: {self:#?}");
    }

    #[track_caller]
    fn rejects(&self, expected: &[(u64, &str)]) {
        let matches = |((line, why), (at, words)): (&(u64, String), &(u64, &str))| {
            line == at && why.contains(words)
        };
        assert!(
            self.rejected.len() == expected.len()
                && self.rejected.iter().zip(expected).all(matches),
            "{self:#?}"
        );
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

/// Also checks that each record would come back from Kafka as the same events.
fn read_path(path: &Path, flags: &str) -> Read {
    let options = Flags::parse_from(["test"].into_iter().chain(flags.split_whitespace())).options;
    let (mut read, progress) = (Read::default(), Progress::default());
    files::read(&[path.to_owned()], &options, &progress, &mut |item| {
        match item {
            Item::Record(record) => {
                if let Some(message) = record.message() {
                    assert_eq!(formats::decode(&message), record.events);
                }
                let events =
                    record.events.unwrap_or_else(|why| vec![Event::Reject(why.to_string())]);
                for event in events {
                    match event {
                        Event::Reject(why) => read.rejected.push((record.origin.line, why)),
                        event => read.events.push(event),
                    }
                }
            }
            Item::Mail(_, email) => read.mail.push(*email),
            Item::Note(note) => read.notes.push(note),
            Item::Unreadable(why) => read.unreadable.push(why),
        }
        ControlFlow::Continue(())
    })
    .unwrap();
    assert_eq!(progress.bytes_read(), progress.bytes_total());
    read
}

fn read_with(bytes: impl AsRef<[u8]>, flags: &str) -> Read {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_path(file.path(), flags)
}

fn read(bytes: impl AsRef<[u8]>) -> Read {
    read_with(bytes, "")
}

fn decode(message: &Value) -> Vec<Event> {
    let json = message.to_string();
    let events = formats::decode(json.as_bytes());
    assert_eq!(formats::decode(&formats::to_msgpack(json.as_bytes()).unwrap()), events);
    events.unwrap()
}

#[track_caller]
fn post(message: &Value) -> Post {
    decode(message)[0].post().expect("a post").clone()
}

fn tweet(id: u64) -> Value {
    json!({
        "created_at": "Tue May 03 21:29:23 +0000 2022",
        "id": id,
        "id_str": id.to_string(),
        "text": format!("tweet {id} with {{braces]] and \"quotes\" \\"),
        "user": {"id_str": "7", "screen_name": "ada"},
        "entities": {"urls": [{"indices": [1, 2]}]},
    })
}

/// `base` with the members of `changes` put in.
fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

fn lines(ids: impl IntoIterator<Item = u64>) -> String {
    ids.into_iter().map(|id| format!("{}\n", tweet(id))).collect()
}
