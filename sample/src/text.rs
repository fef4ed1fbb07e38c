//! What a post says.

use fastrand::Rng;

use crate::distribution::power_law;
use crate::language::Language;

const HASHTAGS: u64 = 200_000;

/// Words drawn at their natural frequencies: nonsense, but it loads an index as real posts do.
pub fn push_word_salad(random: &mut Rng, language: &Language, text: &mut String) {
    for position in 0..random.u8(4..22) {
        if position > 0 {
            text.push(' ');
        }
        language.push_word(language.draw_rank(random), text);
    }
}

pub fn push_hashtags(random: &mut Rng, english: &Language, text: &mut String) {
    for _ in 0..hashtag_count(random) {
        text.push_str(" #");
        let rank = power_law(random, HASHTAGS, 1.0, 5.0) as usize;
        english.push_word(english.common.len() + rank, text);
    }
}

/// A sentence about a topic, with hashtags.
pub fn push_sentence(random: &mut Rng, language: &Language, city: &str, text: &mut String) {
    let topics = language.topics.len() as u64;
    let draw_topic =
        |random: &mut Rng| language.topics[power_law(random, topics, 1.0, 5.0) as usize];
    let sentence =
        std::iter::repeat_with(|| language.sentences[random.usize(..language.sentences.len())])
            .find(|sentence| !(city.is_empty() && sentence.contains("{city}")))
            .unwrap_or_default();
    let mut topic = draw_topic(random);
    text.push_str(&sentence.replace("{topic}", topic).replace("{city}", city));
    for _ in 0..hashtag_count(random) {
        let hashtag = format!(" #{topic}");
        if !text.contains(&hashtag) {
            text.push_str(&hashtag);
        }
        topic = draw_topic(random);
    }
}

fn hashtag_count(random: &mut Rng) -> u8 {
    match random.u8(..100) {
        0..60 => 0,
        60..82 => 1,
        82..93 => 2,
        _ => 3,
    }
}
