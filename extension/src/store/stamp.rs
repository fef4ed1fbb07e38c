//! What must stay the same for a partition's pieces to be a true copy of it.
//!
//! Every way of changing rows behind the trigger's back changes the table's file, the trigger's
//! row in the catalog, or the columns. The stamp is read from the live catalog, never a snapshot.

use std::ffi::{CStr, c_char};
use std::hash::Hash;

use pgrx::pg_sys;
use starling_text::{TOKENIZER_VERSION, sentiment::MODEL_VERSION};
use xxhash_rust::xxh3::Xxh3;

use super::pieces::{Kind, Piece};
use crate::definition::{Definition, TRIGGER};
use crate::pg::relation::Relation;
use crate::pg::scan::{Lookup, Scan};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp([u8; 16]);

impl Stamp {
    /// `None` while the partition's changes cannot all be followed.
    pub fn of(partition: &Relation, definition: &Definition) -> Option<Stamp> {
        // A crash empties an unlogged table and leaves its file number as it was.
        if !partition.is_heap()
            || !partition.is_logged()
            || Definition::of(partition)? != *definition
        {
            return None;
        }
        let mut hasher = Xxh3::new();
        let reader = definition.reader(partition.shape()).ok()?;
        for column in reader.columns() {
            column.map(|column| (column.place, column.type_oid)).hash(&mut hasher);
        }
        (
            partition.file_number(),
            trigger_version(partition.oid()).filter(|trigger| trigger.sees_all)?,
        )
            .hash(&mut hasher);
        (
            starling_index::FORMAT_VERSION,
            TOKENIZER_VERSION,
            reader.scores_text().then_some(MODEL_VERSION),
        )
            .hash(&mut hasher);
        Some(Stamp(hasher.digest128().to_le_bytes()))
    }

    pub fn marker(self) -> Piece {
        Piece::marker(Kind::Built, self.0.to_vec())
    }

    pub fn is_on(self, pieces: &[Piece]) -> bool {
        pieces.iter().any(|piece| {
            piece.kind == Kind::Built && piece.data.whole().is_ok_and(|stamp| stamp == self.0[..])
        }) && pieces.iter().all(|piece| piece.kind != Kind::Void)
    }
}

#[derive(Hash)]
pub struct TriggerVersion {
    oid: pg_sys::Oid,
    /// Turning the trigger off and on writes a new version of its row.
    row: starling_index::row::RowId,
    sees_all: bool,
}

/// The index's trigger on a table, as the catalog has it now.
pub fn trigger_version(table: pg_sys::Oid) -> Option<TriggerVersion> {
    const AFTER_EACH_CHANGE: u32 = pg_sys::TRIGGER_TYPE_ROW
        | pg_sys::TRIGGER_TYPE_INSERT
        | pg_sys::TRIGGER_TYPE_UPDATE
        | pg_sys::TRIGGER_TYPE_DELETE;
    let catalog = Relation::open(pg_sys::TriggerRelationId);
    let lookup = Lookup {
        index: pg_sys::TriggerRelidNameIndexId.into(),
        column: pg_sys::Anum_pg_trigger_tgrelid,
        value: table,
    };
    let mut scan = Scan::new(&catalog, Some(lookup), None);
    while let Some(tuple) = scan.advance() {
        // SAFETY: the row is pg_trigger's, and its name is a C string.
        let (trigger, name) = unsafe {
            let trigger = tuple.form::<pg_sys::FormData_pg_trigger>();
            (trigger, CStr::from_ptr(trigger.tgname.data.as_ptr()))
        };
        if name == TRIGGER {
            let sees_all = trigger.tgenabled == pg_sys::TRIGGER_FIRES_ALWAYS as c_char
                && trigger.tgtype as u32 == AFTER_EACH_CHANGE;
            return Some(TriggerVersion { oid: trigger.oid, row: tuple.id(), sees_all });
        }
    }
    None
}
