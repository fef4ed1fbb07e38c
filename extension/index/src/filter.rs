//! Which rows a question is about.

use std::ops::Range;

use crate::area::{Area, Overlap, Polygon};
use crate::grid::Bounds;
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

/// Only the blocks at the area's edge have their points read. Runs of blocks are judged first,
/// which leaves few of a country's many islands to test against each block.
fn keep_within(segment: &Segment, area: &Area, rows: &mut RowSet) -> Result<()> {
    const RUN: usize = 32;
    rows.remove_range(segment.located()..segment.rows());
    let mut points = segment.points()?;
    let (mut near_run, mut near_block) = (Vec::new(), Vec::new());
    for first in points.blocks().step_by(RUN) {
        let blocks = first..(first + RUN as u32).min(points.blocks().end);
        let range = points.rows_of(first).start..points.rows_of(blocks.end - 1).end;
        let bounds = || {
            blocks
                .clone()
                .map(|block| points.bounds_of(block))
                .fold(points.bounds_of(first), Bounds::union)
        };
        if !rows.any_in(range.clone())
            || is_settled(area.polygons(), &bounds(), range, rows, &mut near_run)
        {
            continue;
        }
        for block in blocks {
            let (range, bounds) = (points.rows_of(block), points.bounds_of(block));
            if !rows.any_in(range.clone())
                || is_settled(
                    near_run.iter().copied(),
                    &bounds,
                    range.clone(),
                    rows,
                    &mut near_block,
                )
            {
                continue;
            }
            // Many rows share the point of the row before.
            let mut last = None;
            rows.retain_in(range, |row| {
                let point = points.of_located(row)?;
                last.take_if(|(last, _)| *last != point);
                Ok(last
                    .get_or_insert_with(|| {
                        (point, near_block.iter().any(|part| part.covers(point)))
                    })
                    .1)
            })?;
        }
    }
    Ok(())
}

/// Keeps or removes a range of rows if their bounds are wholly inside or outside the polygons.
/// Otherwise it leaves in `near` those whose edge may cross the bounds.
fn is_settled<'a>(
    polygons: impl IntoIterator<Item = &'a Polygon>,
    bounds: &Bounds,
    range: Range<u32>,
    rows: &mut RowSet,
    near: &mut Vec<&'a Polygon>,
) -> bool {
    near.clear();
    for polygon in polygons {
        match polygon.overlap(bounds) {
            Overlap::Inside => return true,
            Overlap::Partly => near.push(polygon),
            Overlap::Outside => {}
        }
    }
    if near.is_empty() {
        rows.remove_range(range);
    }
    near.is_empty()
}
