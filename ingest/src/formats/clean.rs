//! The last step of every decoder: what leaves here can be stored as it is.

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::{Reason, time};
use crate::post::{Event, Post};

/// Ids and names go into B-trees, whose entries hold about 2,700 bytes.
const MAX_KEY_BYTES: usize = 1000;
/// Facebook allows the longest posts: 63,206 characters.
const MAX_TEXT_BYTES: usize = 256 << 10;

pub fn events(mut events: Vec<Event>) -> Vec<Event> {
    for each in &mut events {
        if let Err(reason) = event(each) {
            *each = Event::Reject(reason.to_string());
        }
    }
    events
}

pub fn event(event: &mut Event) -> Result<(), Reason> {
    let (source, id) = match event {
        Event::Post(each) | Event::Edit(each) => {
            post(each)?;
            (&each.source, &mut each.id)
        }
        Event::Delete { source, id } | Event::ScrubGeo { source, author_id: id, .. } => {
            (&*source, id)
        }
        Event::Hide { source, id, at } | Event::RemoveAuthor { source, author_id: id, at } => {
            time::in_range(*at)?;
            (&*source, id)
        }
        Event::Skip(text) => {
            if text.contains('\0') {
                remove_nul(text.to_mut());
            }
            return Ok(());
        }
        Event::Reject(text) => {
            remove_nul(text);
            return Ok(());
        }
    };
    key("the source", source)?;
    key("the id", id)
}

fn post(post: &mut Post) -> Result<(), Reason> {
    time::in_range(post.created_at)?;
    post.edited_at.map(time::in_range).transpose()?;
    if post.text.len() > MAX_TEXT_BYTES {
        return Err(Reason::new(format!("the text is longer than {} KiB", MAX_TEXT_BYTES >> 10)));
    }
    remove_nul(&mut post.text);
    for name in [&mut post.author, &mut post.author_id, &mut post.alias] {
        name.iter_mut().for_each(remove_nul);
        name.take_if(|name| name.is_empty());
        name.as_deref().map(|name| key("the name", name)).transpose()?;
    }
    // Or one author would count as two, by how an accent was typed.
    if let Some(name) = post.author.as_mut().filter(|name| !name.is_ascii()) {
        *name = name.nfc().collect();
    }
    post.lang = post.lang.take().and_then(language);
    post.regions.iter().try_for_each(|region| key("the region", region))?;
    if let Some(sentiment) = &post.sentiment {
        key("the sentiment model", &sentiment.model)?;
        if !(-1.0..=1.0).contains(&sentiment.score) {
            return Err(Reason::new("the sentiment is not between -1 and 1"));
        }
    }
    post.location.iter().try_for_each(|at| super::location::in_range(at.lon, at.lat))
}

fn key(what: &str, key: &str) -> Result<(), Reason> {
    if key.is_empty() {
        Err(Reason::new(format!("{what} is empty")))
    } else if key.len() > MAX_KEY_BYTES {
        Err(Reason::about(what, key, &format!("is longer than {MAX_KEY_BYTES} bytes")))
    } else if key.contains('\0') {
        Err(Reason::about(what, key, "holds a NUL"))
    } else {
        Ok(())
    }
}

/// PostgreSQL's text cannot hold NUL.
pub fn remove_nul(text: &mut String) {
    if memchr::memchr(0, text.as_bytes()).is_some() {
        text.retain(|c| c != '\0');
    }
}

/// `pt` from `pt-BR`, and today's codes for the two that Twitter kept from 1988.
fn language(mut tag: String) -> Option<String> {
    if !tag.is_ascii() {
        tag = starling_text::fold(&tag).into_owned();
    }
    tag.drain(..tag.len() - tag.trim_start().len());
    tag.truncate(tag.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tag.len()));
    tag.make_ascii_lowercase();
    match tag.as_str() {
        "und" => None,
        "in" => Some("id".into()),
        "iw" => Some("he".into()),
        _ => (2..=16).contains(&tag.len()).then_some(tag),
    }
}

/// Undoes the three escapes that Twitter applies. Any other entity is as the author typed it.
pub fn unescape_tweet(text: String) -> String {
    if memchr::memchr(b'&', text.as_bytes()).is_none() {
        return text;
    }
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// The text of HTML.
pub fn html_text(html: &str) -> String {
    // The library ends a line at `<br>` and `</p>` only, which would join the words of two blocks.
    const BLOCKS: [&str; 12] =
        ["blockquote", "div", "h1", "h2", "h3", "h4", "h5", "h6", "li", "pre", "td", "th"];
    let mut with_breaks = String::with_capacity(html.len());
    for piece in html.split_inclusive('>') {
        with_breaks.push_str(piece);
        let closed = piece.rsplit_once("</").and_then(|(_, tag)| tag.strip_suffix('>'));
        if closed.is_some_and(|tag| BLOCKS.iter().any(|block| block.eq_ignore_ascii_case(tag))) {
            with_breaks.push_str("<br>");
        }
    }
    mail_parser::decoders::html::html_to_text(&with_breaks)
}

/// The first `chars` characters, for a message.
pub fn excerpt(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// An identity for content that comes without one. Stored ids depend on it never changing.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u128 {
    let hash = parts
        .into_iter()
        .fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0]));
    hash.finalize()[..16].iter().fold(0, |number, byte| number << 8 | u128::from(*byte))
}
