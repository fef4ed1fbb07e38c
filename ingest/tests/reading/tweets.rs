use serde_json::{Value, json};
use starling_ingest::formats;
use starling_ingest::post::{Event, GeoSource, TWITTER};

use crate::{decode, post, tweet, with};

fn delete(id: &str) -> Event {
    Event::Delete { source: TWITTER, id: id.into() }
}

fn place(west: f64, south: f64, east: f64, north: f64) -> Value {
    let ring = [[west, south], [west, north], [east, north], [east, south]];
    json!({"bounding_box": {"type": "Polygon", "coordinates": [ring]}})
}

#[test]
fn text_is_whole_and_unescaped_once() {
    let long = json!({"text": "cut…", "extended_tweet": {"full_text": "a &amp;lt; b &lt; c&copy"}});
    assert_eq!(post(&with(tweet(1), long.clone())).text, "a &lt; b < c&copy");
    let retweet = json!({"text": "RT @bo: cu…", "retweeted_status": with(tweet(2), long)});
    assert_eq!(post(&with(tweet(1), retweet)).text, "RT @bo: a &lt; b < c&copy");
}

#[test]
fn nul_and_half_a_surrogate_pair_cost_only_themselves() {
    let json =
        br#"{"id_str":"1","timestamp_ms":"1651613363123","text":"a\u0000b \ud83d\ude00 \ud83d"}"#;
    let events = formats::decode(json).unwrap();
    let post = events[0].post().unwrap();
    assert_eq!(post.text, "ab 😀 \u{fffd}");
    assert_eq!(post.created_at.timestamp_millis(), 1_651_613_363_123);
}

#[test]
fn a_rounded_id_is_never_used() {
    let rounded = json!({"id": 570379215192727550_u64, "id_str": "570379215192727552"});
    assert_eq!(post(&with(tweet(1), rounded)).id, "570379215192727552");
    let float = json!({"id": 5.7037921519272755e17, "text": "x", "user": {}}).to_string();
    assert!(formats::decode(float.as_bytes()).unwrap_err().to_string().contains("rounded"));
}

#[test]
fn locations_say_how_far_they_can_be_trusted() {
    let at = |changes| {
        post(&with(tweet(1), changes)).location.map(|l| (l.lon, l.lat, l.source, l.error_m))
    };
    let town = place(10.0, -1.0, 12.0, 1.0);
    let exact = Some((10.5, 0.25, GeoSource::Exact, None));
    assert_eq!(at(json!({"coordinates": {"coordinates": [10.5, 0.25]}, "place": town})), exact);
    assert_eq!(at(json!({"geo": {"coordinates": ["0.25", "10.5"]}})), exact);
    assert_eq!(at(json!({"coordinates": {"coordinates": [0, 0]}})), None);

    // One degree east and one north of the equator: 157.25 km.
    let centre = at(json!({"coordinates": {"coordinates": [0, 0]}, "place": town})).unwrap();
    assert_eq!(centre, (11.0, 0.0, GeoSource::Place, Some(157_250.0)));
    let across = at(json!({"place": place(179.5, -1.0, -178.5, 1.0)})).unwrap();
    assert_eq!(across, (-179.5, 0.0, GeoSource::Place, Some(157_250.0)));

    let off_globe = with(tweet(1), json!({"coordinates": {"coordinates": [40, -105]}}));
    let reason = formats::decode(off_globe.to_string().as_bytes()).unwrap_err();
    assert!(reason.to_string().contains("latitude -105"), "{reason}");
}

#[test]
fn bop_enrichment_is_kept() {
    let post = post(&with(
        tweet(1),
        json!({
            "hcga_sentiment": "neg",
            "hcga_geoadmin_admin2": [{"id": "244-22-9", "txt": "US_MA_Middlesex"}, {"id": "other"}],
            "hcga_geoadmin_us_census_tract": [{"tract": "25017353700"}],
            "hcga_geoadmin_us_ma_census_block": [],
        }),
    ));
    assert_eq!(post.sentiment.map(|s| (s.score, s.model)), Some((-1.0, "bop".into())));
    assert_eq!(post.regions, ["bop_admin2/244-22-9", "bop_us_census_tract/25017353700"]);
}

#[test]
fn mongodb_wrappings_are_read() {
    let post = post(&json!({
        "_id": {"$oid": "ab"}, "id": {"$numberLong": "1521602848374411264"}, "text": "x",
        "created_at": {"$date": {"$numberLong": "1651613363000"}}, "user": {"screen_name": "ada"},
    }));
    assert_eq!((&*post.id, post.created_at.timestamp()), ("1521602848374411264", 1_651_613_363));
}

#[test]
fn notices_become_events() {
    assert_eq!(decode(&json!({"delete": {"status": {"id": 6, "id_str": "7"}}})), [delete("7")]);
    assert_eq!(
        decode(&json!({"scrub_geo": {"user_id": 3, "up_to_status_id_str": "7"}})),
        [Event::ScrubGeo { source: TWITTER, author_id: "3".into(), up_to_id: 7 }]
    );
    assert_eq!(decode(&json!({"limit": {"track": 9}})), [Event::skip("limit notice")]);
    let gnip = json!({"verb": "delete", "object": {"id": "tag:search.twitter.com,2005:7"}});
    assert_eq!(decode(&gnip), [delete("7")]);
    let unknown = formats::decode(br#"{"colour": 1}"#).unwrap_err();
    assert!(unknown.to_string().contains("its keys: colour"));
}

#[test]
fn gnip_has_its_latitude_first() {
    let post = post(&json!({
        "id": "tag:search.twitter.com,2005:9", "verb": "share", "postedTime": "2017-07-18T23:25:04.000Z",
        "actor": {"id": "id:twitter.com:7", "preferredUsername": "ada"}, "body": "RT @bo: cu…",
        "object": {"body": "cut…", "long_object": {"body": "whole"}}, "geo": {"coordinates": [40.0, -105.0]},
    }));
    assert_eq!((&*post.id, &*post.text, post.author_id), ("9", "RT @bo: whole", Some("7".into())));
    assert_eq!(post.location.map(|at| (at.lon, at.lat)), Some((-105.0, 40.0)));
}

#[test]
fn a_v2_page_is_joined_with_its_includes_and_survives_a_bad_tweet() {
    let events = decode(&json!({
        "data": [
            {"id": "1521602848374411264", "text": "cut", "note_post": {"text": "whole"},
             "author_id": "7", "geo": {"place_id": "p"}, "lang": "in"},
            {"id": "2", "text": "x", "created_at": "yesterday"},
            {"id": "1521602848374411265", "text": "RT @bo: cu…",
             "referenced_tweets": [{"type": "retweeted", "id": "5"}]},
        ],
        "includes": {
            "users": [{"id": "7", "username": "ada"}],
            "places": [{"id": "p", "geo": {"bbox": [10, 40, 12, 42]}}],
            "tweets": [{"id": "5", "text": "original"}],
        },
        "errors": [{"title": "Not Found Error"}],
    }));
    let [Event::Post(first), Event::Reject(why), Event::Post(retweet)] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(
        (&*first.text, first.author.as_deref(), first.lang.as_deref()),
        ("whole", Some("ada"), Some("id"))
    );
    assert_eq!(first.created_at.timestamp(), 1_651_613_363);
    assert_eq!(
        first.location.map(|at| (at.lon, at.lat, at.source)),
        Some((11.0, 41.0, GeoSource::Place))
    );
    assert!(why.contains("yesterday"));
    assert_eq!(retweet.text, "RT @bo: original");
}

#[test]
fn an_edit_deletes_only_the_versions_before_it() {
    let v2 = json!({"data": {"id": "2", "text": "x", "created_at": "2022-10-03T17:57:01Z",
                             "edit_history_tweet_ids": ["1", "2", "3"]}});
    let v1 = with(tweet(2), json!({"edit_history": {"edit_tweet_ids": ["1", "2"]}}));
    let history = json!({"edit": {"editControlInitial": {"editTweetIds": ["1", "2"]}}});
    let archived = json!({"tweet": with(tweet(2), json!({"edit_info": history}))});
    for message in [v2, v1, archived] {
        assert_eq!(post(&message).id, "2");
        assert_eq!(decode(&message)[1..], [delete("1")]);
    }
}

#[test]
fn compliance_events_apply() {
    let event = |name: &str, body| {
        decode(&json!({"data": {name: with(body, json!({"event_at": "2022-01-01T00:00:00Z"}))}}))
    };
    let at = "2022-01-01T00:00:00Z".parse().unwrap();
    let (tweet, user) = (json!({"tweet": {"id": "2"}}), json!({"user": {"id": "7"}}));
    assert_eq!(event("delete", tweet.clone()), [delete("2")]);
    assert_eq!(event("drop", tweet.clone()), [Event::Hide { source: TWITTER, id: "2".into(), at }]);
    assert_eq!(
        event("tweet_edit", with(tweet, json!({"edit_tweet_ids": ["1", "2"]}))),
        [delete("1")]
    );
    assert_eq!(
        event("user_protect", user.clone()),
        [Event::RemoveAuthor { source: TWITTER, author_id: "7".into(), at }]
    );
    assert!(matches!(event("user_unprotect", user.clone())[..], [Event::Skip(_)]));
    assert_eq!(
        event("scrub_geo", with(user, json!({"up_to_tweet_id": "5"}))),
        [Event::ScrubGeo { source: TWITTER, author_id: "7".into(), up_to_id: 5 }]
    );
    assert_eq!(decode(&json!({"id": "2", "action": "delete", "reason": "deleted"})), [delete("2")]);
}
