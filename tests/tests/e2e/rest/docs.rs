//! The examples in the docs run, and give what the docs show.

use std::process::Command;

use serde_json::Value;
use starling_tests::{Sql, build_folder, repository};

use super::Api;

const POSTS: &str = "
    INSERT INTO social.posts (source, id, created_at, author, text, lang, sentiment, geom, geo_source)
    VALUES
        ('twitter', '1', '2022-05-01 12:00Z', 'ada', 'I love this #coffee, @grace', 'en', 0.9, ST_Point(-71.06, 42.36, 4326), 'exact'),
        ('twitter', '2', '2022-05-02 15:00Z', 'grace', 'Cold coffee again', 'en', -0.6, ST_Point(-74.2, 40.8, 4326), 'exact'),
        ('twitter', '3', '2022-05-03 08:00Z', 'ada', 'The best coffee is an #espresso', 'en', 0.6, NULL, NULL),
        ('twitter', '4', '2022-05-02 09:00Z', 'alan', 'Live music tonight', 'en', 0.3, ST_Point(-0.12, 51.5, 4326), 'exact'),
        ('twitter', '5', '2022-05-02 10:00Z', 'yuki', '東京の朝', 'ja', 0, ST_Point(139.7, 35.7, 4326), 'exact')";

/// The fenced blocks of a page, each with its language.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(language, code)| (language.to_owned(), code.to_owned())).collect()
}

/// The docs may leave out keys, write "…" for any value, and round to two decimals.
fn shows(shown: &Value, actual: &Value) -> bool {
    match (shown, actual) {
        (Value::String(text), _) if text == "…" => true,
        (Value::Object(shown), Value::Object(actual)) => shown
            .iter()
            .all(|(key, value)| actual.get(key).is_some_and(|actual| shows(value, actual))),
        (Value::Array(shown), Value::Array(actual)) => {
            shown.len() == actual.len() && shown.iter().zip(actual).all(|(a, b)| shows(a, b))
        }
        _ => match shown.as_f64().zip(actual.as_f64()) {
            Some((shown, actual)) => (shown - actual).abs() < 0.006,
            None => shown == actual,
        },
    }
}

#[test]
fn the_examples_run() {
    let mut api = Api::start(POSTS, &[]);
    let folder = tempfile::tempdir().unwrap();
    let (mut output, mut compared) = (String::new(), 0);
    let blocks = ["rest.md", "bop.md", "bi.md"].map(blocks).concat();
    for (position, (language, code)) in blocks.iter().enumerate() {
        match language.as_str() {
            "sh" => {
                let shows_error =
                    blocks.get(position + 1).is_some_and(|next| next.1.contains("\"status\": 4"));
                let curl =
                    if shows_error { "curl --noproxy '*' " } else { "curl --noproxy '*' --fail " };
                let script = code.replace("http://127.0.0.1:8080", &api.url).replace("curl ", curl);
                let path =
                    format!("{}:{}", build_folder().display(), std::env::var("PATH").unwrap());
                let mut shell = Command::new("sh");
                shell.args(["-ec", &script]).current_dir(&folder);
                let result = shell
                    .env("PATH", path)
                    .env("DATABASE_URL", api.database.url())
                    .output()
                    .unwrap();
                assert!(
                    result.status.success(),
                    "{code}{}",
                    String::from_utf8_lossy(&result.stderr)
                );
                output = String::from_utf8_lossy(&result.stdout).into_owned();
            }
            "json" => {
                let [shown, actual] =
                    [code, &output].map(|text| serde_json::from_str(text).unwrap());
                assert!(shows(&shown, &actual), "the docs show\n{code}but the answer is\n{output}");
                compared += 1;
            }
            "sql" => api.sql.run(code),
            _ => {}
        }
    }
    assert!(compared > 10);
}
