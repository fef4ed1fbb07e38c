//! The length of a time bucket.

use std::str::FromStr;

use chrono::{DateTime, Months, TimeDelta, Utc};

const MAX_COUNT: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Unit {
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    const ALL: [Self; 7] =
        [Self::Second, Self::Minute, Self::Hour, Self::Day, Self::Week, Self::Month, Self::Year];

    fn name(self) -> &'static str {
        ["second", "minute", "hour", "day", "week", "month", "year"][self as usize]
    }

    /// What ISO 8601 puts before and after the number.
    fn iso_affixes(self) -> (&'static str, String) {
        (if self < Self::Day { "PT" } else { "P" }, self.name()[..1].to_uppercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub count: u32,
    pub unit: Unit,
}

impl Step {
    /// As PostgreSQL reads an interval.
    pub fn interval(self) -> String {
        format!("{} {}", self.count, self.unit.name())
    }

    pub fn iso_8601(self) -> String {
        let (prefix, suffix) = self.unit.iso_affixes();
        format!("{prefix}{}{suffix}", self.count)
    }

    /// The time so many steps after `start`, in UTC.
    pub fn after(self, start: DateTime<Utc>, steps: u32) -> Option<DateTime<Utc>> {
        let count = i64::from(self.count) * i64::from(steps);
        let months = |count: i64| start.checked_add_months(Months::new(count.try_into().ok()?));
        let length = match self.unit {
            Unit::Second => TimeDelta::try_seconds(count),
            Unit::Minute => TimeDelta::try_minutes(count),
            Unit::Hour => TimeDelta::try_hours(count),
            Unit::Day => TimeDelta::try_days(count),
            Unit::Week => TimeDelta::try_weeks(count),
            Unit::Month => return months(count),
            Unit::Year => return months(count * 12),
        };
        start.checked_add_signed(length?)
    }

    fn parse_as(unit: Unit, text: &str) -> Option<Self> {
        let (prefix, suffix) = unit.iso_affixes();
        let count = match text.to_uppercase().strip_prefix(prefix) {
            Some(rest) => rest.strip_suffix(&suffix)?.parse().ok()?,
            None => {
                let text = text.to_lowercase();
                let number = text.strip_suffix('s').unwrap_or(&text).strip_suffix(unit.name())?;
                if number.is_empty() { 1 } else { number.trim_end().parse().ok()? }
            }
        };
        (1..=MAX_COUNT).contains(&count).then_some(Self { count, unit })
    }
}

impl FromStr for Step {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let step = Unit::ALL.into_iter().find_map(|unit| Self::parse_as(unit, text.trim()));
        Ok(step.ok_or("expected one unit of time, such as day, 15 minutes, PT1H or P1M")?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_and_iso_8601_agree() {
        for (words, iso) in
            [("day", "P1D"), ("15 minutes", "PT15M"), ("15months", "P15M"), ("2 Weeks", "P2W")]
        {
            let step: Step = words.parse().unwrap();
            assert_eq!((step.iso_8601().as_str(), iso.parse()), (iso, Ok(step)));
        }
    }

    #[test]
    fn bad_steps_are_refused() {
        for text in ["0 days", "-1 day", "P1H", "PT1D", "P1DT1H", "1.5 days", "P", "9999999 years"]
        {
            assert!(text.parse::<Step>().is_err(), "{text}");
        }
    }
}
