//! Snapshots, and where the transaction stands.

use pgrx::pg_sys;

pub struct Snapshot {
    snapshot: pg_sys::Snapshot,
    is_pushed: bool,
}

impl Snapshot {
    /// What the calling statement sees.
    pub fn of_statement() -> Snapshot {
        // SAFETY: a function that SQL calls runs under an active snapshot, which outlives the call.
        Snapshot { snapshot: unsafe { pg_sys::GetActiveSnapshot() }, is_pushed: false }
    }

    /// All that is committed or our own by now, whatever the isolation level.
    pub fn latest() -> Snapshot {
        // SAFETY: pushing keeps a copy of the snapshot until `drop` pops it.
        unsafe {
            pg_sys::CommandCounterIncrement();
            pg_sys::PushActiveSnapshot(pg_sys::GetLatestSnapshot());
            Snapshot { snapshot: pg_sys::GetActiveSnapshot(), is_pushed: true }
        }
    }

    pub fn as_ptr(&self) -> pg_sys::Snapshot {
        self.snapshot
    }

    /// The snapshot sees this transaction's commands before this one.
    pub fn command(&self) -> pg_sys::CommandId {
        // SAFETY: the snapshot is live.
        unsafe { (*self.snapshot).curcid }
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if self.is_pushed && !std::thread::panicking() {
            // SAFETY: pops what `latest` pushed.
            unsafe { pg_sys::PopActiveSnapshot() }
        }
    }
}

/// The command under way, marked as one that writes so that the next one has a higher number.
pub fn writing_command() -> pg_sys::CommandId {
    // SAFETY: reads and marks the backend's own state.
    unsafe { pg_sys::GetCurrentCommandId(true) }
}

pub fn subtransaction() -> pg_sys::SubTransactionId {
    // SAFETY: reads the backend's own state.
    unsafe { pg_sys::GetCurrentSubTransactionId() }
}

/// Whether each statement takes a new snapshot.
pub fn is_read_committed() -> bool {
    // SAFETY: reads the backend's own state.
    unsafe { pg_sys::XactIsoLevel < pg_sys::XACT_REPEATABLE_READ as i32 }
}

pub fn next_transaction_id() -> u64 {
    // SAFETY: takes its own lock.
    unsafe { pg_sys::ReadNextFullTransactionId().value }
}

pub fn now() -> i64 {
    // SAFETY: reads the clock.
    unsafe { pg_sys::GetCurrentTimestamp() }
}
