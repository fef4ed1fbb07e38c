//! Entities, words and sentiment of any text.

use pgrx::IntoDatum;
use starling_text::sentiment::{Label, MODEL_VERSION, score};
use starling_text::{Kind, entities, tokenize};

use crate::pg::call::{Call, Reply, export};
use crate::pg::value::{text_array_datum, text_datum};

export!(hashtags, mentions, urls, cashtags, words, sentiment, sentiment_label, sentiment_model);

fn extract(call: &Call, find: fn(&str) -> Vec<&str>) -> Reply {
    Ok(call.text(0).map(|text| text_array_datum(&find(&text))))
}

fn hashtags(call: &Call) -> Reply {
    extract(call, entities::hashtags)
}

fn mentions(call: &Call) -> Reply {
    extract(call, entities::mentions)
}

fn urls(call: &Call) -> Reply {
    extract(call, entities::urls)
}

fn cashtags(call: &Call) -> Reply {
    extract(call, entities::cashtags)
}

fn words(call: &Call) -> Reply {
    Ok(call.text(0).map(|text| {
        let mut words = Vec::new();
        tokenize(&text, |token| {
            words.extend(
                matches!(token.kind, Kind::Word | Kind::Part).then(|| token.folded.to_owned()),
            )
        });
        text_array_datum(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }))
}

fn score_of(call: &Call) -> Option<f32> {
    score(&call.text(0)?, call.text(1).as_deref())
}

fn sentiment(call: &Call) -> Reply {
    Ok(score_of(call).into_datum())
}

fn sentiment_label(call: &Call) -> Reply {
    Ok(score_of(call).map(|score| text_datum(Label::of(score).as_str())))
}

fn sentiment_model(_: &Call) -> Reply {
    Ok(Some(text_datum(MODEL_VERSION)))
}
