//! A text as the model's inputs, worked out once for all epochs.

use starling_text::sentiment::features::Features;
use starling_text::sentiment::model::Model;
use starling_text::sentiment::terms::Role;

use crate::corpus::Example;

pub struct KnownWord {
    pub slot: usize,
    pub role: Role,
    pub is_negated: bool,
}

#[derive(Default)]
pub struct Encoded {
    pub ngrams: Vec<u32>,
    pub words: Vec<KnownWord>,
}

impl Features for Encoded {
    fn ngram(&mut self, bucket: usize) {
        self.ngrams.push(bucket as u32);
    }

    fn word(&mut self, slot: Option<usize>, role: Role, is_negated: bool) {
        self.words.extend(slot.map(|slot| KnownWord { slot, role, is_negated }));
    }
}

pub fn encode(model: &Model, examples: &[Example]) -> Vec<Encoded> {
    let encode_one = |example: &Example| {
        let mut encoded = Encoded::default();
        model.features(&example.text, &mut encoded);
        encoded
    };
    examples.iter().map(encode_one).collect()
}
