//! `social.posts` as psql sees it.

use postgres::error::SqlState;
use starling_tests::{Database, Sql};

use super::*;

fn insert(id: &str, time: &str) -> String {
    format!(
        "INSERT INTO social.posts (source, id, created_at, author, text, geom)
         VALUES ('twitter', '{id}', '{time}', 'ann', 'I love #Boston, @bob', ST_Point(-71, 42))"
    )
}

#[test]
fn an_insert_is_enriched_and_searchable_with_no_other_grant() {
    let database = Database::migrated();
    let mut client = database.connect();
    client.run(
        "CREATE ROLE posts_inserter LOGIN; GRANT USAGE ON SCHEMA social TO posts_inserter;
         GRANT INSERT ON social.posts TO posts_inserter",
    );
    database.connect_as("posts_inserter").run(&insert("1", "now"));
    let derived = "SELECT hashtags, mentions, sentiment > 0, sentiment_model IS NOT NULL, geo_source FROM social.posts";
    assert_eq!(client.rows(derived), ["{Boston}|{bob}|t|t|unknown"]);
    assert_eq!(client.value::<i64>("SELECT starling.count_matches('social.posts', '#boston')"), 1);

    client.run("UPDATE social.posts SET text = 'I hate this awful #rain', geom = ST_Point(0, 0)");
    assert_eq!(client.rows(derived), ["{rain}|{}|f|t|"]);
    client.run("UPDATE social.posts SET text = 'so sad', sentiment = 1, sentiment_model = 'mine'");
    assert_eq!(client.rows("SELECT sentiment, sentiment_model FROM social.posts"), ["1|mine"]);
    let error = client.error("UPDATE social.posts SET geom = ST_Point(42, -171)");
    assert!(error.message().contains("not on the Earth"), "{error}");
    assert_index_is_sound(&mut client);
}

#[test]
fn a_key_is_unique_across_partitions() {
    let database = Database::migrated();
    let mut client = database.connect();
    import(&database, &[tweet(1, "imported"), delete(2)]);
    let (stored, deleted) = ((FIRST_ID + 1).to_string(), (FIRST_ID + 2).to_string());
    for (id, time) in [(&stored, "2022-05-01 12:00Z"), (&stored, "now"), (&deleted, "now")] {
        assert_eq!(client.error(&insert(id, time)).code(), &SqlState::UNIQUE_VIOLATION);
    }
    client.run(&format!("{} ON CONFLICT DO NOTHING", insert(&stored, "2022-05-01 12:00Z")));

    // The key follows its row within a partition, to another, and back into an emptied table.
    for change in [
        "UPDATE social.posts SET created_at = created_at + '1 hour'",
        "UPDATE social.posts SET created_at = now()",
        &format!("DELETE FROM social.posts; {}", insert(&stored, "2001-01-01")),
    ] {
        client.run(change);
        assert_eq!(
            import(&database, &[tweet(1, "again")]),
            "0 stored, 1 duplicate, 0 skipped, 0 rejected"
        );
    }
    import(&database, &[delete(1)]);
    assert_eq!(count(&mut client), 0);
}
