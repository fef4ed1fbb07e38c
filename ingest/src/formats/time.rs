//! Times in the spellings that services, databases and spreadsheets use.
//! What could be read in two ways is refused, never guessed.

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveTime, TimeDelta, Timelike, Utc, Weekday};
use chrono_tz::Tz;

use super::Reason;

const YEARS: std::ops::RangeInclusive<i32> = 1970..=2099;
const SNOWFLAKE_EPOCH_MS: i64 = 1_288_834_974_657;
/// Tweet ids below this were counted, not made from the time.
const FIRST_SNOWFLAKE: u64 = 30_000_000_000;
/// Day numbers of spreadsheets from 1970 to 2099.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 25_569.0..73_051.0;
/// Abbreviations with one meaning, and their minutes east of UTC. CST, IST and BST have several.
const ZONES: [(&str, i64); 16] = [
    ("Z", 0),
    ("UT", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("EST", -300),
    ("EDT", -240),
    ("CDT", -300),
    ("MST", -420),
    ("MDT", -360),
    ("PST", -480),
    ("PDT", -420),
    ("CET", 60),
    ("CEST", 120),
    ("JST", 540),
    ("AEST", 600),
    ("AEDT", 660),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// Day first: 31/01/2024
    Dmy,
    /// Month first: 01/31/2024
    Mdy,
    /// Year first: 24/01/31
    Ymd,
}

/// What a time's own spelling may leave open.
#[derive(Clone, Copy, Default)]
pub struct Convention {
    pub order: Option<DateOrder>,
    /// UTC when not given.
    pub zone: Option<Tz>,
}

pub fn parse_utc(text: &str) -> Result<DateTime<Utc>, Reason> {
    parse(text, Convention::default())
}

pub fn parse(text: &str, convention: Convention) -> Result<DateTime<Utc>, Reason> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return in_range(time.to_utc());
    }
    let text = text.trim();
    let time = match text.parse::<f64>() {
        Ok(number) => from_number(text, number, convention),
        Err(_) => Fields::scan(text).and_then(|fields| fields.resolve(convention)),
    };
    in_range(time.map_err(|fault| Reason::about("the time", text, fault))?)
}

/// The order of day and month, if this date can be read in one order only.
pub fn proven_order(text: &str) -> Option<DateOrder> {
    Fields::scan(text).ok()?.proven_order()
}

/// Whether the text is a date that cannot be read without a [`DateOrder`].
pub fn needs_order(text: &str) -> bool {
    Fields::scan(text).is_ok_and(|fields| fields.date(None) == Err(AMBIGUOUS))
}

/// Whether the text is a time of day and nothing more.
pub fn is_time_of_day(text: &str) -> bool {
    Fields::scan(text).is_ok_and(|fields| fields.clock.is_some() && fields.count == 0)
}

pub fn in_range(time: DateTime<Utc>) -> Result<DateTime<Utc>, Reason> {
    if YEARS.contains(&time.year()) {
        return Ok(time);
    }
    Err(Reason::new(format!("the time {time} is not in {} to {}", YEARS.start(), YEARS.end())))
}

/// The time inside a tweet's id.
pub fn of_tweet_id(id: &str) -> Option<DateTime<Utc>> {
    let id = id.parse::<u64>().ok().filter(|id| *id >= FIRST_SNOWFLAKE)?;
    DateTime::from_timestamp_millis((id >> 22) as i64 + SNOWFLAKE_EPOCH_MS)
}

type Fault = &'static str;
const UNKNOWN: Fault = "is not a date in a known form; write it like 2024-01-31T13:45:00Z";
const AMBIGUOUS: Fault =
    "does not show which number is the day and which the month; give --date-order dmy, mdy or ymd";

/// Unix time in any unit, `20240131`, `20240131134500`, or a spreadsheet's day number.
fn from_number(text: &str, number: f64, convention: Convention) -> Result<DateTime<Utc>, Fault> {
    if text.contains(['e', 'E']) {
        return Err("was rounded by a spreadsheet; export it as text");
    }
    if SPREADSHEET_DAYS.contains(&number) {
        let seconds = ((number - SPREADSHEET_DAYS.start) * 86_400.0).round() as i64;
        let local = DateTime::UNIX_EPOCH + TimeDelta::seconds(seconds);
        return in_zone(local.naive_utc(), convention);
    }
    if matches!(text.len(), 8 | 12 | 14) && (text.starts_with("19") || text.starts_with("20")) {
        let padded = format!("{text:0<14}");
        if let Ok(local) = chrono::NaiveDateTime::parse_from_str(&padded, "%Y%m%d%H%M%S") {
            return in_zone(local, convention);
        }
    }
    let whole = || text.parse::<i64>().unwrap_or(number as i64);
    let micros = match number {
        1e8..1e10 => (number * 1e6).round() as i64,
        1e11..1e13 => (number * 1e3).round() as i64,
        1e14..1e16 => whole(),
        1e17..1e19 => whole() / 1000,
        _ => return Err(UNKNOWN),
    };
    DateTime::from_timestamp_micros(micros).ok_or(UNKNOWN)
}

fn in_zone(local: chrono::NaiveDateTime, convention: Convention) -> Result<DateTime<Utc>, Fault> {
    let Some(zone) = convention.zone else { return Ok(local.and_utc()) };
    let time = local.and_local_timezone(zone).earliest();
    time.map(|time| time.to_utc()).ok_or("does not exist in the zone of --time-zone")
}

/// The pieces of a written time, before they are given a meaning.
#[derive(Default)]
struct Fields {
    /// The date's numbers in order, each with how many digits it had.
    numbers: [(u32, usize); 3],
    count: usize,
    month_name: Option<u32>,
    clock: Option<NaiveTime>,
    afternoon: Option<bool>,
    offset_minutes: Option<i64>,
}

/// Takes the leading run of characters that pass `test`.
fn take<'a>(rest: &mut &'a str, test: fn(&u8) -> bool) -> &'a str {
    let (run, after) = rest.split_at(rest.bytes().take_while(test).count());
    *rest = after;
    run
}

fn take_digits_after<'a>(rest: &mut &'a str, marks: &[char]) -> Option<&'a str> {
    *rest = rest.strip_prefix(marks).filter(|r| r.starts_with(|c: char| c.is_ascii_digit()))?;
    Some(take(rest, u8::is_ascii_digit))
}

fn number(digits: &str) -> Result<u32, Fault> {
    digits.parse().map_err(|_| UNKNOWN)
}

impl Fields {
    fn scan(mut rest: &str) -> Result<Self, Fault> {
        let mut fields = Self::default();
        while let Some(next) = rest.chars().next() {
            if next.is_ascii_digit() {
                let digits = take(&mut rest, u8::is_ascii_digit);
                if rest.starts_with(':') && fields.clock.is_none() {
                    fields.clock = Some(scan_clock(digits, &mut rest)?);
                } else if (digits.len(), fields.count) == (8, 0) {
                    let date = number(digits)?;
                    fields.numbers = [(date / 10_000, 4), (date / 100 % 100, 2), (date % 100, 2)];
                    fields.count = 3;
                } else if (digits.len(), fields.count, fields.clock) == (6, 3, None) {
                    let clock = NaiveTime::parse_from_str(digits, "%H%M%S");
                    fields.clock = Some(clock.map_err(|_| UNKNOWN)?);
                } else {
                    let slot = fields.numbers.get_mut(fields.count).ok_or(UNKNOWN)?;
                    *slot = (number(digits)?, digits.len());
                    fields.count += 1;
                }
            } else if next.is_ascii_alphabetic() {
                fields.word(take(&mut rest, u8::is_ascii_alphabetic))?;
            } else if fields.clock.is_some()
                && let Some(digits) = take_digits_after(&mut rest, &['+', '-'])
            {
                let minutes = scan_offset(digits, &mut rest)?;
                fields.offset_minutes = Some(if next == '-' { -minutes } else { minutes });
            } else if next == '(' && fields.offset_minutes.is_some() {
                break;
            } else if next.is_whitespace() || "-/.,年月日".contains(next) {
                rest = &rest[next.len_utf8()..];
            } else {
                return Err(UNKNOWN);
            }
        }
        Ok(fields)
    }

    fn word(&mut self, word: &str) -> Result<(), Fault> {
        let is = |other: &&str| word.eq_ignore_ascii_case(other);
        if let Ok(month) = word.parse::<Month>() {
            self.month_name = Some(month.number_from_month());
        } else if word.parse::<Weekday>().is_ok() {
            // The date says it too.
        } else if let Some((_, minutes)) = ZONES.iter().find(|(name, _)| is(name)) {
            self.offset_minutes.get_or_insert(*minutes);
        } else if is(&"am") || is(&"pm") {
            self.afternoon = Some(is(&"pm"));
        } else if is(&"sept") {
            self.month_name = Some(9);
        } else if !["t", "at", "of", "st", "nd", "rd", "th"].iter().any(is) {
            return Err(match self.clock {
                Some(_) => "names a zone with no single meaning; write an offset such as +05:30",
                None => UNKNOWN,
            });
        }
        Ok(())
    }

    fn proven_order(&self) -> Option<DateOrder> {
        match self.numbers {
            _ if self.month_name.is_some() || self.count != 3 => None,
            [(1..=12, _), (13..=31, _), _] => Some(DateOrder::Mdy),
            [(13..=31, _), (1..=12, _), (_, 4)] => Some(DateOrder::Dmy),
            _ => None,
        }
    }

    fn date(&self, order: Option<DateOrder>) -> Result<NaiveDate, Fault> {
        let [a, b, c] = self.numbers;
        let (year, month, day) = match (self.month_name, self.count) {
            (Some(month), 2) if a.1 == 4 || order == Some(DateOrder::Ymd) && b.1 != 4 => {
                (a, month, b.0)
            }
            (Some(month), 2) => (b, month, a.0),
            (None, 3) if a.1 == 4 => (a, b.0, c.0),
            (None, 3) => match order.or_else(|| self.proven_order()) {
                Some(DateOrder::Dmy) => (c, b.0, a.0),
                Some(DateOrder::Mdy) => (c, a.0, b.0),
                Some(DateOrder::Ymd) => (a, b.0, c.0),
                None if a.0 == b.0 && c.1 == 4 => (c, a.0, b.0),
                None => return Err(AMBIGUOUS),
            },
            _ => return Err(UNKNOWN),
        };
        let year = match year {
            (year @ 70.., 2) => 1900 + year,
            (year, 2) => 2000 + year,
            (year, 4) => year,
            _ => return Err(UNKNOWN),
        };
        NaiveDate::from_ymd_opt(year as i32, month, day)
            .ok_or("is no day of the calendar; are day and month in another order?")
    }

    fn resolve(&self, convention: Convention) -> Result<DateTime<Utc>, Fault> {
        let mut clock = self.clock.unwrap_or_default();
        if let Some(afternoon) = self.afternoon.filter(|_| clock.hour() <= 12) {
            let hour = clock.hour() % 12 + if afternoon { 12 } else { 0 };
            clock = clock.with_hour(hour).ok_or(UNKNOWN)?;
        }
        let local = self.date(convention.order)?.and_time(clock);
        match self.offset_minutes {
            Some(minutes) => Ok(local.and_utc() - TimeDelta::minutes(minutes)),
            None => in_zone(local, convention),
        }
    }
}

fn scan_clock(hour: &str, rest: &mut &str) -> Result<NaiveTime, Fault> {
    let minute = take_digits_after(rest, &[':']).ok_or(UNKNOWN)?;
    let second = take_digits_after(rest, &[':']);
    let fraction = second.and_then(|_| take_digits_after(rest, &['.', ','])).unwrap_or("0");
    let fraction = &fraction[..fraction.len().min(6)];
    let micros = number(fraction)? * 10u32.pow(6 - fraction.len() as u32);
    let second = number(second.unwrap_or("0"))?;
    NaiveTime::from_hms_micro_opt(number(hour)?, number(minute)?, second, micros)
        .ok_or("is no time of day")
}

/// Minutes, from `2`, `02`, `0200` or `02:00`.
fn scan_offset(digits: &str, rest: &mut &str) -> Result<i64, Fault> {
    let (hours, minutes) = match digits.len() {
        1 | 2 => (digits, take_digits_after(rest, &[':']).unwrap_or("0")),
        4 => digits.split_at(2),
        _ => return Err(UNKNOWN),
    };
    match (number(hours)?, number(minutes)?) {
        (hours @ 0..=14, minutes @ 0..=59) => Ok(i64::from(hours * 60 + minutes)),
        _ => Err(UNKNOWN),
    }
}
