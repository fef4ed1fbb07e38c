//! Which posts of a live source are kept.

use std::str::FromStr;

use sha2::{Digest, Sha256};
use starling_text::{Kind, tokenize};

use crate::post::{Event, Location, Post};

#[derive(clap::Args, Clone)]
pub struct Filter {
    /// Keep posts with any of these words, phrases, #tags or @names; may be repeated
    #[arg(long = "keyword", value_name = "WORDS", value_delimiter = ',')]
    pub keywords: Vec<Keyword>,

    /// Keep posts in any of these languages, such as en,de
    #[arg(long = "lang", value_name = "CODE", value_delimiter = ',')]
    pub langs: Vec<String>,

    /// Keep posts located in this box (X only: the others have no locations)
    #[arg(long = "box", value_name = "WEST,SOUTH,EAST,NORTH", allow_hyphen_values = true)]
    pub area: Option<Area>,
}

impl Filter {
    /// Refuses a box, which would silently drop every post of `source`.
    pub fn without_box(&self, source: &str) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.area.is_none(),
            "{source} posts have no location, so --box keeps none"
        );
        Ok(())
    }

    /// A name under which to save a position. Harvesters with different filters must not share one.
    pub fn cursor_name(&self, source: &str) -> String {
        if self.keywords.is_empty() && self.langs.is_empty() {
            return source.to_owned();
        }
        let words: Vec<&str> = self.keywords.iter().map(|keyword| &*keyword.written).collect();
        let digest = Sha256::digest(format!("{}\n{}", words.join(","), self.langs.join(",")));
        format!("{source}-{}", hex::encode(&digest[..4]))
    }

    /// Notices always pass, since the post they name may have been kept.
    pub fn apply(&self, event: &mut Event) {
        *event = match &*event {
            Event::Post(post) if !self.keeps(post) => Event::skip("post outside the filter"),
            // An earlier version may have been kept, and must not outlive this one.
            Event::Edit(post) if !self.keeps(post) => Event::Hide {
                source: post.source.clone(),
                id: post.id.clone(),
                at: post.edited_at.unwrap_or(post.created_at),
            },
            _ => return,
        }
    }

    fn keeps(&self, post: &Post) -> bool {
        let is_its =
            |lang: &String| post.lang.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(lang));
        (self.langs.is_empty() || self.langs.iter().any(is_its))
            && self.area.is_none_or(|area| post.location.is_some_and(|spot| area.holds(spot)))
            && (self.keywords.is_empty() || {
                let terms = Terms::of(&post.text);
                self.keywords.iter().any(|keyword| terms.contain(&keyword.terms))
            })
    }
}

/// Matches as a phrase does in a search: whole words, whatever their case and accents.
#[derive(Clone)]
pub struct Keyword {
    pub written: String,
    terms: Terms,
}

impl FromStr for Keyword {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let terms = Terms::of(text);
        if terms.words.is_empty() {
            return Err("a keyword needs a word in it");
        }
        Ok(Self { written: text.trim().to_owned(), terms })
    }
}

#[derive(Clone, Default)]
struct Terms {
    words: Vec<String>,
    entities: Vec<String>,
}

impl Terms {
    fn of(text: &str) -> Self {
        let mut terms = Self::default();
        tokenize(text, |token| match token.kind {
            Kind::Word | Kind::Part => terms.words.push(token.folded.to_owned()),
            Kind::Hashtag => terms.entities.push(format!("#{}", token.folded)),
            Kind::Mention => terms.entities.push(format!("@{}", token.folded)),
        });
        terms
    }

    fn contain(&self, phrase: &Self) -> bool {
        self.words.windows(phrase.words.len()).any(|words| words == phrase.words)
            && phrase.entities.iter().all(|entity| self.entities.contains(entity))
    }
}

/// Crosses the date line when `west` is greater than `east`.
#[derive(Clone, Copy)]
pub struct Area {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Area {
    fn holds(self, Location { lon, lat, .. }: Location) -> bool {
        let (past_west, before_east) = (lon >= self.west, lon <= self.east);
        (self.south..=self.north).contains(&lat)
            && if self.west <= self.east {
                past_west && before_east
            } else {
                past_west || before_east
            }
    }
}

impl FromStr for Area {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<f64>, _> = text.split(',').map(|it| it.trim().parse()).collect();
        match numbers.as_deref() {
            Ok(&[west, south, east, north])
                if west.abs() <= 180.0
                    && east.abs() <= 180.0
                    && -90.0 <= south
                    && south <= north
                    && north <= 90.0 =>
            {
                Ok(Self { west, south, east, north })
            }
            _ => Err("give degrees as west,south,east,north, such as -71.2,42.2,-70.9,42.5"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::post::GeoSource;

    fn matches(keyword: &str, text: &str) -> bool {
        Terms::of(text).contain(&keyword.parse::<Keyword>().unwrap().terms)
    }

    #[test]
    fn keywords_match_whole_words_in_order() {
        assert!(matches("cafe", "Un CAFÉ noir"));
        assert!(matches("flood", "#Flood warning"));
        assert!(matches("red sox", "go Red Sox!"));
        assert!(matches("地震", "大きな地震です"));
        assert!(!matches("cat", "education"));
        assert!(!matches("red sox", "sox red"));
        assert!(!matches("#flood", "flood warning"));
        assert!("!!".parse::<Keyword>().is_err());
    }

    #[test]
    fn a_box_may_cross_the_date_line() {
        let at = |lon| Location { lon, lat: -17.0, source: GeoSource::Exact, error_m: None };
        let fiji: Area = "176,-20,-178,-15".parse().unwrap();
        assert!(fiji.holds(at(178.0)) && fiji.holds(at(-179.0)) && !fiji.holds(at(0.0)));
        assert!("0,95,1,96".parse::<Area>().is_err());
    }
}
