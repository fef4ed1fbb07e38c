use serde_json::{Value, json};
use starling_tests::{Database, Kafka, Sql, wait_until};
use tokio_tungstenite::tungstenite::Message;

use super::mock::Mock;
use super::*;

const V2_PATH: &str = "/xrpc/network.bsky.jetstream.subscribeEvents";

/// The time of the event at this second of the test.
fn micros(second: i64) -> i64 {
    (1_750_000_000 + second) * 1_000_000
}

/// A commit in the first protocol. `post` is `author/key`.
fn commit(second: i64, operation: &str, post: &str, text: &str) -> Value {
    let (author, rkey) = post.split_once('/').unwrap();
    json!({"did": format!("did:plc:{author}"), "time_us": micros(second), "kind": "commit",
        "commit": {"operation": operation, "collection": "app.bsky.feed.post", "rkey": rkey,
            "record": {"text": text, "langs": [if text.contains("Kaffee") { "de" } else { "en" }]}}})
}

#[test]
fn changes_follow_posts_and_the_cursor_follows_commits() {
    let (database, mock) = (Database::migrated(), Mock::start());
    let mut client = database.connect();
    let url = mock.url("ws") + "/subscribe";
    let arguments =
        ["bluesky", "--jetstream-url", &url, "--keyword", "coffee,kaffee", "--lang", "en"];
    let mut running = harvest(&database, &arguments).spawn();
    let request = mock.expect("/subscribe");
    assert_eq!(request.query, [("wantedCollections".into(), "app.bsky.feed.post".into())].into());
    let mut socket = request.upgrade();
    socket.send([
        commit(1, "create", "ann/1", "coffee 1"),
        commit(2, "create", "ann/2", "coffee 2"),
        commit(3, "create", "ann/3", "coffee 3"),
        commit(4, "create", "bob/1", "coffee of bob"),
        commit(5, "create", "ann/4", "tea"),
        commit(6, "create", "ann/5", "Kaffee"),
    ]);
    wait_for_texts(
        &mut running,
        &mut client,
        &["coffee 1", "coffee 2", "coffee 3", "coffee of bob"],
    );
    socket.0.send(Message::Ping("there?".into())).unwrap();
    assert!(socket.0.read().unwrap().is_pong());
    socket.send([
        commit(7, "delete", "ann/1", ""),
        commit(8, "update", "ann/2", "no longer about it"),
        json!({"did": "did:plc:bob", "time_us": micros(9), "kind": "account",
            "account": {"active": false, "status": "deleted"}}),
        commit(10, "update", "ann/3", "iced coffee"),
    ]);
    wait_for_texts(&mut running, &mut client, &["iced coffee"]);
    assert_eq!(client.value::<i64>("SELECT starling.count_matches('social.posts', 'coffee')"), 1);

    // An event that was received but not committed must be asked for again.
    let mut obstacle = database.connect();
    obstacle.run("BEGIN; LOCK social.post_keys");
    socket.send([commit(60, "create", "ann/6", "late coffee")]);
    let waiting = "SELECT count(*) > 0 FROM pg_locks WHERE NOT granted AND relation = 'social.post_keys'::regclass";
    wait_until("the writer to wait", || client.value(waiting));
    drop((running, obstacle));
    let running = harvest(&database, &arguments).spawn();
    assert_eq!(mock.expect("/subscribe").query["cursor"], micros(10 - 5).to_string());
    stop_cleanly(running);
}

#[test]
fn stalls_cuts_and_refusals_are_outlasted_on_the_way_to_kafka() {
    let (database, mock, kafka) = (Database::migrated(), Mock::start(), Kafka::shared());
    let (url, brokers, topic) = (mock.url("ws") + V2_PATH, kafka.brokers(), kafka.topic(1));
    let to_topic = ["--brokers", &brokers, "--topic", &topic];
    let harvester =
        || harvest(&database, &["bluesky", "--jetstream-url", &url, "--silence=2"]).args(to_topic);
    let post = |second: i64, text: &str| {
        json!({"$type": "message", "payload": {"seq": second, "did": "did:plc:ann",
            "time": chrono::DateTime::from_timestamp_micros(micros(second)).unwrap().to_rfc3339(),
            "operation": "create", "collection": "app.bsky.feed.post", "rkey": text,
            "record": {"text": text}}})
    };
    let resumed_after = |second: i64| {
        let request = mock.expect(V2_PATH);
        assert_eq!(request.query["cursor"], micros(second - 5).to_string());
        request
    };

    let running = harvester().spawn();
    let request = mock.expect(V2_PATH);
    assert_eq!(request.query["collections"], "app.bsky.feed.post");
    let mut stalling = request.upgrade();
    stalling.send([post(10, "a")]);
    resumed_after(10).answer("429 Too Many Requests\nretry-after: 1", json!({}));
    resumed_after(10).upgrade().send([post(10, "a"), post(20, "b")]);
    let mut complaining = resumed_after(20).upgrade();
    complaining.send([post(30, "c"), json!({"$type": "error", "error": "ConsumerTooSlow"})]);
    let _quiet = resumed_after(30).upgrade();
    assert!(running.stderr().contains("ConsumerTooSlow"));
    stop_cleanly(running);

    let running = harvester().spawn();
    let _quiet = resumed_after(30);
    stop_cleanly(running);
    database.starling(&["ingest", "--exit-at-end"]).args(to_topic).succeeds();
    assert_eq!(
        database.connect().rows("SELECT text FROM social.posts ORDER BY 1"),
        ["a", "b", "c"]
    );
}

#[test]
fn a_source_that_fails_leaves_the_others_of_the_file_running() {
    let (database, jetstream, x) = (Database::migrated(), Mock::start(), Mock::start());
    let file = tempfile::NamedTempFile::new().unwrap();
    let settings = format!(
        "[harvest]\nkeyword = ['coffee']
         [harvest.bluesky]\njetstream_url = '{}/subscribe'
         [harvest.x]\nx_url = '{}'\nx_token = '{TOKEN}'",
        jetstream.url("ws"),
        x.url("http"),
    );
    std::fs::write(&file, settings).unwrap();
    let mut running = harvest(&database, &[]).env("STARLING_CONFIG", file.path()).spawn();
    x.next().answer("401 Unauthorized", json!({"title": "Unauthorized"}));
    running.wait_until("the failure", |it| it.stderr().contains("check the token"));
    let mut socket = jetstream.expect("/subscribe").upgrade();
    socket.send([commit(1, "create", "ann/1", "tea"), commit(2, "create", "ann/2", "coffee")]);
    wait_for_texts(&mut running, &mut database.connect(), &["coffee"]);
    let output = running.stop();
    assert!(
        !output.status.success() && output.stderr.contains("1 of 2 sources failed"),
        "{output:?}"
    );
}
