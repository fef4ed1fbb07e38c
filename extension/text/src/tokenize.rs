//! Cuts posts and queries into the terms of the index.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use crate::chars::{is_emoji, is_mark, is_unspaced, run_end};
use crate::entities::{EntityKind, scan};
use crate::fold::fold_into;

/// Changes whenever some text would get other tokens, since indexes must then be rebuilt.
pub const TOKENIZER_VERSION: u32 = 1;

/// Words and parts each take the next position; hashtags and mentions take none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A Unicode (UAX 29) word of running text.
    Word,
    /// Searchable, but no "top word": a word inside a hashtag or mention, a link, an emoji, or one
    /// character of a script without spaces, so that a phrase of those is a substring search.
    Part,
    /// A whole hashtag. Its parts follow.
    Hashtag,
    /// A whole mention. Its parts follow.
    Mention,
}

/// Neither spelling has the leading `#` or `@`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Never empty, and without NUL.
    pub folded: &'a str,
    pub written: &'a str,
}

/// Calls `emit` with each token of `text`, in order.
pub fn tokenize(text: &str, emit: impl FnMut(Token<'_>)) {
    let mut tokenizer = Tokenizer::new(text, emit);
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        let start = at;
        let mut classes = 0;
        while let Some(&byte) = bytes.get(at)
            && CLASSES[usize::from(byte)] != SPACE
        {
            classes |= CLASSES[usize::from(byte)];
            at += 1;
        }
        match classes {
            0 => {}
            ALPHANUMERIC => tokenizer.emit_ascii(Kind::Word, start..at),
            _ if classes & (SIGN | NON_ASCII) == 0 => tokenizer.ascii_words(Kind::Word, start..at),
            _ => tokenizer.entities_and_words(start..at, classes & NON_ASCII == 0),
        }
        at += 1;
    }
}

const SPACE: u8 = 1;
const ALPHANUMERIC: u8 = 2;
const PUNCTUATION: u8 = 4;
/// Every hashtag, mention and link has one.
const SIGN: u8 = 8;
const NON_ASCII: u8 = 16;

static CLASSES: [u8; 256] = {
    let mut classes = [NON_ASCII; 256];
    let mut byte: u8 = 0;
    while byte.is_ascii() {
        classes[byte as usize] = match byte {
            b'#' | b'@' | b'.' => SIGN,
            _ if byte.is_ascii_alphanumeric() => ALPHANUMERIC,
            _ if byte.is_ascii_whitespace() => SPACE,
            _ => PUNCTUATION,
        };
        byte += 1;
    }
    classes
};

struct Tokenizer<'a, F> {
    text: &'a str,
    /// `text` with its ASCII in lower case: every ASCII token's folded form, at the same offsets.
    lowered: String,
    folded: String,
    emit: F,
}

impl<'a, F: FnMut(Token<'_>)> Tokenizer<'a, F> {
    fn new(text: &'a str, emit: F) -> Self {
        Self { text, lowered: text.to_ascii_lowercase(), folded: String::new(), emit }
    }

    fn entities_and_words(&mut self, chunk: Range<usize>, is_ascii: bool) {
        let words = |this: &mut Self, kind: Kind, range: Range<usize>| {
            if is_ascii || this.text[range.clone()].is_ascii() {
                this.ascii_words(kind, range);
            } else {
                this.unicode_words(kind, range);
            }
        };
        let mut done = chunk.start;
        for entity in scan(&self.text[chunk.clone()]) {
            let kind = match entity.kind {
                EntityKind::Hashtag => Kind::Hashtag,
                EntityKind::Mention => Kind::Mention,
                EntityKind::Link => Kind::Part,
                EntityKind::Cashtag => continue,
            };
            let body = chunk.start + entity.body.start..chunk.start + entity.body.end;
            words(self, Kind::Word, done..chunk.start + entity.start);
            done = body.end;
            self.emit_any(kind, body.clone());
            if kind != Kind::Part {
                words(self, Kind::Part, body);
            }
        }
        words(self, Kind::Word, done..chunk.end);
    }

    /// What UAX 29 comes to for ASCII.
    fn ascii_words(&mut self, kind: Kind, range: Range<usize>) {
        let bytes = &self.text.as_bytes()[..range.end];
        let mut at = range.start;
        while at < bytes.len() {
            let start = at;
            let mut is_word = false;
            while let Some(&byte) = bytes.get(at) {
                if CLASSES[usize::from(byte)] == ALPHANUMERIC {
                    is_word = true;
                } else if byte != b'_' && !(at > start && joins(&bytes[at - 1..])) {
                    break;
                }
                at += 1;
            }
            if is_word {
                self.emit_ascii(kind, start..at);
            }
            at += 1;
        }
    }

    fn unicode_words(&mut self, kind: Kind, range: Range<usize>) {
        let text = &self.text[..range.end];
        let mut at = range.start;
        while at < text.len() {
            let spaced_end = run_end(text, at, |c| !is_unspaced(c));
            for (offset, segment) in text[at..spaced_end].split_word_bound_indices() {
                let range = at + offset..at + offset + segment.len();
                if segment.starts_with(is_emoji) {
                    self.emit_any(Kind::Part, range);
                } else if segment.contains(|c: char| c.is_alphanumeric() && !is_mark(c)) {
                    self.emit_any(kind, range);
                }
            }
            let Some(unspaced) = text[spaced_end..].chars().next() else {
                break;
            };
            at = run_end(text, spaced_end + unspaced.len_utf8(), is_mark);
            self.emit_any(Kind::Part, spaced_end..at);
        }
    }

    fn emit_ascii(&mut self, kind: Kind, range: Range<usize>) {
        (self.emit)(Token {
            kind,
            folded: &self.lowered[range.clone()],
            written: &self.text[range],
        });
    }

    fn emit_any(&mut self, kind: Kind, range: Range<usize>) {
        let written = &self.text[range.clone()];
        if written.is_ascii() {
            return self.emit_ascii(kind, range);
        }
        fold_into(written, &mut self.folded);
        if !self.folded.is_empty() {
            (self.emit)(Token { kind, folded: &self.folded, written });
        }
    }
}

/// Whether the second byte holds its neighbours together, as in `don't` and `1,000`.
fn joins(bytes: &[u8]) -> bool {
    let both = |is: fn(&u8) -> bool| is(&bytes[0]) && bytes.get(2).is_some_and(is);
    matches!(bytes[1], b'\'' | b'.' | b':') && both(u8::is_ascii_alphabetic)
        || matches!(bytes[1], b'\'' | b'.' | b',' | b';') && both(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No chunks and no ASCII shortcuts.
    fn slow_tokens(text: &str) -> Vec<(Kind, String)> {
        let mut tokens = Vec::new();
        let mut slow = Tokenizer::new(text, |token: Token<'_>| {
            tokens.push((token.kind, crate::fold(token.written).into_owned()));
        });
        let mut done = 0;
        for entity in scan(text).filter(|entity| entity.kind != EntityKind::Cashtag) {
            slow.unicode_words(Kind::Word, done..entity.start);
            done = entity.body.end;
            match entity.kind {
                EntityKind::Hashtag => slow.emit_any(Kind::Hashtag, entity.body.clone()),
                EntityKind::Mention => slow.emit_any(Kind::Mention, entity.body.clone()),
                _ => {
                    slow.emit_any(Kind::Part, entity.body);
                    continue;
                }
            }
            slow.unicode_words(Kind::Part, entity.body);
        }
        slow.unicode_words(Kind::Word, done..text.len());
        tokens
    }

    #[test]
    fn shortcuts_give_what_a_plain_scan_gives() {
        let pieces: Vec<&str> =
            "a|Zb|RT|1|20|_|'|’|.|,|;|:|-|/|?|(|)|\"|#|＃|@|＠|$|&| | |\n|\0|é|ß|\
                                 Я|東|カ|ก|😀|👍🏽|…|.com|http://|https://t.co/|.みんな"
                .split('|')
                .collect();
        let mut random = fastrand::Rng::with_seed(29);
        for _ in 0..50_000 {
            let text: String =
                (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let mut tokens = Vec::new();
            tokenize(&text, |token| tokens.push((token.kind, token.folded.into())));
            assert_eq!(tokens, slow_tokens(&text), "{text:?}");

            let scanned = |kind: EntityKind| -> Vec<&str> {
                let entities = scan(&text).filter(|entity| entity.kind == kind);
                entities.map(|entity| &text[entity.body]).collect()
            };
            use crate::entities::{cashtags, hashtags, mentions, urls};
            assert_eq!(hashtags(&text), scanned(EntityKind::Hashtag), "{text:?}");
            assert_eq!(mentions(&text), scanned(EntityKind::Mention), "{text:?}");
            assert_eq!(cashtags(&text), scanned(EntityKind::Cashtag), "{text:?}");
            assert_eq!(urls(&text), scanned(EntityKind::Link), "{text:?}");
        }
    }
}
