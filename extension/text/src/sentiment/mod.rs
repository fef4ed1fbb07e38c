//! How negative or positive a post is. `docs/sentiment.md` is the model card.
//!
//! The submodules are public for the trainer's sake.

pub mod features;
pub mod language;
pub mod model;
pub mod terms;

use model::Model;

/// The embedded model, made by `starling-train`.
pub static MODEL: Model = bytemuck::must_cast(*include_bytes!("../../data/sentiment.bin"));

/// Names the model that [`score`] uses; stored beside each score.
pub const MODEL_VERSION: &str = MODEL.version();

/// From -1 to 1 in steps of 0.01, or `None` for a language that the model cannot judge.
///
/// `lang` is the post's language tag, if it has one.
pub fn score(text: &str, lang: Option<&str>) -> Option<f32> {
    MODEL.score(text, lang)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Negative,
    Neutral,
    Positive,
}

impl Label {
    /// Scores this far from zero, or farther, are not neutral.
    pub const THRESHOLD: f32 = 0.25;

    pub fn of(score: f32) -> Self {
        if score <= -Self::THRESHOLD {
            Self::Negative
        } else if score >= Self::THRESHOLD {
            Self::Positive
        } else {
            Self::Neutral
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Negative => "negative",
            Self::Neutral => "neutral",
            Self::Positive => "positive",
        }
    }
}
