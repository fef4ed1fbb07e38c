//! Tokens, entities and sentiment of social posts.
//!
//! The extension and the ingest worker both call this crate, so a post is enriched the same way
//! whichever door it comes in by.

mod chars;
pub mod entities;
mod fold;
pub mod sentiment;
pub mod spreadsheet;
mod tokenize;
mod word_lists;

pub use fold::fold;
pub use tokenize::{Kind, TOKENIZER_VERSION, Token, tokenize};
pub use word_lists::is_stop_word;
