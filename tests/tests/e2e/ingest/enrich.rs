use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};
use starling_ingest::formats;
use starling_tests::{Database, Kafka, Sql, starling, wait_for};

use super::kafka::{reading, worker};
use super::*;

#[test]
fn the_archive_of_a_killed_stage_rebuilds_the_database() {
    let kafka = Kafka::shared();
    let (raw, archive) = (kafka.topic(1), "archive-made-by-enrich");
    let mut records = vec![tweet(0, "I love this wonderful day"), delete(1), "not a post".into()];
    records.extend(tweets(1..10_000));
    kafka.send(&raw, 0, &records);
    let enrich = || reading(starling(&["enrich", "--archive-topic", archive]), &raw);

    let mut doomed = enrich().spawn();
    doomed.wait_until("its start", |it| it.stderr().contains("reading partitions"));
    let consumer: BaseConsumer = kafka.config().set("group.id", "onlooker").create().unwrap();
    let mut from_start = TopicPartitionList::new();
    from_start.add_partition_offset(archive, 0, Offset::Beginning).unwrap();
    consumer.assign(&from_start).unwrap();
    let first = wait_for("a record", || consumer.poll(Duration::from_millis(5))?.ok()).detach();
    doomed.signal("KILL");
    enrich().arg("--exit-at-end").succeeds();

    assert_eq!(first.key(), Some(format!("twitter/{FIRST_ID}").as_bytes()));
    let events = formats::decode(first.payload().unwrap()).unwrap();
    assert!(events[0].post().unwrap().sentiment.as_ref().unwrap().score > 0.0);

    let [direct, rebuilt] = [&raw, archive].map(|topic| {
        let database = Database::migrated();
        worker(&database, topic).arg("--exit-at-end").succeeds();
        let mut client = database.connect();
        let letters = client.rows("SELECT origin, reason, raw FROM social.dead_letters");
        (count(&mut client), letters, contents(&mut client))
    });
    assert_eq!((rebuilt.0, rebuilt.1.len()), (9999, 1));
    assert_eq!(rebuilt, direct);
}
