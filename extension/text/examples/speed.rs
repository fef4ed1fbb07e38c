//! Posts a second on one core, for each step of text enrichment.
//!
//! `cargo run --release -p starling-text --example speed < posts.txt`, a post a line.

use std::hint::black_box;
use std::time::{Duration, Instant};

use starling_text::{entities, sentiment, tokenize};

fn main() -> std::io::Result<()> {
    let posts: Vec<String> = std::io::stdin().lines().collect::<Result<_, _>>()?;
    measure("hashtags", &posts, entities::hashtags);
    measure("mentions", &posts, entities::mentions);
    measure("urls", &posts, entities::urls);
    measure("tokenize", &posts, |post| tokenize(post, |token| _ = black_box(token)));
    measure("sentiment", &posts, |post| sentiment::score(post, None));
    Ok(())
}

fn measure<'a, T>(name: &str, posts: &'a [String], step: impl Fn(&'a str) -> T) {
    let start = Instant::now();
    let mut done = 0;
    while start.elapsed() < Duration::from_millis(500) {
        for post in posts {
            black_box(step(post));
        }
        done += posts.len();
    }
    println!("{name:10} {:>10.0} posts/s", done as f64 / start.elapsed().as_secs_f64());
}
