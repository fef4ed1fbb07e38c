//! One spelling for the many ways of writing a word.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// Removes differences of case, Unicode form, accent and skin tone.
///
/// Marks that make a different letter stay: those of Thai, the Indic scripts and kana, and the
/// Cyrillic й, ї and ў.
pub fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        let mut folded = String::with_capacity(text.len());
        fold_into(text, &mut folded);
        Cow::Owned(folded)
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Borrowed(text)
    }
}

/// Replaces the contents of `folded`.
pub(crate) fn fold_into(text: &str, folded: &mut String) {
    folded.clear();
    for c in text.chars() {
        match fold_common(c) {
            Some(plain) => folded.push(plain),
            None => return fold_by_unicode_tables(text, folded),
        }
    }
}

/// The commonest characters fold without a look at Unicode's tables.
fn fold_common(c: char) -> Option<char> {
    match c {
        '\0'..='\x7f' => Some(c.to_ascii_lowercase()),
        '’' => Some('\''),
        '\u{1f3fb}'..='\u{1f3ff}' => None,
        'а'..='я' | 'ا'..='غ' | 'ف'..='ي' | 'ก'..='า' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' => {
            Some(c)
        }
        '\u{4e00}'..='\u{9fff}' | '가'..='힣' | '\u{1f300}'..='\u{1faff}' => Some(c),
        _ => None,
    }
}

fn fold_by_unicode_tables(text: &str, folded: &mut String) {
    folded.clear();
    for c in text.nfkd().flat_map(char::to_lowercase) {
        match c {
            '\u{306}' if folded.ends_with(['и', 'у']) => folded.push(c),
            '\u{308}' if folded.ends_with('і') => folded.push(c),
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' => folded.push('d'),
            'ħ' => folded.push('h'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            '’' | '‘' | 'ʼ' => folded.push('\''),
            _ if is_decoration(c) => {}
            _ => folded.push(c),
        }
    }
    if !unicode_normalization::is_nfc(folded) {
        *folded = folded.nfc().collect();
    }
}

fn is_decoration(c: char) -> bool {
    matches!(c,
        '\u{300}'..='\u{36f}' // accents
        | '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}' | '\u{5c2}' | '\u{5c7}' // Hebrew points
        | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' // Arabic stretching and vowel signs
        | '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}' | '\u{feff}' // invisible
        | '\u{20e3}' | '\u{fe00}'..='\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}' // emoji styles
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_agrees_with_the_tables_and_folding_twice_changes_nothing() {
        let mut slow = String::new();
        for c in '\0'..='\u{1ffff}' {
            let text = format!("a{c}");
            fold_by_unicode_tables(&text, &mut slow);
            assert_eq!(fold(&text), slow, "{c:?}");
            assert_eq!(fold(&slow), slow, "{c:?}");
        }
    }

    #[test]
    fn spellings_of_one_word_meet() {
        for (written, folded) in [
            ("CAFÉ", "cafe"),
            ("cafe\u{301}", "cafe"),
            ("Straße", "strasse"),
            ("İSTANBUL", "istanbul"),
            ("ΚΑΦΈΣ", "καφεσ"),
            ("καφές", "καφεσ"),
            ("Ёлка", "елка"),
            ("Ｔｏｋｙｏ", "tokyo"),
            ("𝐁𝐨𝐥𝐝", "bold"),
            ("ﾊﾟﾝ", "パン"),
            ("don’t", "don't"),
            ("👍🏽", "👍"),
        ] {
            assert_eq!(fold(written), folded);
        }
    }

    #[test]
    fn marks_that_make_letters_stay() {
        for word in ["мой", "україна", "がっこう", "ที่", "हिंदी", "한국"]
        {
            assert_eq!(fold(word), word);
        }
    }
}
