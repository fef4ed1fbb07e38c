//! Heatmaps, tiles and regions, as GDAL reads them.

use serde_json::Value;
use starling_tests::Sql;

use super::{Api, column, gdal_rows, sorted};

/// The posts that PostGIS finds in a shape that GDAL wrote.
fn posts_in(api: &mut Api, wkt: &str, condition: &str) -> String {
    api.count(&format!("{condition} AND ST_Covers('SRID=4326;{wkt}', geom)")).to_string()
}

#[test]
fn each_geojson_cell_counts_the_posts_in_its_polygon() {
    let mut api = Api::with_random_posts();
    let file = api.get("/v1/heatmap?q=tea&level=4&format=geojson").expect(200);
    let cells = gdal_rows("cells.geojson", &file.body, &["-select", "count"]);
    for cell in &cells {
        assert_eq!(cell[1], posts_in(&mut api, &cell[0], "text ~ 'tea'"));
    }
    let grid = api.json("/v1/heatmap?q=tea&level=4");
    let counts: Vec<i64> = serde_json::from_value(grid["count"].clone()).unwrap();
    assert_eq!(counts.len(), cells.len());
    assert_eq!(counts.iter().sum::<i64>(), api.count("text ~ 'tea' AND geom IS NOT NULL"));
}

#[test]
fn tiles_put_each_count_where_its_cell_is() {
    let mut api = Api::with_random_posts();
    let template = api.json("/v1/tiles.json?q=tea&detail=2")["tiles"][0].take();
    let template = template.as_str().unwrap().strip_prefix(&api.url).unwrap();
    let target = template.replace("{z}/{x}/{y}", "8/77/95");
    let tile = api.get(&target).expect(200);

    let cells =
        gdal_rows("8-77-95.pbf", &tile.body, &["-t_srs", "EPSG:4326", "-select", "count,positive"]);
    assert_eq!(cells.len(), 16);
    for cell in &cells {
        let in_cell = format!(
            "text ~ 'tea' AND starling.grid_cell(geom, 10)
                = starling.grid_cell(ST_Centroid('SRID=4326;{}'::geometry), 10)",
            &cell[0]
        );
        assert_eq!(cell[1], api.count(&in_cell).to_string());
        assert_eq!(cell[2], api.count(&format!("{in_cell} AND sentiment >= 0.25")).to_string());
    }
    api.get_with(&target, &[("if-none-match", tile.header("etag").unwrap())]).expect(304);
    api.get("/v1/tiles/8/77/95.mvt?q=absent").expect(204);
    api.get("/v1/tiles/8/77/95.mvt?bbox=0,0,1,1").expect(204);
}

#[test]
fn regions_have_counts_names_and_shapes() {
    let mut api = Api::with_random_posts();
    assert_eq!(column(&api.json("/v1/layers"), "layer"), ["countries"]);
    let counts = api.json("/v1/regions?layer=countries&q=tea");
    let expected = api.sql.rows(
        "SELECT code, name, count(*) FROM social.posts p
         JOIN starling.regions ON layer || '/' || code = ANY (p.regions)
         WHERE text ~ 'tea' GROUP BY 1, 2",
    );
    let [codes, names, counts] = ["region", "name", "count"].map(|key| column(&counts, key));
    let lines =
        (0..codes.len()).map(|row| format!("{}|{}|{}", codes[row], names[row], counts[row]));
    assert!(expected.len() > 5);
    assert_eq!(sorted(lines.collect()), sorted(expected));

    let shapes = api.get("/v1/layers/countries?bbox=-100,35,-99,36").expect(200);
    let shapes = gdal_rows("shapes.geojson", &shapes.body, &["-select", "region"]);
    assert_eq!(shapes.iter().map(|shape| &shape[1]).collect::<Vec<_>>(), ["US"]);
    let [simple, exact] = ["", "?tolerance=0"]
        .map(|query| api.get(&format!("/v1/layers/countries{query}")).expect(200));
    assert!(simple.body.len() < exact.body.len());
    assert_eq!(
        api.json("/v1/layers/countries?bbox=-45,30,-44,31")["features"],
        Value::Array(vec![])
    );
}
