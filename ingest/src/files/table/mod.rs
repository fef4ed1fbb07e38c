//! CSV, TSV and their kin: the first rows decide the layout, then each row becomes a post.

mod cells;
mod columns;
mod identity;
mod layout;
mod row;
mod sample;
mod split;

use super::window::Window;
use super::{Origin, Output, Stop};
use crate::formats::{Decoded, MAX_RECORD_BYTES, Reason, time};
use crate::post::Event;
use columns::Field;
pub use columns::Mapping;
use identity::Identity;
use row::RowReader;
use sample::Sample;
use split::{Dialect, Fields, Split};

const SAMPLE_BYTES: usize = 512 << 10;
/// PostgreSQL's own limit, and many times the widest export.
const MAX_COLUMNS: usize = 1600;

pub fn read(window: &mut Window<'_>, file: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    let options = output.options;
    let whole = window.fill(SAMPLE_BYTES + 1).len() <= SAMPLE_BYTES;
    // Always the same bytes, however they arrive, so that every import decides alike.
    let head = &window.held()[..window.held().len().min(SAMPLE_BYTES)];
    let foreign = || Stop::Foreign("it is not JSON, MessagePack, a table of posts or mail".into());
    let sample = Sample::of(head, whole, &options.map).ok_or_else(foreign)?;
    if sample.width > MAX_COLUMNS {
        return Err(Stop::Foreign(format!("it has more than {MAX_COLUMNS} columns")));
    }
    let layout = layout::detect(&sample, options).map_err(|why| {
        let meant_as_posts = !options.map.is_empty() || sample.resembles_posts();
        if meant_as_posts { Stop::Unreadable(why) } else { Stop::Foreign(why) }
    })?;
    if layout.columns.used().count() < 2 && options.map.is_empty() {
        return Err(foreign());
    }
    layout.notes.iter().try_for_each(|note| output.note(file, note))?;
    if sample.rows.is_empty() && whole {
        output.note(file, "the table has no rows")?;
    }

    let values = |field| layout.columns.get(field).into_iter().flat_map(|c| sample.values(c));
    let ids: Vec<_> = values(Field::Id).collect();
    let identity = Identity::new(&ids, values(Field::Text).next().unwrap_or(""), &layout);
    let mut table = Table {
        dialect: sample.dialect,
        needed: layout.columns.used().map(|(_, column)| column + 1).max().unwrap_or(0),
        header: sample.header,
        rows: RowReader::new(layout, identity, options),
        fields: Fields::default(),
    };
    window.consume_lines(sample.data_start, table.dialect.line_end);
    table.read_rows(window, file, output)
}

struct Table {
    dialect: Dialect,
    header: Vec<String>,
    /// A row with fewer fields lacks one that is read.
    needed: usize,
    rows: RowReader,
    fields: Fields,
}

impl Table {
    fn read_rows(
        &mut self,
        window: &mut Window<'_>,
        file: &str,
        output: &mut Output<'_>,
    ) -> Result<(), Stop> {
        let line_end = self.dialect.line_end;
        while !window.fill(1).is_empty() {
            let origin = Origin { file, line: window.line() };
            let (length, fault) = match self.split(window.held(), window.ended()) {
                Split::Row(length) => (length, None),
                Split::Unclosed(length) => (length, Some("a quote is not closed; is it cut off?")),
                Split::NeedMore if window.held().len() <= MAX_RECORD_BYTES => {
                    window.grow();
                    continue;
                }
                Split::NeedMore => {
                    output.oversize(origin, window.held())?;
                    window.skip_line(line_end);
                    continue;
                }
            };
            let row = &window.held()[..length];
            let unfinished = !row.ends_with(&[line_end]);
            let cut = unfinished && (window.failed() || self.fields.len() < self.header.len());
            let filled = self.fields.filled(row);
            let is_fence = filled == 1 && row.starts_with(b"```") && self.needed > 1;
            if fault.is_some() || filled > 0 && !is_fence {
                let had_rounded = self.rows.identity.met_rounded;
                let fault = fault.or(cut.then_some("the last row is cut off"));
                let events =
                    fault.map_or_else(|| self.decode(row, filled), |f| Err(Reason::new(f)));
                if self.rows.identity.met_rounded != had_rounded {
                    output.note(file, identity::ROUNDED_NOTE)?;
                }
                output.record(origin, row.trim_ascii_end(), events)?;
            }
            window.consume_lines(length, line_end);
        }
        Ok(())
    }

    fn split(&mut self, bytes: &[u8], ended: bool) -> Split {
        let dialect = self.dialect;
        let split = dialect.split(bytes, ended, &mut self.fields);
        // Tab-separated files seldom quote, so a quote may be just text.
        let (Split::Row(length) | Split::Unclosed(length), b'\t') = (&split, dialect.delimiter)
        else {
            return split;
        };
        let row = &bytes[..*length];
        let fits = matches!(split, Split::Row(_)) && self.fields.len() == self.rows.layout.width;
        let second_line = memchr::memchr(dialect.line_end, row).map(|end| &row[end + 1..]);
        let holds_a_row = second_line.is_some_and(|line| self.is_unquoted_row(line));
        if (!fits || holds_a_row) && self.is_unquoted_row(row) {
            return dialect.split_unquoted(row, &mut self.fields);
        }
        split
    }

    /// Whether the first line is a row of its own when quotes are letters.
    fn is_unquoted_row(&self, bytes: &[u8]) -> bool {
        if bytes.is_empty() {
            return false;
        }
        let (layout, mut fields) = (&self.rows.layout, Fields::default());
        self.dialect.split_unquoted(bytes, &mut fields);
        let is_time = |column| {
            let cell = fields.get(str::from_utf8(bytes).unwrap_or_default(), column);
            time::parse(&cell, layout.convention).is_ok()
        };
        fields.len() == layout.width && layout.columns.get(Field::Time).is_none_or(is_time)
    }

    fn decode(&mut self, row: &[u8], filled: usize) -> Decoded {
        let (count, width) = (self.fields.len(), self.rows.layout.width);
        if filled > width || count < self.needed {
            let hint = if count > width { "; does a text lack its quotes?" } else { "" };
            return Err(Reason::new(format!("the row has {count} fields, not {width}{hint}")));
        }
        let row = str::from_utf8(row).map_err(|_| Reason::not_utf8())?;
        let columns = self.rows.layout.columns.clone();
        let cell = |field| columns.get(field).map_or("".into(), |at| self.fields.get(row, at));
        let mut cells = self.header.iter().enumerate();
        if !self.header.is_empty() && cells.all(|(at, name)| self.fields.get(row, at) == *name) {
            return Ok(vec![Event::skip("repeated header")]);
        }
        self.rows.event(cell).map(|event| vec![event])
    }
}
