//! Reads one row of a TOAST table by its address, as `heap_fetch` does, but without looking its
//! page up again while that stays in the same shared buffer.

use std::ops::Range;

use pgrx::pg_sys::{self, Buffer, ForkNumber::MAIN_FORKNUM};

use super::relation::Relation;

/// A tuple header, the value's OID, the chunk's number and its length.
const ROW_HEADER: usize = 36;
const PAGE: usize = pg_sys::BLCKSZ as usize;

#[derive(Clone, Copy)]
pub struct ChunkAddress {
    pub block: u32,
    pub item: u16,
    /// Where the page last was, or 0. Only ever a hint.
    pub buffer: Buffer,
}

impl ChunkAddress {
    /// Calls `read` with the chunk's bytes, if the row is this chunk of this value.
    pub fn read<R>(
        &mut self,
        table: &Relation,
        value: u32,
        number: u32,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Option<R> {
        // SAFETY: the page is pinned and share-locked while it is read, and the item is checked to
        // be a row. A TOAST row is an OID, a number and a plain bytea, none of them NULL; it is as
        // visible as its value, so it needs no check of its own.
        unsafe {
            #[cfg(feature = "pg15")]
            let file = (*table.as_ptr()).rd_node;
            #[cfg(not(feature = "pg15"))]
            let file = (*table.as_ptr()).rd_locator;
            if self.buffer <= 0
                || !pg_sys::ReadRecentBuffer(file, MAIN_FORKNUM, self.block, self.buffer)
            {
                self.buffer = pg_sys::ReadBuffer(table.as_ptr(), self.block);
            }
            pg_sys::LockBuffer(self.buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
            let page = pg_sys::BufferGetPage(self.buffer);
            let is_on_page = (1..=pg_sys::PageGetMaxOffsetNumber(page)).contains(&self.item);
            let item = is_on_page.then(|| pg_sys::PageGetItemId(page, self.item));
            let result =
                item.filter(|&item| (*item).lp_flags() == pg_sys::LP_NORMAL).and_then(|item| {
                    let row = pg_sys::PageGetItem(page, item).cast::<pg_sys::HeapTupleHeaderData>();
                    let columns = row.byte_add((*row).t_hoff.into());
                    let is_wanted = columns.cast::<[u32; 2]>().read() == [value, number];
                    is_wanted.then(|| read(pgrx::varlena_to_byte_slice(columns.byte_add(8).cast())))
                });
            pg_sys::UnlockReleaseBuffer(self.buffer);
            result
        }
    }

    /// Starts bringing part of the chunk from the disk, or else into the processor's cache. Where
    /// in its page the chunk lies is a guess: full chunks fill a page from its end.
    pub fn prefetch(&mut self, table: &Relation, chunk_size: usize, wanted: &Range<usize>) {
        // SAFETY: the table is open, and the shared arrays' addresses never change. Nothing is read
        // through the pointers that are made from them.
        let (pages, descriptors) = unsafe {
            if self.buffer <= 0 {
                self.buffer =
                    pg_sys::PrefetchBuffer(table.as_ptr(), MAIN_FORKNUM, self.block).recent_buffer;
            }
            (pg_sys::BufferBlocks.cast::<u8>(), pg_sys::BufferDescriptors)
        };
        if let Ok(buffer) = usize::try_from(self.buffer - 1) {
            let row = PAGE.saturating_sub(usize::from(self.item) * (chunk_size + ROW_HEADER));
            let data =
                (row + ROW_HEADER + wanted.start..row + ROW_HEADER + wanted.end + 63).step_by(64);
            hint(descriptors.wrapping_add(buffer).cast());
            [0, row]
                .into_iter()
                .chain(data)
                .for_each(|offset| hint(pages.wrapping_add(buffer * PAGE + offset)));
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn hint(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: a prefetch reads nothing, so any address will do.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
}

#[cfg(not(target_arch = "x86_64"))]
fn hint(_: *const u8) {}
