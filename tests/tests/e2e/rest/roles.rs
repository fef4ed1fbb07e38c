//! The read-only role and the views for BI tools.

use postgres::error::SqlState;
use starling_tests::{Database, Sql};

use super::{Api, RANDOM_POSTS};

#[test]
fn the_reader_reads_posts_and_nothing_else() {
    // The cluster has the role already, from the database that `migrated` copies.
    let (_first, second) = (Database::migrated(), Database::empty());
    second.starling(&["migrate"]).succeeds();
    let mut admin = second.connect();
    admin.run("CREATE ROLE rest_analyst LOGIN IN ROLE starling_reader");
    let granted = |privileges: &str| {
        format!(
            "SELECT relname FROM pg_class WHERE relnamespace = 'social'::regnamespace
                AND has_table_privilege('starling_reader', oid, '{privileges}') ORDER BY 1"
        )
    };
    assert_eq!(
        admin.rows(&granted("SELECT")),
        [
            "daily_counts",
            "post_facts",
            "post_hashtags",
            "post_mentions",
            "post_regions",
            "posts",
            "region_counts"
        ]
    );
    assert!(admin.rows(&granted("INSERT, UPDATE, DELETE, TRUNCATE")).is_empty());
    let refusal =
        second.connect_as("rest_analyst").error("SELECT starling.drop_index('social.posts')");
    assert_eq!(refusal.code(), &SqlState::INSUFFICIENT_PRIVILEGE);

    admin.run("CREATE ROLE rest_stranger LOGIN");
    let serve = second.starling(&["serve", "--listen", "127.0.0.1:0"]);
    let failure = serve.env("DATABASE_URL", second.url_as("rest_stranger")).fails();
    assert!(failure.stderr.contains("GRANT starling_reader"), "{}", failure.stderr);
}

#[test]
fn the_api_and_the_views_see_only_what_the_reader_may() {
    let policy = "ALTER TABLE social.posts ENABLE ROW LEVEL SECURITY;
        CREATE POLICY only_tea ON social.posts TO starling_reader USING (text ~ 'tea')";
    let mut api = Api::start(&format!("{RANDOM_POSTS}; {policy}"), &[]);
    let visible = api.count("text ~ 'tea'");
    let in_regions = api.count("text ~ 'tea' AND regions <> '{}'");
    let positive = api.count("text ~ 'tea' AND sentiment >= 0.25");
    assert_eq!(api.json("/v1/count"), visible);
    assert_eq!(super::csv_rows(&api.get("/v1/export").body).len() as i64, visible);

    api.sql.run("SET ROLE starling_reader");
    for (total, expected) in [
        ("count(*) FROM social.post_facts WHERE sentiment_label = 'positive'", positive),
        ("count(*) FROM social.post_hashtags", visible),
        ("count(*) FROM social.post_regions WHERE name IS NOT NULL", in_regions),
        ("sum(count)::bigint FROM social.daily_counts", visible),
        ("sum(count)::bigint FROM social.region_counts", in_regions),
    ] {
        assert_eq!(api.sql.value::<i64>(&format!("SELECT {total}")), expected, "{total}");
    }
}
