//! The rows' exact points, in blocks with a bounding box each.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::format::{Keep, Packed, Section, SectionWriter, Store, StoreWriter};
use crate::grid::{Bounds, Point};

const BLOCK_ROWS: u32 = 256;

/// Coordinates mostly have few decimals, and pack far smaller as integers. A block that no scale
/// gives back exactly has the scale 0 and keeps its floats' bits.
const SCALES: [f64; 4] = [1e6, 1e7, 1e8, 1e9];

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub located: u32,

    blocks: Section,
    /// The Z-order of each block's first point, then each block's bounds.
    guide: Section,
}

impl Layout {
    /// `points` are in Z-order.
    pub fn write(points: &[Point], store: &mut StoreWriter) -> Layout {
        let blocks = || points.chunks(BLOCK_ROWS as usize);
        let mut section = SectionWriter::default();
        for block in blocks() {
            let exact = |scale: &f64| {
                let survives = |value: f64| decode(encode(value, *scale), *scale) == value;
                block.iter().all(|point| survives(point.x) && survives(point.y))
            };
            let scale = SCALES.into_iter().find(exact).unwrap_or(0.0);
            section.chunk(|out| {
                out.put_f64_le(scale);
                Packed::write(block.iter().map(|point| encode(point.x, scale)), out);
                Packed::write(block.iter().map(|point| encode(point.y, scale)), out);
            });
        }
        let guide = store.add_chunk(|out| {
            Packed::write(blocks().map(|block| block[0].z_order()), out);
            for bounds in blocks().filter_map(|block| Bounds::of(block.iter().copied())) {
                [bounds.west, bounds.south, bounds.east, bounds.north]
                    .into_iter()
                    .for_each(|v| out.put_f64_le(v));
            }
        });

        Layout { located: points.len() as u32, blocks: store.add(section, Keep::Yes), guide }
    }
}

const SIGN: u64 = 1 << 63;

fn encode(value: f64, scale: f64) -> u64 {
    if scale == 0.0 {
        value.to_bits()
    } else {
        (value * scale + 0.5f64.copysign(value)) as i64 as u64 ^ SIGN
    }
}

#[inline]
fn decode(value: u64, scale: f64) -> f64 {
    if scale == 0.0 { f64::from_bits(value) } else { (value ^ SIGN) as i64 as f64 / scale }
}

pub struct Points<'a> {
    layout: &'a Layout,
    store: &'a Store,
    z_orders: Packed,
    bounds: Bytes,
    block: Option<u32>,
    scale: f64,
    xs: Packed,
    ys: Packed,
}

impl<'a> Points<'a> {
    pub(super) fn new(layout: &'a Layout, store: &'a Store) -> Result<Self> {
        let mut bounds = store.chunk(layout.guide, 0)?;
        let z_orders = Packed::read(&mut bounds);
        let (xs, ys) = Default::default();
        Ok(Points { layout, store, z_orders, bounds, block: None, scale: 0.0, xs, ys })
    }

    pub fn blocks(&self) -> Range<u32> {
        0..self.z_orders.len() as u32
    }

    pub fn rows_of(&self, block: u32) -> Range<u32> {
        block * BLOCK_ROWS..((block + 1) * BLOCK_ROWS).min(self.layout.located)
    }

    #[inline]
    pub fn bounds_of(&self, block: u32) -> Bounds {
        let mut bytes = &self.bounds[block as usize * 32..][..32];
        let [west, south, east, north] = std::array::from_fn(|_| bytes.get_f64_le());
        Bounds { west, south, east, north }
    }

    /// A row at or before the first whose Z-order is `z_order` or more.
    pub fn seek(&self, z_order: u64) -> u32 {
        let blocks_before =
            z_order.checked_sub(1).map_or(0, |less| self.z_orders.count_up_to(less, 0));
        blocks_before.saturating_sub(1) as u32 * BLOCK_ROWS
    }

    #[inline]
    pub fn get(&mut self, row: u32) -> Result<Option<Point>> {
        if row < self.layout.located { self.of_located(row).map(Some) } else { Ok(None) }
    }

    #[inline]
    pub fn of_located(&mut self, row: u32) -> Result<Point> {
        if self.block != Some(row / BLOCK_ROWS) {
            self.turn_to(row / BLOCK_ROWS)?;
        }
        let index = (row % BLOCK_ROWS) as usize;
        Ok(Point {
            x: decode(self.xs.get(index), self.scale),
            y: decode(self.ys.get(index), self.scale),
        })
    }

    fn turn_to(&mut self, block: u32) -> Result<()> {
        let mut chunk = self.store.chunk(self.layout.blocks, block as usize)?;
        self.scale = chunk.get_f64_le();
        self.xs = Packed::read(&mut chunk);
        self.ys = Packed::read(&mut chunk);
        self.block = Some(block);
        Ok(())
    }
}
