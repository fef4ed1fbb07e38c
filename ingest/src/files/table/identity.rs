//! Gives each row a source and an id that no other post shares.
//!
//! A table's ids cannot be taken on trust: spreadsheets round them, and many tables just count
//! their rows. Where they fail, the id is made from the row's content, the same on every import.

use std::hash::{BuildHasher, RandomState};

use super::columns::Field;
use super::layout::Layout;
use crate::formats::clean::digest;
use crate::post::{Post, Source, TWITTER};

/// Spreadsheets keep so many digits of a number.
const KEPT_DIGITS: usize = 15;
const REMEMBERED_IDS: usize = 1 << 16;

pub const ROUNDED_NOTE: &str = "its ids were rounded, probably by a spreadsheet, so such rows get \
    ids made from their content, which no deletion or other copy of the post will match; export \
    the ids as text if you can";

pub struct Identity {
    /// The source of rows that do not look like tweets.
    fallback: Source,
    all_rounded: bool,
    /// Counts rows when they have no times: equal ones may then be different posts.
    undated_rows: Option<u64>,
    /// Hashes of recent ids that may have been rounded, each with a hash of its post.
    recent: Vec<(u64, u64)>,
    hasher: RandomState,
    pub met_rounded: bool,
}

impl Identity {
    /// `ids` and `first_text` are those of the first rows.
    pub fn new(ids: &[&str], first_text: &str, layout: &Layout) -> Self {
        let ids: Vec<_> = ids.iter().map(|id| digits_of(id)).collect();
        let long: Vec<_> = ids.iter().filter(|id| is_long(id)).collect();
        let zeroed = long.iter().filter(|id| id[KEPT_DIGITS..].bytes().all(|b| b == b'0')).count();
        let fallback = if ids.iter().any(|id| matches!(*id, "0" | "1")) {
            // Another file's row 1 is another post.
            format!("file-{:08x}", digest([first_text]) as u32).into()
        } else if layout.holds_tweets {
            TWITTER
        } else {
            "file".into()
        };
        Self {
            fallback,
            all_rounded: zeroed >= 2 && zeroed == long.len(),
            undated_rows: (!layout.columns.has(Field::Time)).then_some(0),
            recent: Vec::new(),
            hasher: RandomState::new(),
            met_rounded: false,
        }
    }

    /// Fills in the post's `id`, and its `source` unless it has one.
    pub fn assign(&mut self, cell: &str, post: &mut Post) {
        let id = digits_of(cell);
        let exponent = in_exponent_form(id);
        if post.source.is_empty() {
            post.source = if is_long(id) || exponent { TWITTER } else { self.fallback.clone() };
        }
        let rounded = exponent || is_long(id) && (self.all_rounded || self.collides(id, post));
        self.met_rounded |= rounded;
        post.id = if rounded || id.is_empty() { self.content_id(post) } else { id.to_owned() };
    }

    fn content_id(&mut self, post: &Post) -> String {
        let point = post.location.map_or(String::new(), |at| format!("{} {}", at.lon, at.lat));
        let time = match &mut self.undated_rows {
            Some(rows) => {
                *rows += 1;
                format!("row {rows}")
            }
            None => post.created_at.timestamp_micros().to_string(),
        };
        format!(
            "h{:032x}",
            digest([&time, post.author.as_deref().unwrap_or(""), &point, &post.text])
        )
    }

    /// Whether a different post came with this id a short while ago. Ids that round to the same
    /// number are from the same millisecond, so their rows lie close together.
    fn collides(&mut self, id: &str, post: &Post) -> bool {
        // Rounding to 15 or 17 digits leaves a zero, and rounding to a float clears the low bits.
        let Some(number) = id.parse::<u64>().ok().filter(|n| n % 10 == 0 || *n as f64 as u64 == *n)
        else {
            return false;
        };
        self.recent.resize(REMEMBERED_IDS, (0, 0));
        let content = self.hasher.hash_one((&post.author, &post.text));
        let slot = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - REMEMBERED_IDS.ilog2());
        let slot = &mut self.recent[slot as usize];
        if slot.0 != number {
            *slot = (number, content);
        }
        slot.1 != content
    }
}

/// Without what pandas adds to a number, and what people add to keep a spreadsheet off it.
pub fn digits_of(id: &str) -> &str {
    let bare = id.trim_start_matches(['\'', '=', '"', 'x']).trim_end_matches(['\'', '"']);
    let bare = bare.strip_suffix(".0").unwrap_or(bare);
    if !bare.is_empty() && bare.bytes().all(|byte| byte.is_ascii_digit()) { bare } else { id }
}

/// Whether the id has the length of a tweet's, which is more than a spreadsheet keeps.
fn is_long(id: &str) -> bool {
    (KEPT_DIGITS + 2..=19).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit())
}

fn in_exponent_form(id: &str) -> bool {
    id.split_once(['e', 'E']).is_some_and(|(mantissa, exponent)| {
        (mantissa.contains(['.', ',']) || exponent.starts_with('+'))
            && id.replace(',', ".").parse::<f64>().is_ok()
    })
}
