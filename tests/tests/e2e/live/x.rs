use serde_json::json;
use starling_tests::{Database, Sql};

use super::mock::Mock;
use super::*;

const RULES: &str = "/2/tweets/search/stream/rules";
const STREAM: &str = "/2/tweets/search/stream";

fn x(database: &Database, mock: &Mock, arguments: &[&str]) -> Starling {
    harvest(database, &["x", "--x-url", &mock.url("http")])
        .args(arguments)
        .env("STARLING_X_TOKEN", TOKEN)
}

/// A line of the stream. `versions` are the ids that the post has had, its own last.
fn line(versions: &[&str], text: &str, lon: f64) -> String {
    let data = json!({"id": versions.last(), "edit_history_tweet_ids": versions, "text": text,
        "created_at": "2025-06-01T12:00:00.000Z", "author_id": "9", "lang": "en",
        "geo": {"coordinates": {"type": "Point", "coordinates": [lon, 42.0]}}});
    format!(
        "{}\r\n",
        json!({"data": data, "includes": {"users": [{"id": "9", "username": "ann"}]}})
    )
}

#[test]
fn rules_are_set_and_the_stream_is_kept_up() {
    let (database, mock) = (Database::migrated(), Mock::start());
    let mut client = database.connect();
    let filters =
        ["--keyword", "red sox,#mlb", "--lang", "en", "--box", "-80,40,-70,45", "--silence=2"];
    let mut running = x(&database, &mock, &filters).spawn();

    let request = mock.expect(RULES);
    assert_eq!(request.headers["authorization"], format!("Bearer {TOKEN}"));
    let present = json!([
        {"id": "1", "value": "old", "tag": "starling"},
        {"id": "2", "value": "someone else's"},
        {"id": "3", "value": "#mlb has:geo (lang:en)", "tag": "starling"},
    ]);
    request.answer("200 OK", json!({"data": present}));
    let added = json!([{"value": "\"red sox\" has:geo (lang:en)", "tag": "starling"}]);
    for change in [json!({"delete": {"ids": ["1"]}}), json!({"add": added})] {
        let request = mock.expect(RULES);
        assert_eq!(request.body, change);
        request.answer("200 OK", json!({"meta": {}}));
    }

    let request = mock.expect(STREAM);
    assert_eq!(request.query["expansions"], "author_id,geo.place_id");
    let mut stalling = request.stream();
    let first = line(&["1"], "first", -71.0);
    for part in ["\r\n", &first[..20], &first[20..], &line(&["2"], "outside the box", 2.0)] {
        stalling.chunk(part);
    }
    wait_for_texts(&mut running, &mut client, &["first"]);

    let request = mock.expect(STREAM);
    let reset = chrono::Utc::now().timestamp() + 3;
    request.answer(&format!("429 Too Many Requests\nx-rate-limit-reset: {reset}"), json!({}));
    let mut cut = mock.expect(STREAM).stream();
    assert!(chrono::Utc::now().timestamp() >= reset);
    cut.chunk(&first[..20]);
    drop(cut);
    let mut closing = mock.expect(STREAM).stream();
    closing.chunk(&line(&["1", "3"], "edited", -71.0));
    closing.chunk("{\"errors\":[{\"title\":\"operational-disconnect\"}]}\r\n");
    let mut last = mock.expect(STREAM).stream();
    last.chunk(&(first + &line(&["4"], "last", -71.0)));
    wait_for_texts(&mut running, &mut client, &["edited", "last"]);
    assert_eq!(client.rows("SELECT DISTINCT author, geo_source FROM social.posts"), ["ann|exact"]);
    assert_eq!(client.value::<i64>("SELECT count(*) FROM social.dead_letters"), 0);
    assert!(running.stderr().contains("operational-disconnect"));
    stop_cleanly(running);
}

#[test]
fn compliance_streams_remove_posts() {
    let (database, mock) = (Database::migrated(), Mock::start());
    let mut client = database.connect();
    let mut running = x(&database, &mock, &["--sample", "--compliance", "--silence=600"]).spawn();
    let mut streams: Vec<_> = (0..9).map(|_| mock.next().stream()).collect();
    let mut send = |path: &str, text: &str| {
        streams.iter_mut().find(|stream| stream.path == path).expect(path).chunk(text);
    };
    send("/2/tweets/sample/stream", &(line(&["1"], "a", -71.0) + &line(&["2"], "b", -71.0)));
    wait_for_texts(&mut running, &mut client, &["a", "b"]);
    let at = "2025-06-02T00:00:00.000Z";
    let delete =
        json!({"data": {"delete": {"tweet": {"id": "1", "author_id": "9"}, "event_at": at}}});
    send("/2/tweets/compliance/stream", &format!("{delete}\r\n"));
    wait_for_texts(&mut running, &mut client, &["b"]);
    let removal = json!({"data": {"user_delete": {"user": {"id": "9"}, "event_at": at}}});
    send("/2/users/compliance/stream", &format!("{removal}\r\n"));
    wait_for_texts(&mut running, &mut client, &[]);
    stop_cleanly(running);
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let (database, mock) = (Database::migrated(), Mock::start());
    let error = harvest(&database, &["x", "--x-url", &mock.url("http")]).fails().stderr;
    assert!(error.contains("STARLING_X_TOKEN"), "{error}");
    let error = x(&database, &mock, &["--box=-80,40,-70,45"]).fails().stderr;
    assert!(error.contains("25 miles"), "{error}");

    let running = x(&database, &mock, &["--box=-71.2,42.2,-70.9,42.5"]).spawn();
    mock.expect(RULES).answer("200 OK", json!({"meta": {}}));
    let request = mock.expect(RULES);
    assert_eq!(request.body["add"][0]["value"], "bounding_box:[-71.2 42.2 -70.9 42.5]");
    request.answer("200 OK", json!({"errors": [{"title": "RulesCapExceeded"}]}));
    let output = running.wait();
    assert!(!output.status.success() && output.stderr.contains("RulesCapExceeded"), "{output:?}");
}
