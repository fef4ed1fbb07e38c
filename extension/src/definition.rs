//! Which columns of a table are indexed, and how its rows are read.
//!
//! The definition is the argument of the table's trigger, so it is dumped, dropped and handed to
//! new partitions with the table, while the segments, which are derived data, are not dumped.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CStr;

use pgrx::{PgSqlErrorCode, pg_sys};
use serde::Deserialize;
use starling_index::grid::Point;
use starling_index::row::{Row, RowId, Time};
use starling_index::{Error, Result};

use crate::error::fail;
use crate::pg::geometry::Spatial;
use crate::pg::relation::{Column, Relation, Shape};
use crate::pg::scan::Tuple;
use crate::pg::time::{TIME_TYPES, time_of};
use crate::pg::value::Value;

pub const TRIGGER: &CStr = c"starling_index";

/// What a column is to the index. The names are the keys of the trigger's argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Time,
    Text,
    Geom,
    Author,
    Sentiment,
    Lang,
    Source,
    GeoSource,
    GeoError,
    Regions,
}

const ROLES: usize = Role::Regions as usize + 1;

impl Role {
    /// Types whose text depends on a setting or a catalog, such as enums, could change unseen.
    pub fn accepts(self, type_oid: pg_sys::Oid) -> bool {
        use pg_sys::*;
        match self {
            Role::Time => TIME_TYPES.contains(&type_oid),
            Role::Text => [TEXTOID, VARCHAROID, BPCHAROID].contains(&type_oid),
            Role::Geom => Spatial::of(type_oid).is_some(),
            Role::Sentiment | Role::GeoError => {
                [FLOAT4OID, FLOAT8OID, NUMERICOID, INT2OID, INT4OID, INT8OID].contains(&type_oid)
            }
            Role::Regions => [TEXTARRAYOID, VARCHARARRAYOID].contains(&type_oid),
            Role::Author | Role::Lang | Role::Source | Role::GeoSource => {
                Role::Text.accepts(type_oid)
                    || [NAMEOID, UUIDOID, INT2OID, INT4OID, INT8OID].contains(&type_oid)
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Definition(BTreeMap<Role, String>);

impl Definition {
    pub fn of(table: &Relation) -> Option<Definition> {
        let definition: Definition =
            serde_json::from_str(&table.trigger_argument(TRIGGER)?).ok()?;
        [Role::Time, Role::Text, Role::Geom]
            .iter()
            .all(|role| definition.0.contains_key(role))
            .then_some(definition)
    }

    pub fn require(table: &Relation) -> Definition {
        Definition::of(table).unwrap_or_else(|| {
            let message = format!("table {} has no starling index", table.name());
            fail(
                PgSqlErrorCode::ERRCODE_UNDEFINED_OBJECT,
                message,
                Some("Make one with starling.create_index()."),
            )
        })
    }

    pub fn column(&self, role: Role) -> Option<&str> {
        self.0.get(&role).map(String::as_str)
    }

    pub fn time_column(&self) -> &str {
        &self.0[&Role::Time]
    }

    /// A reader of everything that is indexed.
    pub fn reader(&self, shape: Shape) -> Result<Reader> {
        self.reader_of(shape, |_| true)
    }

    /// A reader that takes the other roles as NULL.
    pub fn reader_of(&self, shape: Shape, is_wanted: impl Fn(Role) -> bool) -> Result<Reader> {
        let mut columns = [None; ROLES];
        for (&role, name) in self.0.iter().filter(|&(&role, _)| is_wanted(role)) {
            let column = shape.column(name).filter(|column| role.accepts(column.type_oid));
            columns[role as usize] = Some(column.ok_or_else(|| {
                Error::Invalid(format!(
                    "the indexed column \"{name}\" is gone or has a type that does not fit; call starling.create_index() again"
                ))
            })?);
        }
        let spatial = columns[Role::Geom as usize].and_then(|column| Spatial::of(column.type_oid));
        Ok(Reader {
            columns,
            spatial,
            scores_text: is_wanted(Role::Sentiment) && self.column(Role::Sentiment).is_none(),
        })
    }
}

/// Reads tuples of one shape as the index's rows.
pub struct Reader {
    columns: [Option<Column>; ROLES],
    spatial: Option<Spatial>,
    /// A table with no sentiment column gets the model's.
    scores_text: bool,
}

impl Reader {
    pub fn columns(&self) -> &[Option<Column>] {
        &self.columns
    }

    pub fn spatial(&self) -> Option<&Spatial> {
        self.spatial.as_ref()
    }

    pub fn scores_text(&self) -> bool {
        self.scores_text
    }

    fn value<'a>(&self, tuple: &Tuple<'a>, role: Role) -> Option<Value<'a>> {
        tuple.get(self.columns[role as usize]?)
    }

    pub fn time(&self, tuple: &Tuple) -> Option<Time> {
        self.value(tuple, Role::Time).map(time_of)
    }

    pub fn point(&self, tuple: &Tuple) -> Result<Option<Point>> {
        let point = self
            .spatial
            .as_ref()
            .zip(self.value(tuple, Role::Geom))
            .map(|(spatial, value)| spatial.point(value));
        point
            .unwrap_or(Ok(None))
            .map_err(|error| Error::Invalid(format!("cannot index a row: {error}")))
    }

    pub fn read(&self, tuple: &Tuple, id: RowId, take: impl FnOnce(&Row)) -> Result<()> {
        let [text, author, lang, source, geo_source] =
            [Role::Text, Role::Author, Role::Lang, Role::Source, Role::GeoSource]
                .map(|role| self.value(tuple, role).map(Value::text));
        let number = |role| self.value(tuple, role).map(|value| value.float() as f32);
        let sentiment = match &text {
            Some(text) if self.scores_text => {
                starling_text::sentiment::score(text, lang.as_deref())
            }
            _ => number(Role::Sentiment),
        };
        if let Some(score) = sentiment.filter(|score| !score.is_finite()) {
            return Err(Error::Invalid(format!("cannot index a row: its sentiment is {score}")));
        }
        let regions = self.value(tuple, Role::Regions).map(Value::texts).unwrap_or_default();
        take(&Row {
            id,
            time: self.time(tuple),
            point: self.point(tuple)?,
            text: text.as_deref(),
            author: author.as_deref(),
            lang: lang.as_deref(),
            source: source.as_deref(),
            geo_source: geo_source.as_deref(),
            geo_error_m: number(Role::GeoError),
            sentiment,
            regions: regions.iter().map(Cow::as_ref).collect(),
        });
        Ok(())
    }
}
