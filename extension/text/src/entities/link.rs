//! Where a link ends.

use crate::chars::{char_before, is_latin_accent, run_end};
use crate::word_lists::is_top_level_domain;

// DNS's limits, which also keep the scan linear.
const MAX_LABEL_CHARS: usize = 63;
const MAX_HOST_BYTES: usize = 1024;
/// The longest top-level domain outside the Latin script.
const MAX_FOREIGN_TLD_CHARS: usize = 12;
const MAX_SHORT_LINK_SLUG: usize = 40;

pub(super) fn is_latin(c: char) -> bool {
    c.is_ascii_alphanumeric() || is_latin_accent(c)
}

/// The end of the link that starts at `start`, if one does.
pub(super) fn end(text: &str, start: usize) -> Option<usize> {
    let before = char_before(text, start).unwrap_or(' ');
    if before.is_ascii_alphanumeric() || matches!(before, '@' | '＠' | '#' | '＃' | '$') {
        return None;
    }
    let host_end = match after(text, start, "https://").or_else(|| after(text, start, "http://")) {
        Some(host) => match after(text, host, "t.co/") {
            Some(slug) => return short_link_end(text, slug),
            None => host_end(text, host, is_international)?,
        },
        None if matches!(before, '-' | '_' | '.' | '/') => return None,
        // Without a scheme, Japanese or Thai text that touches the link is not part of it.
        None => host_end(text, start, is_latin)?,
    };
    Some(query_end(text, path_end(text, port_end(text, host_end))))
}

/// The position after `expected`, if that stands at `at` in any case.
fn after(text: &str, at: usize, expected: &str) -> Option<usize> {
    let end = at + expected.len();
    let found = text.as_bytes().get(at..end)?;
    found.eq_ignore_ascii_case(expected.as_bytes()).then_some(end)
}

/// Twitter's own links have no punctuation in their path, so any that follows is the author's.
fn short_link_end(text: &str, slug: usize) -> Option<usize> {
    let end = run_end(text, slug, |c| c.is_ascii_alphanumeric());
    (end - slug <= MAX_SHORT_LINK_SLUG).then(|| query_end(text, end))
}

fn is_international(c: char) -> bool {
    let is_invisible = c.is_whitespace()
        || c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    c.is_ascii_alphanumeric() || !c.is_ascii() && !is_invisible
}

/// The end of the longest run of labels that finishes in a top-level domain.
fn host_end(text: &str, start: usize, is_letter: fn(char) -> bool) -> Option<usize> {
    let window = &text[..text.floor_char_boundary(start + MAX_HOST_BYTES)];
    let mut longest = None;
    let mut at = start;
    loop {
        let end = run_end(window, at, |c| is_letter(c) || c == '-' || c == '_');
        let label = &text[at..end];
        if text[end..].starts_with('@') && label.is_ascii() {
            return None; // The first half of an e-mail address.
        }
        if !window[end..].starts_with('.') || !is_label(label) {
            return longest;
        }
        at = end + 1;
        if !label.contains('_') {
            longest = top_level_domain_end(text, at).or(longest);
        }
    }
}

fn is_label(label: &str) -> bool {
    (1..=MAX_LABEL_CHARS).contains(&label.chars().count())
        && !label.starts_with(['-', '_'])
        && !label.ends_with(['-', '_'])
        && (label.is_ascii() || after(label, 0, "xn--").is_none())
}

fn top_level_domain_end(text: &str, start: usize) -> Option<usize> {
    if let Some(code) = after(text, start, "xn--") {
        let end = run_end(text, code, |c| c.is_ascii_alphanumeric() || c == '-');
        return (end > code).then_some(end);
    }
    let ends_here = |&end: &usize| {
        !text[end..].starts_with(|c: char| c.is_ascii_alphanumeric() || "@+-".contains(c))
            && is_top_level_domain(&text[start..end])
    };
    if text[start..].starts_with(is_latin) {
        return Some(run_end(text, start, is_latin)).filter(ends_here);
    }
    // Nothing need part `.みんな` from the sentence that goes on after it.
    text[start..]
        .char_indices()
        .take_while(|(_, c)| !c.is_ascii())
        .take(MAX_FOREIGN_TLD_CHARS)
        .map(|(offset, c)| start + offset + c.len_utf8())
        .filter(ends_here)
        .last()
}

fn port_end(text: &str, start: usize) -> usize {
    after(text, start, ":")
        .map(|digits| run_end(text, digits, |c| c.is_ascii_digit()))
        .filter(|&end| end > start + 1)
        .unwrap_or(start)
}

/// Brackets belong to a path only in pairs, and a sentence's punctuation only in its middle.
fn path_end(text: &str, start: usize) -> usize {
    if !text[start..].starts_with('/') {
        return start;
    }
    let mut end = start;
    let mut depth = 0;
    for (offset, c) in text[start..].char_indices() {
        let may_be_last = match c {
            '(' if depth < 2 => {
                depth += 1;
                false
            }
            ')' if depth > 0 => {
                depth -= 1;
                true
            }
            '+' | '-' | '=' | '_' | '#' | '/' | '\u{400}'..='\u{4ff}' => true,
            _ if is_latin(c) => true,
            _ if "!*';:,.$%[]–~@|&".contains(c) => false,
            _ => break,
        };
        if may_be_last && depth == 0 {
            end = start + offset + c.len_utf8();
        }
    }
    end
}

fn query_end(text: &str, start: usize) -> usize {
    if !text[start..].starts_with('?') {
        return start;
    }
    let may_be_last = |c: char| c.is_ascii_alphanumeric() || "-_&=#/".contains(c);
    let end = run_end(text, start, |c| may_be_last(c) || "!?*'@();:+$%[].,~|".contains(c));
    start + text[start..end].trim_end_matches(|c| !may_be_last(c)).len()
}
