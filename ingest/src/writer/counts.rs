//! What became of the records.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

/// How many dead letters are quoted, so that a person sees the cause without looking them up.
const EXAMPLES: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub stored: u64,
    pub duplicate: u64,
    pub edited: u64,
    /// Deletes, location scrubs and account removals, whether or not they found a post.
    pub notices: u64,
    /// Stored posts that a notice removed.
    pub deleted: u64,
    /// By what they were.
    pub skipped: BTreeMap<Cow<'static, str>, u64>,
    pub rejected: u64,
    /// The origin and reason of the first few rejected records.
    pub examples: Vec<String>,
}

impl Counts {
    pub fn skip(&mut self, what: Cow<'static, str>) {
        *self.skipped.entry(what).or_default() += 1;
    }

    pub fn reject(&mut self, origin: impl fmt::Display, reason: impl fmt::Display) {
        self.rejected += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(format!("{origin}: {reason}"));
        }
    }

    pub fn add(&mut self, other: Self) {
        self.stored += other.stored;
        self.duplicate += other.duplicate;
        self.edited += other.edited;
        self.notices += other.notices;
        self.deleted += other.deleted;
        self.rejected += other.rejected;
        for (what, count) in other.skipped {
            *self.skipped.entry(what).or_default() += count;
        }
        self.examples.extend(other.examples);
        self.examples.truncate(EXAMPLES);
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { stored, duplicate, rejected, .. } = self;
        let skipped: u64 = self.skipped.values().sum();
        write!(
            f,
            "{stored} stored, {duplicate} duplicate, {skipped} skipped, {rejected} rejected"
        )?;
        [(self.edited, "edited"), (self.notices, "notices applied"), (self.deleted, "deleted")]
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}
