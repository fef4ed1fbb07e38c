//! The word lists under `data/`.

use std::sync::LazyLock;

use foldhash::HashSet;

static STOP_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| words(include_str!("../data/stop-words.txt")).collect());
static TOP_LEVEL_DOMAINS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| words(include_str!("../data/tlds.txt")).collect());

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_ascii_whitespace)
}

/// Whether a [folded](crate::fold) word is too common to be a "top word".
pub fn is_stop_word(folded: &str) -> bool {
    STOP_WORDS.contains(folded)
}

pub(crate) fn is_top_level_domain(name: &str) -> bool {
    TOP_LEVEL_DOMAINS.contains(name) || TOP_LEVEL_DOMAINS.contains(name.to_lowercase().as_str())
}

#[cfg(test)]
mod tests {
    #[test]
    fn stop_words_are_listed_in_folded_form() {
        for word in super::STOP_WORDS.iter() {
            assert_eq!(crate::fold(word), *word);
        }
    }
}
