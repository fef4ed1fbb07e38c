//! Replaces what names a person with keyed hashes, so that equal names stay equal.

use std::ops::Range;

use hmac::{Hmac, Mac};
use sha2::Sha256;
use starling_text::entities;

use crate::post::Post;

const AT_SIGNS: [char; 2] = ['@', '＠'];

pub struct Pseudonyms(Hmac<Sha256>);

impl Pseudonyms {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    pub fn random() -> Result<Self, getrandom::Error> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)?;
        Ok(Self::new(&key))
    }

    pub fn apply(&self, post: &mut Post) {
        // An id can be looked up, and those of Bluesky and Mastodon spell out the account.
        post.id = self.hash("post", &post.id);
        for name in post.author.iter_mut().chain(&mut post.mentions) {
            *name = self.user(name);
        }
        post.text = post.text.as_deref().map(|text| self.text(text));
    }

    fn hash(&self, kind: &str, value: &str) -> String {
        let digest = self.0.clone().chain_update(kind).chain_update(value).finalize().into_bytes();
        format!("{kind}_{digest:.20x}")
    }

    fn user(&self, name: &str) -> String {
        self.hash("user", &name.trim_start_matches(AT_SIGNS).to_lowercase())
    }

    fn text(&self, text: &str) -> String {
        let links = links(text).map(|span| (span, true));
        let mut spans: Vec<_> = links.chain(names(text).map(|span| (span, false))).collect();
        spans.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        let (mut replaced, mut done) = (String::new(), 0);
        for (span, is_link) in spans {
            // Where two overlap, one pseudonym stands for both.
            if span.start >= done {
                replaced.push_str(&text[done..span.start]);
                let found = &text[span.clone()];
                let pseudonym = match is_link {
                    true => self.hash("link", found),
                    false => format!("@{}", self.user(found)),
                };
                replaced.push_str(&pseudonym);
            }
            done = done.max(span.end);
        }
        replaced + &text[done..]
    }
}

fn span_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// Also those that are cut short or have no known top-level domain, which `entities` passes over.
fn links(text: &str) -> impl Iterator<Item = Range<usize>> {
    let with_scheme =
        text.split(|character: char| !character.is_ascii_graphic()).filter_map(|word| {
            let scheme = word[..word.find("://")?].trim_end_matches(char::is_alphabetic).len();
            Some(word[scheme..].trim_end_matches(['.', ',', '!', '?', ':', ';', ')', '"', '\'']))
        });
    entities::urls(text).into_iter().chain(with_scheme).map(move |link| span_of(link, text))
}

/// Whatever an at sign makes a name: `@ada`, `@ada.example.org`, `@ada@example.org` and
/// `ada@example.org`. This is wider than Twitter's rule, since a miss would be a leak.
fn names(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let in_name = move |character: char| is_word(character) || ".-+@＠".contains(character);
    text.split(move |character| !in_name(character)).flat_map(move |run| {
        let run = run.trim_end_matches(|character| !is_word(character));
        let run = run.trim_start_matches(['.', '-', '+']);
        let after_at_sign = run.rsplit_once(AT_SIGNS).map_or("", |(_, rest)| rest);
        let has_domain = after_at_sign.rsplit_once('.').is_some_and(|(name, ending)| {
            !name.ends_with('.')
                && ending.len() > 1
                && ending.bytes().all(|byte| byte.is_ascii_alphabetic())
        });
        if has_domain {
            return vec![span_of(run, text)];
        }
        let handles = run.match_indices(AT_SIGNS).filter_map(|(at, sign)| {
            let rest = &run[at + sign.len()..];
            let length = rest.find(|character| !is_word(character)).unwrap_or(rest.len());
            (length > 0).then(|| span_of(&run[at..at + sign.len() + length], text))
        });
        handles.collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_gets_its_authors_pseudonym() {
        let pseudonyms = Pseudonyms::new(b"key");
        let ada = pseudonyms.user("ada");
        assert_eq!(
            pseudonyms.text("RT@Ada: tea @ 5 with ＠ADA...ok, .@ada's"),
            format!("RT@{ada}: tea @ 5 with @{ada}...ok, .@{ada}'s")
        );
        assert_ne!(Pseudonyms::new(b"other").user("ada"), ada);
    }

    #[test]
    fn no_name_or_link_is_left() {
        for text in [
            "hi @secret.bsky.social!",
            "hi @secret@secret.example",
            "hi @a@secret",
            "write to secret.name+x@secret.org.",
            "見てhttps://example.com/@secret/1です",
            "cut short https://secret…",
            "(http://10.0.0.1/secret)",
            "www.secret.com/secret",
        ] {
            let replaced = Pseudonyms::new(b"key").text(text);
            assert!(!replaced.contains("secret"), "{replaced}");
        }
    }

    #[test]
    fn any_text_can_be_pseudonymised() {
        let pieces = ["@", "＠", ".", "a", "com", "://", "http", " ", "é", "日", "-", "/", ")"];
        let (mut random, pseudonyms) = (fastrand::Rng::with_seed(3), Pseudonyms::new(b"key"));
        for _ in 0..5_000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(!pseudonyms.text(&text).contains("@a"), "{text}");
        }
    }
}
