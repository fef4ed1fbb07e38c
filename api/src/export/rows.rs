//! The statement behind an export, and its rows.

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{Postgres, Row};

use crate::filter::Selection;
use crate::post::{Post, list};
use crate::values::Bbox;

const MATCHES: &str = include_str!("rows.sql");

/// Which of the matches to keep.
#[derive(Clone, Copy, Default)]
pub struct Subset {
    pub newest: Option<u32>,
    pub sample: Option<u32>,
    pub seed: u32,
}

impl Subset {
    pub fn sql(self) -> String {
        match self.sample {
            None => format!("{MATCHES} LIMIT $6"),
            // Ordering by a seeded hash of the key makes the draw independent of the table's order.
            Some(_) => format!(
                "SELECT * FROM (
                    {MATCHES} ORDER BY hashtextextended((post).source || ' ' || (post).id, $8) LIMIT $7
                 ) AS sample ORDER BY created_at DESC, source, id LIMIT $6"
            ),
        }
    }
}

pub fn statement<'a>(
    sql: &'a str,
    selection: &'a Selection,
    subset: Subset,
) -> Query<'a, Postgres, PgArguments> {
    sqlx::query(sql)
        .bind(query_with_author(selection))
        .bind(&selection.area)
        .bind(selection.bbox.map(Bbox::sides))
        .bind(selection.from)
        .bind(selection.to)
        .bind(subset.newest.map(i64::from))
        .bind(subset.sample.map(i64::from))
        .bind(i64::from(subset.seed))
        // A plan made for these values drops the conditions that are not in use.
        .persistent(false)
}

/// `starling.search` takes an author only as part of the query. The query must be known to parse
/// alone, or a stray bracket in it could undo the author's filter.
fn query_with_author(selection: &Selection) -> Option<String> {
    let Some(author) = &selection.author else { return selection.query.clone() };
    let from = format!("from:\"{}\"", author.replace('\\', "\\\\").replace('"', "\\\""));
    Some(match &selection.query {
        Some(query) => format!("({query}) {from}"),
        None => from,
    })
}

pub fn post(row: &PgRow) -> sqlx::Result<Post> {
    Ok(Post {
        source: row.try_get(0)?,
        id: row.try_get(1)?,
        created_at: row.try_get(2)?,
        author: row.try_get(3)?,
        text: row.try_get(4)?,
        lang: row.try_get(5)?,
        lon: row.try_get(6)?,
        lat: row.try_get(7)?,
        geo_source: row.try_get(8)?,
        geo_error_m: row.try_get(9)?,
        sentiment: row.try_get(10)?,
        hashtags: list(row.try_get(11)?),
        mentions: list(row.try_get(12)?),
        regions: list(row.try_get(13)?),
    })
}
