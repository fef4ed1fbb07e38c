//! `/v1/live`.

use std::io::{BufRead, BufReader, Lines};

use serde_json::Value;
use starling_tests::Sql;
use ureq::BodyReader;

use super::Api;

struct Listener {
    lines: Lines<BufReader<BodyReader<'static>>>,
    last_event_id: String,
}

impl Listener {
    fn open(api: &Api, headers: &[(&str, &str)]) -> Self {
        let stream = api.open("/v1/live?q=coffee", headers).into_body().into_reader();
        Self { lines: BufReader::new(stream).lines(), last_event_id: String::new() }
    }

    /// The next event's data.
    fn next(&mut self) -> Option<Value> {
        let mut data = None;
        for line in self.lines.by_ref().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("id", id)) => self.last_event_id = id.to_owned(),
                Some(("data", text)) => data = Some(serde_json::from_str(text).unwrap()),
                None if data.is_some() => break,
                _ => {}
            }
        }
        data
    }

    fn next_id(&mut self) -> Value {
        self.next().expect("an event")["id"].take()
    }
}

fn insert(id: &str, text: &str) -> String {
    format!(
        "INSERT INTO social.posts (source, id, created_at, text) VALUES ('x', '{id}', '2022-01-01Z', '{text}');"
    )
}

#[test]
fn each_new_match_arrives_once_whatever_the_order_of_commits() {
    let mut api = Api::start(&insert("old", "coffee"), &[]);
    let mut slow_writer = api.database.connect();
    slow_writer.run(&format!("BEGIN; {}", insert("slow", "coffee")));
    api.sql.run(&insert("just before", "coffee"));

    let mut listener = Listener::open(&api, &[]);
    api.sql.run(&(insert("other", "tea") + &insert("quick", "coffee")));
    assert_eq!(listener.next_id(), "quick");
    slow_writer.run("COMMIT");
    assert_eq!(listener.next_id(), "slow");
    api.sql.run("SELECT starling.reindex('social.posts')");
    api.sql.run(&insert("last", "coffee"));
    assert_eq!(listener.next_id(), "last");

    api.sql.run(&insert("missed", "coffee"));
    let mut resumed = Listener::open(&api, &[("last-event-id", &listener.last_event_id)]);
    while resumed.next_id() != "missed" {}

    assert!(api.server.stop().status.success());
    while let Some(repeat) = resumed.next() {
        assert_ne!(repeat["id"], "missed");
    }
}

#[test]
fn a_flood_is_reported() {
    let mut api = Api::start(&insert("old", "tea"), &[]);
    let mut listener = Listener::open(&api, &[]);
    api.sql.run(
        "INSERT INTO social.posts (source, id, created_at, text)
         SELECT 'x', n::text, '2022-01-01Z', 'coffee' FROM generate_series(1, 1200) AS n",
    );
    let events: Vec<Value> = (0..1001).map(|_| listener.next().unwrap()).collect();
    assert!(events[..1000].iter().all(|post| post["text"] == "coffee"));
    assert_eq!(events[1000]["skipped"], 200);
}
