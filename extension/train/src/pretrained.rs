//! The token vectors of a Hugging Face model: its `tokenizer.json` and its input embeddings.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use starling_text::fold;

#[derive(Deserialize)]
struct TokenizerFile {
    model: TokenizerModel,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: Vocabulary,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Vocabulary {
    /// SentencePiece: each piece with its log-probability.
    Unigram(Vec<(String, f32)>),
    /// Byte-level BPE or WordPiece.
    Numbered(BTreeMap<String, usize>),
}

/// All the tokens that fold to one text.
#[derive(Default)]
struct Piece {
    rows: Vec<usize>,
    probability: f32,
}

pub struct Pretrained {
    /// By folded text, with a leading space on those that begin a word.
    pieces: HashMap<String, Piece>,
    embeddings: Vec<f32>,
    pub dimensions: usize,
    /// Whether the tokenizer says how common each piece is.
    pub has_frequencies: bool,
}

impl Pretrained {
    pub fn read(folder: &Path) -> Result<Self> {
        let read = |name: &str| {
            let path = folder.join(name);
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        let weights = read("model.safetensors")?;
        let tensors = SafeTensors::deserialize(&weights)?;
        let (_, tensor) = (tensors.iter())
            .find(|(name, _)| name.ends_with("word_embeddings.weight"))
            .with_context(|| format!("{} has no word embeddings", folder.display()))?;
        ensure!(
            tensor.dtype() == Dtype::F32 && tensor.shape().len() == 2,
            "the word embeddings of {} are not a matrix of 32-bit floats",
            folder.display()
        );
        let tokenizer: TokenizerFile = serde_json::from_slice(&read("tokenizer.json")?)?;
        let has_frequencies = matches!(tokenizer.model.vocab, Vocabulary::Unigram(_));
        let mut pieces = HashMap::<String, Piece>::default();
        for (text, row, probability) in tokens(tokenizer.model.vocab) {
            ensure!(row < tensor.shape()[0], "token {text:?} has no embedding");
            let piece = pieces.entry(fold(&text).into_owned()).or_default();
            piece.rows.push(row);
            piece.probability += probability;
        }
        let mut pretrained = Self {
            pieces,
            embeddings: bytemuck::pod_collect_to_vec(tensor.data()),
            dimensions: tensor.shape()[1],
            has_frequencies,
        };
        pretrained.standardise();
        Ok(pretrained)
    }

    /// Centres the vectors and gives them a mean square length of one.
    fn standardise(&mut self) {
        let rows = (self.embeddings.len() / self.dimensions) as f32;
        let mut mean = vec![0.0; self.dimensions];
        let mut mean_square = 0.0;
        for row in self.embeddings.chunks(self.dimensions) {
            add_scaled(&mut mean, row, 1.0 / rows);
            mean_square += row.iter().map(|value| value * value).sum::<f32>() / rows;
        }
        let length = (mean_square - mean.iter().map(|value| value * value).sum::<f32>()).sqrt();
        for row in self.embeddings.chunks_mut(self.dimensions) {
            for (value, mean) in row.iter_mut().zip(&mean) {
                *value = (*value - mean) / length;
            }
        }
    }

    /// The words that are one token each, the commonest first.
    pub fn whole_words(&self) -> Vec<&str> {
        let mut words: Vec<(&str, &Piece)> = (self.pieces.iter())
            .filter_map(|(text, piece)| Some((text.strip_prefix(' ')?, piece)))
            .filter(|(word, _)| !word.is_empty() && word.chars().all(char::is_alphabetic))
            .collect();
        words.sort_by(|(_, a), (_, b)| {
            (b.probability.total_cmp(&a.probability)).then(a.rows.cmp(&b.rows))
        });
        words.into_iter().map(|(word, _)| word).collect()
    }

    pub fn has_piece(&self, piece: &str) -> bool {
        self.pieces.contains_key(piece)
    }

    /// How often a piece occurs in the tokenizer's training text; zero if it is none.
    pub fn probability(&self, piece: &str) -> f32 {
        self.pieces.get(piece).map_or(0.0, |piece| piece.probability)
    }

    /// Adds the mean vector of the word's pieces, longest first, unless some part of it has none.
    pub fn add_vector(&self, word: &str, vector: &mut [f32]) {
        let spaced = format!(" {word}");
        let mut rest = spaced.as_str();
        let mut found = Vec::new();
        while !rest.is_empty() {
            let ends = (1..=rest.len()).rev().filter(|&end| rest.is_char_boundary(end));
            let mut known = ends.filter_map(|end| Some((end, self.pieces.get(&rest[..end])?)));
            let Some((end, piece)) = known.next() else {
                return;
            };
            if &rest[..end] != " " {
                found.push(piece);
            }
            rest = &rest[end..];
        }
        for piece in &found {
            for &row in &piece.rows {
                let embedding = &self.embeddings[row * self.dimensions..][..self.dimensions];
                add_scaled(vector, embedding, 1.0 / (found.len() * piece.rows.len()) as f32);
            }
        }
    }
}

/// Each token's text, row and probability, with a space for its tokenizer's start-of-word mark.
fn tokens(vocabulary: Vocabulary) -> Vec<(String, usize, f32)> {
    match vocabulary {
        Vocabulary::Unigram(pieces) => (pieces.into_iter().enumerate())
            .map(|(row, (text, score))| (text.replace('▁', " "), row, score.exp()))
            .collect(),
        Vocabulary::Numbered(rows) => {
            let is_byte_level = rows.contains_key("Ġthe");
            let spaced = rows.into_iter().map(|(text, row)| match text.strip_prefix("##") {
                _ if is_byte_level => (text.replace('Ġ', " "), row, 0.0),
                Some(suffix) => (suffix.to_owned(), row, 0.0),
                None => (format!(" {text}"), row, 0.0),
            });
            // Beyond ASCII, a byte-level token is a piece of a character.
            spaced.filter(|(text, ..)| !is_byte_level || text.is_ascii()).collect()
        }
    }
}

pub fn add_scaled(sum: &mut [f32], values: &[f32], scale: f32) {
    for (sum, value) in sum.iter_mut().zip(values) {
        *sum += value * scale;
    }
}
