//! Rows read through SQL as the current user, so that row-level security applies.

use pgrx::pg_sys::{self, Datum};
use starling_index::Result;

use super::relation::Shape;
use super::scan::Tuple;
use super::value::c_string;

const ROWS_PER_FETCH: i64 = 256;

/// Runs a query with `timestamptz` parameters under the calling statement's snapshot.
pub fn for_each_row(
    query: &str,
    times: &[i64],
    mut visit: impl FnMut(Shape, &Tuple) -> Result<()>,
) -> Result<()> {
    let query = c_string(query);
    let mut types = vec![pg_sys::TIMESTAMPTZOID; times.len()];
    let mut values: Vec<Datum> = times.iter().map(|&time| time.into()).collect();
    // SAFETY: SPI's documented sequence. Each fetched table is used, then freed; after an error,
    // the transaction's abort closes the cursor and the connection.
    unsafe {
        pg_sys::SPI_connect();
        let (len, no_nulls) = (times.len() as i32, std::ptr::null());
        let portal = pg_sys::SPI_cursor_open_with_args(
            std::ptr::null(),
            query.as_ptr(),
            len,
            types.as_mut_ptr(),
            values.as_mut_ptr(),
            no_nulls,
            true,
            pg_sys::CURSOR_OPT_NO_SCROLL as i32,
        );
        let mut result = Ok(());
        while result.is_ok() {
            pg_sys::SPI_cursor_fetch(portal, true, ROWS_PER_FETCH);
            let (table, rows) = (pg_sys::SPI_tuptable, pg_sys::SPI_processed as usize);
            if rows == 0 {
                break;
            }
            let shape = Shape::new((*table).tupdesc);
            result = (0..rows)
                .try_for_each(|row| visit(shape, &Tuple::new(*(*table).vals.add(row), shape)));
            pg_sys::SPI_freetuptable(table);
        }
        pg_sys::SPI_cursor_close(portal);
        pg_sys::SPI_finish();
        result
    }
}

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
