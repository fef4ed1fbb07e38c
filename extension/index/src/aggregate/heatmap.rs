//! Counts and sentiment by grid cell.

use foldhash::HashMap;

use super::{Collector, View};
use crate::grid::{Cell, Level};
use crate::segment::{Field, Mood, Moods, Segment, Summary};
use crate::{Error, Result, RowSet};

const MAX_CELLS: usize = 1_000_000;

pub struct Heatmap {
    level: Level,
    with_sentiment: bool,
    cells: HashMap<u64, Mood>,
}

impl Heatmap {
    /// Without sentiment, only the counts of the result mean anything.
    pub fn new(level: Level, with_sentiment: bool) -> Heatmap {
        Heatmap { level, with_sentiment, cells: HashMap::default() }
    }

    /// The cells that have rows, in Z-order.
    pub fn finish(self) -> Vec<(Cell, Mood)> {
        let mut cells: Vec<_> =
            self.cells.into_iter().map(|(cell, mood)| (Cell::at(cell, self.level), mood)).collect();
        cells.sort_unstable_by_key(|&(cell, _)| cell);
        cells
    }

    #[inline]
    fn add(&mut self, cell: u64, mood: Mood) -> Result<()> {
        *self.cells.entry(cell).or_default() += mood;
        if self.cells.len() > MAX_CELLS {
            let advice = "use a lower level or a smaller area";
            return Err(Error::Limit(format!(
                "this level makes more than {MAX_CELLS} cells; {advice}"
            )));
        }
        Ok(())
    }

    /// Each cell is a range of rows. One that mostly matches takes its stored mood less that of
    /// the other rows, so at most half of a cell's rows are read.
    fn add_by_ranges(
        &mut self,
        moods: &Moods,
        summary: &Summary,
        shift: u8,
        rows: RowSet,
    ) -> Result<()> {
        let mut to_read = rows.clone();
        let mut waiting = Vec::new();
        let (mut place, mut next_row) = (0, 0);
        while let Some(row) = rows.next_from(next_row) {
            let first = summary.counts.count_up_to(row.into(), place) - 1;
            let cell = summary.keys.get(first) >> shift;
            place = if shift == 0 {
                first + 1
            } else {
                summary.keys.count_up_to(((cell + 1) << shift) - 1, first)
            };
            next_row = summary.counts.get(place) as u32;
            let range = summary.counts.get(first) as u32..next_row;
            let count = rows.len_in(row..next_row);
            if !self.with_sentiment {
                self.add(cell, Mood { count: count.into(), ..Mood::default() })?;
            } else if count as usize > range.len() / 2 {
                waiting.push((cell, Some(first..place), range.len() - count as usize));
                to_read.toggle_range(range);
            } else {
                waiting.push((cell, None, count as usize));
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let (codes, by_code) = (moods.codes(&to_read.to_vec())?, moods.by_code());
        let mut codes = codes.into_iter();
        for (cell, stored, len) in waiting {
            let mut read = Mood::default();
            codes.by_ref().take(len).for_each(|code| read += by_code[code as usize]);
            self.add(cell, stored.map_or(read, |places| summary.total(places) - read))?;
        }
        Ok(())
    }

    fn add_by_points(&mut self, segment: &Segment, moods: &Moods, rows: &[u32]) -> Result<()> {
        let codes = if self.with_sentiment { moods.codes(rows)? } else { vec![0; rows.len()] };
        let (mut points, by_code) = (segment.points()?, moods.by_code());
        let mut current: Option<(u64, Mood)> = None;
        for (&row, code) in rows.iter().zip(codes) {
            let cell = self.level.locate(points.of_located(row)?);
            if let Some((finished, mood)) = current.take_if(|(current, _)| *current != cell) {
                self.add(finished, mood)?;
            }
            current.get_or_insert((cell, Mood::default())).1 += by_code[code as usize];
        }
        current.map_or(Ok(()), |(cell, mood)| self.add(cell, mood))
    }
}

impl Collector for Heatmap {
    fn collect(&mut self, view: &View, rows: &RowSet) -> Result<()> {
        let segment = &*view.segment;
        let mut rows = rows.clone();
        rows.remove_range(segment.located()..segment.rows());
        // A location that is vaguer than a cell would draw a hot spot where there is none.
        let finest = segment.field(Field::FinestLevel);
        if finest.len() > 0 {
            rows.subtract(&finest.rows_with(finest.find_before(&[self.level.get()])?)?);
        }
        let moods = segment.moods()?;
        match moods.by_cell(self.level)? {
            Some((summary, shift)) => self.add_by_ranges(&moods, &summary, shift, rows),
            None => self.add_by_points(segment, &moods, &rows.to_vec()),
        }
    }
}
