//! Posts a second on one core for each step of enrichment, in the crates and through SQL.
//!
//! Usage: `enrich-bench [FILE…]`: files to import, or else generated posts. It prints Markdown.

use std::hint::black_box;
use std::time::{Duration, Instant};

use starling_tests::{Database, Sql, starling};
use starling_text::{entities, sentiment, tokenize};

const GENERATED_POSTS: &str = "100000";
const LEAST_TIME: Duration = Duration::from_secs(1);

/// A text and its language.
type Post<'a> = (&'a str, Option<&'a str>);
type Step = fn(&Post<'_>);

const STEPS: [(&str, Option<Step>); 7] = [
    ("hashtags(text)", Some(|post| _ = black_box(entities::hashtags(post.0)))),
    ("mentions(text)", Some(|post| _ = black_box(entities::mentions(post.0)))),
    ("urls(text)", Some(|post| _ = black_box(entities::urls(post.0)))),
    ("words(text)", Some(|post| tokenize(post.0, |token| _ = black_box(token)))),
    ("sentiment(text)", Some(|post| _ = black_box(sentiment::score(post.0, None)))),
    ("sentiment(text, lang)", Some(|post| _ = black_box(sentiment::score(post.0, post.1)))),
    ("regions_at(geom)", None),
];

fn main() -> anyhow::Result<()> {
    let database = Database::migrated();
    let files: Vec<String> = std::env::args().skip(1).collect();
    if files.is_empty() {
        let posts = starling(&["generate", GENERATED_POSTS]).succeeds().stdout;
        database.starling(&["import", "-"]).stdin(posts).succeeds();
    } else {
        database.starling(&["import"]).args(&files).succeeds();
    }
    let mut client = database.connect();
    client.run(
        "CREATE TABLE sample AS SELECT text, lang, geom FROM social.posts WHERE geom IS NOT NULL;
         SET max_parallel_workers_per_gather = 0",
    );
    let rows = client.query("SELECT text, lang FROM sample", &[])?;
    let posts: Vec<Post<'_>> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();

    println!("| Step, over {} posts | In Rust | Through SQL |\n|---|--:|--:|", posts.len());
    for (call, step) in STEPS {
        let in_rust = step.map(|step| rate(posts.len(), || posts.iter().for_each(step)));
        let query = format!("SELECT count(starling.{call}) FROM sample");
        let in_sql = rate(posts.len(), || client.run(&query));
        println!("| `{call}` | {} | {in_sql} |", in_rust.unwrap_or_default());
    }
    Ok(())
}

/// Items a second, after one round to warm up.
fn rate(items: usize, mut round: impl FnMut()) -> String {
    round();
    let (start, mut done) = (Instant::now(), 0);
    while start.elapsed() < LEAST_TIME {
        round();
        done += items;
    }
    format!("{:.0}", done as f64 / start.elapsed().as_secs_f64())
}
