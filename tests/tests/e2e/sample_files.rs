//! The public sample files: each gives the counts that its README states, with no flags.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

use starling_ingest::files::{self, Item};
use starling_ingest::post::{Event, GeoSource, Post};
use starling_tests::{Database, Sql, shared_data};

/// File, posts, posts with a point, and posts with only a place.
const POSTS: &[(&str, usize, usize, usize)] = &[
    ("tweets/v1-stream-geo-2015.jsonl", 234, 49, 185),
    ("tweets/v1-stream-geo-2016.jsonl", 14, 1, 13),
    ("tweets/v1-stream-sample-500.jsonl.gz", 500, 0, 5),
    ("tweets/v1-stream-deletes.jsonl", 13, 0, 0),
    ("tweets/v1-gnip-original.jsonl", 25, 1, 14),
    ("tweets/gnip-activity-streams.jsonl", 25, 1, 14),
    ("tweets/v1-couchdb-melbourne.json.gz", 1000, 1000, 0),
    ("tweets/v1-notices", 0, 0, 0),
    ("tweets/v2-pages-withheld.jsonl", 215, 3, 27),
    ("tweets/v2-pages-geo.jsonl", 2, 1, 1),
    ("tweets/v2-page.jsonl", 100, 0, 0),
    ("tweets/v2-flat.jsonl", 100, 0, 0),
    (CUT_OFF, 7, 2, 5),
    ("tweets/v2-page-edited.jsonl", 1, 0, 0),
    ("tweets/v2-compliance.jsonl", 0, 0, 0),
    ("tweets/v2-counts.jsonl", 0, 0, 0),
    ("tweets/v2-flat-withheld.jsonl.gz", 215, 3, 27),
    ("tweets/twarc-csv-withheld.csv", 215, 3, 27),
    ("tweets/archive-tweets.js.gz", 2001, 16, 0),
    ("tweets/bop_export.csv", 100, 100, 0),
    ("tweets/latlon-2022-01.csv", 4239, 4239, 0),
    ("tweets/latlon-2022-02.csv", 4745, 4745, 0),
    ("tweets/latlon-2022-03.csv", 3588, 3588, 0),
    ("tweets/latlon-2022-04.csv", 3210, 3210, 0),
    ("tweets/latlon-2022-05.csv", 1861, 1861, 0),
    ("tweets/latlon-2022-06.csv", 4030, 4030, 0),
    ("tweets/latlon-2022-07.csv", 2263, 2263, 0),
    ("tweets/latlon-2022-08.csv", 5645, 5645, 0),
    ("tweets/latlon-2022-09.csv", 1359, 1359, 0),
    ("tweets/latlon-munich-ragged.csv", 151, 151, 0),
    ("tweets/london-python-repr.csv", 2179, 2179, 0),
    ("bluesky/jetstream.jsonl", 17, 0, 0),
    ("mastodon/timeline-2017.json", 20, 0, 0),
    ("mastodon/stream-mastodon-social.jsonl", 48, 0, 0),
    ("mastodon/timeline-2025.json", 20, 0, 0),
    ("mastodon/websocket", 1, 0, 0),
];
const CUT_OFF: &str = "tweets/v2-filtered-stream.jsonl";

/// File, records, and deletions among them.
const NOTICES: &[(&str, usize, usize)] = &[
    ("tweets/v1-stream-geo-2015.jsonl", 234 + 12, 0),
    ("tweets/v1-stream-deletes.jsonl", 13 + 7, 7),
    ("tweets/v1-notices", 13, 2),
    ("tweets/v2-compliance.jsonl", 2, 2),
    ("bluesky/jetstream.jsonl", 152, 1),
    ("mastodon/websocket", 4, 1),
    ("facebook", 51, 4),
];

const MAIL: &[(&str, usize)] = &[
    ("mail/maven-dev-2017-11-mboxvm.mbox.gz", 317),
    ("mail/httpd-users-200606-part.mbox", 12),
    ("mail/nexus-html-only.mbox", 3),
    ("mail/tomcat-ancient-boundary.mbox", 1),
    ("mail/enron", 13),
    ("mail/eml", 55),
];

#[derive(Default)]
struct Found {
    records: usize,
    events: Vec<Event>,
    faults: Vec<String>,
    mail: usize,
}

impl Found {
    fn in_file(path: &Path) -> Self {
        let mut found = Self::default();
        files::read(&[path.to_owned()], &Default::default(), &Default::default(), &mut |item| {
            match item {
                Item::Record(record) => {
                    found.records += 1;
                    match record.events {
                        Ok(events) => found.events.extend(events),
                        Err(reason) => found.faults.push(reason.to_string()),
                    }
                }
                Item::Mail(..) => found.mail += 1,
                Item::Unreadable(why) => found.faults.push(why),
                Item::Note(_) => {}
            }
            ControlFlow::Continue(())
        })
        .unwrap();
        assert_eq!(found.events.iter().find(|event| matches!(event, Event::Reject(_))), None);
        found
    }

    fn posts(&self) -> impl Iterator<Item = &Post> {
        self.events.iter().filter_map(Event::post)
    }
}

#[test]
fn each_file_gives_its_posts_and_locations() {
    let Some(data) = shared_data("") else { return };
    for &(file, posts, points, places) in POSTS {
        let found = Found::in_file(&data.join(file));
        let ids: HashSet<_> = found.posts().map(|post| &post.id).collect();
        let located = found.posts().filter_map(|post| post.location);
        let (place, point): (Vec<_>, Vec<_>) =
            located.partition(|at| at.source == GeoSource::Place);
        assert_eq!((ids.len(), point.len(), place.len()), (posts, points, places), "{file}");
        assert_eq!(found.faults, ["the JSON is cut off"][..usize::from(file == CUT_OFF)], "{file}");
    }
}

#[test]
fn each_file_gives_its_notices_and_mail() {
    let Some(data) = shared_data("") else { return };
    for &(file, records, deletions) in NOTICES {
        let found = Found::in_file(&data.join(file));
        let deleted = found.events.iter().filter(|event| matches!(event, Event::Delete { .. }));
        assert_eq!(
            (found.records, deleted.count(), found.faults.len()),
            (records, deletions, 0),
            "{file}"
        );
    }
    for &(file, messages) in MAIL {
        let found = Found::in_file(&data.join(file));
        assert_eq!((found.mail, found.records, found.faults), (messages, 0, vec![]), "{file}");
    }
}

#[test]
fn the_same_tweets_in_another_format_are_the_same_posts() {
    let Some(data) = shared_data("tweets") else { return };
    for files in [
        ["v1-gnip-original.jsonl", "gnip-activity-streams.jsonl"],
        ["v2-pages-withheld.jsonl", "v2-flat-withheld.jsonl.gz"],
        ["v2-pages-withheld.jsonl", "twarc-csv-withheld.csv"],
    ] {
        let [one, other] = files.map(|file| Found::in_file(&data.join(file)));
        // twarc-csv puts the original's notice in the place of a withheld retweet's own.
        for post in one.posts().filter(|post| !post.text.contains("has been withheld")) {
            let twin = other.posts().find(|twin| twin.id == post.id).expect(&post.id);
            // It also cannot say who was retweeted when the page did not include that user.
            let repeated = post.text.strip_prefix("RT @").and_then(|rest| rest.split_once(": "));
            let unnamed =
                files[1].ends_with("csv") && repeated.is_some_and(|(_, text)| text == twin.text);
            let text = if unnamed { &post.text } else { &twin.text }.clone();
            assert_eq!(&Post { text, ..twin.clone() }, post, "{files:?}");
        }
    }
}

#[test]
fn one_import_of_the_folders_stores_each_post_once() {
    let Some(data) = shared_data("") else { return };
    let folders = ["tweets", "bluesky", "mastodon"].map(|folder| data.join(folder));
    let found = folders.each_ref().map(|folder| Found::in_file(folder));
    let keys: HashSet<_> =
        found.iter().flat_map(Found::posts).map(|p| (&p.source, &p.id)).collect();
    let database = Database::migrated();
    for _ in 0..2 {
        database.starling(&["import"]).args(&folders).spawn().wait();
        let counts =
            "SELECT (SELECT count(*) FROM social.posts), count(*) FROM social.dead_letters";
        assert_eq!(database.connect().rows(counts), [format!("{}|1", keys.len())]);
    }
}
