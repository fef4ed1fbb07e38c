//! Times as people write them, and time zones.

use std::str::FromStr;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, Offset, TimeDelta};
use chrono::{TimeZone, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use serde::Serialize;
use utoipa::ToSchema;

/// A time in an answer.
#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct Timestamp(DateTime<FixedOffset>);

impl Timestamp {
    pub fn utc(self) -> DateTime<Utc> {
        self.0.to_utc()
    }

    /// RFC 3339 cannot write the offsets with seconds that zones once had: those times stay as is.
    pub fn in_zone(self, zone: Zone) -> Self {
        let offset = self.0.with_timezone(&zone.0).offset().fix();
        if offset.local_minus_utc() % 60 == 0 { Self(self.0.with_timezone(&offset)) } else { self }
    }
}

impl FromStr for Timestamp {
    type Err = String;

    /// Reads PostgreSQL's JSON, so that one post with an absurd year fails no request.
    fn from_str(text: &str) -> Result<Self, String> {
        let signed = match text.strip_suffix(" BC").and_then(|text| text.split_once('-')) {
            Some((year, rest)) => format!("{:+05}-{rest}", 1 - year.parse::<i32>().unwrap_or(1)),
            None => format!("+{}", text.trim_start_matches('+')),
        };
        signed.parse().map(Self).map_err(|error| format!("{text}: {error}"))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Zone(Tz);

impl Zone {
    pub fn name(self) -> &'static str {
        self.0.name()
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let zone = TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(text.trim()));
        Ok(Self(*zone.ok_or("expected an IANA time zone, such as America/New_York")?))
    }
}

/// A date or a time, which needs a zone unless it came with an offset.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    clock: NaiveDateTime,
    offset: Option<FixedOffset>,
}

impl Moment {
    pub fn in_zone(self, zone: Zone) -> DateTime<Utc> {
        // A clock time that DST repeats is its first occurrence. One that DST skips has the offset
        // from before the jump, so a skipped midnight is the start of its day.
        let offset = self.offset.unwrap_or_else(|| {
            let day_before = || zone.0.offset_from_utc_datetime(&(self.clock - TimeDelta::days(1)));
            let offsets = zone.0.offset_from_local_datetime(&self.clock);
            offsets.earliest().unwrap_or_else(day_before).fix()
        });
        storable((self.clock - offset).and_utc())
    }

    fn parse(text: &str) -> Option<Self> {
        let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
        if rest.is_empty() || rest == "Z" {
            let offset = (rest == "Z").then(|| Utc.fix());
            return Some(Self { clock: date.into(), offset });
        }
        let rest = rest.strip_prefix(['T', 't', ' '])?;
        let (time, rest) = ["%H:%M:%S%.f", "%H:%M"]
            .iter()
            .find_map(|format| chrono::NaiveTime::parse_and_remainder(rest, format).ok())?;
        let offset = match rest {
            "" => None,
            "Z" | "z" => Some(Utc.fix()),
            _ => Some(parse_offset(rest)?),
        };
        Some(Self { clock: date.and_time(time), offset })
    }
}

/// The nearest time that PostgreSQL reads from RFC 3339: whole microseconds, no leap second, and
/// a year of four digits.
pub fn storable(time: DateTime<Utc>) -> DateTime<Utc> {
    const YEAR_1: i64 = -62_135_596_800_000_000;
    const YEAR_10000: i64 = 253_402_300_800_000_000;
    DateTime::UNIX_EPOCH
        + TimeDelta::microseconds(time.timestamp_micros().clamp(YEAR_1, YEAR_10000 - 1))
}

/// Takes PostgreSQL's `+02` too, and a `+` that a URL turned into a space.
fn parse_offset(text: &str) -> Option<FixedOffset> {
    let text = text.trim_start();
    let sign = if text.starts_with(['+', '-']) { "" } else { "+" };
    let time = DateTime::parse_from_str(&format!("2000-01-01 00:00{sign}{text}"), "%F %R%#z");
    Some(*time.ok()?.offset())
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Four digits, so that 01-05-22 is not read as a day of the year 1.
        let has_year = |text: &&str| text.bytes().take_while(u8::is_ascii_digit).count() == 4;
        let moment = Some(text.trim()).filter(has_year).and_then(Self::parse);
        let moment = moment.filter(|moment| moment.clock.year() >= 1);
        Ok(moment.ok_or("expected a date or time such as 2022-05-01 or 2022-05-01T18:30:00Z")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_without_an_offset_are_in_the_zone() {
        for (text, zone, utc) in [
            ("2022-05-01", "UTC", "2022-05-01T00:00:00Z"),
            ("2022-05-01", "america/new_york", "2022-05-01T04:00:00Z"),
            ("2022-05-01T18:30", "Asia/Tokyo", "2022-05-01T09:30:00Z"),
            ("2022-05-01T18:30:01.5Z", "Asia/Tokyo", "2022-05-01T18:30:01.5Z"),
            ("2022-05-01 18:30:00+02", "UTC", "2022-05-01T16:30:00Z"),
            ("2022-05-01T18:30:00 02:00", "UTC", "2022-05-01T16:30:00Z"),
            ("2022-05-01T18:30:00-0530", "UTC", "2022-05-02T00:00:00Z"),
            ("2022-11-06T01:30", "America/New_York", "2022-11-06T05:30:00Z"),
            ("2016-12-31T23:59:60.1234567Z", "UTC", "2017-01-01T00:00:00.123456Z"),
            ("0001-01-01", "Asia/Tokyo", "0001-01-01T00:00:00Z"),
            ("9999-12-31T23:00", "America/New_York", "9999-12-31T23:59:59.999999Z"),
            ("2018-11-04", "America/Sao_Paulo", "2018-11-04T03:00:00Z"),
        ] {
            let time = text.parse::<Moment>().unwrap().in_zone(zone.parse().unwrap());
            assert_eq!(time, utc.parse::<DateTime<Utc>>().unwrap(), "{text}");
        }
    }

    #[test]
    fn any_year_of_postgresql_is_read() {
        for (text, year) in [
            ("2022-05-01T00:00:00.5+00:00", 2022),
            ("52217-05-01T00:00:00+00:00", 52217),
            ("0044-03-15T00:00:00+00:00 BC", -43),
        ] {
            assert_eq!(text.parse::<Timestamp>().unwrap().utc().year(), year);
        }
    }

    #[test]
    fn bad_times_are_refused() {
        for text in
            ["today", "01-05-22", "2022-02-30", "2022-05-01T25:00", "0000-01-01", "1651363200"]
        {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}
