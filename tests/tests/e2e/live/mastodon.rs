use serde_json::{Value, json};
use starling_tests::{Database, Sql};

use super::mock::{Mock, Socket};
use super::*;

const TIMELINE: &str = "/api/v1/timelines/public";

fn status(id: u32, text: &str) -> Value {
    json!({"id": id.to_string(), "uri": format!("https://example.org/statuses/{id}"),
        "created_at": "2025-06-01T12:00:00.000Z", "content": format!("<p>{text}</p>"),
        "visibility": "public", "account": {"acct": "ann@example.org", "indexable": true}})
}

fn changed(mut status: Value, pointer: &str, value: Value) -> Value {
    *status.pointer_mut(pointer).unwrap() = value;
    status
}

fn frame(event: &str, payload: Value) -> Value {
    json!({"stream": ["public"], "event": event, "payload": payload.to_string()})
}

#[test]
fn gaps_are_filled_and_only_consenting_public_posts_are_kept() {
    let (database, server, streaming) = (Database::migrated(), Mock::start(), Mock::start());
    let mut client = database.connect();
    let start = || {
        let arguments = ["mastodon", "--mastodon-url", &server.url("http")];
        harvest(&database, &arguments).env("STARLING_MASTODON_TOKEN", TOKEN).spawn()
    };
    let connect = || -> Socket {
        let instance = json!({"configuration": {"urls": {"streaming": streaming.url("ws")}}});
        server.expect("/api/v2/instance").answer("200 OK", instance);
        let request = streaming.expect("/api/v1/streaming");
        assert_eq!(request.headers["authorization"], format!("Bearer {TOKEN}"));
        assert_eq!(request.query["stream"], "public");
        request.upgrade()
    };
    let page_after = |id: &str| {
        let request = server.expect(TIMELINE);
        assert_eq!(request.query["min_id"], id);
        request
    };

    let mut running = start();
    let mut socket = connect();
    socket.send([
        frame("update", changed(status(6, "unlisted"), "/visibility", json!("unlisted"))),
        frame("update", changed(status(7, "no consent"), "/account/indexable", json!(false))),
        frame("update", status(8, "a")),
        frame("update", status(9, "b")),
    ]);
    wait_for_texts(&mut running, &mut client, &["a", "b"]);
    stop_cleanly(running);

    let mut running = start();
    let _first_try = connect();
    page_after("9").answer("200 OK", json!([status(11, "d"), status(10, "c")]));
    page_after("11").answer("429 Too Many Requests\nretry-after: 1", json!({}));
    let mut socket = connect();
    page_after("11").answer("200 OK", json!([]));
    let mut edit = status(9, "b, edited");
    edit["edited_at"] = json!("2025-06-01T13:00:00.000Z");
    socket.send([
        frame("delete", json!(8)),
        frame("delete", json!(12)),
        frame("status.update", edit),
    ]);
    wait_for_texts(&mut running, &mut client, &["b, edited", "c", "d"]);
    socket.send([
        frame("update", status(12, "deleted before it came")),
        frame("update", status(13, "e")),
    ]);
    wait_for_texts(&mut running, &mut client, &["b, edited", "c", "d", "e"]);
    assert_eq!(client.value::<i64>("SELECT starling.count_matches('social.posts', 'edited')"), 1);
    stop_cleanly(running);
}
