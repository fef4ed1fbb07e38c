//! Cuts a query into operators, field names and terms.

use std::iter::Peekable;

use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub enum Token {
    Open,
    Close,
    And,
    Or,
    Not,
    /// A name and its colon, in lower case.
    Field(String),
    /// Quoted or bare text, without its escapes or a prefix's `*`.
    Text {
        text: String,
        is_prefix: bool,
        is_quoted: bool,
    },
}

/// A token and the character, counted from 1, at which it starts.
pub type Placed = (usize, Token);

pub fn fail<T>(position: usize, problem: impl Into<String>) -> Result<T> {
    Err(Error::Syntax { position, problem: problem.into() })
}

/// Keyboards and word processors turn straight quotes into these.
fn is_quote(c: char) -> bool {
    matches!(c, '"' | '“' | '”' | '„')
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || is_quote(c) || matches!(c, '(' | ')')
}

pub fn lex(query: &str) -> Result<Vec<Placed>> {
    let mut chars = (1..).zip(query.chars()).peekable();
    let mut tokens: Vec<Placed> = Vec::new();
    while let Some((position, first)) = chars.next() {
        let is_value = matches!(tokens.last(), Some((_, Token::Field(_))));
        let stands_alone =
            chars.peek().is_none_or(|&(_, next)| next.is_whitespace() || next == ')');
        let token = match first {
            '(' => Token::Open,
            ')' => Token::Close,
            '-' | '!' if !stands_alone && !is_value => Token::Not,
            '+' if !is_value => continue,
            _ if first.is_whitespace() => continue,
            _ if is_quote(first) => quoted(position, &mut chars)?,
            _ => bare((position, first), &mut chars, is_value)?,
        };
        tokens.push((position, token));
    }
    Ok(tokens)
}

fn quoted(start: usize, chars: &mut impl Iterator<Item = (usize, char)>) -> Result<Token> {
    let mut text = String::new();
    loop {
        match chars.next() {
            Some((_, '\\')) => text.extend(chars.next().map(|(_, escaped)| escaped)),
            Some((_, c)) if is_quote(c) => {
                return Ok(Token::Text { text, is_prefix: false, is_quoted: true });
            }
            Some((_, c)) => text.push(c),
            None => return fail(start, "this quote is never closed"),
        }
    }
}

fn bare(
    first: (usize, char),
    chars: &mut Peekable<impl Iterator<Item = (usize, char)>>,
    is_value: bool,
) -> Result<Token> {
    let (mut text, mut is_prefix, mut is_plain) = (String::new(), false, true);
    let mut in_link = false;
    let mut next = Some(first);
    while let Some((position, c)) = next {
        let following = chars.peek().map(|&(_, c)| c).filter(|&c| !ends_word(c));
        in_link |= text.ends_with("://");
        match c {
            '\\' => {
                text.extend(chars.next().map(|(_, escaped)| escaped));
                is_plain = false;
            }
            // Not a clock time, a link or an emoticon.
            ':' if !is_value && is_plain && is_name(&text) && following != Some('/') => {
                return Ok(Token::Field(text.to_ascii_lowercase()));
            }
            '*' if text.is_empty() && following == Some(':') => {
                chars.next();
            }
            '*' if following.is_none() => is_prefix = true,
            '*' if !in_link => return fail(position, "* may only end a word"),
            '~' | '^' if !in_link => {
                return fail(
                    position,
                    format!("{c} is not supported; write \\{c} to mean the character"),
                );
            }
            '[' | '{' if text.is_empty() => return fail(position, "ranges are not supported"),
            _ => text.push(c),
        }
        next = chars.next_if(|&(_, c)| !ends_word(c));
    }
    let is_operator = is_plain && !is_prefix && !is_value;
    Ok(match text.as_str() {
        "AND" | "&&" if is_operator => Token::And,
        "OR" | "||" if is_operator => Token::Or,
        "NOT" if is_operator => Token::Not,
        _ => Token::Text { text, is_prefix, is_quoted: false },
    })
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_')
}
