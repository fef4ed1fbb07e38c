//! The changes that this transaction has yet to write to the index.
//!
//! They are written just before the commit, or earlier when they grow large. Until then the
//! transaction's own queries read them from here.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;

use pgrx::pg_guard;
use pgrx::pg_sys::{self, CommandId, Oid, SubTransactionId, SubXactEvent, XactEvent};
use starling_index::Result;
use starling_index::row::{Row, RowBatch};
use starling_index::segment::{Tombstone, Tombstones};

use super::merge;
use super::pieces::{Kind, Piece, Pieces};
use crate::pg::snapshot::{Snapshot, is_read_committed, subtransaction, writing_command};

/// A tombstone counts for more than its size, which bounds a stored batch at 131,072.
const MAX_BYTES: usize = 24 << 20;
const TOMBSTONE_BYTES: usize = 192;

#[derive(Default)]
struct Changes {
    /// The partition was rebuilt before these changes, so those of outer levels are moot.
    follows_rebuild: bool,
    /// Some change could not be recorded.
    is_void: bool,
    rows: RowBatch,
    tombstones: Vec<Tombstone>,
    /// The same as pieces, once a query has asked for them.
    as_pieces: Option<Vec<Piece>>,
}

impl Changes {
    fn append(&mut self, later: Changes) {
        if later.follows_rebuild {
            *self = later;
        } else {
            self.is_void |= later.is_void;
            self.rows.append(&later.rows);
            self.tombstones.extend(later.tombstones);
            self.as_pieces = None;
        }
    }

    fn to_pieces(&self, of_rows: fn(&RowBatch) -> Result<Piece>) -> Result<Vec<Piece>> {
        let void = self.is_void.then(|| Piece::marker(Kind::Void, Vec::new()));
        let rows = (!self.rows.is_empty()).then(|| of_rows(&self.rows)).transpose()?;
        let tombstones =
            Some(Tombstones::new(self.tombstones.clone())).filter(|batch| !batch.is_empty());
        Ok([void, rows, tombstones.as_ref().map(Piece::of_tombstones)]
            .into_iter()
            .flatten()
            .collect())
    }

    fn size(&self) -> usize {
        self.rows.size() + self.tombstones.len() * TOMBSTONE_BYTES
    }
}

/// The changes of one subtransaction, by partition.
struct Level {
    subtransaction: SubTransactionId,
    changes: BTreeMap<u32, Changes>,
}

#[derive(Default)]
struct Pending {
    /// Outermost first.
    levels: Vec<Level>,
    bytes: usize,
    /// The last command that changed each partition's rows or pieces.
    last_commands: foldhash::HashMap<Oid, CommandId>,
}

thread_local! {
    static PENDING: RefCell<Pending> = RefCell::default();
}

impl Pending {
    fn level(&mut self, subtransaction: SubTransactionId) -> &mut Level {
        if self.levels.last().is_none_or(|level| level.subtransaction != subtransaction) {
            self.levels.push(Level { subtransaction, changes: BTreeMap::new() });
        }
        self.levels.last_mut().expect("one was just pushed")
    }

    fn touch(&mut self, partition: Oid, command: CommandId) {
        let last = self.last_commands.entry(partition).or_default();
        *last = command.max(*last);
    }

    fn recount(&mut self) {
        self.bytes =
            self.levels.iter().flat_map(|level| level.changes.values()).map(Changes::size).sum();
    }
}

fn record(partition: Oid, change: impl FnOnce(&mut Changes)) {
    let (subtransaction, command) = (subtransaction(), writing_command());
    PENDING.with_borrow_mut(|pending| {
        pending.touch(partition, command);
        let changes = pending.level(subtransaction).changes.entry(partition.to_u32()).or_default();
        let before = changes.size();
        change(changes);
        changes.as_pieces = None;
        let after = changes.size();
        pending.bytes = pending.bytes + after - before;
    });
}

pub fn insert(partition: Oid, row: &Row) {
    record(partition, |changes| changes.rows.push(row));
}

pub fn delete(partition: Oid, tombstone: Tombstone) {
    record(partition, |changes| changes.tombstones.push(tombstone));
}

/// The partition must be answered from the table until it is rebuilt.
pub fn void(partition: Oid) {
    record(partition, |changes| changes.is_void = true);
}

/// The partition's pieces were just made from the table, own changes included.
pub fn rebuilt(partition: Oid) {
    record(partition, |changes| *changes = Changes { follows_rebuild: true, ..Changes::default() });
    rewrote(partition);
}

/// The partition's pieces were just replaced, under the latest snapshot.
pub fn rewrote(partition: Oid) {
    // A snapshot that lasts for the transaction would see the new pieces beside older ones.
    let command = if is_read_committed() { writing_command() } else { CommandId::MAX };
    PENDING.with_borrow_mut(|pending| pending.touch(partition, command));
}

/// The unwritten changes as pieces; `None` if the snapshot sees only some of this transaction's
/// changes to the partition, as an earlier cursor or the changing statement itself does.
pub fn visible(partition: Oid, snapshot: &Snapshot) -> Result<Option<Vec<Piece>>> {
    PENDING.with_borrow_mut(|pending| {
        if pending.last_commands.get(&partition).is_some_and(|&last| last >= snapshot.command()) {
            return Ok(None);
        }
        let mut pieces = Vec::new();
        for changes in pending
            .levels
            .iter_mut()
            .rev()
            .filter_map(|level| level.changes.get_mut(&partition.to_u32()))
        {
            if changes.as_pieces.is_none() {
                changes.as_pieces = Some(changes.to_pieces(|rows| Ok(Piece::of_plain_rows(rows)))?);
            }
            pieces.extend(changes.as_pieces.iter().flatten().cloned());
            if changes.follows_rebuild {
                break;
            }
        }
        Ok(Some(pieces))
    })
}

pub fn flush_if_full() -> Result<()> {
    if PENDING.with_borrow(|pending| pending.bytes > MAX_BYTES) { flush() } else { Ok(()) }
}

/// Writes the changes of the current subtransaction alone: those of outer ones would be lost with
/// it if it rolled back.
fn flush() -> Result<()> {
    let subtransaction = subtransaction();
    let changes = PENDING.with_borrow_mut(|pending| {
        let level =
            pending.levels.last_mut().filter(|level| level.subtransaction == subtransaction)?;
        let changes = std::mem::take(&mut level.changes);
        let rebuilt = changes.iter().filter(|(_, changes)| changes.follows_rebuild);
        level.changes.extend(
            rebuilt.map(|(&oid, _)| (oid, Changes { follows_rebuild: true, ..Changes::default() })),
        );
        pending.recount();
        Some(changes)
    });
    let Some((changes, pieces)) =
        changes.and_then(|changes| Some((changes, Pieces::try_for_writing()?)))
    else {
        return Ok(());
    };
    let _snapshot = Snapshot::latest();
    for (partition, changes) in changes {
        let partition = Oid::from(partition);
        let new = changes.to_pieces(Piece::of_rows)?;
        let is_small = new.iter().all(|piece| piece.weight == 1);
        new.into_iter().for_each(|piece| pieces.insert(partition, piece));
        drop(changes);
        // Looking for a merge costs as much as a one-row write, so those look only now and then.
        if is_read_committed() && (!is_small || fastrand::u8(..8) == 0) {
            merge::after_write(&pieces, partition);
        }
        let command = writing_command();
        PENDING.with_borrow_mut(|pending| pending.touch(partition, command));
    }
    Ok(())
}

#[pg_guard]
unsafe extern "C-unwind" fn on_transaction(event: XactEvent::Type, _argument: *mut c_void) {
    match event {
        XactEvent::XACT_EVENT_PRE_COMMIT | XactEvent::XACT_EVENT_PRE_PREPARE => {
            flush().unwrap_or_else(|error| crate::error::raise(error));
        }
        _ => PENDING.with_borrow_mut(|pending| {
            pending.levels.clear();
            pending.last_commands.clear();
            pending.bytes = 0;
        }),
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    ending: SubTransactionId,
    parent: SubTransactionId,
    _argument: *mut c_void,
) {
    let commits = event == SubXactEvent::SUBXACT_EVENT_COMMIT_SUB;
    if !commits && event != SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
        return;
    }
    PENDING.with_borrow_mut(|pending| {
        if let Some(level) = pending.levels.pop_if(|level| level.subtransaction == ending) {
            for (partition, changes) in level.changes.into_iter().filter(|_| commits) {
                pending.level(parent).changes.entry(partition).or_default().append(changes);
            }
            pending.recount();
        }
    });
}

static mut NEXT_ACCESS_HOOK: pg_sys::object_access_hook_type = None;

/// TRUNCATE keeps a file that its own transaction made, so the stamp would not notice it.
#[pg_guard]
unsafe extern "C-unwind" fn on_object_access(
    access: pg_sys::ObjectAccessType::Type,
    class: Oid,
    object: Oid,
    part: i32,
    argument: *mut c_void,
) {
    // SAFETY: the earlier hook was stored once, at load, and takes these same arguments.
    unsafe {
        if let Some(next) = NEXT_ACCESS_HOOK {
            pg_sys::ffi::pg_guard_ffi_boundary(|| next(access, class, object, part, argument));
        }
    }
    if access == pg_sys::ObjectAccessType::OAT_TRUNCATE
        && PENDING.with_borrow(|pending| pending.last_commands.contains_key(&object))
    {
        void(object);
    }
}

pub fn install_hooks() {
    // SAFETY: runs once, when the library is loaded; the functions live as long as the process.
    unsafe {
        pg_sys::RegisterXactCallback(Some(on_transaction), std::ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(on_subtransaction), std::ptr::null_mut());
        NEXT_ACCESS_HOOK = pg_sys::object_access_hook;
        pg_sys::object_access_hook = Some(on_object_access);
    }
}
