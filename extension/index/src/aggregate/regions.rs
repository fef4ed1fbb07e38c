//! Counts, distinct authors and sentiment by region and bucket of time.

use foldhash::HashMap;

use super::authors::DistinctAuthors;
use super::buckets::{Buckets, NO_BUCKET};
use super::{Collector, View};
use crate::calendar::Calendar;
use crate::interner::Interner;
use crate::row::Time;
use crate::segment::{Field, Mood, shown};
use crate::{Error, Result, RowSet};

const MAX_GROUPS: usize = 1_000_000;

#[derive(Debug, Clone, PartialEq)]
pub struct RegionCount {
    pub region: String,
    pub bucket: Option<Time>,
    pub mood: Mood,
    pub authors: u64,
}

pub struct RegionCounts {
    /// The layer's name and a slash.
    prefix: String,
    buckets: Option<Buckets>,
    regions: Interner,
    /// The number of each pair of a region and a bucket.
    groups: HashMap<(u32, u32), u32>,
    moods: Vec<Mood>,
    authors: DistinctAuthors,
    is_first_pass: bool,
}

impl RegionCounts {
    /// Without a calendar, a region has one row for all time.
    pub fn new(layer: &str, calendar: Option<Calendar>) -> RegionCounts {
        let (regions, groups, moods, authors) = Default::default();
        let buckets = calendar.map(Buckets::new);
        RegionCounts {
            prefix: format!("{layer}/"),
            buckets,
            regions,
            groups,
            moods,
            authors,
            is_first_pass: true,
        }
    }

    /// The groups that have rows, by region and then by time.
    pub fn finish(self) -> Vec<RegionCount> {
        let row = |(&(region, bucket), &group): (&(u32, u32), &u32)| RegionCount {
            region: String::from_utf8_lossy(self.regions.get(region)).into_owned(),
            bucket: self.buckets.as_ref().map(|buckets| buckets.span(bucket).first),
            mood: self.moods[group as usize],
            authors: self.authors.count(group),
        };
        let mut rows: Vec<_> = self.groups.iter().map(row).collect();
        rows.sort_unstable_by(|a, b| (&a.region, a.bucket).cmp(&(&b.region, b.bucket)));
        rows
    }
}

impl Collector for RegionCounts {
    fn collect(&mut self, view: &View, rows: &RowSet) -> Result<()> {
        let (segment, rows) = (&*view.segment, rows.to_vec());
        let index = segment.field(Field::Region);
        let mut terms = index.terms()?;
        let mut region_of_term = Vec::new();
        for term in 0..index.len() {
            let region = shown(terms.get(term)?);
            region_of_term.push(
                region.strip_prefix(&self.prefix).map(|code| self.regions.intern(code.as_bytes())),
            );
        }
        let buckets =
            self.buckets.as_mut().map(|buckets| buckets.numbers_of(segment, &rows)).transpose()?;

        let mut members = Vec::new();
        index.for_each_listed(&rows, |place, term| {
            let bucket = buckets.as_ref().map(|buckets| buckets[place]);
            if let Some(region) =
                region_of_term[term as usize].filter(|_| bucket != Some(NO_BUCKET))
            {
                let next = self.groups.len() as u32;
                members.push((
                    place as u32,
                    *self.groups.entry((region, bucket.unwrap_or(NO_BUCKET))).or_insert(next),
                ));
            }
        })?;
        if self.groups.len() > MAX_GROUPS {
            return Err(Error::Limit(format!(
                "this layer and step make more than {MAX_GROUPS} rows"
            )));
        }

        if self.is_first_pass {
            let moods = segment.moods()?;
            let (codes, by_code) = (moods.codes(&rows)?, moods.by_code());
            self.moods.resize(self.groups.len(), Mood::default());
            members.iter().for_each(|&(place, group)| {
                self.moods[group as usize] += by_code[codes[place as usize] as usize]
            });
        }
        self.authors.add(segment, &rows, &members, self.groups.len())
    }

    fn needs_another_pass(&mut self) -> Result<bool> {
        self.is_first_pass = false;
        Ok(self.authors.needs_another_pass())
    }
}
