//! Generated posts for the demo and the benchmarks.
//!
//! Places follow the populations of real cities, words follow their frequencies in the language
//! of the author's country, and authors and hashtags follow power laws.

mod cities;
mod distribution;
mod language;
mod rhythm;
mod text;

use std::io::{self, Write};

use chrono::{DateTime, SecondsFormat, Utc};
use fastrand::Rng;

use crate::cities::Cities;
use crate::distribution::{power_law, scatter};
use crate::language::Language;

/// The source to import generated posts under, so that nobody takes them for real ones.
pub const SOURCE: &str = "generated";

const DAY_MS: i64 = 86_400_000;
/// Ids are Twitter's snowflakes: milliseconds since this instant, above a 22-bit counter.
const ID_EPOCH_MS: i64 = 1_288_834_974_657;
const ID_COUNTER_BITS: u32 = 22;

/// Equal values give equal posts.
pub struct Corpus {
    pub rows: u64,
    pub seed: u64,
    pub days: u32,
    pub end: DateTime<Utc>,
    /// For people to look at: sentences instead of word salad, daily rhythms and local events.
    pub readable: bool,
}

impl Corpus {
    /// Writes the posts in time order, in constant memory.
    pub fn write_csv(&self, out: impl Write) -> io::Result<()> {
        let span_ms = i64::from(self.days) * DAY_MS;
        let start_ms = self.end.timestamp_millis() - span_ms;
        let id_times = ID_EPOCH_MS..ID_EPOCH_MS + (i64::MAX >> ID_COUNTER_BITS);
        if !(id_times.contains(&start_ms) && id_times.contains(&(start_ms + span_ms))) {
            let problem =
                "posts must lie between December 2010 and 2079, since their ids hold their times";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        let languages = Language::all();
        let cities = Cities::load(&languages);
        let mut random = Rng::with_seed(self.seed);
        let homes_seed = random.u64(..);
        let draw_author =
            |random: &mut Rng| power_law(random, (self.rows / 10).max(100), 0.8, 20.0);

        let mut out = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
        let mut write = |record: [&str; 7]| out.write_record(record).map_err(io_error);
        write(["id", "created_at", "lon", "lat", "user_name", "lang", "text"])?;
        let mut text = String::new();
        for serial in 0..self.rows {
            let mut progress = (serial as f64 + random.f64()) / self.rows as f64;
            if self.readable {
                progress = rhythm::bend(progress, start_ms, self.days);
            }
            let ms = start_ms + (progress * span_ms as f64) as i64;
            let counter = serial % (1 << ID_COUNTER_BITS);
            let id = (((ms - ID_EPOCH_MS) as u64) << ID_COUNTER_BITS) | counter;
            let time = DateTime::from_timestamp_millis(ms).unwrap_or_default();

            let (author, mut home, city) = loop {
                // An author's own generator gives the same home every time.
                let author = draw_author(&mut random);
                let mut home = Rng::with_seed(homes_seed ^ author);
                let city = cities.draw(&mut home);
                if !self.readable || rhythm::is_awake(&mut random, city, ms) {
                    break (author, home, city);
                }
            };
            let event = self
                .readable
                .then(|| {
                    rhythm::event_post(&mut random, &cities, self.seed, start_ms + span_ms - ms)
                })
                .flatten();
            let city = event.map_or(city, |(city, _)| city);
            let (mut lon, mut lat) = (city.lon, city.lat);
            // A quarter of real posts carry only the centre of their place.
            if random.u8(..4) > 0 {
                lon += 0.05 * scatter(&mut home) + 0.02 * scatter(&mut random);
                lat += 0.05 * scatter(&mut home) + 0.02 * scatter(&mut random);
            }

            let language = &languages[city.language];
            text.clear();
            if random.u8(..4) == 0 {
                text += &format!("@user{} ", draw_author(&mut random));
            }
            if let Some((_, sentence)) = event {
                text += sentence;
            } else if self.readable {
                text::push_sentence(&mut random, language, &city.name, &mut text);
            } else {
                text::push_word_salad(&mut random, language, &mut text);
                text::push_hashtags(&mut random, &languages[0], &mut text);
                if random.u8(..5) < 2 {
                    text += &format!(" https://t.co/{:010x}", random.u64(..1 << 40));
                }
            }
            write([
                &id.to_string(),
                &time.to_rfc3339_opts(SecondsFormat::Millis, true),
                &degrees((lon + 180.0).rem_euclid(360.0) - 180.0),
                &degrees(lat.clamp(-89.0, 89.0)),
                &format!("user{author}"),
                language.code,
                &text,
            ])?;
        }
        out.flush()
    }
}

fn degrees(value: f64) -> String {
    ((value * 1e6).round() / 1e6).to_string()
}

/// Keeps the kind of the error, by which a caller knows a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

#[cfg(test)]
mod tests;
