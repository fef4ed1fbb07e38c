//! Where a hashtag, mention or cashtag ends. Its sign lies at `sign..body`.

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

use crate::chars::{char_before, is_latin_accent, run_end};

fn is_hashtag_letter(c: char) -> bool {
    use GeneralCategory::*;
    if c.is_ascii() {
        return c.is_ascii_alphabetic();
    }
    matches!(
        c.general_category(),
        UppercaseLetter
            | LowercaseLetter
            | TitlecaseLetter
            | ModifierLetter
            | OtherLetter
            | NonspacingMark
            | SpacingMark
            | EnclosingMark
    )
}

fn is_hashtag_char(c: char) -> bool {
    if c.is_ascii() {
        return is_name_char(c);
    }
    // Joiners and punctuation that some scripts write inside words.
    const IN_WORDS: &str = "\u{200c}\u{200d}\u{a67e}\u{5be}\u{5f3}\u{5f4}\u{ff5e}\u{301c}\u{309b}\
                            \u{309c}\u{30a0}\u{30fb}\u{3003}\u{f0b}\u{f0c}\u{b7}";
    is_hashtag_letter(c)
        || c.general_category() == GeneralCategory::DecimalNumber
        || IN_WORDS.contains(c)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn hashtag_end(text: &str, sign: usize, body: usize) -> Option<usize> {
    let follows_word = char_before(text, sign)
        .is_some_and(|c| c == '&' || is_hashtag_char(c) && !matches!(c, '\u{fe0e}' | '\u{fe0f}'));
    let is_keycap = text[body..].starts_with(['\u{fe0f}', '\u{20e3}']);
    if follows_word || is_keycap {
        return None;
    }
    let end = run_end(text, body, is_hashtag_char);
    let rest = &text[end..];
    let runs_on = rest.starts_with(['#', '＃']) || rest.starts_with("://");
    (!runs_on && text[body..end].contains(is_hashtag_letter)).then_some(end)
}

pub(super) fn mention_end(text: &str, sign: usize, body: usize) -> Option<usize> {
    let follows_word =
        char_before(text, sign).is_some_and(|c| is_name_char(c) || "!#$%&*@＠".contains(c));
    if follows_word && !ends_with_retweet_mark(&text[..sign]) {
        return None;
    }
    let end = run_end(text, body, is_name_char);
    let rest = &text[end..];
    let runs_on = rest.starts_with(|c| c == '@' || c == '＠' || is_latin_accent(c))
        || rest.starts_with("://");
    (end > body && !runs_on).then_some(end)
}

/// `RT@name` is a mention, where `art@name` is an address.
fn ends_with_retweet_mark(text: &str) -> bool {
    text.strip_suffix(['t', 'T'])
        .and_then(|text| text.strip_suffix(['r', 'R']))
        .is_some_and(|text| !text.ends_with(|c| is_name_char(c) || "+~.-".contains(c)))
}

pub(super) fn cashtag_end(text: &str, sign: usize, body: usize) -> Option<usize> {
    if !char_before(text, sign).is_none_or(char::is_whitespace) {
        return None;
    }
    let letters_end = |from: usize, most: usize| {
        let end = run_end(text, from, |c| c.is_ascii_alphabetic());
        let stops = |c: char| c.is_whitespace() || c.is_ascii_punctuation();
        ((1..=most).contains(&(end - from)) && text[end..].chars().next().is_none_or(stops))
            .then_some(end)
    };
    let symbol_end = letters_end(body, 6)?;
    if text[symbol_end..].starts_with(['.', '_']) {
        return letters_end(symbol_end + 1, 2).or(Some(symbol_end));
    }
    Some(symbol_end)
}
