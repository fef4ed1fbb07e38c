//! BOP's web service.

use serde_json::{Value, json};
use starling_tests::Sql;

use super::{Api, column, csv_rows};

fn keys(object: &Value) -> Vec<&str> {
    super::sorted(object.as_object().unwrap().keys().map(String::as_str).collect())
}

/// Compares every cell of a Solr heatmap with a count in SQL, and gives their sum.
#[track_caller]
fn check_heatmap(api: &mut Api, heatmap: &Value, condition: &str) -> i64 {
    let number = |key: &str| heatmap[key].as_f64().unwrap();
    let side = 360.0 / number("gridLevel").exp2();
    let cells = api.oracle(&format!(
        "SELECT floor(({} - ST_Y(geom)) / {side})::int AS row,
                floor(((ST_X(geom) - {} + 360)::numeric % 360) / {side})::int AS col, count(*)
         FROM social.posts WHERE geom IS NOT NULL AND {condition} GROUP BY 1, 2",
        number("maxY"),
        number("minX"),
    ));
    let mut expected = vec![Value::Null; number("rows") as usize];
    let mut total = 0;
    for cell in cells.as_array().unwrap() {
        let [row, col, count] = ["row", "col", "count"].map(|key| cell[key].as_i64().unwrap());
        if let Some(row) = expected.get_mut(row as usize).filter(|_| col < number("columns") as i64)
        {
            if row.is_null() {
                *row = json!(vec![0; number("columns") as usize]);
            }
            row[col as usize] = count.into();
            total += count;
        }
    }
    assert_eq!(heatmap["counts_ints2D"], json!(expected));
    total
}

#[test]
fn the_web_clients_main_request_gets_every_part() {
    let mut api = Api::with_random_posts();
    let answer = api.json(
        "/bopws/tweets/search?q.text=coffee&q.user=user0&q.geo=[41,-72 TO 42,-71]\
         &q.time=[2022-03-01T00:00:00 TO 2022-04-01T00:00:00]&a.hm.filter=[30,-80 TO 50,-60]\
         &a.hm.limit=10000&a.hm.posSent=true&a.time.limit=1&a.time.gap=P7D&d.docs.limit=3\
         &d.docs.sort=distance&a.text.limit=50&a.user.limit=1&unknown=1",
    );
    let (text, user) = ("text ~ 'coffee' AND created_at <= '2022-04-01Z'", "author = 'user0'");
    let geo = "ST_Covers(ST_MakeEnvelope(-72, 41, -71, 42, 4326), geom)";
    let all = format!("{text} AND {user} AND {geo}");
    assert_eq!(answer["a.matchDocs"], api.count(&all));

    let nearest = format!(
        "WHERE {all} ORDER BY ST_DistanceSphere(geom, ST_Point(-71.5, 41.5, 4326)) LIMIT 3"
    );
    assert_eq!(column(&answer["d.docs"], "id"), api.ids(&nearest));
    assert_eq!(
        keys(&answer["d.docs"][0]),
        ["coord", "created_at", "id", "sentiment_pos", "text", "user_name"]
    );

    assert!(
        check_heatmap(&mut api, &answer["a.hm"], &format!("{text} AND {user}")) > api.count(&all)
    );
    check_heatmap(
        &mut api,
        &answer["a.hm.posSent"],
        &format!("{text} AND {user} AND sentiment >= 0.25"),
    );

    assert_eq!(answer["a.time"]["gap"], "P1W");
    let weeks = api.oracle(&format!(
        "SELECT to_char(week, 'YYYY-MM-DD\"T\"00:00:00Z') AS value,
                (SELECT count(*) FROM social.posts WHERE {all} AND created_at >= week
                    AND created_at < least(week + '7 days', '2022-04-01Z')) AS count
         FROM generate_series(timestamptz '2022-03-01Z', '2022-03-31Z', '7 days') AS week"
    ));
    assert_eq!(answer["a.time"]["counts"], weeks);
    assert_eq!(super::sorted(column(&answer["a.text"], "value")), ["coffee", "tres"]);
    assert_eq!(answer["a.text"][0], json!({"value": "coffee", "count": api.count(&all)}));

    let other = api.json("/tweets/search?q.user=user29&a.user.limit=1");
    assert_eq!(other["a.user"], json!([{"value": "user0", "count": api.count(user)}]));
    assert_eq!(keys(&other), ["a.matchDocs", "a.user", "timing"]);
}

#[test]
fn heatmaps_count_whole_cells_anywhere() {
    let mut api = Api::with_random_posts();
    for (parameters, shape) in [
        ("a.hm.limit=100", json!([6, 64, 32, -180.0, 180.0])),
        ("a.hm.limit=10&q.geo=[30,-80 TO 50,-60]", json!([6, 5, 4, -84.375, -56.25])),
        (
            "a.hm.limit=1&a.hm.gridLevel=9&q.geo=[41.5,-71.5 TO 42,-71]",
            json!([9, 2, 1, -71.71875, -70.3125]),
        ),
        ("a.hm.limit=10&a.hm.filter=[1,170 TO 9,-170]", json!([6, 4, 2, 168.75, -168.75])),
    ] {
        let heatmap = api.json(&format!("/tweets/search?{parameters}"))["a.hm"].take();
        assert_eq!(
            json!(["gridLevel", "columns", "rows", "minX", "maxX"].map(|key| &heatmap[key])),
            shape
        );
        assert!(check_heatmap(&mut api, &heatmap, "true") > 0);
    }
    let empty = api.json("/tweets/search?q.text=absent&a.hm.limit=1");
    assert_eq!(empty["a.hm"].get("counts_ints2D"), Some(&Value::Null));
}

#[test]
fn time_ranges_include_their_end_and_time_facets_do_not() {
    let api = Api::start(
        "INSERT INTO social.posts (source, id, created_at) VALUES
            ('twitter', '1', '2015-01-31Z'), ('twitter', '2', '2015-02-28 12:00Z'),
            ('twitter', '3', '2015-03-30Z'), ('twitter', '4', '2015-04-30Z'),
            ('twitter', '5', now() - interval '1 hour')",
        &[],
    );
    let counts = |parameters: &str| {
        let answer = api.json(&format!("/tweets/search?a.time.limit=100&{parameters}"));
        (
            answer["a.matchDocs"].as_u64().unwrap(),
            column(&answer["a.time"]["counts"], "count").concat(),
        )
    };
    assert_eq!(counts("q.time=[2015-01-31 TO 2015-04-30]&a.time.gap=P1M"), (4, "120".to_owned()));
    let wider = "a.time.filter=[2014-12-31 TO 2015-05-31T00:00:00Z]&a.time.gap=P1M";
    assert_eq!(
        counts(&format!("q.time=[2015-02-28T12:00:00 TO *]&{wider}")),
        (4, "00201".to_owned())
    );
    assert_eq!(counts(&format!("q.time=[* TO 2010-01-01]&{wider}")), (0, "00000".to_owned()));
    assert_eq!(counts(""), (5, "0000000000001".to_owned()));

    let newest =
        api.json("/tweets/search?q.time=[* TO 2015-03-01]&d.docs.limit=1&d.docs.sort=score");
    assert_eq!(newest["d.docs"], json!([{"id": "2", "created_at": "2015-02-28T12:00:00Z"}]));
}

#[test]
fn bad_requests_name_the_parameter() {
    let api = Api::start("", &[]);
    for (parameters, blamed) in [
        ("q.text=(", "q.text"),
        ("q.time=2015-01-01", "q.time"),
        ("q.time=[2016-01-01 TO 2015-01-01]", "q.time"),
        ("q.geo=[0,0 TO 91,1]", "q.geo"),
        ("d.docs.limit=1&d.docs.sort=distance", "d.docs.sort"),
        ("a.hm.limit=10001", "a.hm.limit"),
        ("a.hm.limit=1&a.hm.gridLevel=5", "a.hm.gridLevel"),
        ("a.hm.limit=1&a.hm.gridLevel=9", "a.hm.gridLevel"),
        ("a.time.limit=1&a.time.gap=PT1S", "a.time.gap"),
    ] {
        assert_eq!(
            api.get(&format!("/tweets/search?{parameters}")).blamed(),
            blamed,
            "{parameters}"
        );
    }
}

#[test]
fn export_has_no_cap_and_tolerates_search_parameters() {
    let mut api = Api::start("", &[]);
    api.sql.run(
        "INSERT INTO social.posts (source, id, created_at, author, text, sentiment, geom)
         SELECT 'twitter', n::text, to_timestamp(1430000000 + n), 'ada', '=hi, \"you\"', 0.5,
                ST_Point(151.25, -33.5, 4326)
         FROM generate_series(1, 10100) AS n",
    );
    let file = api.get("/tweets/export?q.user=ada&a.time.limit=1&d.docs.sort=distance").expect(200);
    assert!(file.text().starts_with(
        "id,created_at,coord,user_name,text,sentiment_pos,regions\n\
         10100,2015-04-26T01:01:40Z,\"-33.5,151.25\",ada,\"'=hi, \"\"you\"\"\",true,"
    ));
    let ids: Vec<u32> = csv_rows(&file.body).iter().map(|row| row[0].parse().unwrap()).collect();
    assert!(ids.into_iter().eq((1..=10_100).rev()));
    assert_eq!(csv_rows(&api.get("/bopws/tweets/export?d.docs.limit=7").body).len(), 7);
}
