use starling_tests::{Database, Sql};

use super::*;

#[test]
fn an_unreadable_record_is_kept_once_and_its_neighbours_land() {
    let database = Database::migrated();
    let mut client = database.connect();
    let bad = tweet(2, "no such day").replace("May 01", "May 41");
    let lines = [tweet(1, "a"), bad.clone(), "{\"limit\":{\"track\":3}}".into(), tweet(3, "c\0")];
    assert_eq!(import(&database, &lines), "2 stored, 0 duplicate, 1 skipped, 1 rejected");
    import(&database, &lines);

    let listed = database.starling(&["dead-letters"]).succeeds().stdout;
    let [id, _, origin, reason] = listed.trim().split('\t').collect::<Vec<_>>()[..] else {
        panic!("not one letter: {listed}");
    };
    assert!(origin == "standard input:2" && reason.contains("May 41"), "{listed}");
    assert_eq!(database.starling(&["dead-letters", "show", id]).succeeds().stdout, bad);
    let replayed = database.starling(&["dead-letters", "replay"]).succeeds().stdout;
    assert_eq!(replayed.trim(), "0 stored, 0 duplicate, 0 skipped, 1 rejected");

    // A delete takes the letter too, and a replay of the file does not bring it back.
    import(&database, &[delete(2)]);
    import(&database, &lines);
    assert_eq!(client.value::<i64>("SELECT count(*) FROM social.dead_letters"), 0);
}

#[test]
fn rows_that_the_database_refuses_can_be_replayed() {
    let database = Database::migrated();
    let mut client = database.connect();
    client.run("ALTER TABLE social.posts ADD CONSTRAINT no_tea CHECK (text <> 'tea')");
    let rows = (0..100).map(|n| {
        let drink = if n % 40 == 7 { "tea" } else { "coffee" };
        format!("{n},2022-05-01T12:00:00Z,-71,42,ann,{drink}")
    });
    let lines: Vec<String> =
        ["id,time,lon,lat,author,text".into()].into_iter().chain(rows).collect();
    assert_eq!(import(&database, &lines), "97 stored, 0 duplicate, 0 skipped, 3 rejected");
    let letters = "SELECT origin, reason LIKE '%no_tea%', split_part(encode(raw, 'escape'), ',', 1)
         FROM social.dead_letters ORDER BY id";
    let expected = ["standard input:9|t|7", "standard input:49|t|47", "standard input:89|t|87"];
    assert_eq!(client.rows(letters), expected);

    let replay = || database.starling(&["dead-letters", "replay"]).succeeds().stdout;
    assert_eq!(replay().trim(), "0 stored, 0 duplicate, 0 skipped, 3 rejected");
    assert_eq!(client.rows(letters), expected);
    client.run("ALTER TABLE social.posts DROP CONSTRAINT no_tea");
    assert_eq!(replay().trim(), "3 stored, 0 duplicate, 0 skipped, 0 rejected");
    assert_eq!((count(&mut client), client.rows(letters).len()), (100, 0));
    assert_index_is_sound(&mut client);
}
