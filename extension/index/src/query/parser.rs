//! Turns query text into a [`Query`]. `NOT` binds tightest, then `AND` (written or not), then `OR`.

use std::iter::Peekable;
use std::vec::IntoIter;

use starling_text::sentiment::Label;
use starling_text::{Kind, fold, tokenize};

use super::lexer::{Placed, Token, fail, lex};
use super::{Pattern, Query};
use crate::segment::{Field, label_prefix, region_prefix};
use crate::{Error, Result};

const MAX_BYTES: usize = 16 << 10;
const MAX_CLAUSES: usize = 1024;
const MAX_DEPTH: usize = 32;
const MAX_PREFIXES: usize = 32;

/// What a term is looked up in.
#[derive(Clone, Copy)]
enum Scope {
    Text,
    Label(Field),
    Region,
    Sentiment,
    Geo,
}

impl Query {
    /// Blank text matches every row.
    pub fn parse(text: &str) -> Result<Query> {
        if text.len() > MAX_BYTES {
            return Err(too_many(MAX_BYTES, "bytes"));
        }
        if text.trim().is_empty() {
            return Ok(Query::All);
        }
        let tokens = lex(text)?.into_iter().peekable();
        let mut parser = Parser { tokens, end: text.chars().count() + 1, clauses: 0, prefixes: 0 };
        let query = parser.any_of(Scope::Text, 0)?;
        match (parser.tokens.next(), query) {
            (Some((position, _)), _) => fail(position, "this bracket closes nothing"),
            (None, None) => fail(1, "there is no word to search for"),
            (None, Some(query)) => Ok(query),
        }
    }
}

fn too_many(limit: usize, what: &str) -> Error {
    Error::Limit(format!("invalid query: it has more than {limit} {what}"))
}

/// Its methods give `None` for mere punctuation, which is passed over as it is in posts.
struct Parser {
    tokens: Peekable<IntoIter<Placed>>,
    end: usize,
    clauses: usize,
    prefixes: usize,
}

impl Parser {
    fn take(&mut self, token: &Token) -> bool {
        self.tokens.next_if(|(_, next)| next == token).is_some()
    }

    fn any_of(&mut self, scope: Scope, depth: usize) -> Result<Option<Query>> {
        let mut parts = Vec::from_iter(self.all_of(scope, depth)?);
        while self.take(&Token::Or) {
            parts.extend(self.all_of(scope, depth)?);
        }
        Ok(join(parts, Query::Or))
    }

    fn all_of(&mut self, scope: Scope, depth: usize) -> Result<Option<Query>> {
        let mut parts = Vec::from_iter(self.clause(scope, depth)?);
        while self.take(&Token::And)
            || !matches!(self.tokens.peek(), None | Some((_, Token::Or | Token::Close)))
        {
            parts.extend(self.clause(scope, depth)?);
        }
        Ok(join(parts, Query::And))
    }

    fn clause(&mut self, scope: Scope, depth: usize) -> Result<Option<Query>> {
        if depth > MAX_DEPTH {
            return Err(too_many(MAX_DEPTH, "levels of nesting"));
        }
        let Some((position, token)) = self.tokens.next() else {
            return fail(self.end, "a term is missing at the end");
        };
        match token {
            Token::Not => Ok(self.clause(scope, depth + 1)?.map(|inner| Query::Not(inner.into()))),
            Token::Open => {
                let inner = self.any_of(scope, depth + 1)?;
                if self.take(&Token::Close) {
                    Ok(inner)
                } else {
                    fail(position, "this bracket is never closed")
                }
            }
            Token::Field(name) => self.clause(scope_named(&name, position)?, depth + 1),
            Token::Text { text, is_prefix, is_quoted } => {
                let term = term(scope, &text, is_prefix, is_quoted, position)?;
                self.prefixes += usize::from(is_prefix);
                self.clauses +=
                    if let Some(Query::Phrase(words)) = &term { words.len() } else { 1 };
                match (self.clauses > MAX_CLAUSES, self.prefixes > MAX_PREFIXES) {
                    (true, _) => Err(too_many(MAX_CLAUSES, "terms")),
                    (_, true) => Err(too_many(MAX_PREFIXES, "prefixes")),
                    _ => Ok(term),
                }
            }
            Token::And | Token::Or | Token::Close => {
                fail(position, "a term is missing before this")
            }
        }
    }
}

fn join(mut parts: Vec<Query>, operator: fn(Vec<Query>) -> Query) -> Option<Query> {
    if parts.len() > 1 { Some(operator(parts)) } else { parts.pop() }
}

fn scope_named(name: &str, position: usize) -> Result<Scope> {
    Ok(match name {
        "text" => Scope::Text,
        "from" => Scope::Label(Field::Author),
        "lang" => Scope::Label(Field::Lang),
        "source" => Scope::Label(Field::Source),
        "region" => Scope::Region,
        "sentiment" => Scope::Sentiment,
        "geo" => Scope::Geo,
        _ => {
            let fields = "from, lang, source, region, sentiment and geo";
            return fail(
                position,
                format!(
                    "\"{name}\" is not a field; the fields are {fields}, and quotes make it text"
                ),
            );
        }
    })
}

fn term(
    scope: Scope,
    text: &str,
    is_prefix: bool,
    is_quoted: bool,
    position: usize,
) -> Result<Option<Query>> {
    let labelled = |field, mut text: String| {
        // Without its closing NUL, the prefix of one label's spellings is that of longer labels too.
        text.truncate(text.len() - usize::from(is_prefix));
        Query::Term(field, Pattern { text, is_prefix: true })
    };
    Ok(Some(match (scope, fold(text).as_ref()) {
        (Scope::Text, "") if is_prefix => Query::All,
        (Scope::Text, _) => return Ok(words(text, is_prefix)),
        (Scope::Label(Field::Author), _) if !is_quoted => {
            labelled(Field::Author, label_prefix(text.strip_prefix('@').unwrap_or(text)))
        }
        (Scope::Label(field), _) => labelled(field, label_prefix(text)),
        (Scope::Region, _) if is_prefix && text.contains('/') => {
            return fail(position, "a prefix applies to a region's code alone, without its layer");
        }
        (Scope::Region, _) => labelled(Field::Region, region_prefix(text)),
        (Scope::Sentiment, "positive" | "pos") => Query::Sentiment(Label::Positive),
        (Scope::Sentiment, "negative" | "neg") => Query::Sentiment(Label::Negative),
        (Scope::Sentiment, "neutral") => Query::Sentiment(Label::Neutral),
        (Scope::Sentiment, _) => {
            return fail(position, "sentiment is positive, neutral or negative");
        }
        (Scope::Geo, "any") => Query::Located,
        (Scope::Geo, "none") => Query::Not(Query::Located.into()),
        (Scope::Geo, "exact" | "place" | "unknown") => {
            labelled(Field::GeoSource, label_prefix(text))
        }
        (Scope::Geo, _) => return fail(position, "geo is exact, place, unknown, any or none"),
    }))
}

/// Text is cut up as a post is, so that whatever splits into several words is a phrase.
fn words(text: &str, is_prefix: bool) -> Option<Query> {
    let pattern = |text: &str| Pattern { text: text.into(), is_prefix: false };
    let (mut entities, mut words) = (Vec::new(), Vec::new());
    tokenize(text, |token| match token.kind {
        Kind::Word | Kind::Part => words.push(pattern(token.folded)),
        Kind::Hashtag => {
            entities.push((Field::Hashtag, token.written.len(), pattern(token.folded)))
        }
        Kind::Mention => {
            entities.push((Field::Mention, token.written.len(), pattern(token.folded)))
        }
    });
    let filled = text.trim_matches(|c: char| !c.is_alphanumeric());
    if let [(field, written_len, entity)] = entities.as_slice()
        && filled.len() <= *written_len
    {
        return Some(Query::Term(*field, Pattern { text: entity.text.clone(), is_prefix }));
    }
    words.last_mut()?.is_prefix = is_prefix;
    if words.len() > 1 {
        Some(Query::Phrase(words))
    } else {
        words.pop().map(|word| Query::Term(Field::Word, word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_mean_the_same() {
        for (written, plain) in [
            ("a AND b && +c", "a b c"),
            ("a b || c", "(a b) OR c"),
            ("a NOT b !c", "a -b -c"),
            ("CAFÉ & tea - time", "cafe tea time"),
            ("“new york” covid-19", "\"new york\" \"covid 19\""),
            ("FROM:(@Ann OR bo)", "from:ann OR from:\"bo\""),
            ("text:#Tag, 12:30", "#tag \"12 30\""),
            ("*:*", " "),
            ("a\\*b \\OR", "\"a b\" or"),
        ] {
            assert_eq!(Query::parse(written).unwrap(), Query::parse(plain).unwrap(), "{written}");
        }
        assert_ne!(Query::parse("#tag").unwrap(), Query::parse("tag").unwrap());
    }

    #[test]
    fn errors_point_at_the_spot() {
        for (query, expected) in [
            ("é (b", 3),
            ("a)", 2),
            ("a \"b", 3),
            ("a OR", 5),
            ("a OR OR b", 6),
            ("a to:b", 3),
            ("a*b", 2),
            ("ab~2", 3),
        ] {
            assert!(
                matches!(Query::parse(query), Err(Error::Syntax { position, .. }) if position == expected),
                "{query}: {:?}",
                Query::parse(query)
            );
        }
    }

    #[test]
    fn oversized_queries_are_refused() {
        for query in [
            "(".repeat(9000),
            "-".repeat(9000),
            "a ".repeat(1025),
            "a* ".repeat(33),
            "a".repeat(20_000),
        ] {
            assert!(matches!(Query::parse(&query), Err(Error::Limit(_))));
        }
    }

    #[test]
    fn no_text_panics() {
        let pieces: Vec<&str> =
            "a|OR|AND|NOT|(|)|\"|\\|*|:|from|region|geo|-|+|#|@|/| | |é|東|\0|~"
                .split('|')
                .collect();
        let mut random = fastrand::Rng::with_seed(3);
        let parsed = (0..50_000).filter(|_| {
            let query: String =
                (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            Query::parse(&query).is_ok()
        });
        assert!(parsed.count() > 5000);
    }
}
