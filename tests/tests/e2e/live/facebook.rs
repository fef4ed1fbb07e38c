use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use starling_tests::{Database, Sql, free_port};

use super::*;

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

fn start(database: &Database) -> (Running, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let mut running = harvest(database, &["facebook", "--webhook-listen", &address])
        .env("STARLING_FACEBOOK_APP_SECRET", TOKEN)
        .env("STARLING_FACEBOOK_VERIFY_TOKEN", "sesame")
        .spawn();
    running.wait_until("the receiver", |it| it.stderr().contains("listening"));
    (running, format!("http://{address}/"))
}

fn entry(second: i64, verb: &str, post: &str, message: &str) -> Value {
    let value = json!({"item": "status", "verb": verb, "post_id": post, "message": message});
    json!({"id": "1", "time": 1_750_000_000 + second, "changes": [{"field": "feed", "value": value}]})
}

fn deliver(url: &str, secret: &str, entries: &[Value]) -> u16 {
    let body = json!({"object": "page", "entry": entries}).to_string();
    let signer = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&body);
    let signature = format!("sha256={}", hex::encode(signer.finalize().into_bytes()));
    agent().post(url).header("X-Hub-Signature-256", signature).send(body).unwrap().status().as_u16()
}

#[test]
fn signed_changes_are_stored_by_the_time_they_are_answered() {
    let database = Database::migrated();
    let mut client = database.connect();
    let (running, url) = start(&database);
    let mut after = |entries: &[Value]| {
        assert_eq!(deliver(&url, TOKEN, entries), 200);
        client.rows(
            "SELECT text, extract(epoch FROM created_at)::int % 100 FROM social.posts ORDER BY id",
        )
    };
    let both = [entry(1, "add", "1_1", "one"), entry(2, "add", "1_2", "two")];
    assert_eq!(after(&both), ["one|1", "two|2"]);
    assert_eq!(after(&[entry(3, "edited", "1_1", "one, edited")]), ["one, edited|1", "two|2"]);
    assert_eq!(after(&[entry(4, "hide", "1_2", "")]), ["one, edited|1"]);
    assert_eq!(after(&both), ["one, edited|1"]);
    assert_eq!(
        after(&[entry(5, "unhide", "1_2", "two"), entry(6, "remove", "1_1", "")]),
        ["two|2"]
    );
    stop_cleanly(running);
}

#[test]
fn nothing_is_acknowledged_that_is_not_signed_and_durable() {
    let database = Database::migrated();
    let address = format!("127.0.0.1:{}", free_port());
    let error = harvest(&database, &["facebook", "--webhook-listen", &address]).fails().stderr;
    assert!(error.contains("STARLING_FACEBOOK_APP_SECRET"), "{error}");

    let (running, url) = start(&database);
    let handshake = |token: &str| {
        let query = format!("?hub.mode=subscribe&hub.challenge=1158&hub.verify_token={token}");
        let mut answer = agent().get(url.clone() + &query).call().unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    };
    assert_eq!(handshake("sesame"), (200, "1158".into()));
    assert_eq!(handshake("barley"), (403, String::new()));
    let post = [entry(1, "add", "1_1", "one")];
    assert_eq!(deliver(&url, "another secret", &post), 403);
    assert_eq!(agent().post(&url).send("{}").unwrap().status(), 403);

    let mut obstacle = database.connect();
    assert_eq!(obstacle.value::<i64>("SELECT count(*) FROM social.posts"), 0);
    obstacle.run("BEGIN; LOCK social.post_keys");
    assert_eq!(deliver(&url, TOKEN, &post), 503);
    obstacle.run("COMMIT");
    assert_eq!(deliver(&url, TOKEN, &post), 200);
    assert_eq!(obstacle.rows("SELECT text FROM social.posts"), ["one"]);
    stop_cleanly(running);
}
