//! `/v1`'s answers and refusals.

use serde_json::{Value, json};
use starling_tests::Sql;

use super::{Api, column, sorted};

#[test]
fn filters_select_what_sql_selects() {
    let mut api = Api::with_random_posts();
    let triangle = "POLYGON((-72 41,-70 41,-72 43,-72 41))";
    let in_triangle = format!("ST_Covers('SRID=4326;{triangle}', geom)");
    let as_geojson: String = api.sql.value(&format!("SELECT ST_AsGeoJSON('{triangle}'::geometry)"));
    for (parameters, condition) in [
        ("q=&bbox=", "true"),
        ("q=coffee OR tea", "text ~ 'coffee|tea'"),
        ("q=-tea&author=USER1", "text !~ 'tea' AND author = 'user1'"),
        ("q=coffee OR tea&author=user2", "text ~ 'coffee|tea' AND author = 'user2'"),
        ("author=a\\\" OR \"tea", "false"),
        (
            "bbox=-190,0,-175,10",
            "(ST_X(geom) >= 170 OR ST_X(geom) <= -175) AND ST_Y(geom) BETWEEN 0 AND 10",
        ),
        (
            "from=2022-03-10&to=2022-03-14&tz=America/New_York",
            "created_at >= '2022-03-10 05:00Z' AND created_at < '2022-03-14 04:00Z'",
        ),
        (&format!("area={triangle}"), &in_triangle),
        (
            &format!("area={as_geojson}&bbox=-80,42,0,50"),
            &format!("{in_triangle} AND ST_Y(geom) >= 42"),
        ),
    ] {
        let expected = sorted(api.ids(&format!("WHERE {condition}")));
        assert_eq!(expected.is_empty(), condition == "false", "{parameters}");
        assert_eq!(api.json(&format!("/v1/count?{parameters}")), expected.len(), "{parameters}");
        let page = api.json(&format!("/v1/posts?limit=10000&{parameters}"));
        assert_eq!(sorted(column(&page["posts"], "id")), expected, "{parameters}");
        let file = api.get(&format!("/v1/export?ids_only=true&{parameters}")).expect(200);
        let exported = super::csv_rows(&file.body).iter().map(|row| row[1].to_owned()).collect();
        assert_eq!(sorted(exported), expected, "{parameters}");
    }
}

#[test]
fn pages_give_each_post_once_in_order() {
    let mut api = Api::with_random_posts();
    for sort in ["time", "oldest"] {
        let (mut ids, mut times, mut cursor) = (Vec::new(), Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = api.json(&format!("/v1/posts?q=tea&limit=97&sort={sort}&cursor={after}"));
            ids.extend(column(&page["posts"], "id"));
            times.extend(column(&page["posts"], "created_at"));
            cursor = page["next"].as_str().map(str::to_owned);
        }
        assert!(times.is_sorted_by(|a, b| if sort == "time" { a >= b } else { a <= b }));
        assert_eq!(sorted(ids), sorted(api.ids("WHERE text ~ 'tea'")));
    }
    let nearest = api.json("/v1/posts?sort=distance&near=-71,42&limit=5");
    let by_distance = "ORDER BY ST_DistanceSphere(geom, ST_Point(-71, 42, 4326)) LIMIT 5";
    assert_eq!(column(&nearest["posts"], "id"), api.ids(by_distance));
}

#[test]
fn aggregates_equal_sql() {
    let mut api = Api::with_random_posts();
    let tea = "FROM social.posts WHERE text ~ 'tea'";
    let mean: i32 = api.sql.value(&format!("SELECT avg(length(text))::int {tea}"));
    assert_eq!(api.get("/v1/avgSize?q=tea").text(), mean.to_string());
    assert_eq!(api.get("/v1/avgSize?q=absent").text(), "0");

    let stats = json!([api.json("/v1/stats?q=tea")]);
    let expected = api.oracle(&format!(
        "SELECT count(*), count(geom) AS located, count(DISTINCT author) AS authors,
                sum(length(text)) AS total_length {tea}"
    ));
    for key in ["count", "located", "authors", "total_length"] {
        assert_eq!(column(&stats, key), column(&expected, key), "{key}");
    }

    let top = format!(
        "SELECT hashtags[1] AS value, count(*) {tea} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 3"
    );
    assert_eq!(api.json("/v1/top?q=tea&limit=3"), api.oracle(&top));
    let by_count = api.json("/v1/trending?q=tea&limit=3");
    assert_eq!(column(&by_count, "count"), column(&api.oracle(&top), "count"));

    // Clocks went forward in New York on 13 March.
    let days = api.json("/v1/timeline?q=tea&from=2022-03-12&to=2022-03-15&tz=America/New_York");
    let starts =
        ["2022-03-12T00:00:00-05:00", "2022-03-13T00:00:00-05:00", "2022-03-14T00:00:00-04:00"];
    assert_eq!(column(&days, "bucket"), starts);
    for (start, count) in starts.iter().zip(column(&days, "count")) {
        let day = format!(
            "text ~ 'tea' AND date_trunc('day', created_at, 'America/New_York') = '{start}'"
        );
        assert_eq!(count, api.count(&day).to_string());
    }
}

#[test]
fn a_burst_outranks_a_hashtag_that_is_always_common() {
    let mut api = Api::with_random_posts();
    api.sql.run(
        "INSERT INTO social.posts (source, id, created_at, text)
         SELECT 'twitter', 'burst' || n, '2022-04-02Z', 'music #Eclipse' FROM generate_series(1, 15) n",
    );
    let window = "/v1/trending?q=love OR music OR coffee&from=2022-04-01&to=2022-04-04&limit=1";
    assert_eq!(column(&api.json(window), "value"), ["tag0"]);
    assert_eq!(column(&api.json(&format!("{window}&by=burst")), "value"), ["Eclipse"]);
}

#[test]
fn facets_answer_as_their_own_routes_do() {
    let api = Api::with_random_posts();
    let answers = api.facets(&json!({
        "q": "coffee", "bbox": [-72, 41, -70, 42], "tz": "Asia/Kolkata",
        "facets": {
            "count": {"type": "count", "bbox": null},
            "stats": {"type": "stats", "q": "tea"},
            "posts": {"type": "posts", "limit": 3},
            "heatmap": {"type": "heatmap", "cells": 50, "sentiment": true},
            "timeline": {"type": "timeline", "step": "week"},
            "top": {"type": "top", "field": "author"},
            "trending": {"type": "trending", "by": "burst", "from": "2022-04-01", "to": "2022-04-03"},
        },
    }));
    let answers = answers.expect(200).json();
    let shared = "bbox=-72,41,-70,42&tz=Asia/Kolkata";
    for (name, parameters) in [
        ("count", "q=coffee".to_owned()),
        ("stats", format!("q=tea&{shared}")),
        ("posts", format!("q=coffee&{shared}&limit=3")),
        ("heatmap", format!("q=coffee&{shared}&cells=50&sentiment=true")),
        ("timeline", format!("q=coffee&{shared}&step=week")),
        ("top", format!("q=coffee&{shared}&field=author")),
        ("trending", format!("q=coffee&{shared}&by=burst&from=2022-04-01&to=2022-04-03")),
    ] {
        assert_eq!(answers[name], api.json(&format!("/v1/{name}?{parameters}")), "{name}");
    }
}

#[test]
fn refusals_name_the_parameter() {
    let api = Api::with_random_posts();
    let too_deep = format!("/v1/count?q={}a{}", "(".repeat(100), ")".repeat(100));
    for (target, parameter) in [
        ("/v1/count?q=tea AND", "q"),
        ("/v1/count?q=a%00", "q"),
        (&too_deep, "q"),
        ("/v1/count?query=tea", "query"),
        ("/v1/count?bbox=1,2,3", "bbox"),
        ("/v1/count?area=POLYGON((0 0", "area"),
        ("/v1/count?area={\"type\":\"Nothing\"}", "area"),
        ("/v1/count?from=yesterday", "from"),
        ("/v1/count?from=2022-02-01&to=2022-01-01", "to"),
        ("/v1/timeline?tz=Mars/Olympus", "tz"),
        ("/v1/timeline?step=second", "step"),
        ("/v1/heatmap?level=31", "level"),
        ("/v1/top?field=colour", "field"),
        ("/v1/posts?limit=10001", "limit"),
        ("/v1/posts?cursor=nonsense", "cursor"),
        ("/v1/posts?sort=distance", "near"),
        ("/v1/trending?by=burst", "from"),
        ("/v1/regions", "layer"),
        ("/v1/regions?layer=nothing", "layer"),
        ("/v1/tiles.json?q=(", "q"),
        ("/v1/live?q=(", "q"),
        ("/v1/export?q=(", "q"),
        ("/v1/export?q=tea) OR (coffee&author=user1", "q"),
        ("/v1/export?area=nonsense", "area"),
        ("/v1/export?ids_only=true&pseudonymise=true", "ids_only"),
    ] {
        assert_eq!(api.get(target).blamed(), parameter, "{target}");
    }
    assert_eq!(api.get("/v1/count?q=thé )").json()["position"], 5);

    let many: Value = (0..17).map(|name| (name.to_string(), json!({"type": "count"}))).collect();
    for (body, parameter) in [
        (json!({"facets": many}), "facets"),
        (json!({"facets": {"a": {"type": "pie"}}}), "facets.a.type"),
        (json!({"facets": {"a": {"type": "top", "limit": 0}}}), "facets.a.limit"),
        (json!({"bbox": [1], "facets": {"a": {"type": "count"}}}), "bbox"),
    ] {
        assert_eq!(api.facets(&body).blamed(), parameter, "{body}");
    }
    for target in [
        "/v1/nothing",
        "/v1/layers/nothing",
        "/v1/layers/%FF",
        "/v1/tiles/1/2/0.mvt",
        "/v1/tiles/a/0/0.mvt",
    ] {
        assert_eq!(api.get(target).expect(404).json()["status"], 404, "{target}");
    }
}

#[test]
fn every_route_answers_with_no_posts_and_with_an_odd_one() {
    let mut api = Api::start("", &[]);
    assert_eq!(api.json("/v1/summary")["focus"], Value::Null);
    let odd_post = "INSERT INTO social.posts (source, id, created_at, hashtags, geom)
        VALUES ('x', '1', '52217-01-01Z', '{NULL}', ST_Point(180, 90, 4326))";
    for change in ["", odd_post] {
        api.sql.run(change);
        for route in
            ["summary", "posts", "stats", "heatmap", "timeline", "top", "trending", "export"]
        {
            api.get(&format!("/v1/{route}")).expect(200);
        }
    }
    assert_eq!(api.json("/v1/posts")["posts"][0]["created_at"], "+52217-01-01T00:00:00Z");
    assert_eq!(api.json("/v1/heatmap")["count"], json!([1]));
}
