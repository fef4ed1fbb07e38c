//! Trains and evaluates the sentiment model. `docs/sentiment.md` shows how to use it.

mod corpus;
mod encode;
mod evaluate;
mod network;
mod ngrams;
mod pretrained;
mod vocabulary;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use starling_text::sentiment::MODEL;
use starling_text::sentiment::model::{Logits, Model};

use corpus::Example;
use pretrained::Pretrained;

/// The word vectors' share of the vote; the n-grams have the rest.
const NETWORK_SHARE: f32 = 0.4;
/// Balancing the classes overshoots: without this, every validation file has too many negatives.
const NEGATIVE_BIAS: f32 = -0.25;
/// What a row of a `--secondary` file counts for.
const SECONDARY_WEIGHT: f32 = 0.35;

/// Trains starling's sentiment model. Labelled files are TSV, plain or gzipped, with the columns
/// label (negative, neutral or positive), language code and text.
#[derive(Parser)]
enum Command {
    /// Adapts the built-in model to your labelled texts
    Tune(Training),
    /// Trains a model from nothing
    Train {
        #[command(flatten)]
        training: Training,
        /// A labelled file of another domain, whose rows count for less
        #[arg(long, value_name = "FILE")]
        secondary: Vec<PathBuf>,
        /// A TSV of tokens and their valence, from -4 to 4
        #[arg(long, value_name = "FILE")]
        lexicon: Vec<PathBuf>,
        /// A folder with a Hugging Face model's tokenizer.json and model.safetensors; one must be
        /// a multilingual SentencePiece model
        #[arg(long, value_name = "FOLDER", required = true)]
        vectors: Vec<PathBuf>,
    },
    /// Measures a model on labelled files
    Evaluate {
        /// A model file [default: the built-in model]
        #[arg(long, value_name = "FILE")]
        model: Option<PathBuf>,
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
}

#[derive(Args)]
struct Training {
    /// Labelled files; the first sets where neutral ends
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Where to write the model
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    /// The start of the model's version, which ends in a checksum
    #[arg(long, default_value = "custom", value_parser = model_name)]
    name: String,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Tune(training) => {
            let examples = corpus::read_examples(&training.files)?;
            save(tune(&examples)?, &training)
        }
        Command::Train { training, secondary, lexicon, vectors } => {
            let mut examples = corpus::read_examples(&[&training.files[..], &secondary].concat())?;
            for example in examples.iter_mut().filter(|row| row.source >= training.files.len()) {
                example.weight *= SECONDARY_WEIGHT;
            }
            save(train(examples, &lexicon, &vectors)?, &training)
        }
        Command::Evaluate { model: Some(path), files } => evaluate::report(&*load(&path)?, &files),
        Command::Evaluate { model: None, files } => evaluate::report(&MODEL, &files),
    }
}

fn tune(examples: &[Example]) -> Result<Box<Model>> {
    let mut model = from_bytes(bytemuck::bytes_of(&MODEL))?;
    add_languages(&mut model, examples)?;
    let base: Vec<Logits> = examples.iter().map(|row| model.logits(&row.text)).collect();
    ngrams::train(examples, &encode::encode(&model, examples), &base).add_to(&mut model, 1.0);
    Ok(model)
}

fn train(
    mut examples: Vec<Example>,
    lexicon: &[PathBuf],
    vectors: &[PathBuf],
) -> Result<Box<Model>> {
    let lexicon = corpus::read_lexicon(lexicon)?;
    let pretrained = vectors.iter().map(|folder| Pretrained::read(folder));
    let pretrained: Vec<Pretrained> = pretrained.collect::<Result<_>>()?;
    let world = (pretrained.iter().find(|one| one.has_frequencies))
        .context("language detection needs a multilingual SentencePiece model among --vectors")?;

    let mut model: Box<Model> = bytemuck::zeroed_box();
    add_languages(&mut model, &examples)?;
    let words = vocabulary::build(&mut model, &examples, &lexicon, &pretrained, world);
    examples.extend(corpus::emoji_examples(&examples, &lexicon));
    let encoded = encode::encode(&model, &examples);

    // Trained together, the n-grams would learn the examples by heart and starve the network.
    let inputs = network::Inputs::new(&model, &words, &pretrained);
    network::train(&mut model, &examples, &encoded, &inputs);
    let head = &mut model.head;
    for weight in head.output.as_flattened_mut().iter_mut().chain(&mut head.bias) {
        *weight *= NETWORK_SHARE;
    }
    let from_nothing = vec![Logits::default(); examples.len()];
    ngrams::train(&examples, &encoded, &from_nothing).add_to(&mut model, 1.0 - NETWORK_SHARE);
    model.head.bias[0] += NEGATIVE_BIAS;
    Ok(model)
}

fn add_languages(model: &mut Model, examples: &[Example]) -> Result<()> {
    let codes = &mut model.languages.codes;
    let most = codes.len();
    for code in corpus::languages(examples) {
        *(codes.iter_mut().find(|known| **known == code || known[0] == 0))
            .with_context(|| format!("a model judges at most {most} languages"))? = code;
    }
    Ok(())
}

fn model_name(name: &str) -> Result<String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(is_plain && name.len() <= 32, "use at most 32 letters, digits, dots and dashes");
    Ok(name.to_owned())
}

fn save(mut model: Box<Model>, training: &Training) -> Result<()> {
    model.version.fill(0);
    let mut checksum = flate2::Crc::new();
    checksum.update(bytemuck::bytes_of(&*model));
    let version = format!("{}-{:08x}", training.name, checksum.sum());
    model.version[..version.len()].copy_from_slice(version.as_bytes());
    let path = training.output.display();
    std::fs::write(&training.output, bytemuck::bytes_of(&*model))
        .with_context(|| format!("cannot write {path}"))?;
    println!("wrote {version} to {path}");
    Ok(())
}

fn load(path: &Path) -> Result<Box<Model>> {
    let read = || from_bytes(&std::fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn from_bytes(bytes: &[u8]) -> Result<Box<Model>> {
    ensure!(bytes.len() == size_of::<Model>(), "it is not a model of this version of starling");
    let mut model: Box<Model> = bytemuck::zeroed_box();
    bytemuck::bytes_of_mut(&mut *model).copy_from_slice(bytes);
    Ok(model)
}
