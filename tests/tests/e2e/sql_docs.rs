//! The SQL in the manual runs, and gives the rows that the comment under it shows.

use starling_tests::{Database, Sql};

fn run_examples(page: &str) {
    let database = Database::migrated();
    let mut client = database.connect();
    client.run("SET timezone = 'UTC'");
    let (mut statement, mut rows, mut checked) = (String::new(), Vec::new(), 0);
    let blocks = page.split("```sql\n").skip(1).filter_map(|block| block.split("```").next());
    for line in blocks.flat_map(str::lines) {
        if let Some(shown) = line.strip_prefix("-- ") {
            assert_eq!(rows.join("; "), shown);
            checked += 1;
            continue;
        }
        statement = statement + line + "\n";
        if line.ends_with(';') {
            rows = client.rows(&std::mem::take(&mut statement));
        }
    }
    assert!(checked > 0 && statement.is_empty());
}

#[test]
fn the_sql_reference_is_true() {
    run_examples(include_str!("../../../docs/sql.md"));
}

#[test]
fn the_page_on_the_index_is_true() {
    run_examples(include_str!("../../../docs/index.md"));
}

#[test]
fn every_object_of_the_extension_has_a_comment() {
    let database = Database::with_extension();
    let bare = database.connect().rows(
        "SELECT pg_describe_object(classid, objid, 0) FROM pg_depend
         WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'starling')
            AND classid <> 'pg_type'::regclass AND obj_description(objid, classid::regclass::name) IS NULL",
    );
    assert_eq!(bare, [""; 0]);
}
