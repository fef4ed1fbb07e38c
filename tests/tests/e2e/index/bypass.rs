//! Ways of changing a table that its trigger does not see, or sees late.

use postgres::error::SqlState;
use starling_tests::Sql;

use super::{assert_notes_agree, assert_sound, notes};

const HEN: &str = "INSERT INTO notes VALUES (0, '2026-01-05Z', 'red hen', 'SRID=4326;POINT(1 1)')";

#[test]
fn what_the_index_cannot_follow_is_answered_from_the_table_until_maintenance() {
    let (_database, mut client) = notes();
    for change in [
        "ALTER TABLE notes ALTER text TYPE text USING replace(text, 'blue', 'red')".to_owned(),
        format!("ALTER TABLE notes DISABLE TRIGGER ALL; {HEN}; ALTER TABLE notes ENABLE TRIGGER ALL"),
        format!(
            "ALTER TABLE notes_jan DISABLE TRIGGER starling_index; {HEN};
             ALTER TABLE notes_jan ENABLE ALWAYS TRIGGER starling_index"
        ),
        format!(
            "ALTER TABLE notes_jan ENABLE ALWAYS TRIGGER starling_index; SELECT starling.reindex('notes');
             ALTER TABLE notes_jan DISABLE TRIGGER starling_index; {HEN};
             ALTER TABLE notes_jan ENABLE ALWAYS TRIGGER starling_index"
        ),
        "ALTER TABLE notes DETACH PARTITION notes_feb; UPDATE notes_feb SET text = 'hen' WHERE id % 2 = 0;
         ALTER TABLE notes ATTACH PARTITION notes_feb FOR VALUES FROM ('2026-02-01Z') TO ('2026-03-01Z')"
            .into(),
        "CREATE TABLE notes_mar PARTITION OF notes FOR VALUES FROM ('2026-03-01Z') TO ('2026-04-01Z');
         UPDATE notes SET created_at = '2026-03-02Z' WHERE id < 9"
            .into(),
        "ALTER TABLE notes RENAME text TO was; ALTER TABLE notes RENAME was TO text".into(),
        "ALTER TABLE notes DROP text; ALTER TABLE notes ADD text text DEFAULT 'red fox'".into(),
        "ALTER TABLE notes_jan SET UNLOGGED; UPDATE notes SET text = 'hen' WHERE id < 50;
         ALTER TABLE notes_jan SET LOGGED"
            .into(),
        "VACUUM FULL notes".into(),
        "TRUNCATE notes_feb".into(),
        // The second TRUNCATE keeps the file that the first one made.
        "TRUNCATE notes_jan; SELECT starling.reindex('notes');
         INSERT INTO notes (created_at, text) VALUES ('2026-01-05Z', 'red'); TRUNCATE notes_jan"
            .into(),
    ] {
        println!("{change}");
        client.run(&change);
        assert_notes_agree(&mut client);
        assert!(client.value::<bool>("SELECT bool_or(NOT built) FROM starling.index_status('notes')"));
        client.run("CALL starling.maintain()");
        assert_sound(&mut client, "notes");
        assert_notes_agree(&mut client);
    }
}

#[test]
fn a_replica_session_and_a_write_to_one_partition_are_followed() {
    let (_database, mut client) = notes();
    client.run(&format!(
        "SET session_replication_role = replica; {HEN}; DELETE FROM notes_feb WHERE id % 2 = 0"
    ));
    assert_sound(&mut client, "notes");
}

#[test]
fn a_renamed_column_stays_indexed_and_a_dropped_one_is_named() {
    let (_database, mut client) = notes();
    client.run("ALTER TABLE notes RENAME author TO \"Who's\"");
    assert_eq!(client.value::<i64>("SELECT starling.count_matches('notes', 'from:author3')"), 86);
    client.run(&format!("ALTER TABLE notes DROP \"Who's\"; {HEN}"));
    let error = client.error("SELECT starling.count_matches('notes', 'from:author3')");
    assert!(error.message().contains("\"Who's\" is gone"), "{error}");
    client.run("SELECT starling.create_index('notes')");
    assert_sound(&mut client, "notes");
}

#[test]
fn a_statement_and_its_triggers_see_what_plain_sql_sees() {
    let (_database, mut client) = notes();
    client.run(
        "CREATE FUNCTION compare() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            ASSERT starling.count_matches('notes', 'hen') = (SELECT count(*) FROM notes WHERE text ~ 'hen');
            -- Deleted before the index's own trigger has seen it arrive.
            DELETE FROM notes WHERE id = NEW.id AND id = 702 AND TG_WHEN = 'AFTER';
            RETURN NEW;
         END $$;
         CREATE TRIGGER a BEFORE INSERT ON notes FOR EACH ROW EXECUTE FUNCTION compare();
         CREATE TRIGGER b AFTER INSERT ON notes FOR EACH ROW EXECUTE FUNCTION compare();
         CREATE TRIGGER z AFTER INSERT ON notes FOR EACH ROW EXECUTE FUNCTION compare();
         INSERT INTO notes SELECT i, '2026-01-05Z', 'hen' FROM generate_series(701, 704) AS i",
    );
    assert_sound(&mut client, "notes");
}

#[test]
fn a_cursor_keeps_the_view_that_it_was_opened_with() {
    let (_database, mut client) = notes();
    client.run(&format!(
        "BEGIN; {HEN}; DECLARE early CURSOR FOR SELECT starling.count_matches('notes', 'hen'); {HEN}"
    ));
    assert_eq!(client.value::<i64>("SELECT starling.count_matches('notes', 'hen')"), 202);
    assert_eq!(client.rows("FETCH early"), ["201"]);
}

#[test]
fn changes_too_large_to_hold_survive_savepoints() {
    let (_database, mut client) = notes();
    let many = "INSERT INTO notes (created_at, text)
        SELECT '2026-01-05Z', 'red ' || repeat('x', 40000) FROM generate_series(1, 400)";
    client.run(&format!("BEGIN; {many}; SAVEPOINT s; {many}; {many}"));
    assert_notes_agree(&mut client);
    client.run(&format!("ROLLBACK TO s; {many}; RELEASE s; COMMIT"));
    assert_eq!(client.value::<i64>("SELECT starling.count_matches('notes', 'red')"), 1200);
    assert_sound(&mut client, "notes");
}

#[test]
fn damage_is_an_error_that_names_reindex() {
    let (database, mut client) = notes();
    let size: i32 = client.value("SELECT max(length(data)) FROM starling.segments");
    let mut refused = 0;
    for place in (0..size).step_by(size as usize / 40) {
        client.run(&format!(
            "UPDATE starling.segments SET data = set_byte(data, {place}, get_byte(data, {place}) # 4), id = id + 1
             WHERE length(data) = {size}"
        ));
        assert_eq!(
            client.rows("SELECT fault ~ 'corrupted.*reindex' FROM starling.verify('notes')"),
            ["t"]
        );
        match database.connect().query_one(
            "SELECT sum(count)::int FROM starling.heatmap('notes', 'fox', level => 20)",
            &[],
        ) {
            Ok(row) => assert_eq!(row.get::<_, i32>(0), 400),
            Err(error) => {
                let error = error.as_db_error().unwrap();
                assert!(
                    *error.code() == SqlState::INDEX_CORRUPTED
                        && error.message().contains("reindex")
                );
                refused += 1;
            }
        }
        client.run(&format!(
            "UPDATE starling.segments SET data = set_byte(data, {place}, get_byte(data, {place}) # 4)
             WHERE length(data) = {size}"
        ));
    }
    assert!(refused > 0);
    client.run("UPDATE starling.segments SET data = substr(data, 9), id = id + 1; SELECT starling.reindex('notes')");
    assert_sound(&mut client, "notes");
}

#[test]
fn verify_notices_an_index_that_differs_from_the_table() {
    let (_database, mut client) = notes();
    client.run("UPDATE notes SET text = 'owl' WHERE id = 1");
    client.run("DELETE FROM starling.segments WHERE kind IN ('r', 't')");
    assert_eq!(
        client.rows("SELECT * FROM starling.verify('notes')"),
        ["notes_jan|some rows differ between the index and the table; reindex mends it"]
    );
}

#[test]
fn deleted_text_leaves_the_index_after_an_hour() {
    let (_database, mut client) = notes();
    let traces = "SELECT count(*) FROM starling.segments WHERE position('secret' IN data) > 0";
    client.run("UPDATE notes SET text = 'secret' WHERE id = 1; SELECT starling.reindex('notes')");
    client.run("DELETE FROM notes WHERE id = 1");
    client.run("CALL starling.maintain()");
    assert_eq!(client.value::<i64>(traces), 1);
    client.run("UPDATE starling.segments SET written_at = written_at - interval '61 minutes'");
    client.run("CALL starling.maintain()");
    assert_eq!(client.value::<i64>(traces), 0);
    assert_sound(&mut client, "notes");
}

#[test]
fn dropping_the_index_or_the_extension_leaves_the_rows() {
    let (_database, mut client) = notes();
    client.run(&format!("{HEN}; SELECT starling.drop_index('notes')"));
    assert_eq!(client.value::<i64>("SELECT count(*) FROM starling.segments"), 0);
    assert_eq!(
        *client.error("SELECT starling.count_matches('notes')").code(),
        SqlState::UNDEFINED_OBJECT
    );
    client.run("SELECT starling.create_index('notes')");
    client.run(&format!("{HEN}; DROP EXTENSION starling CASCADE; {HEN}"));
    assert_eq!(client.value::<i64>("SELECT count(*) FROM notes"), 603);
}
