//! A packed R-tree.

use starling_index::grid::Bounds;
use static_aabb2d_index::{StaticAABB2DIndex, StaticAABB2DIndexBuilder};

/// Up to this many boxes, a scan is quicker than the tree.
const FEW: usize = 8;

pub(crate) enum BoxTree {
    Few(Vec<Bounds>),
    Many(StaticAABB2DIndex<f64>),
}

impl BoxTree {
    pub fn new(boxes: Vec<Bounds>) -> Self {
        if boxes.len() <= FEW {
            return Self::Few(boxes);
        }
        let mut builder = StaticAABB2DIndexBuilder::new_with_node_size(boxes.len(), FEW);
        for Bounds { west, south, east, north } in &boxes {
            builder.add(*west, *south, *east, *north);
        }
        builder.build().map_or(Self::Few(boxes), Self::Many)
    }

    /// Calls `found` with the place of each box that meets `near`, in any order.
    pub fn search(&self, near: &Bounds, stack: &mut Vec<usize>, mut found: impl FnMut(usize)) {
        match self {
            Self::Few(boxes) => {
                (0..boxes.len()).filter(|&at| boxes[at].meets(near)).for_each(found)
            }
            Self::Many(tree) => {
                let Bounds { west, south, east, north } = *near;
                tree.visit_query_with_stack(west, south, east, north, &mut found, stack);
            }
        }
    }
}
