//! The AFTER ROW trigger through which the index follows a table.

use pgrx::pg_sys;
use starling_index::Error;
use starling_index::segment::Tombstone;

use crate::definition::Definition;
use crate::pg::call::{Call, Reply, export};
use crate::pg::relation::{Relation, Shape};
use crate::pg::scan::Tuple;
use crate::store::pending;

export!(track_rows);

fn track_rows(call: &Call) -> Reply {
    let trigger = call.trigger()?;
    let event = trigger.tg_event;
    if !pgrx::trigger_fired_for_row(event) || !pgrx::trigger_fired_after(event) {
        return Err(Error::Invalid("this trigger must fire after each row".into()));
    }
    // SAFETY: the trigger's table is open for the call.
    let (oid, shape) =
        unsafe { ((*trigger.tg_relation).rd_id, Shape::new((*trigger.tg_relation).rd_att)) };
    let (is_indexable, reader) = call.remembered(|| {
        let table = Relation::open(oid);
        // SAFETY: a trigger's name is a C string.
        let is_ours = unsafe { std::ffi::CStr::from_ptr((*trigger.tg_trigger).tgname) }
            == crate::definition::TRIGGER;
        let reader = Definition::of(&table).and_then(|definition| definition.reader(shape).ok());
        (is_ours && table.is_heap() && table.is_logged(), reader)
    });

    let (old, new) = match event & pg_sys::TRIGGER_EVENT_OPMASK {
        pg_sys::TRIGGER_EVENT_INSERT => (None, Some(trigger.tg_trigtuple)),
        pg_sys::TRIGGER_EVENT_DELETE => (Some(trigger.tg_trigtuple), None),
        _ => (Some(trigger.tg_trigtuple), Some(trigger.tg_newtuple)),
    };
    // SAFETY: the trigger's tuples are stored rows of its table, valid for the call.
    let [old, new] = [old, new].map(|tuple| tuple.map(|tuple| unsafe { Tuple::new(tuple, shape) }));
    match reader {
        _ if !is_indexable => {}
        // An indexed column was dropped or changed type. That is no reason to refuse the write.
        None => pending::void(oid),
        Some(reader) => {
            if let Some(old) = old {
                // A row whose point cannot be read was never indexed, and must be free to go.
                pending::delete(
                    oid,
                    Tombstone::new(old.id(), reader.time(&old), reader.point(&old).unwrap_or(None)),
                );
            }
            if let Some(new) = new {
                reader.read(&new, new.id(), |row| pending::insert(oid, row))?;
            }
            pending::flush_if_full()?;
        }
    }
    // A trigger returns a null pointer, never an SQL NULL.
    Ok(Some(pg_sys::Datum::null()))
}
