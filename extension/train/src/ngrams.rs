//! Trains the n-gram weights: logistic regression with naive-Bayes scaling (Wang and Manning, 2012).

use starling_text::sentiment::model::{Logits, Model, NGRAM_BITS, length_scale};

use crate::corpus::{Example, source_count};
use crate::encode::Encoded;
use crate::pretrained::add_scaled;

const BUCKETS: usize = 1 << NGRAM_BITS;
const EPOCHS: usize = 4;
const BIAS_RATE: f32 = 0.02;
/// Added to each n-gram's count in each class.
const SMOOTHING: f32 = 3.0;

pub struct Weights {
    by_bucket: Vec<Logits>,
    bias: Logits,
}

/// Learns what must be added to `base`, each example's logits so far.
pub fn train(examples: &[Example], encoded: &[Encoded], base: &[Logits]) -> Weights {
    let paces = paces(examples, encoded);
    let mut by_bucket = vec![Logits::default(); BUCKETS];
    let mut biases = vec![Logits::default(); source_count(examples)];
    let mut random = fastrand::Rng::with_seed(2);
    let mut order: Vec<usize> = (0..examples.len()).collect();
    let steps = EPOCHS * examples.len();
    for step in 0..steps {
        if step % examples.len() == 0 {
            random.shuffle(&mut order);
        }
        let at = order[step % examples.len()];
        let ngrams = &encoded[at].ngrams;
        let scale = length_scale(ngrams.len());
        let bias = &mut biases[examples[at].source];
        let mut logits = base[at];
        add_scaled(&mut logits, bias, 1.0);
        for &bucket in ngrams {
            add_scaled(&mut logits, &by_bucket[bucket as usize], scale);
        }
        // The step that three free logits would take, seen from neutral's.
        let [negative, positive] = examples[at].gradient(logits);
        let gradient = [2.0 * negative + positive, negative + 2.0 * positive];
        let rate = step as f32 / steps as f32 - 1.0;
        add_scaled(bias, &gradient, rate * BIAS_RATE);
        for &bucket in ngrams {
            let bucket = bucket as usize;
            add_scaled(&mut by_bucket[bucket], &gradient, rate * scale * paces[bucket]);
        }
    }
    Weights { by_bucket, bias: biases[0] }
}

/// An n-gram learns the faster, the more unevenly it falls among the classes.
fn paces(examples: &[Example], encoded: &[Encoded]) -> Vec<f32> {
    let mut counts = vec![[SMOOTHING; 3]; BUCKETS];
    let mut totals = [1.0_f64; 3];
    for (example, encoded) in examples.iter().zip(encoded) {
        for &bucket in &encoded.ngrams {
            counts[bucket as usize][example.label as usize] += example.weight;
        }
        totals[example.label as usize] += f64::from(example.weight) * encoded.ngrams.len() as f64;
    }
    let pace = |counts: [f32; 3]| {
        let [a, b, c] = [0, 1, 2].map(|class| (counts[class] / totals[class] as f32).ln());
        (0.1 + a.max(b).max(c) - a.min(b).min(c)).powf(1.5)
    };
    counts.into_iter().map(pace).collect()
}

impl Weights {
    /// Adds `share` of these weights to the model's, and rounds the sums to bytes.
    pub fn add_to(mut self, model: &mut Model, share: f32) {
        add_scaled(&mut model.head.bias, &self.bias, share);
        let sums = self.by_bucket.as_flattened_mut();
        let stored = model.ngrams.as_flattened_mut();
        for (sum, &stored) in sums.iter_mut().zip(&*stored) {
            *sum = *sum * share + f32::from(stored) * model.ngram_scale;
        }
        model.ngram_scale = sums.iter().fold(f32::EPSILON, |most, sum| sum.abs().max(most)) / 127.0;
        for (stored, sum) in stored.iter_mut().zip(&*sums) {
            *stored = (sum / model.ngram_scale).round() as i8;
        }
    }
}
