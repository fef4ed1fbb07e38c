//! The query language, and the rows of a segment that a query matches.

mod lexer;
mod matching;
mod parser;

use starling_text::sentiment::Label;

use crate::segment::{Field, label_prefix};

/// A folded term, or the beginning of some.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub text: String,
    pub is_prefix: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Query {
    All,
    Term(Field, Pattern),
    /// Two or more words in a row.
    Phrase(Vec<Pattern>),
    Sentiment(Label),
    /// The rows that have a point.
    Located,
    Not(Box<Query>),
    And(Vec<Query>),
    Or(Vec<Query>),
}

impl Query {
    /// The rows of one author, in any case.
    pub fn author(name: &str) -> Query {
        Query::Term(Field::Author, Pattern { text: label_prefix(name), is_prefix: true })
    }

    /// Calls `visit` with each part that is not made of others, and whether it is negated.
    pub fn for_each_leaf<'a>(&'a self, negated: bool, visit: &mut impl FnMut(&'a Query, bool)) {
        match self {
            Query::Not(inner) => inner.for_each_leaf(!negated, visit),
            Query::And(parts) | Query::Or(parts) => {
                parts.iter().for_each(|part| part.for_each_leaf(negated, visit))
            }
            leaf => visit(leaf, negated),
        }
    }

    /// The distinct whole words that a matching row scores for.
    pub(crate) fn scoring_words(&self) -> Vec<String> {
        let mut words = Vec::new();
        self.for_each_leaf(false, &mut |leaf, negated| {
            let patterns = match leaf {
                _ if negated => &[],
                Query::Term(Field::Word | Field::Hashtag | Field::Mention, pattern) => {
                    std::slice::from_ref(pattern)
                }
                Query::Phrase(patterns) => patterns.as_slice(),
                _ => &[],
            };
            words.extend(
                patterns
                    .iter()
                    .filter(|pattern| !pattern.is_prefix)
                    .map(|pattern| pattern.text.clone()),
            );
        });
        words.sort_unstable();
        words.dedup();
        words
    }
}
