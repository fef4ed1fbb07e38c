//! A stored `bytea` that is read by the slice.

use std::ops::Range;

use bytes::Bytes;
use pgrx::pg_sys::{self, Datum};
use starling_index::Source;

/// Valid for as long as the snapshot under which its row was read.
#[derive(Clone)]
pub enum Stored {
    /// Small enough to be in the row itself.
    Inline(Bytes),
    External {
        pointer: Bytes,
        size: usize,
    },
}

impl Stored {
    /// # Safety
    /// `datum` must be a `bytea` from a stored row.
    pub unsafe fn new(datum: Datum) -> Stored {
        let value = datum.cast_mut_ptr::<pg_sys::varlena>();
        // SAFETY: promised by the caller; both forms are copied out of the row.
        unsafe {
            if !pgrx::varatt_is_1b_e(value) {
                return Stored::Inline(
                    pgrx::varlena_to_byte_slice(pg_sys::pg_detoast_datum_packed(value))
                        .to_vec()
                        .into(),
                );
            }
            let pointer = std::slice::from_raw_parts(value.cast::<u8>(), pgrx::varsize_any(value));
            Stored::External {
                pointer: pointer.to_vec().into(),
                size: pg_sys::toast_raw_datum_size(datum) - pg_sys::VARHDRSZ,
            }
        }
    }

    pub fn whole(&self) -> Bytes {
        self.read(0..self.size())
    }
}

impl Source for Stored {
    fn size(&self) -> usize {
        match self {
            Stored::Inline(bytes) => bytes.len(),
            Stored::External { size, .. } => *size,
        }
    }

    fn read(&self, range: Range<usize>) -> Bytes {
        match self {
            Stored::Inline(bytes) => bytes.slice(range),
            // SAFETY: the pointer is a copy of a stored one, and the slice is freed once copied.
            Stored::External { pointer, .. } => unsafe {
                let slice = pg_sys::detoast_attr_slice(
                    pointer.as_ptr().cast_mut().cast(),
                    range.start as i32,
                    range.len() as i32,
                );
                let bytes = Bytes::copy_from_slice(pgrx::varlena_to_byte_slice(slice));
                pg_sys::pfree(slice.cast());
                bytes
            },
        }
    }

    fn memory(&self) -> usize {
        match self {
            Stored::Inline(bytes) | Stored::External { pointer: bytes, .. } => bytes.len(),
        }
    }
}
