//! Gives each distinct byte string a small number.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

#[derive(Default)]
pub struct Interner {
    /// Each string's number, with enough of its hash to grow the table without reading it.
    table: HashTable<(u32, u32)>,
    hasher: foldhash::fast::RandomState,
    bytes: Vec<u8>,
    ends: Vec<u32>,
}

impl Interner {
    #[inline]
    pub fn intern(&mut self, value: &[u8]) -> u32 {
        let Interner { table, hasher, bytes, ends } = self;
        let hash = hasher.hash_one(value) as u32;
        let is_value = |&(id, other): &(u32, u32)| other == hash && slice(bytes, ends, id) == value;
        match table.entry(widen(hash), is_value, |&(_, hash)| widen(hash)) {
            Entry::Occupied(entry) => entry.get().0,
            Entry::Vacant(entry) => {
                let id = ends.len() as u32;
                bytes.extend_from_slice(value);
                ends.push(bytes.len() as u32);
                entry.insert((id, hash));
                id
            }
        }
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        slice(&self.bytes, &self.ends, id)
    }

    pub fn len(&self) -> u32 {
        self.ends.len() as u32
    }

    pub fn memory(&self) -> usize {
        self.table.allocation_size() + self.bytes.len() + self.ends.len() * 4
    }

    /// The numbers, in the order of their strings.
    pub fn sorted(&self) -> Vec<u32> {
        let prefix = |id| {
            let (value, mut prefix) = (self.get(id), [0; 8]);
            let len = value.len().min(8);
            prefix[..len].copy_from_slice(&value[..len]);
            u64::from_be_bytes(prefix)
        };
        let mut keyed: Vec<(u64, u32)> = (0..self.len()).map(|id| (prefix(id), id)).collect();
        keyed.sort_unstable_by_key(|&(prefix, _)| prefix);
        for tied in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_unstable_by_key(|&(_, id)| self.get(id));
        }
        keyed.into_iter().map(|(_, id)| id).collect()
    }
}

/// The table takes its slot from a hash's low bits and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[inline]
fn slice<'a>(bytes: &'a [u8], ends: &[u32], id: u32) -> &'a [u8] {
    let start = id.checked_sub(1).map_or(0, |before| ends[before as usize]);
    &bytes[start as usize..ends[id as usize] as usize]
}
