//! What commands print about their work.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use starling_ingest::files::Progress;
use starling_ingest::writer::Counts;

/// A line on standard error that is rewritten on a terminal, and repeated now and then in a log.
pub struct ProgressLine {
    on_terminal: bool,
    started: Instant,
    shown: Instant,
}

impl ProgressLine {
    pub fn start() -> Self {
        let now = Instant::now();
        Self { on_terminal: std::io::stderr().is_terminal(), started: now, shown: now }
    }

    pub fn show(&mut self, bytes: &Progress, posts: u64) {
        let every = Duration::from_millis(if self.on_terminal { 200 } else { 10_000 });
        if self.shown.elapsed() < every {
            return;
        }
        self.shown = Instant::now();
        let read = match (100 * bytes.bytes_read()).checked_div(bytes.bytes_total()) {
            Some(percent) => format!("{}%", percent.min(100)),
            None => format!("{} MB", bytes.bytes_read() / 1_000_000),
        };
        let rate = posts as f64 / self.started.elapsed().as_secs_f64();
        self.clear();
        let end = if self.on_terminal { "" } else { "\n" };
        eprint!("{read} read, {posts} posts, {rate:.0} a second{end}");
    }

    pub fn say(&self, message: impl std::fmt::Display) {
        self.clear();
        eprintln!("{message}");
    }

    pub fn clear(&self) {
        if self.on_terminal {
            eprint!("\r\x1b[K");
        }
    }
}

/// Says on standard error what was skipped, and why the first records were rejected.
pub fn details(counts: &Counts) {
    for (what, count) in &counts.skipped {
        eprintln!("skipped {count}: {what}");
    }
    for example in &counts.examples {
        eprintln!("rejected {example}");
    }
}

/// The last words of a command that writes to PostgreSQL.
pub fn stored(counts: &Counts) {
    details(counts);
    if counts.rejected > 0 {
        eprintln!("`starling dead-letters` lists the rejected records.");
    }
    println!("{counts}");
}

/// The last words of a command that writes to Kafka.
pub fn published(counts: &Counts) {
    details(counts);
    let skipped: u64 = counts.skipped.values().sum();
    println!("{} published, {skipped} skipped, {} rejected", counts.stored, counts.rejected);
}
