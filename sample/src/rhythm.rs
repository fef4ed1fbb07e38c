//! When the demo's posts are written: by day more than by night, and in bursts around events.

use std::f64::consts::TAU;

use fastrand::Rng;

use crate::DAY_MS;
use crate::cities::{Cities, City};

/// Three things that people say of each event. The latest event is the first.
const EVENTS: [[&str; 3]; 5] = [
    [
        "WE WON! Best night ever 🎉 #cupfinal",
        "So proud of this team, I love you all #cupfinal",
        "Watching the #cupfinal downtown",
    ],
    [
        "Still no power. This is awful #blackout",
        "So sick of sitting in the dark 😡 #blackout",
        "Is the #blackout on your street too?",
    ],
    [
        "What a beautiful sky tonight #meteorshower",
        "Amazing #meteorshower, so glad we stayed up",
        "Where do we go to see the #meteorshower?",
    ],
    [
        "Stuck for two hours. Worst commute ever #strike",
        "I hate this, no trains again #strike",
        "Which lines run during the #strike?",
    ],
    [
        "Great food and lovely people at the #streetfair",
        "Having so much fun at the #streetfair 😍",
        "The #streetfair is open until ten",
    ],
];
const DAYS_BETWEEN_EVENTS: f64 = 5.0;
const EVENT_DAYS: f64 = 2.0;

/// Bends an even progress through `days` so that posts come in daily and weekly waves. It keeps
/// their order and both ends.
pub fn bend(progress: f64, start_ms: i64, days: u32) -> f64 {
    let wave = |progress: f64, cycles: u32, depth: f64, phase: f64| {
        let turns = TAU * f64::from(cycles);
        progress + depth * ((turns * progress + phase).sin() - phase.sin()) / turns
    };
    // The world posts least at about 07:00 UTC.
    let quiet_phase = TAU * (part_of_day(start_ms) - 7.0 / 24.0);
    wave(wave(progress, days.div_ceil(7), 0.12, 0.0), days, 0.35, quiet_phase)
}

pub fn is_awake(random: &mut Rng, city: &City, ms: i64) -> bool {
    let local = part_of_day(ms) + city.lon / 360.0;
    random.f64() < 0.55 + 0.45 * (TAU * (local - 16.0 / 24.0)).cos()
}

/// Where a post is from and what it says, if it is about an event.
pub fn event_post<'a>(
    random: &mut Rng,
    cities: &'a Cities,
    seed: u64,
    ms_before_end: i64,
) -> Option<(&'a City, &'static str)> {
    let days_before_end = ms_before_end as f64 / DAY_MS as f64;
    let event = (days_before_end / DAYS_BETWEEN_EVENTS) as usize;
    let passed = (days_before_end % DAYS_BETWEEN_EVENTS / EVENT_DAYS).min(1.0);
    if random.f64() >= 0.2 * passed * (1.0 - passed) {
        return None;
    }
    let mut place = Rng::with_seed(seed.wrapping_add(event as u64));
    let city = std::iter::repeat_with(|| cities.draw(&mut place))
        .find(|city| city.language == 0 && !city.name.is_empty())?;
    Some((city, EVENTS[event % EVENTS.len()][random.usize(..3)]))
}

fn part_of_day(ms: i64) -> f64 {
    (ms % DAY_MS) as f64 / DAY_MS as f64
}
