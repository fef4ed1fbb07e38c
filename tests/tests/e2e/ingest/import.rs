use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use starling_tests::{Database, Sql, wait_until};

use super::*;

const HEADER: &str = "id,created_at,lon,lat,author,text";

#[test]
fn a_post_comes_out_as_the_trigger_would_make_it() {
    let database = Database::migrated();
    let mut client = database.connect();
    let text = "I love this #Coffee &amp; @Ann's café 😀";
    assert_eq!(
        import(&database, &[tweet(1, text)]),
        "1 stored, 0 duplicate, 0 skipped, 0 rejected"
    );
    client.run(
        "INSERT INTO social.posts (source, id, created_at, text, lang, geom)
         SELECT 'psql', id, created_at, text, lang, geom FROM social.posts",
    );
    let derived = client.rows(
        "SELECT tableoid::regclass::text LIKE '%2022%', text, hashtags, mentions, ST_AsEWKT(geom),
             sentiment > 0, sentiment_model = starling.sentiment_model()
         FROM social.posts GROUP BY 1, 2, 3, 4, 5, sentiment, sentiment_model, regions",
    );
    let expected =
        "t|I love this #Coffee & @Ann's café 😀|{Coffee}|{Ann}|SRID=4326;POINT(-71.06 42.36)|t|t";
    assert_eq!(derived, [expected]);
    assert_index_is_sound(&mut client);
}

#[test]
fn a_post_is_stored_once_whatever_its_time_says() {
    let database = Database::migrated();
    let row = |time: &str| format!("7,{time},-71,42,ann,hello");
    let first = [HEADER.into(), row("2022-04-30T23:30:00Z"), row("2022-04-30T23:30:00.250Z")];
    assert_eq!(import(&database, &first), "1 stored, 1 duplicate, 0 skipped, 0 rejected");
    let second = [HEADER.into(), row("2022-05-01 01:30:00")];
    assert_eq!(import(&database, &second), "0 stored, 1 duplicate, 0 skipped, 0 rejected");
    assert_eq!(count(&mut database.connect()), 1);
}

#[test]
fn a_repeat_among_many_new_posts_costs_only_itself() {
    let database = Database::migrated();
    // The first batch is all new, so the second is tried with COPY.
    let rows = (0..21_000).chain([5]).map(|id| format!("{id},2022-05-01T12:00:00Z,-71,42,ann,hi"));
    let lines: Vec<String> = std::iter::once(HEADER.into()).chain(rows).collect();
    assert_eq!(import(&database, &lines), "21000 stored, 1 duplicate, 0 skipped, 0 rejected");
    assert_index_is_sound(&mut database.connect());
}

#[test]
fn deletes_hold_before_and_after_their_post() {
    let database = Database::migrated();
    let mut client = database.connect();
    import(&database, &[delete(1), tweet(2, "b"), tweet(3, "c")]);
    let counts = import(&database, &[tweet(1, "a"), delete(2), delete(4), tweet(4, "d")]);
    assert_eq!(
        counts,
        "0 stored, 0 duplicate, 2 skipped, 0 rejected, 2 notices applied, 1 deleted"
    );
    import(&database, &tweets(1..5));
    assert_eq!(numbers(&mut client), [3]);
    assert_index_is_sound(&mut client);
}

#[test]
fn a_scrub_forgets_locations_up_to_its_id() {
    let database = Database::migrated();
    let up_to = (FIRST_ID + 11).to_string();
    let scrub = json!({"scrub_geo": {"user_id_str": "1", "up_to_status_id_str": up_to}});
    import(&database, &[tweet(1, "before"), tweet(2, "another user"), tweet(21, "later")]);
    import(&database, &[scrub.to_string()]);
    import(&database, &[tweet(11, "late")]);
    let mut client = database.connect();
    let bare = "SELECT text FROM social.posts WHERE num_nonnulls(geom, geo_source, regions) = 0 ORDER BY id";
    assert_eq!(client.rows(bare), ["before", "late"]);
    assert_index_is_sound(&mut client);
}

#[test]
fn rows_removed_in_sql_can_be_imported_again() {
    let database = Database::migrated();
    let mut client = database.connect();
    import(&database, &tweets(0..3));
    let partition: String =
        client.value("SELECT tableoid::regclass::text FROM social.posts LIMIT 1");
    for removal in
        ["DELETE FROM social.posts", "TRUNCATE social.posts", &format!("DROP TABLE {partition}")]
    {
        client.run(removal);
        assert_eq!(
            import(&database, &tweets(0..3)),
            "3 stored, 0 duplicate, 0 skipped, 0 rejected"
        );
    }
    assert_index_is_sound(&mut client);
}

#[test]
fn retention_prunes_keys_and_dead_letters() {
    let database = Database::migrated();
    let mut client = database.connect();
    import(&database, &[tweet(1, "old"), "{\"text\": 1}".into(), delete(2)]);
    client.run(
        "UPDATE social.dead_letters SET rejected_at = '2022-05-01';
         SELECT starling.manage_partitions('social.posts', retention => '30 days')",
    );
    client.run("CALL starling.maintain()");
    assert_eq!(count(&mut client), 0);
    assert_eq!(client.rows("SELECT deleted FROM social.post_keys"), ["t"]);
    assert_eq!(client.value::<i64>("SELECT count(*) FROM social.dead_letters"), 0);
}

#[test]
fn a_long_reader_does_not_stall_an_import() {
    let database = Database::migrated();
    let mut reader = database.connect();
    reader.run("BEGIN; SELECT count(*) FROM social.posts");
    assert_eq!(import(&database, &tweets(0..3)), "3 stored, 0 duplicate, 0 skipped, 0 rejected");
    reader.run("COMMIT");
    reader.run("CALL starling.maintain()");
    assert_eq!(reader.value::<i64>("SELECT count(*) FROM social.posts_default"), 0);
    assert_eq!(import(&database, &tweets(0..4)), "1 stored, 3 duplicate, 0 skipped, 0 rejected");
    assert_index_is_sound(&mut reader);
}

#[test]
fn a_slow_pipe_is_stored_as_it_comes_and_outlasts_lost_connections() {
    let database = Database::migrated();
    let mut client = database.connect();
    let (output, mut input) = std::io::pipe().unwrap();
    let mut command = database.starling(&["import", "-"]);
    command.command.stdin(Stdio::from(output));
    let mut running = command.spawn();
    writeln!(input, "{}", tweets(0..1000).join("\n")).unwrap();
    running.wait_until("the first posts", |_| count(&mut client) > 0);

    let obstacle = obstruct(database.connect(), FIRST_ID + 1500);
    writeln!(input, "{}", tweets(1000..2000).join("\n")).unwrap();
    drop(input);
    wait_until("the writer to wait", || a_writer_is_obstructed(&mut client));
    client.run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
         WHERE datname = current_database() AND application_name LIKE 'starling%'",
    );
    drop(obstacle);
    let output = running.wait();
    assert!(output.status.success() && output.stderr.contains("trying again"), "{output:?}");
    assert_eq!(output.stdout.trim(), "2000 stored, 0 duplicate, 0 skipped, 0 rejected");
}

#[test]
fn status_shows_partitions_and_dead_letters() {
    let database = Database::migrated();
    import(&database, &[tweet(1, "a"), tweet(2, "b"), tweet(3, "c"), "{\"text\": 1}".into()]);
    database.connect().run("DELETE FROM social.posts WHERE text = 'c'");
    let status = database.starling(&["status"]).succeeds().stdout;
    let may = status.lines().find(|line| line.contains("2022")).expect(&status);
    assert_eq!(may.split_whitespace().nth(1), Some("2"), "{status}");
    assert!(status.contains("Kafka: none") && status.contains("Dead letters\n"), "{status}");
}
