use serde_json::{Value, json};
use starling_ingest::formats::{bluesky, mastodon};
use starling_ingest::post::{BLUESKY, Event, FACEBOOK, MASTODON};

use crate::{decode, post, with};

const SEEN_US: i64 = 1_783_175_888_000_000;
const URI: &str = "at://did:plc:a/app.bsky.feed.post/k";

fn commit(operation: &str, created_at: &str) -> Value {
    let record = json!({"text": "a &amp; b", "createdAt": created_at, "langs": ["pt-BR", "en"]});
    json!({"operation": operation, "collection": "app.bsky.feed.post", "rkey": "k", "record": record})
}

fn jetstream(kind: &str, detail: Value) -> Value {
    json!({"did": "did:plc:a", "time_us": SEEN_US, "kind": kind, kind: detail})
}

#[test]
fn both_jetstream_protocols_give_the_same_post() {
    let created = commit("create", "2026-07-04T10:00:00-03:00");
    let fields = json!({"did": "did:plc:a", "seq": 12, "time": "2026-07-04T14:38:08Z"});
    let second = json!({"$type": "message", "payload": with(created.clone(), fields)});
    let post = post(&jetstream("commit", created));
    assert_eq!((&*post.id, &*post.text, post.lang.as_deref()), (URI, "a &amp; b", Some("pt")));
    assert_eq!(post.created_at.to_rfc3339(), "2026-07-04T13:00:00+00:00");
    let frame = bluesky::decode_frame(second.to_string().as_bytes()).unwrap();
    assert_eq!(
        (frame.events, frame.seq, frame.time_us),
        (vec![Event::Post(post)], Some(12), Some(SEEN_US))
    );
}

#[test]
fn jetstream_changes_apply() {
    for claimed in ["2090-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "soon"] {
        assert_eq!(
            post(&jetstream("commit", commit("create", claimed))).created_at.timestamp_micros(),
            SEEN_US
        );
    }
    assert!(matches!(decode(&jetstream("commit", commit("update", "")))[..], [Event::Edit(_)]));
    assert_eq!(
        decode(&jetstream("commit", commit("delete", ""))),
        [Event::Delete { source: BLUESKY, id: URI.into() }]
    );
    let account =
        |status| decode(&jetstream("account", json!({"active": false, "status": status})));
    assert!(
        matches!(&account("takendown")[..], [Event::RemoveAuthor { author_id, .. }] if author_id == "did:plc:a")
    );
    assert!(matches!(account("throttled")[..], [Event::Skip(_)]));
    let other = json!({"operation": "create", "collection": "x.y", "record": {"text": 5}});
    assert!(matches!(decode(&jetstream("commit", other))[..], [Event::Skip(_)]));
}

fn status(account: Value) -> Value {
    json!({
        "id": "9", "uri": "https://a.example/s/9", "created_at": "2025-07-17T20:03:39.000Z",
        "visibility": "public", "spoiler_text": "Food", "reblog": null,
        "content": "<p>Tea &amp; <a href=\"x\">#<span>cake</span></a><br />at <a><span class=\"invisible\">https://</span><span>b.example</span></a></p><ul><li>one</li><li>two</li></ul>",
        "account": with(json!({"acct": "ada", "url": "https://a.example/@ada"}), account),
    })
}

#[test]
fn a_status_becomes_plain_text() {
    let post = post(&status(json!({})));
    assert_eq!(post.text, "Food\nTea & #cake\nat https://b.example\none\ntwo");
    assert_eq!(
        (&*post.id, post.author.as_deref()),
        ("https://a.example/s/9", Some("ada@a.example"))
    );
}

#[test]
fn a_stream_keeps_only_public_statuses_that_may_be_indexed() {
    let live = |status: Value| mastodon::decode_event("s", "update", &status.to_string()).unwrap();
    let kept = live(status(json!({"indexable": true})));
    let alias = kept[0].post().unwrap().alias.clone().unwrap();
    assert_eq!(
        mastodon::decode_event("s", "delete", "9").unwrap(),
        [Event::Delete { source: MASTODON, id: alias }]
    );
    let page = live(json!([
        status(json!({"indexable": false})),
        status(json!({"noindex": true})),
        with(status(json!({})), json!({"visibility": "unlisted"})),
        with(status(json!({})), json!({"edited_at": "2025-07-18T00:00:00Z"})),
        {"id": 1},
    ]));
    assert!(
        matches!(
            page[..],
            [Event::Skip(_), Event::Skip(_), Event::Skip(_), Event::Edit(_), Event::Reject(_)]
        ),
        "{page:?}"
    );
    let direct = with(status(json!({})), json!({"visibility": "direct"}));
    assert!(matches!(decode(&direct)[..], [Event::Skip(_)]));
}

#[test]
fn facebook_verbs_apply_to_the_item_itself() {
    let change = |item: &str, verb: &str, extra| {
        let value =
            json!({"item": item, "verb": verb, "post_id": "1_2", "message": "hi", "sender_id": 5});
        let changes = json!([{"field": "feed", "value": with(value, extra)}]);
        decode(&json!({"object": "page", "entry": [{"id": "1", "time": 1_700_000_000, "changes": changes}]})).remove(0)
    };
    let Event::Post(post) = change("status", "add", json!({})) else { panic!() };
    assert_eq!((post.created_at.timestamp(), post.author_id), (1_700_000_000, Some("5".into())));
    for verb in ["edit", "edited", "unhide"] {
        assert!(matches!(change("post", verb, json!({})), Event::Edit(_)));
    }
    assert!(matches!(change("post", "hide", json!({})), Event::Hide { .. }));
    assert!(matches!(change("post", "add", json!({"published": 0})), Event::Skip(_)));
    assert!(matches!(change("reaction", "remove", json!({})), Event::Skip(_)));
    assert_eq!(
        change("comment", "remove", json!({"comment_id": "2_3"})),
        Event::Delete { source: FACEBOOK, id: "2_3".into() }
    );
}
