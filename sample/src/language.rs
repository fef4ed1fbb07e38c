//! A language's words: real ones at the head, invented ones in the long tail.

use fastrand::Rng;

const FILES: [(&str, &str); 8] = [
    ("en", include_str!("../data/en.txt")),
    ("es", include_str!("../data/es.txt")),
    ("pt", include_str!("../data/pt.txt")),
    ("fr", include_str!("../data/fr.txt")),
    ("id", include_str!("../data/id.txt")),
    ("tr", include_str!("../data/tr.txt")),
    ("ru", include_str!("../data/ru.txt")),
    ("de", include_str!("../data/de.txt")),
];

pub struct Language {
    pub code: &'static str,
    /// Points of the frequency curve: `ln(1 + words)`, and the share of text that they make up.
    curve: Vec<(f64, f64)>,
    syllables: Vec<&'static str>,
    pub common: Vec<&'static str>,
    pub topics: Vec<&'static str>,
    pub sentences: Vec<&'static str>,
}

impl Language {
    /// English comes first.
    pub fn all() -> Vec<Self> {
        let parse = |&(code, file)| Self::parse(code, file).expect("the layout of data/README.md");
        FILES.iter().map(parse).collect()
    }

    fn parse(code: &'static str, file: &'static str) -> Option<Self> {
        let mut parts = file.split("\n\n");
        let mut words = || Some(parts.next()?.split_whitespace().collect::<Vec<_>>());
        let point = |pair: &str| {
            let (words, share) = pair.split_once(':')?;
            Some((words.parse::<f64>().ok()?.ln_1p(), share.parse().ok()?))
        };
        Some(Self {
            code,
            curve: ["0:0"].into_iter().chain(words()?).map(point).collect::<Option<_>>()?,
            syllables: words()?,
            common: words()?,
            topics: words()?,
            sentences: parts.next()?.lines().collect(),
        })
    }

    /// The rank of a word of running text. Between the curve's points, Zipf's law holds.
    pub fn draw_rank(&self, random: &mut Rng) -> usize {
        let share = random.f64();
        let above = self.curve.partition_point(|point| point.1 <= share);
        let (from, to) = (self.curve[above - 1], self.curve[above]);
        (from.0 + (to.0 - from.0) * (share - from.1) / (to.1 - from.1)).exp_m1() as usize
    }

    pub fn push_word(&self, rank: usize, text: &mut String) {
        let topic = || self.topics.get(rank - self.common.len());
        if let Some(word) = self.common.get(rank).or_else(topic) {
            return text.push_str(word);
        }
        // The rank in base "syllables", so rarer words are longer. Multiplying by a prime keeps
        // the words distinct, and keeps neighbours in rank from being neighbours in spelling.
        let base = self.syllables.len();
        let length = (rank.ilog(base) + 1).max(2);
        let mut digits = rank * 1_000_003 % base.pow(length);
        for _ in 0..length {
            text.push_str(self.syllables[digits % base]);
            digits /= base;
        }
    }
}
