//! twitter-text's conformance suite, read in place from the sample data.

use std::path::Path;

use starling_text::entities::{cashtags, hashtags, mentions, urls};
use yaml_rust2::{Yaml, YamlLoader};

/// Checks every case of a file and returns how many there were, or `None` without the file.
fn check(file: &str) -> Option<usize> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/conformance");
    let Ok(yaml) = std::fs::read_to_string(folder.join(file)) else {
        eprintln!("skipped: no {file} in {}", folder.display());
        return None;
    };
    let suite = YamlLoader::load_from_str(&yaml).unwrap().remove(0);
    let mut checked = 0;
    for (section, cases) in suite["tests"].as_hash().unwrap() {
        let (extract, key): (fn(&str) -> Vec<&str>, &str) = match section.as_str().unwrap() {
            // Whom a post replies to is a field of the post, not an entity.
            "replies" => continue,
            name if name.starts_with("mentions") => (mentions, "screen_name"),
            name if name.starts_with("hashtags") => (hashtags, "hashtag"),
            name if name.starts_with("cashtags") => (cashtags, "cashtag"),
            _ => (urls, "url"),
        };
        for case in cases.as_vec().unwrap() {
            let expected: Vec<&str> = (case["expected"].as_vec().unwrap().iter())
                .map(|item: &Yaml| item.as_str().or(item[key].as_str()).unwrap())
                .collect();
            let found = extract(case["text"].as_str().unwrap());
            assert_eq!(found, expected, "{:?}", case["description"]);
            checked += 1;
        }
    }
    Some(checked)
}

#[test]
fn entities_are_those_of_twitter_text() {
    assert!(check("extract.yml").is_none_or(|cases| cases == 225));
}

#[test]
fn every_top_level_domain_makes_a_link() {
    assert!(check("tlds.yml").is_none_or(|cases| cases == 1574));
}
