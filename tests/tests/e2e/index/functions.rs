//! What particular functions promise, on rows whose answers are known.

use postgres::Client;
use postgres::error::SqlState;
use serde_json::{Value, json};
use starling_tests::{Database, Sql};

use super::notes;

/// An indexed table `t` of the rows of a query that gives a time and a text.
fn table_of(rows: &str) -> (Database, Client) {
    let database = Database::with_extension();
    let mut client = database.connect();
    client.run(&format!(
        "SET timezone = 'UTC';
         CREATE TABLE t AS SELECT at::timestamptz, text::text, NULL::geometry AS geom FROM ({rows}) AS r (at, text);
         SELECT starling.create_index('t')"
    ));
    (database, client)
}

fn facets(client: &mut Client, request: Value) -> Value {
    client.query_one("SELECT starling.facets('notes', $1)", &[&request]).unwrap().get(0)
}

#[test]
fn entities_cells_and_sentiment_work_on_any_value() {
    let database = Database::with_extension();
    let answers = database.connect().rows(
        "SELECT starling.hashtags(t), starling.mentions(t), starling.urls(t), starling.cashtags(t),
            starling.sentiment_label(t), starling.sentiment(NULL),
            ST_AsText(starling.cell_bounds(starling.grid_cell(ST_Transform(ST_Point(-71, 42, 4326), 3857), 6)))
         FROM (VALUES ('I love this, @Ann! Wonderful #Café $ACME https://example.com/a')) AS v (t)",
    );
    let cell = "POLYGON((-73.125 39.375,-73.125 45,-67.5 45,-67.5 39.375,-73.125 39.375))";
    assert_eq!(
        answers,
        [format!("{{Café}}|{{Ann}}|{{https://example.com/a}}|{{ACME}}|positive||{cell}")]
    );
}

#[test]
fn buckets_follow_the_clocks_when_they_change() {
    let (_database, mut client) = table_of(
        "SELECT generate_series('2026-03-01Z'::timestamptz, '2026-11-10Z', '10 minutes'), 'a'",
    );
    for zone in ["America/New_York", "Europe/London", "Asia/Kathmandu", "America/Santiago"] {
        for unit in ["hour", "day", "week", "month", "year"] {
            assert_eq!(
                client.rows(&format!("SELECT bucket, count FROM starling.timeline('t', step => '1 {unit}', tz => '{zone}')")),
                client.rows(&format!("SELECT date_trunc('{unit}', at, '{zone}'), count(*) FROM t GROUP BY 1 ORDER BY 1")),
                "{unit} in {zone}"
            );
        }
    }
    let six_hours = "SELECT count FROM starling.timeline('t', NULL, NULL, '[2026-11-01 04:00Z,2026-11-01 17:00Z)',
        '6 hours', 'America/New_York')";
    assert_eq!(client.rows(six_hours), ["42", "36"]);
}

#[test]
fn odd_times_are_kept_and_get_no_bucket() {
    let (_database, mut client) = table_of(
        "VALUES ('-infinity', 'a'), ('0001-01-01Z', 'b'), ('2026-01-01Z', 'a'), ('52217-01-01Z', 'b'), ('infinity', 'a'), (NULL, 'a')",
    );
    assert_eq!(
        client.rows("SELECT count, first, last FROM starling.stats('t')"),
        ["6|-infinity|infinity"]
    );
    assert_eq!(
        client.rows("SELECT bucket, count FROM starling.timeline('t', 'a')"),
        ["2026-01-01 00:00:00+00|1"]
    );
    assert_eq!(
        client.value::<i64>("SELECT starling.count_matches('t', during => '(-infinity,infinity)')"),
        3
    );
    assert_eq!(
        *client.error("SELECT starling.timeline('t')").code(),
        SqlState::PROGRAM_LIMIT_EXCEEDED
    );
}

#[test]
fn trending_finds_a_burst_that_counts_miss() {
    let (_database, mut client) = table_of(
        "SELECT generate_series('2026-01-01Z'::timestamptz, '2026-01-08 23:59Z', '5 minutes'), '#weather'
         UNION ALL SELECT '2026-01-08 12:00Z', tag FROM unnest('{#Éclipse,#Éclipse,#eclipse}'::text[]) AS tag,
            generate_series(1, 8)",
    );
    let window = "during => '[2026-01-08,2026-01-09)'";
    assert_eq!(
        client.rows(&format!("SELECT * FROM starling.top('t', {window})")),
        ["weather|288", "eclipse|24"]
    );
    assert_eq!(
        client.rows(&format!("SELECT value, count, expected, round(score::numeric, 3) FROM starling.trending('t', {window})")),
        ["Éclipse|24|0|24.000", "weather|288|312|-1.357"]
    );
}

#[test]
fn score_is_bm25() {
    let (_database, mut client) = table_of(
        "SELECT '2026-01-01Z'::timestamptz + i * interval '1 minute',
            repeat('fox ', i % 4) || repeat('hen ', (i % 7 = 0)::int) || repeat('pad ', i % 11)
         FROM generate_series(1, 500) AS i",
    );
    let by_formula = client.rows(
        "WITH d AS (SELECT at, string_to_array(trim(text), ' ') AS words FROM t),
         f AS (SELECT at, w, count(*) AS tf, max(cardinality(words)) AS len FROM d, unnest(words) AS w
               WHERE w <> 'pad' GROUP BY 1, 2),
         s AS (SELECT *, count(*) OVER (PARTITION BY w) AS df, (SELECT avg(cardinality(words)) FROM d) AS mean FROM f)
         SELECT at FROM s GROUP BY at
         ORDER BY sum(ln(1 + (500 - df + 0.5) / (df + 0.5)) * tf / (tf + 1.2 * (0.25 + 0.75 * len / mean))) DESC, at DESC
         LIMIT 100",
    );
    assert_eq!(
        client.rows("SELECT at FROM starling.search(NULL::t, 'fox OR hen', sort => 'score')"),
        by_formula
    );
}

#[test]
fn facets_equal_the_functions_and_may_each_change_the_filter() {
    let (_database, mut client) = notes();
    let reply = facets(
        &mut client,
        json!({ "query": "fox", "bbox": [0, 0, 50, 50], "from": "2026-01-03T00:00:00Z", "facets": {
            "here": { "type": "count" },
            "anywhere": { "type": "count", "bbox": null },
            "authors": { "type": "top", "field": "author", "max_rows": 1 },
            "cells": { "type": "heatmap", "level": 1 },
        }}),
    );
    let arguments = "'notes', 'fox', starling.box(0, 0, 50, 50), '[2026-01-03Z,)'";
    let here: i64 = client.value(&format!("SELECT starling.count_matches({arguments})"));
    let anywhere: i64 = client
        .value("SELECT count(*) FROM notes WHERE text ~ 'fox' AND created_at >= '2026-01-03Z'");
    let authors: Value = client
        .value(&format!("SELECT jsonb_agg(t) FROM starling.top({arguments}, 'author', 1) AS t"));
    let cells: Value =
        client.value(&format!("SELECT jsonb_agg(count) FROM starling.heatmap({arguments}, 1)"));
    assert!(here > 0 && here < anywhere);
    assert_eq!([&reply["here"], &reply["anywhere"]], [here, anywhere]);
    assert_eq!([&reply["authors"], &reply["cells"]["count"]], [&authors, &cells]);
}

#[test]
fn pages_of_a_search_join_up_across_equal_times() {
    let (_database, mut client) = notes();
    client.run("UPDATE notes SET created_at = date_trunc('week', created_at) + '4 days'");
    for sort in ["time", "oldest"] {
        let (mut ids, mut after) = (Vec::new(), Value::Null);
        loop {
            let request = json!({ "facets": { "page": { "type": "search", "sort": sort, "max_rows": 50, "after": after } } });
            let page = facets(&mut client, request)["page"].take();
            ids.extend(page["rows"].as_array().unwrap().iter().map(|row| row["id"].to_string()));
            after = page["next"].clone();
            if after.is_null() {
                break;
            }
        }
        assert_eq!(ids.len(), 600);
        assert_eq!(
            ids,
            client.rows(&format!(
                "SELECT id FROM starling.search(NULL::notes, sort => '{sort}', max_rows => NULL)"
            ))
        );
    }
}

#[test]
fn an_area_may_be_in_any_srid_or_past_the_date_line() {
    let (_database, mut client) = notes();
    let ring = "ST_Difference(ST_Buffer(ST_Point(6e6, 5e6, 3857), 3e6), ST_Buffer(ST_Point(6e6, 5e6, 3857), 1e6))";
    for (area, condition) in [
        (ring.to_owned(), format!("ST_Covers(ST_Transform({ring}, 4326), geom)")),
        ("ST_MakeEnvelope(-200, -90, -170, 90, 4326)".into(), "ST_X(geom) >= 160".into()),
    ] {
        let expected: i64 = client.value(&format!("SELECT count(*) FROM notes WHERE {condition}"));
        assert!(expected > 0);
        assert_eq!(
            client.value::<i64>(&format!("SELECT starling.count_matches('notes', area => {area})")),
            expected
        );
    }
}

#[test]
fn points_may_be_stored_in_any_srid() {
    let (_database, mut client) = table_of("VALUES (NULL, NULL)");
    client.run(
        "INSERT INTO t (geom)
         SELECT ST_Transform(ST_Point(i % 100 + 0.5, i % 60 + 0.5, 4326), 3857) FROM generate_series(1, 3000) AS i",
    );
    assert_eq!(
        client.rows("SELECT cell, count FROM starling.heatmap('t')"),
        client.rows("SELECT starling.grid_cell(geom, 7), count(*) FROM t WHERE geom IS NOT NULL GROUP BY 1 ORDER BY 1")
    );
    assert_eq!(
        client
            .value::<i64>("SELECT starling.count_matches('t', area => starling.box(0, 0, 10, 90))"),
        300
    );
}

#[test]
fn only_segments_in_the_range_of_time_are_read() {
    let (_database, mut client) = notes();
    client.run("UPDATE starling.segments SET data = '' WHERE kind = 's' AND partition = 'notes_feb'::regclass");
    assert_eq!(
        client.value::<i64>("SELECT starling.count_matches('notes', during => '(,2026-02-01Z)')"),
        371
    );
    assert_eq!(
        *client.error("SELECT starling.count_matches('notes')").code(),
        SqlState::INDEX_CORRUPTED
    );
}

#[test]
fn bad_input_gets_an_error_that_names_the_cause() {
    let (_database, mut client) = notes();
    client.run("CREATE TABLE vague (a timestamptz, b timestamptz, text text, geom geometry)");
    for (call, cause) in [
        ("count_matches('notes', 'red (fox')", "at character 5"),
        ("count_matches(NULL)", "table must not be NULL"),
        ("count_matches(1)", "does not exist"),
        ("count_matches('pg_class')", "no starling index"),
        ("count_matches('notes', area => 'POINT(1 1)')", "polygons"),
        ("count_matches('notes', area => 'CURVEPOLYGON(CIRCULARSTRING(0 0,2 0,0 0))')", "polygons"),
        ("heatmap('notes', level => 31)", "level 31"),
        ("timeline('notes', step => '0')", "step must be positive"),
        ("timeline('notes', step => '1 second')", "buckets"),
        ("timeline('notes', 'owl', tz => 'Mars/Tharsis')", "time zone"),
        ("top('notes', field => 'colour')", "\"colour\""),
        ("top('notes', max_rows => -1)", "max_rows"),
        ("search(1)", "row type"),
        ("search(NULL::notes, sort => 'distance')", "needs an area"),
        ("facets('notes', '[]')", "invalid request"),
        (r#"facets('notes', '{"facets": {"a": {"type": "top", "feild": "word"}}}')"#, "feild"),
        ("grid_cell('POINT(10 100)', 3)", "latitudes"),
        ("cell_bounds(2)", "not a grid cell"),
        ("create_index('vague')", "time_column"),
        ("create_index('vague', 'text')", "type"),
    ] {
        let error = client.error(&format!("SELECT starling.{call}"));
        assert!(
            error.message().contains(cause) && *error.code() != SqlState::INTERNAL_ERROR,
            "{call}: {error}"
        );
    }
}

#[test]
fn a_database_need_not_be_utf_8() {
    let database = Database::empty();
    database
        .connect()
        .run("CREATE DATABASE index_latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'");
    let url = database.url();
    let mut client = Client::open(&format!("{}/index_latin", url.rsplit_once('/').unwrap().0));
    client.run(
        "CREATE EXTENSION starling CASCADE;
         CREATE TABLE t (at timestamptz, \"légende\" text, geom geometry, author name);
         SELECT starling.create_index('t'); INSERT INTO t VALUES (now(), 'Déjà #Été µ', NULL, 'Zoë')",
    );
    assert_eq!(
        client.rows("SELECT * FROM starling.top('t', 'deja été', field => 'author')"),
        ["Zoë|1"]
    );
    assert_eq!(client.rows("SELECT value FROM starling.trending('t')"), ["Été"]);
    assert_eq!(client.rows("SELECT total_length FROM starling.stats('t')"), ["11"]);
}
