//! Which rows a question is about.

use crate::area::{Area, Overlap};
use crate::query::Query;
use crate::row::Span;
use crate::segment::Segment;
use crate::{Result, RowSet};

#[derive(Debug, Clone, PartialEq)]
pub struct Filter {
    pub query: Query,
    /// A row must be in all of them.
    pub areas: Vec<Area>,
    /// `None` lets rows without a time through as well.
    pub during: Option<Span>,
    /// The first and last transaction that may have written the row.
    pub written: Option<(u32, u32)>,
}

impl Filter {
    pub const ALL: Filter =
        Filter { query: Query::All, areas: Vec::new(), during: None, written: None };

    /// Whether any row of the segment could pass, judged without reading it.
    pub(crate) fn may_pass(&self, segment: &Segment) -> bool {
        self.during.is_none_or(|during| during.meets(segment.span()))
    }

    /// Applies all but the query.
    pub(crate) fn narrow(&self, segment: &Segment, rows: &mut RowSet) -> Result<()> {
        if let Some((first, last)) = self.written {
            segment.keep_written(first, last, rows)?;
        }
        for area in &self.areas {
            keep_within(segment, area, rows)?;
        }
        self.during.map_or(Ok(()), |during| segment.times().keep_within(during, rows))
    }
}

/// Only the blocks at the area's edge have their points read.
fn keep_within(segment: &Segment, area: &Area, rows: &mut RowSet) -> Result<()> {
    rows.remove_range(segment.located()..segment.rows());
    let mut points = segment.points()?;
    if points.bounds().is_none_or(|bounds| area.overlap(&bounds) == Overlap::Inside) {
        return Ok(());
    }
    for block in points.blocks() {
        let range = points.rows_of(block);
        if rows.any_in(range.clone()) {
            match area.overlap(&points.bounds_of(block)) {
                Overlap::Inside => {}
                Overlap::Outside => rows.remove_range(range),
                Overlap::Partly => {
                    rows.retain_in(range, |row| Ok(area.covers(points.of_located(row)?)))?
                }
            }
        }
    }
    Ok(())
}
