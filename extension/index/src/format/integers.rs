//! Lists of integers that are read from start to end: blocks of 128 packed for vector
//! instructions, then the remainder as variable-length bytes.

use bitpacking::{BitPacker, BitPacker4x};

const BLOCK: usize = BitPacker4x::BLOCK_LEN;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Stored as differences. Values may repeat.
    Ascending,
    Any,
}

pub fn write(values: &[u32], order: Order, out: &mut Vec<u8>) {
    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let mut previous = 0;
    write_varint(blocks.len() as u32, out);
    for block in blocks {
        let packer = BitPacker4x::new();
        let mut packed = [0; BLOCK * 4];
        let (width, len);
        if order == Order::Ascending {
            width = packer.num_bits_sorted(previous, block);
            len = packer.compress_sorted(previous, block, &mut packed, width);
            previous = block[BLOCK - 1];
        } else {
            width = packer.num_bits(block);
            len = packer.compress(block, &mut packed, width);
        }
        out.push(width);
        out.extend_from_slice(&packed[..len]);
    }
    match order {
        Order::Ascending => write_deltas(rest, previous, out),
        Order::Any => rest.iter().for_each(|&value| write_varint(value, out)),
    }
}

/// Replaces the contents of `values` with the list in `bytes`.
pub fn read(mut bytes: &[u8], order: Order, values: &mut Vec<u32>) {
    let blocks = read_varint(&mut bytes) as usize;
    values.resize(blocks * BLOCK, 0);
    let mut previous = 0;
    for block in values.chunks_exact_mut(BLOCK) {
        let (packer, width, packed) = (BitPacker4x::new(), bytes[0], &bytes[1..]);
        let len = match order {
            Order::Ascending => packer.decompress_sorted(previous, packed, block, width),
            Order::Any => packer.decompress(packed, block, width),
        };
        previous = block[BLOCK - 1];
        bytes = &packed[len..];
    }
    match order {
        Order::Ascending => values.extend(read_deltas(bytes, previous)),
        Order::Any => values.extend(read_varints(bytes)),
    }
}

/// Writes a short ascending list with no header, so that an empty one takes no bytes.
pub fn write_deltas(values: &[u32], mut previous: u32, out: &mut Vec<u8>) {
    for &value in values {
        write_varint(value - previous, out);
        previous = value;
    }
}

#[inline]
pub fn read_deltas(bytes: &[u8], mut previous: u32) -> impl Iterator<Item = u32> {
    read_varints(bytes).map(move |delta| {
        previous += delta;
        previous
    })
}

#[inline]
fn read_varints(mut bytes: &[u8]) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| read_varint(&mut bytes)))
}

#[inline]
fn write_varint(mut value: u32, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline]
fn read_varint(bytes: &mut &[u8]) -> u32 {
    let (mut value, mut shift) = (0, 0);
    while let Some(&byte) = bytes.split_off_first() {
        value |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    value
}
