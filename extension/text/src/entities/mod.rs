//! Hashtags, mentions, links and cashtags, by the rules of Twitter's `twitter-text`.
//!
//! No entity spans ASCII white space, so the text is cut there into chunks, and only chunks with a
//! tell-tale byte are scanned. Where two entities overlap, the earlier one wins: the `#top` of
//! `example.com/#top` is no hashtag.

mod link;
mod tags;

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntityKind {
    Hashtag,
    Mention,
    Cashtag,
    Link,
}

#[derive(Debug)]
pub(crate) struct Entity {
    pub kind: EntityKind,
    /// Where it starts, with its `#`, `@` or `$`.
    pub start: usize,
    /// Where it lies, without that sign.
    pub body: Range<usize>,
}

/// The first byte of the full-width `＃` and `＠`.
const FULL_WIDTH_LEAD: u8 = 0xef;

/// Hashtags as written, in order, without `#`.
pub fn hashtags(text: &str) -> Vec<&str> {
    extract(text, EntityKind::Hashtag, [b'#', FULL_WIDTH_LEAD])
}

/// Mentioned names as written, in order, without `@`.
pub fn mentions(text: &str) -> Vec<&str> {
    extract(text, EntityKind::Mention, [b'@', FULL_WIDTH_LEAD])
}

/// Links as written, in order, with or without a scheme.
pub fn urls(text: &str) -> Vec<&str> {
    extract(text, EntityKind::Link, [b'.'; 2])
}

/// Ticker symbols as written, in order, without `$`.
pub fn cashtags(text: &str) -> Vec<&str> {
    extract(text, EntityKind::Cashtag, [b'$'; 2])
}

fn extract(text: &str, kind: EntityKind, telltales: [u8; 2]) -> Vec<&str> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(offset) = memchr::memchr2(telltales[0], telltales[1], &bytes[end..]) {
        let hit = end + offset;
        let start = bytes[..hit].iter().rposition(u8::is_ascii_whitespace);
        let length = bytes[hit..].iter().position(u8::is_ascii_whitespace);
        end = length.map_or(bytes.len(), |length| hit + length);
        let chunk = &text[start.map_or(0, |space| space + 1)..end];
        let wanted = scan(chunk).filter(|entity| entity.kind == kind);
        found.extend(wanted.map(|entity| &chunk[entity.body]));
    }
    found
}

/// Every entity of `text`, in order.
pub(crate) fn scan(text: &str) -> impl Iterator<Item = Entity> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while let Some(c) = text[at..].chars().next() {
            let start = at;
            at += c.len_utf8();
            let (kind, body_start, end) = match c {
                '#' | '＃' => (EntityKind::Hashtag, at, tags::hashtag_end(text, start, at)),
                '@' | '＠' => (EntityKind::Mention, at, tags::mention_end(text, start, at)),
                '$' => (EntityKind::Cashtag, at, tags::cashtag_end(text, start, at)),
                _ if link::is_latin(c) => (EntityKind::Link, start, link::end(text, start)),
                _ => continue,
            };
            if let Some(end) = end {
                at = end;
                let body = body_start..end;
                return Some(Entity { kind, start, body });
            }
            if kind == EntityKind::Link {
                // No link starts in the middle of a word.
                at = crate::chars::run_end(text, at, link::is_latin);
            }
        }
        None
    })
}
