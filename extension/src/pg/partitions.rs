//! The tables that hold a table's rows: its partitions or inheritance children, at any depth.

use pgrx::PgList;
use pgrx::pg_sys::{self, Oid, PartitionRangeDatumKind};
use starling_index::row::{Span, Time};

use super::relation::{Column, READ_LOCK, Relation};
use super::value::{Value, c_string, from_c_string};

unsafe extern "C-unwind" {
    fn find_inheritance_children(parent: Oid, lock: pg_sys::LOCKMODE) -> *mut pg_sys::List;
}

/// Lets partitions be passed over whose bounds on a time column lie outside a span.
#[derive(Clone, Copy)]
pub struct Pruning<'a> {
    pub column: &'a str,
    pub during: Span,
}

/// Opens each table under `root`, itself included, that stores rows.
pub fn leaves(root: Oid, pruning: Option<Pruning>) -> Vec<Relation> {
    let (mut leaves, mut waiting) = (Vec::new(), vec![root]);
    let mut seen = foldhash::HashSet::default();
    while let Some(oid) = waiting.pop() {
        pgrx::check_for_interrupts!();
        let Some(relation) = Relation::try_open(oid, READ_LOCK).filter(|_| seen.insert(oid)) else {
            continue;
        };
        if relation.is_partitioned() {
            waiting.extend(partitions(&relation, pruning).into_iter().rev());
        } else if !relation.is_temporary_elsewhere() {
            // SAFETY: the result is a new list of OIDs.
            let children = unsafe {
                PgList::<Oid>::from_pg(pg_sys::ffi::pg_guard_ffi_boundary(|| {
                    find_inheritance_children(oid, READ_LOCK)
                }))
            };
            waiting.extend(children.iter_oid());
            leaves.push(relation);
        }
    }
    leaves
}

fn partitions(parent: &Relation, pruning: Option<Pruning>) -> Vec<Oid> {
    let during = pruning
        .filter(|pruning| is_cut_by_time(parent, pruning.column))
        .map(|pruning| pruning.during);
    // SAFETY: the table is partitioned. Its descriptor is read through before the next catalog
    // access could replace it, and each array is indexed below its stated length.
    unsafe {
        let descriptor = &*pg_sys::RelationGetPartitionDesc(parent.as_ptr(), true);
        let oid = |index: i32| (index >= 0).then(|| *descriptor.oids.add(index as usize));
        let (Some(during), Some(bounds)) = (during, descriptor.boundinfo.as_ref()) else {
            return (0..descriptor.nparts).filter_map(oid).collect();
        };
        let bound = |index: usize| match **bounds.kind.add(index) {
            PartitionRangeDatumKind::PARTITION_RANGE_DATUM_MINVALUE => Time::MIN,
            PartitionRangeDatumKind::PARTITION_RANGE_DATUM_MAXVALUE => Time::MAX,
            _ => (**bounds.datums.add(index)).value() as Time,
        };
        let meeting = (1..bounds.ndatums as usize)
            .filter(|&upper| during.meets(Span { first: bound(upper - 1), last: bound(upper) }));
        // The default is always read: an older snapshot may see rows there that have since moved.
        meeting
            .map(|upper| *bounds.indexes.add(upper))
            .chain([bounds.default_index])
            .filter_map(oid)
            .collect()
    }
}

/// Whether the table is partitioned by ranges of this timestamp column alone.
fn is_cut_by_time(parent: &Relation, column: &str) -> bool {
    let is_timestamp =
        |column: Column| [pg_sys::TIMESTAMPTZOID, pg_sys::TIMESTAMPOID].contains(&column.type_oid);
    // SAFETY: the first function takes an OID and gives text; the second maps C string to C string.
    let (key, quoted) = unsafe {
        let key = pgrx::direct_function_call_as_datum(
            pg_sys::pg_get_partkeydef,
            &[Some(parent.oid().to_u32().into())],
        );
        let name = c_string(column);
        (
            key.map(|key| Value::new(key, pg_sys::TEXTOID).text()),
            from_c_string(pg_sys::quote_identifier(name.as_ptr())),
        )
    };
    key.is_some_and(|key| key == format!("RANGE ({quoted})"))
        && parent.shape().column(column).is_some_and(is_timestamp)
}
