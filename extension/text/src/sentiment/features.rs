//! Turns terms into the model's inputs. Scoring and training both go through here, and any change
//! calls for training the model again.

use super::model::{Model, NGRAM_BITS};
use super::terms::{Role, terms, without_repeats};

/// Receives the inputs that a text gives rise to.
pub trait Features {
    /// An index into [`Model::ngrams`].
    fn ngram(&mut self, bucket: usize);
    /// A term, with its index into [`Model::words`] if it has one.
    fn word(&mut self, slot: Option<usize>, role: Role, is_negated: bool);
}

/// How many words after a negation it applies to, unless punctuation comes first.
const NEGATION_REACH: u8 = 4;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Keeps apart the hashes of different kinds of feature.
#[derive(Clone, Copy)]
enum Family {
    Word = 1,
    Negated,
    Valence,
    NegatedValence,
    EmphaticValence,
    SymbolValence,
    Extremes,
    LastValence,
}

pub(super) fn word_hash(word: impl Iterator<Item = char>) -> u64 {
    let hash = word.fold(MIXER, |hash, c| join(hash, c.into()));
    join(hash, 0)
}

fn join(first: u64, second: u64) -> u64 {
    (first.rotate_left(29) ^ second).wrapping_mul(MIXER)
}

fn bucket(key: u64) -> usize {
    (key.wrapping_mul(MIXER) >> (64 - NGRAM_BITS)) as usize
}

fn feature(family: Family, value: u64) -> usize {
    bucket(join(join(MIXER, family as u64), value))
}

/// A term that is yet to be looked up.
struct Hashed {
    hash: u64,
    /// For an emphatic term, the hash of its letters without repeats.
    shortest: Option<u64>,
    role: Role,
    is_negated: bool,
}

impl Model {
    pub fn features(&self, text: &str, features: &mut impl Features) {
        let terms = hash_terms(text, features);
        self.warm_up(terms.iter().map(|term| term.hash));
        let mut previous = [0; 3];
        let (mut lowest, mut highest, mut last) = (0, 0, 0);
        for term in &terms {
            let (hash, slot) = self.look_up(term);
            features.word(slot, term.role, term.is_negated);

            let family = if term.is_negated { Family::Negated } else { Family::Word };
            features.ngram(feature(family, hash));
            let pair = join(previous[0], hash);
            features.ngram(bucket(pair));
            if term.role == Role::Character {
                let triple = join(pair, previous[1]);
                features.ngram(bucket(triple));
                features.ngram(bucket(join(triple, previous[2])));
            }
            previous = [hash, previous[0], previous[1]];

            let valence = slot.map_or(0, |slot| self.words[slot].valence);
            if term.shortest.is_some() {
                features.ngram(feature(Family::EmphaticValence, valence.signum() as u64));
            }
            if valence != 0 {
                let family = match term.role {
                    Role::Symbol => Family::SymbolValence,
                    _ if term.is_negated => Family::NegatedValence,
                    _ => Family::Valence,
                };
                features.ngram(feature(family, valence as u64));
                last = if term.is_negated { -valence.signum() } else { valence };
                (lowest, highest) = (last.min(lowest), last.max(highest));
            }
        }
        features.ngram(feature(Family::Extremes, join(lowest as u64, highest as u64)));
        features.ngram(feature(Family::LastValence, last as u64));
    }

    /// `gooood` arrives as `good`, but `loooove` as `loove`, which takes a second look.
    fn look_up(&self, term: &Hashed) -> (u64, Option<usize>) {
        let slot = self.find(term.hash).ok();
        if let Some(shortest) = term.shortest
            && slot.is_none_or(|slot| self.words[slot].evidence[0] < 0)
            && let Ok(slot) = self.find(shortest)
        {
            return (shortest, Some(slot));
        }
        (term.hash, slot)
    }
}

/// Does all that needs a term's spelling, which includes its character n-grams.
fn hash_terms(text: &str, features: &mut impl Features) -> Vec<Hashed> {
    let mut hashed = Vec::with_capacity(40);
    let mut negation_left = 0;
    terms(text, |term| {
        if term.role == Role::Symbol || matches!(term.text, "but" | "aber") {
            negation_left = 0;
        }
        let is_negated = negation_left > 0;
        negation_left = match is_negation(term.text) {
            true => NEGATION_REACH,
            false => negation_left.saturating_sub(1),
        };
        match term.role {
            Role::Character => {}
            Role::Symbol if !term.text.starts_with(|c: char| c.is_ascii_punctuation()) => {}
            _ if is_negated => {}
            _ => character_ngrams(term.text, features),
        }
        hashed.push(Hashed {
            hash: word_hash(term.text.chars()),
            shortest: (term.is_emphatic).then(|| word_hash(without_repeats(term.text, 1))),
            role: term.role,
            is_negated,
        });
    });
    hashed
}

/// Every run of three to five characters of the word between two spaces.
#[inline(always)]
fn character_ngrams(word: &str, features: &mut impl Features) {
    const BITS: u32 = 12;
    let mut window = u64::from(' ');
    for (before, c) in word.chars().chain([' ']).enumerate() {
        window = window << BITS | u64::from(c) & ((1 << BITS) - 1);
        for length in 3..=5 {
            if before + 2 >= length as usize {
                features.ngram(bucket(window & ((1 << (BITS * length)) - 1)));
            }
        }
    }
}

#[rustfmt::skip]
fn is_negation(word: &str) -> bool {
    word.ends_with("n't") || matches!(word,
        "not" | "no" | "never" | "nothing" | "nobody" | "none" | "neither" | "nor" | "without"
        | "hardly" | "barely" | "cannot" | "cant" | "dont" | "doesnt" | "didnt" | "isnt" | "arent"
        | "wasnt" | "werent" | "wont" | "aint" | "havent" | "hasnt" | "couldnt" | "wouldnt"
        | "shouldnt" | "nicht" | "kein" | "keine" | "keinen" | "nie"
    )
}
