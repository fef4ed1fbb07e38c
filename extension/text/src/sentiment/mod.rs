//! How negative or positive a post is.

/// Names the model that [`score`] uses; stored beside each score.
pub const MODEL_VERSION: &str = "none";

/// From -1 to 1 in steps of 0.01, or `None` for a language that the model cannot judge.
///
/// No model is embedded yet, so no language can be judged.
pub fn score(_text: &str, _lang: Option<&str>) -> Option<f32> {
    None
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
