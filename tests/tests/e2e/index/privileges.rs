//! The index shows nobody anything that they could not select.

use postgres::error::SqlState;
use starling_tests::Sql;

use super::{assert_notes_agree, assert_sound, notes};

#[test]
fn a_role_gets_answers_only_from_columns_that_it_may_select() {
    let (database, mut owner) = notes();
    owner.run("CREATE ROLE index_columns LOGIN");
    let mut user = database.connect_as("index_columns");
    let mut refuse = |question: &str| {
        assert_eq!(
            *user.error(&format!("SELECT {question}")).code(),
            SqlState::INSUFFICIENT_PRIVILEGE,
            "{question}"
        );
    };
    refuse("starling.count_matches('notes')");
    owner.run("GRANT SELECT (text, created_at) ON notes TO index_columns");
    for question in [
        "starling.count_matches('notes', 'fox OR -from:author1')",
        "starling.count_matches('notes', area => starling.box(0, 0, 9, 9))",
        "starling.count_matches('notes_jan')",
        "starling.heatmap('notes')",
        "starling.top('notes', field => 'author')",
        "starling.stats('notes')",
        "starling.search(NULL::notes)",
        r#"starling.facets('notes', '{"facets": {"n": {"type": "count", "author": "author1"}}}')"#,
        "starling.verify('notes')",
        "starling.index_status('notes')",
        "starling.reindex('notes')",
        "starling.maintain_index('notes')",
        "starling.create_index('notes')",
        "starling.drop_index('notes')",
        "* FROM starling.segments",
    ] {
        refuse(question);
    }
    assert_eq!(user.rows("SELECT * FROM starling.top('notes', 'fox')"), ["sky|200"]);
}

#[test]
fn row_level_security_holds() {
    let (database, mut owner) = notes();
    owner.run(
        "CREATE ROLE index_rows LOGIN IN ROLE pg_read_all_data;
         ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
         CREATE POLICY some_rows ON notes USING (author = 'author1')",
    );
    let mut user = database.connect_as("index_rows");
    assert_notes_agree(&mut user);
    assert_eq!(user.rows("SELECT * FROM starling.top('notes', field => 'author')"), ["author1|86"]);
    assert_eq!(
        user.rows("SELECT id FROM starling.search(NULL::notes, during => '(,2026-01-02Z)')"),
        ["8", "1"]
    );
    assert_eq!(
        user.rows("SELECT id FROM starling.search(NULL::notes, during => 'empty')"),
        [""; 0]
    );
    assert_eq!(user.value::<i64>("SELECT count(*) FROM starling.segments"), 0);
    assert_eq!(
        *user.error("SELECT starling.index_status('notes')").code(),
        SqlState::INSUFFICIENT_PRIVILEGE
    );
}

#[test]
fn an_ordinary_owner_and_a_writer_need_no_other_grant_or_search_path() {
    let (database, mut admin) = notes();
    admin.run(
        r#"CREATE ROLE index_owner LOGIN; CREATE ROLE index_writer LOGIN;
           CREATE SCHEMA "o d"d" AUTHORIZATION index_owner; GRANT USAGE ON SCHEMA "o d"d" TO index_writer"#
            .replace("d\"d", "d\"\"d")
            .as_str(),
    );
    let table = r#""o d""d"."T'; --""#;
    let literal = table.replace('\'', "''");
    let mut owner = database.connect_as("index_owner");
    owner.run(&format!(
        r#"CREATE TABLE {table} ("when\" date, "é""" varchar, "1" public.geography);
           GRANT INSERT ON {table} TO index_writer; SET search_path = '';
           SELECT starling.create_index('{literal}')"#
    ));
    database
        .connect_as("index_writer")
        .run(&format!("INSERT INTO {table} VALUES ('2026-01-05', 'owl', 'POINT(3 4)')"));
    let question = format!(
        "SELECT starling.count_matches('{literal}', 'owl', starling.box(3, 4, 3, 4), '[2026-01-05Z,)')"
    );
    assert_eq!(owner.value::<i64>(&question), 1);
    assert_sound(&mut owner, &literal);
}
