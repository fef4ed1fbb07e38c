//! Tokens and entities of posts as people write them.

use starling_text::entities::{cashtags, hashtags, mentions, urls};
use starling_text::{Kind, tokenize};

/// Words bare, parts in brackets, hashtags and mentions with their sign.
fn shown(text: &str) -> String {
    let mut tokens = Vec::new();
    tokenize(text, |token| {
        let folded = token.folded;
        tokens.push(match token.kind {
            Kind::Word => folded.to_owned(),
            Kind::Part => format!("[{folded}]"),
            Kind::Hashtag => format!("#{folded}"),
            Kind::Mention => format!("@{folded}"),
        });
    });
    tokens.join(" ")
}

#[test]
fn running_text_is_cut_by_unicode_rules() {
    assert_eq!(
        shown("Don’t pay $1,000.50 for CAFÉ-au-lait… really?!"),
        "don't pay 1,000.50 for cafe au lait really"
    );
}

#[test]
fn entities_are_searchable_whole_and_by_their_words() {
    assert_eq!(
        shown("RT @Ann_B: #Café! https://t.co/AbC1, ok"),
        "rt @ann_b [ann_b] #cafe [cafe] [https://t.co/abc1] ok"
    );
}

#[test]
fn scripts_without_spaces_give_a_token_a_character() {
    assert_eq!(shown("東京でﾊﾟﾝ2個"), "[東] [京] [で] [パ] [ン] 2 [個]");
    assert_eq!(shown("#東京 ที่นี่"), "#東京 [東] [京] [ที่] [นี่]");
}

#[test]
fn each_emoji_is_a_token_whatever_its_style() {
    assert_eq!(shown("yes👍🏽❤️🇫🇷🇩🇪"), "yes [👍] [❤] [🇫🇷] [🇩🇪]");
}

#[test]
fn entities_come_as_written_and_not_from_inside_links() {
    let text = "#One @Two $TRI example.com/#four https://example.org/@five me@example.com #6";
    assert_eq!(hashtags(text), ["One"]);
    assert_eq!(mentions(text), ["Two"]);
    assert_eq!(cashtags(text), ["TRI"]);
    assert_eq!(urls(text), ["example.com/#four", "https://example.org/@five"]);
}

#[test]
fn any_text_gives_well_formed_tokens() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..12))
            .map(|_| match random.u8(..4) {
                0 => random.char('\0'..='\x7f'),
                1 => random.choice(['#', '@', '.', '\0', 'a', '\u{200d}']).unwrap(),
                2 => random.char('\u{80}'..='\u{3100}'),
                _ => random.char('\u{fb00}'..='\u{1faff}'),
            })
            .collect();
        tokenize(&text, |token| {
            assert!(!token.folded.is_empty() && !token.folded.contains('\0'), "{text:?}");
            assert_eq!(token.folded, starling_text::fold(token.written), "{text:?}");
        });
    }
}
