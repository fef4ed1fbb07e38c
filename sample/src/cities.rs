//! Where authors live.

use fastrand::Rng;
use flate2::read::GzDecoder;

use crate::language::Language;

pub struct City {
    pub lon: f64,
    pub lat: f64,
    /// Empty for a town.
    pub name: String,
    /// A position in [`Language::all`].
    pub language: usize,
}

pub struct Cities {
    cities: Vec<City>,
    running_weights: Vec<f64>,
}

impl Cities {
    pub fn load(languages: &[Language]) -> Self {
        let packed = GzDecoder::new(&include_bytes!("../data/cities.tsv.gz")[..]);
        let table = std::io::read_to_string(packed).expect("gzipped text");
        let parse = |line: &str| {
            let [country, people, lon, lat, name] = line.split('\t').collect::<Vec<_>>()[..] else {
                return None;
            };
            let code = language_of(country);
            let language = languages.iter().position(|language| language.code == code)?;
            let city = City {
                lon: lon.parse().ok()?,
                lat: lat.parse().ok()?,
                name: name.into(),
                language,
            };
            Some((city, people.parse::<f64>().ok()? * posts_per_head(country)))
        };
        let mut total = 0.0;
        let (cities, running_weights) = table
            .lines()
            .map(|line| {
                let (city, weight) = parse(line).expect("the layout of data/README.md");
                total += weight;
                (city, total)
            })
            .unzip();
        Self { cities, running_weights }
    }

    pub fn draw(&self, random: &mut Rng) -> &City {
        let target = random.f64() * self.running_weights[self.cities.len() - 1];
        &self.cities[self.running_weights.partition_point(|&weight| weight < target)]
    }
}

fn language_of(country: &str) -> &'static str {
    match country {
        "ES" | "MX" | "AR" | "CO" | "CL" | "PE" | "VE" | "EC" => "es",
        "BR" | "PT" => "pt",
        "FR" => "fr",
        "ID" => "id",
        "TR" => "tr",
        "RU" => "ru",
        "DE" => "de",
        _ => "en",
    }
}

/// Roughly how much a country's people geo-tag, against the rest of the world.
fn posts_per_head(country: &str) -> f64 {
    match country {
        "US" => 10.0,
        "GB" => 6.0,
        "BR" | "ES" => 3.0,
        "JP" => 2.0,
        "IN" => 0.3,
        "CN" => 0.05,
        _ => 1.0,
    }
}
