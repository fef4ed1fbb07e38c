use std::collections::HashMap;

use super::*;

fn generate(rows: u64, seed: u64, readable: bool) -> Vec<csv::StringRecord> {
    let end = "2026-04-01T00:00:00Z".parse().unwrap();
    let mut csv = Vec::new();
    Corpus { rows, seed, days: 90, end, readable }.write_csv(&mut csv).unwrap();
    csv::Reader::from_reader(&csv[..]).records().map(Result::unwrap).collect()
}

/// How often each value occurs, commonest first.
fn counts<'a>(values: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let mut counts = HashMap::<_, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    let mut counts: Vec<_> = counts.into_values().collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts
}

#[test]
fn the_seed_decides_the_posts_and_they_are_in_order_within_the_span() {
    for readable in [false, true] {
        let posts = generate(2000, 1, readable);
        assert_eq!(posts, generate(2000, 1, readable));
        assert_ne!(posts, generate(2000, 2, readable));
        assert!(posts.is_sorted_by(|a, b| a[0] < b[0] && a[1] <= b[1]));
        assert!(
            posts[0][1].starts_with("2026-01-01T") && posts[1999][1].starts_with("2026-03-31T")
        );
        assert!(posts.iter().all(|post| !post[6].contains('{')));
    }
}

/// The reference corpus draws from wordfreq's full word lists and has the same other laws.
#[test]
fn the_skew_is_that_of_a_reference_corpus() {
    let posts = generate(100_000, 1, false);
    let tokens = || posts.iter().flat_map(|post| post[6].split(' '));
    let words = counts(tokens().filter(|token| token.chars().all(char::is_alphabetic)));
    let hashtags = counts(tokens().filter(|token| token.starts_with('#')));
    let authors = counts(posts.iter().map(|post| &post[4]));
    let degree = |value: &str| value.parse::<f64>().unwrap().floor();
    let cells: Vec<_> =
        posts.iter().map(|post| format!("{} {}", degree(&post[2]), degree(&post[3]))).collect();
    let cells = counts(cells.iter().map(String::as_str));
    let top = |counts: &[usize], n: usize| counts[..n].iter().sum::<usize>();

    for (what, ours, reference) in [
        ("distinct words", words.len(), 97_259),
        ("uses of the top 10 words", top(&words, 10), 231_713),
        ("uses of the top 1,000 words", top(&words, 1000), 793_363),
        ("distinct hashtags", hashtags.len(), 23_892),
        ("uses of the top 10 hashtags", top(&hashtags, 10), 7_147),
        ("distinct authors", authors.len(), 9_836),
        ("posts of the top 100 authors", top(&authors, 100), 17_848),
        ("cells of one degree", cells.len(), 2_497),
        ("posts in the top 50 cells", top(&cells, 50), 34_977),
        ("bytes of text", posts.iter().map(|post| post[6].len()).sum(), 8_719_133),
    ] {
        assert!(ours.abs_diff(reference) * 10 < reference, "{what}: {ours}, not about {reference}");
    }
}
