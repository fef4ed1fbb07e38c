//! `/v1/export` and `starling export`.

use serde_json::{Value, json};
use starling_tests::Sql;

use super::{Api, column, csv_rows, gdal_rows, sorted};

fn lines(text: &str) -> Value {
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

#[test]
fn every_format_holds_the_same_posts() {
    let mut api = Api::with_random_posts();
    let posts = lines(&api.get("/v1/export?q=tea&format=jsonl").text());
    let page = api.json("/v1/posts?q=tea&limit=10000");
    assert_eq!(column(&posts, "created_at"), column(&page["posts"], "created_at"));
    for key in ["id", "author", "text", "sentiment", "hashtags", "regions"] {
        assert_eq!(sorted(column(&posts, key)), sorted(column(&page["posts"], key)), "{key}");
    }

    let csv = csv_rows(&api.get("/v1/export?q=tea").body);
    assert_eq!(csv.iter().map(|row| &row[4]).collect::<Vec<_>>(), column(&posts, "text"));

    let geojson = api.get("/v1/export?q=tea&format=geojson");
    let features = gdal_rows("posts.geojson", &geojson.body, &["-select", "id"]);
    assert_eq!(features.iter().map(|row| &row[1]).collect::<Vec<_>>(), column(&posts, "id"));
    let located = features.iter().find(|row| !row[0].is_empty()).unwrap();
    let same =
        format!("id = '{}' AND ST_DWithin(geom, 'SRID=4326;{}', 1e-9)", &located[1], &located[0]);
    assert_eq!(api.count(&same), 1);
    let bare = api.json("/v1/export?q=tea&format=geojson&ids_only=true&limit=1")["features"].take();
    let key = json!({"source": "twitter", "id": posts[0]["id"]});
    assert_eq!(bare, json!([{"type": "Feature", "geometry": null, "properties": key}]));

    let folder = tempfile::tempdir().unwrap();
    for format in ["csv", "jsonl", "geojson", "parquet"] {
        let path = folder.path().join(format!("posts.{format}"));
        api.database.starling(&["export", "tea", "--output"]).arg(&path).succeeds();
        let served = api.get(&format!("/v1/export?q=tea&format={format}")).expect(200);
        assert!(std::fs::read(path).unwrap() == served.body, "{format}");
    }
}

#[test]
fn a_sample_depends_on_its_seed_alone() {
    let mut api = Api::with_random_posts();
    let draw = |api: &Api, parameters: &str| {
        let posts =
            lines(&api.get(&format!("/v1/export?format=jsonl&{parameters}")).expect(200).text());
        assert!(column(&posts, "created_at").is_sorted_by(|a, b| a >= b));
        column(&posts, "id")
    };
    let first = draw(&api, "sample=300&seed=7");
    assert_eq!(first.len(), 300);
    let early =
        api.count(&format!("created_at < '2022-03-21Z' AND id = ANY ('{{{}}}')", first.join(",")));
    assert!((110..190).contains(&early), "{early} of 300 are from the first half");
    assert_ne!(draw(&api, "sample=300&seed=8"), first);
    api.sql.run("UPDATE social.posts SET lang = 'fr' WHERE id LIKE '%1'");
    assert_eq!(draw(&api, "sample=300&seed=7"), first);
    assert_eq!(draw(&api, "sample=5000").len(), 3000);
}

#[test]
fn pseudonyms_hide_people_and_keep_who_talks_to_whom() {
    let api = Api::start(
        "INSERT INTO social.posts (source, id, created_at, author, text) VALUES
            ('mastodon', 'https://example.org/@Secret1/1', '2022-01-02Z', 'Secret1', 'hi @secret2 https://t.co/secret'),
            ('twitter', '2', '2022-01-01Z', 'Secret2', 'mail secret@example.org, @SECRET1')",
        &[],
    );
    let export = |parameters: &str| api.get(&format!("/v1/export?{parameters}")).expect(200).text();
    for format in ["csv", "jsonl", "geojson", "parquet"] {
        let file = export(&format!("format={format}&pseudonymise=true"));
        assert!(file.contains("user_") && !file.to_lowercase().contains("secret"), "{file}");
    }
    let posts = lines(&export("format=jsonl&pseudonymise=true"));
    assert_eq!(posts[0]["mentions"], json!([posts[1]["author"]]));
    assert!(column(&posts, "text")[1].ends_with(&format!(", @{}", column(&posts, "author")[0])));
    assert_ne!(export("pseudonymise=true"), export("pseudonymise=true"));
    let by_command =
        api.database.starling(&["export"]).env("STARLING_PSEUDONYM_KEY", "k").succeeds();
    assert_eq!(by_command.stdout, export("pseudonym_key=k"));
}

#[test]
fn a_failed_export_leaves_the_old_file() {
    let database = starling_tests::Database::migrated();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("posts.csv");
    std::fs::write(&path, "earlier").unwrap();
    let failure = database.starling(&["export", "tea (", "-o"]).arg(&path).fails();
    assert!(failure.stderr.contains("invalid query at character"), "{}", failure.stderr);
    let failure = database.starling(&["export", "-o"]).arg(path.with_extension("xlsx")).fails();
    assert!(failure.stderr.contains("--format"), "{}", failure.stderr);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "earlier");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
