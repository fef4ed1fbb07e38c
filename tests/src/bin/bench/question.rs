//! The ten classes of question, and their answers in a form that engines can be compared in.

use chrono::{DateTime, Days, NaiveTime, Utc};

use crate::corpus::Profile;

/// Each class is timed on this many sets of parameters, after warming up on as many others.
pub const SETS: usize = 11;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Hashtag,
    Author,
    Word,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Facet {
    Count,
    /// Keys are `x/y` at this level.
    Heatmap(u8),
    /// Keys are dates.
    Daily,
    Top(Field, usize),
    /// Keys are times in milliseconds.
    Newest(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Question {
    /// None, one word, or a phrase.
    pub words: Vec<String>,
    /// West, south, east, north.
    pub bbox: Option<[f64; 4]>,
    pub during: Option<[DateTime<Utc>; 2]>,
    pub facets: Vec<Facet>,
}

pub struct Class {
    pub name: &'static str,
    pub warm_up: Vec<Question>,
    pub timed: Vec<Question>,
}

/// One facet's keys and counts.
pub type Counts = Vec<(String, u64)>;

impl Facet {
    /// Removes what engines may rightly differ in: order, zeros, and which ties make the cut.
    pub fn comparable(self, mut counts: Counts) -> Counts {
        counts.retain(|entry| entry.1 > 0);
        if matches!(self, Self::Top(_, limit) if counts.len() == limit) {
            let least = counts.iter().map(|entry| entry.1).min();
            counts
                .iter_mut()
                .filter(|entry| Some(entry.1) == least)
                .for_each(|entry| entry.0.clear());
        }
        counts.sort_unstable();
        counts
    }
}

pub fn cell_side(level: u8) -> f64 {
    360.0 / f64::from(1_u32 << level)
}

/// Widens a box to whole cells, since Solr counts the cells on its edge whole.
fn snapped([west, south, east, north]: [f64; 4], level: u8) -> Option<[f64; 4]> {
    let side = cell_side(level);
    let (down, up) = (|at: f64| (at / side).floor() * side, |at: f64| (at / side).ceil() * side);
    Some([down(west), down(south), up(east), up(north)])
}

pub fn classes(profile: &Profile) -> Vec<Class> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut words_near = |share: f64, pool: usize| {
        let mut words: Vec<_> = profile.words.iter().collect();
        words.sort_by(|a, b| (a.1 / share).ln().abs().total_cmp(&(b.1 / share).ln().abs()));
        words.truncate(pool);
        random.shuffle(&mut words);
        words.into_iter().map(|word| word.0.clone()).collect::<Vec<_>>()
    };
    let (common, rare) = (words_near(0.03, 2 * SETS), words_near(0.0005, 200));
    let mut pairs = profile.pairs.clone();
    random.shuffle(&mut pairs);
    pairs.sort_by_key(|(a, b)| !(common.contains(a) && common.contains(b)));
    let first_day = profile.first.with_time(NaiveTime::MIN).unwrap();
    let mut days: Vec<u64> = (0..(profile.last - first_day).num_days().max(7) as u64 - 6).collect();
    random.shuffle(&mut days);

    let ask = |facets: &[Facet]| Question { facets: facets.into(), ..Question::default() };
    let about = |words: &[String], set: usize, facets: &[Facet]| Question {
        words: vec![words[set % words.len()].clone()],
        ..ask(facets)
    };
    let week = |set: usize| Some([0, 7].map(|n| first_day + Days::new(days[set % days.len()] + n)));
    let class = |name, make: &dyn Fn(usize) -> Question| Class {
        name,
        timed: (0..SETS).map(make).collect(),
        warm_up: (SETS..2 * SETS).map(make).collect(),
    };
    let (world, authors) = (Facet::Heatmap(7), Facet::Top(Field::Author, 10));
    vec![
        class("World heatmap, level 7", &|_| ask(&[world])),
        class("The same, common word", &|set| about(&common, set, &[world])),
        class("The same, rare word", &|set| about(&rare, set, &[world])),
        class("New York, one week, level 15", &|set| Question {
            bbox: snapped([-74.3, 40.5, -73.7, 40.95], 15),
            during: week(set),
            ..ask(&[Facet::Heatmap(15)])
        }),
        class("Daily timeline, common word", &|set| about(&common, set, &[Facet::Daily])),
        class("Top 10 hashtags of a week", &|set| Question {
            during: week(set),
            ..ask(&[Facet::Top(Field::Hashtag, 10)])
        }),
        class("Top 10 authors, common word", &|set| about(&common, set, &[authors])),
        class("Top 50 words, rare word", &|set| about(&rare, set, &[Facet::Top(Field::Word, 50)])),
        class("Count of a phrase", &|set| Question {
            words: <[String; 2]>::from(pairs[set % pairs.len()].clone()).into(),
            ..ask(&[Facet::Count])
        }),
        class("Dashboard, common word in the US", &|set| Question {
            bbox: snapped([-125.0, 24.0, -66.0, 50.0], 9),
            ..about(&common, set, &[Facet::Heatmap(9), Facet::Daily, authors, Facet::Newest(50)])
        }),
    ]
}
