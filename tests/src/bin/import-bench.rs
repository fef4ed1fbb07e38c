//! Times `starling import` of generated v1.1 JSON and of a generated mbox.
//!
//! Usage: `import-bench DATABASE_URL [RECORDS]`, for an empty database. It prints Markdown.

use std::io::{BufWriter, Write};
use std::time::Instant;

use anyhow::{Context, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use postgres::Client;
use serde_json::json;
use starling_tests::{Sql, starling};

const DEFAULT_RECORDS: i64 = 300_000;

/// Writes the record of a number.
type Generator = fn(i64, &mut Rng) -> String;

fn main() -> anyhow::Result<()> {
    let url = std::env::args().nth(1).context("usage: import-bench DATABASE_URL [RECORDS]")?;
    let records = std::env::args().nth(2).map_or(Ok(DEFAULT_RECORDS), |count| count.parse())?;
    starling(&["migrate"]).env("DATABASE_URL", &url).succeeds();
    let mut sql = Client::open(&url);
    println!("| Input | Records | Bytes a record | MB a second | Records a second |");
    println!("|---|--:|--:|--:|--:|");
    let inputs: [(_, _, Generator); 2] =
        [("v1.1 JSON", "posts", tweet), ("mbox", "emails", message)];
    for (name, table, record) in inputs {
        let (file, mut random) = (tempfile::NamedTempFile::new()?, Rng::with_seed(1));
        let mut out = BufWriter::new(file.as_file());
        (0..records).try_for_each(|number| writeln!(out, "{}", record(number, &mut random)))?;
        out.into_inner().map_err(|error| error.into_error())?.sync_all()?;
        let bytes = file.as_file().metadata()?.len() as f64;

        let start = Instant::now();
        let mut import = starling(&["import"]).arg(file.path()).env("DATABASE_URL", &url);
        ensure!(import.command.output()?.status.success(), "the import of {name} failed");
        let seconds = start.elapsed().as_secs_f64();

        let stored: i64 = sql.value(&format!("SELECT count(*) FROM social.{table}"));
        ensure!(stored == records, "social.{table} has {stored} rows, not {records}");
        let (size, speed) = (bytes / records as f64, bytes / 1e6 / seconds);
        println!(
            "| {name} | {records} | {size:.0} | {speed:.0} | {:.0} |",
            records as f64 / seconds
        );
    }
    Ok(())
}

/// Words of a vocabulary of 100,000, the first far more often than the last.
fn words(count: usize, random: &mut Rng) -> String {
    let word = |_| {
        let rank = 100_000_f64.powf(random.f64()) as u64;
        let mut letters = Rng::with_seed(rank);
        String::from_iter((0..2 + rank.ilog2() / 2).map(|_| letters.lowercase()))
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

fn time(seconds: i64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + TimeDelta::seconds(1_650_000_000 + seconds)
}

/// With every field of the location-filtered stream, whose tweets are about 3 kB.
fn tweet(number: i64, random: &mut Rng) -> String {
    let (id, user) = (1_515_000_000_000_000_000 + (number << 22), random.u32(..100_000));
    let (lon, lat) = (random.f64() * 55.0 - 123.0, random.f64() * 22.0 + 26.0);
    let (tag, at) = (words(1, random), time(number / 50));
    let image = format!("pbs.example.com/profile_images/{id}/{:016x}_normal.jpg", random.u64(..));
    let (http, https) = (format!("http://{image}"), format!("https://{image}"));
    let author = json!({
        "id": user, "id_str": user.to_string(), "name": words(2, random), "screen_name": format!("user{user}"),
        "location": words(2, random), "url": null, "description": words(18, random), "protected": false,
        "verified": false, "followers_count": 512, "friends_count": 380, "listed_count": 4,
        "favourites_count": 1207, "statuses_count": 9034, "created_at": "Mon Aug 20 18:15:23 +0000 2012",
        "utc_offset": -18000, "time_zone": "Eastern Time (US & Canada)", "geo_enabled": true, "lang": "en",
        "contributors_enabled": false, "is_translator": false, "profile_background_color": "C0DEED",
        "profile_background_image_url": http, "profile_background_image_url_https": https,
        "profile_background_tile": false, "profile_link_color": "0084B4",
        "profile_sidebar_border_color": "C0DEED", "profile_sidebar_fill_color": "DDEEF6",
        "profile_text_color": "333333", "profile_use_background_image": true, "profile_image_url": http,
        "profile_image_url_https": https, "profile_banner_url": https, "default_profile": true,
        "default_profile_image": false, "following": null, "follow_request_sent": null, "notifications": null,
    });
    let ring = [[lon, lat], [lon, lat + 0.1], [lon + 0.1, lat + 0.1], [lon + 0.1, lat]];
    let place = json!({
        "id": "01a9a39529b27f36", "url": "https://api.example.com/1.1/geo/id/01a9a39529b27f36.json",
        "place_type": "city", "name": words(1, random), "full_name": words(2, random), "country_code": "US",
        "country": "United States", "bounding_box": {"type": "Polygon", "coordinates": [ring]}, "attributes": {},
    });
    let link = json!({"url": "https://t.co/0123456789", "expanded_url": https, "display_url": image, "indices": [9, 32]});
    let point =
        |pair: [f64; 2]| (number % 5 == 0).then(|| json!({"type": "Point", "coordinates": pair}));
    let tweet = json!({
        "created_at": at.format("%a %b %d %T +0000 %Y").to_string(), "id": id, "id_str": id.to_string(),
        "text": format!("{} &amp; #{tag} https://t.co/{:010x}", words(12, random), random.u32(..)),
        "source": "<a href=\"http://example.com/download/phone\" rel=\"nofollow\">A phone</a>",
        "truncated": false, "in_reply_to_status_id": null, "in_reply_to_status_id_str": null,
        "in_reply_to_user_id": null, "in_reply_to_user_id_str": null, "in_reply_to_screen_name": null,
        "user": author, "geo": point([lat, lon]), "coordinates": point([lon, lat]), "place": place,
        "contributors": null, "is_quote_status": false, "retweet_count": 0, "favorite_count": 0,
        "entities": {"hashtags": [{"text": tag, "indices": [0, 8]}], "urls": [link], "user_mentions": [], "symbols": []},
        "favorited": false, "retweeted": false, "possibly_sensitive": false, "filter_level": "low",
        "lang": "en", "timestamp_ms": at.timestamp_millis().to_string(),
    });
    tweet.to_string().replace('/', "\\/")
}

/// Like one of a mailing list, about 5 kB, half of it headers.
fn message(number: i64, random: &mut Rng) -> String {
    let date = time(number * 600).to_rfc2822();
    let hop = |n| {
        format!(
            "Received: from mx{n}.example.org (HELO mx{n}.example.org) (192.0.2.{n})\n\tby \
             relay.example.org (Postfix, from userid 99) with ESMTPS id {number:016X}\n\tfor \
             <list@example.org>; {date}\nX-Spam-Status: No, score=-0.1 tagged_above=-999 required=6.31\n"
        )
    };
    let hops = String::from_iter((0..9).map(hop));
    let body = String::from_iter((0..random.usize(5..70)).map(|_| words(11, random) + "\n"));
    let [from, to] =
        [(); 2].map(|()| format!("{} <user{}@example.org>", words(2, random), random.u32(..2000)));
    format!(
        "From list@example.org Fri Apr 15 05:20:00 2022\n{hops}Message-ID: <{number}@example.org>\n\
         Date: {date}\nFrom: {from}\nTo: {to}\nCc: list@example.org\nSubject: {}\n\
         MIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n\n{body}",
        words(6, random)
    )
}
