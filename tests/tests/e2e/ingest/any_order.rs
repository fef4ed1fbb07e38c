//! Random events, repeated and shuffled across writers that run at once, against a model that
//! knows nothing of order.

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use starling_ingest::post::{Event, GeoSource, Location, Post, TWITTER};
use starling_ingest::writer::{Batch, DEFAULT_CONNECTIONS, Writer};
use starling_tests::{Database, Sql};

use super::assert_index_is_sound;

const POSTS: u64 = 600;
const AUTHORS: u64 = 20;

fn day(n: u64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_650_000_000, 0).unwrap() + TimeDelta::days(n as i64)
}

fn random_event(rng: &mut Rng, with_rare_kinds: bool) -> Event {
    let n = rng.u64(..POSTS);
    let (source, author_id) = (TWITTER, (n % AUTHORS).to_string());
    let alias = (with_rare_kinds && n.is_multiple_of(50)).then(|| format!("alias/{n}"));
    let post = Post {
        source: TWITTER,
        id: n.to_string(),
        created_at: day(n % 60) + TimeDelta::seconds(rng.i64(0..3)),
        author_id: Some(author_id.clone()),
        text: "version 0".into(),
        location: Some(Location { lon: 2.3, lat: 48.9, source: GeoSource::Exact, error_m: None }),
        alias: alias.clone(),
        ..Post::default()
    };
    let version = rng.u64(1..5);
    match rng.u32(..1000) {
        0..30 => Event::Delete { source, id: alias.unwrap_or(post.id) },
        30..100 => Event::Hide { source, id: post.id, at: day(100 + version) },
        100..300 => {
            let text = format!("version {version}");
            Event::Edit(Post { text, edited_at: Some(day(100 + version)), ..post })
        }
        300..303 if with_rare_kinds => Event::ScrubGeo { source, author_id, up_to_id: n },
        303..306 if with_rare_kinds => {
            Event::RemoveAuthor { source, author_id, at: day(n % 60) + TimeDelta::hours(1) }
        }
        _ => Event::Post(post),
    }
}

/// `id|text|located` of post `n`, if it should be stored.
fn expected_row(events: &[Event], n: u64) -> Option<String> {
    let versions = events.iter().filter_map(Event::post).filter(|post| post.id == n.to_string());
    let post = versions.max_by_key(|post| post.edited_at)?;
    let by_author = |id: &String| post.author_id.as_ref() == Some(id);
    let gone = events.iter().any(|event| match event {
        Event::Delete { id, .. } => *id == post.id || Some(id) == post.alias.as_ref(),
        Event::Hide { id, at, .. } => *id == post.id && post.edited_at <= Some(*at),
        Event::RemoveAuthor { author_id, at, .. } => by_author(author_id) && post.created_at <= *at,
        _ => false,
    });
    let scrubbed = events.iter().any(|event| {
        matches!(event, Event::ScrubGeo { author_id, up_to_id, .. } if by_author(author_id) && n <= *up_to_id)
    });
    (!gone).then(|| format!("{n}|{}|{}", post.text, if scrubbed { 'f' } else { 't' }))
}

async fn write(url: String, mut events: Vec<Event>, mut rng: Rng) {
    let database = starling_ingest::database::Database::new(&url).unwrap();
    let mut writer = Writer::new(&database, DEFAULT_CONNECTIONS);
    rng.shuffle(&mut events);
    while !events.is_empty() {
        let mut batch = Batch::default();
        let size = rng.usize(1..150).min(events.len());
        batch.push("test", b"", Ok(events.drain(..size).collect()));
        writer.submit(batch).await.unwrap();
    }
    writer.flush().await.unwrap();
    assert_eq!(writer.counts().rejected, 0, "{:?}", writer.counts());
}

#[test]
fn the_table_depends_on_no_order() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let events: Vec<Event> = (0..2000).map(|_| random_event(&mut rng, seed % 2 == 1)).collect();
        let database = Database::migrated();
        let mut client = database.connect();
        client.run("SELECT starling.create_partitions('social.posts', '{2022-04-20,2022-05-20,2022-06-20}')");
        // The shares overlap, so some events come twice.
        let writers = [0..900, 600..1500, 1200..2000]
            .map(|share| runtime.spawn(write(database.url(), events[share].to_vec(), rng.fork())));
        runtime.block_on(futures::future::try_join_all(writers)).unwrap();

        let expected: Vec<String> = (0..POSTS).filter_map(|n| expected_row(&events, n)).collect();
        let stored =
            client.rows("SELECT id, text, geom IS NOT NULL FROM social.posts ORDER BY id::int");
        assert_eq!(stored, expected, "seed {seed}");
        assert_index_is_sound(&mut client);
        let deadlocks = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()";
        assert_eq!(client.value::<i64>(deadlocks), 0, "seed {seed}");
    }
}
