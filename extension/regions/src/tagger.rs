//! Every layer's regions, and the rules that decide which of them a point is credited to.

use std::sync::Arc;

use geozero::error::GeozeroError;
use starling_index::grid::{Bounds, METRES_PER_DEGREE, Point};

use crate::box_tree::BoxTree;
use crate::shape::Shape;

/// Shapes are forgotten once their WKB comes to this much. In memory they take about six times it.
const MAX_WKB_BYTES: usize = 32 << 20;
/// A place's box and its region's come from different maps, so one may be a little larger.
const SIZE_SLACK: f64 = 1.1;

/// A row of the view `starling.region_outlines`.
pub struct Outline {
    pub layer: String,
    pub code: String,
    /// The layer's: how far outside all its regions a point may lie and still get the nearest.
    pub tolerance_m: f64,
    pub bounds: Bounds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegionId {
    layer: usize,
    region: usize,
}

/// The shapes to [supply](Tagger::supply) before asking again.
#[derive(Debug)]
pub struct Missing(pub Vec<RegionId>);

#[derive(Default)]
pub struct Tagger {
    layers: Vec<Layer>,
    wkb_bytes: usize,
    scratch: Scratch,
}

struct Layer {
    name: String,
    tolerance_m: f64,
    /// By code.
    regions: Vec<Region>,
    tree: BoxTree,
}

struct Region {
    /// `layer/code`
    tag: Arc<str>,
    max_error_m: f32,
    shape: Option<Box<Shape>>,
}

#[derive(Default)]
struct Scratch {
    stack: Vec<usize>,
    found: Vec<usize>,
}

impl Tagger {
    pub fn new(mut outlines: Vec<Outline>) -> Self {
        outlines.sort_unstable_by(|a, b| (&a.layer, &a.code).cmp(&(&b.layer, &b.code)));
        let layers = outlines.chunk_by(|a, b| a.layer == b.layer).map(Layer::new).collect();
        Self { layers, ..Self::default() }
    }

    /// The point's regions as `layer/code`, by layer and then code.
    pub fn tag(&mut self, point: Point, error_m: Option<f32>) -> Result<Vec<Arc<str>>, Missing> {
        let mut tags = Vec::new();
        let mut missing = Vec::new();
        for (at, layer) in self.layers.iter().enumerate() {
            let is_known = layer.find(point, &mut self.scratch).is_some();
            for &place in &self.scratch.found {
                let region = &layer.regions[place];
                if !is_known {
                    missing.extend(
                        region.shape.is_none().then_some(RegionId { layer: at, region: place }),
                    );
                } else if error_m.is_none_or(|error_m| error_m <= region.max_error_m) {
                    tags.push(region.tag.clone());
                }
            }
        }
        if missing.is_empty() { Ok(tags) } else { Err(Missing(missing)) }
    }

    /// A region's layer and code.
    pub fn key(&self, id: RegionId) -> (&str, &str) {
        let layer = &self.layers[id.layer];
        (&layer.name, &layer.regions[id.region].tag[layer.name.len() + 1..])
    }

    /// Takes a shape from the view `starling.region_shapes`.
    pub fn supply(&mut self, id: RegionId, wkb: &[u8]) -> Result<(), GeozeroError> {
        self.layers[id.layer].regions[id.region].shape = Some(Box::new(Shape::from_wkb(wkb)?));
        self.wkb_bytes += wkb.len();
        Ok(())
    }

    /// Keeps memory bounded. Call it before a round of asking and supplying, never during one.
    pub fn trim(&mut self) {
        if self.wkb_bytes > MAX_WKB_BYTES {
            self.layers
                .iter_mut()
                .flat_map(|layer| &mut layer.regions)
                .for_each(|region| region.shape = None);
            self.wkb_bytes = 0;
        }
    }

    /// Whether a `layer/code` names one of these layers.
    pub fn has_layer_of(&self, tag: &str) -> bool {
        self.layers.iter().any(|layer| tag.split('/').next() == Some(&layer.name))
    }
}

impl Layer {
    fn new(outlines: &[Outline]) -> Self {
        let region = |outline: &Outline| Region {
            tag: format!("{}/{}", outline.layer, outline.code).into(),
            max_error_m: (radius_m(&outline.bounds) * SIZE_SLACK) as f32,
            shape: None,
        };
        Self {
            name: outlines[0].layer.clone(),
            tolerance_m: outlines[0].tolerance_m,
            regions: outlines.iter().map(region).collect(),
            tree: BoxTree::new(outlines.iter().map(|outline| outline.bounds).collect()),
        }
    }

    /// Leaves the point's regions in `found`; or, returning `None`, some that lack a shape.
    fn find(&self, point: Point, Scratch { stack, found }: &mut Scratch) -> Option<()> {
        self.candidates(&point.into(), stack, found)?;
        found.retain(|&at| self.shape(at).is_some_and(|shape| shape.covers(point, stack)));
        if found.len() > 1 {
            found.sort_unstable();
            let mut edges = 0;
            found.retain(|&at| {
                let is_on_edge =
                    self.shape(at).is_some_and(|shape| shape.has_on_edge(point, stack));
                edges += usize::from(is_on_edge);
                !is_on_edge || edges == 1
            });
        } else if found.is_empty() && self.tolerance_m > 0.0 {
            let near = around(point, self.tolerance_m);
            self.candidates(&near, stack, found)?;
            let nearest = (found.drain(..))
                .filter_map(|at| Some((self.shape(at)?.distance_m(point, &near, stack), at)))
                .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            found.extend(
                nearest.filter(|&(distance, _)| distance <= self.tolerance_m).map(|(_, at)| at),
            );
        }
        Some(())
    }

    /// Finds the regions whose box meets `near`. `None` if any lacks its shape.
    fn candidates(
        &self,
        near: &Bounds,
        stack: &mut Vec<usize>,
        found: &mut Vec<usize>,
    ) -> Option<()> {
        found.clear();
        self.tree.search(near, stack, |at| found.push(at));
        found.iter().all(|&at| self.shape(at).is_some()).then_some(())
    }

    fn shape(&self, at: usize) -> Option<&Shape> {
        self.regions[at].shape.as_deref()
    }
}

/// Half the box's diagonal, with its width taken where that is greatest.
fn radius_m(bounds: &Bounds) -> f64 {
    let nearest_equator = bounds.south.max(bounds.north.min(0.0));
    let width = (bounds.east - bounds.west) * nearest_equator.to_radians().cos();
    width.hypot(bounds.north - bounds.south) / 2.0 * METRES_PER_DEGREE
}

fn around(point: Point, metres: f64) -> Bounds {
    let up = metres / METRES_PER_DEGREE;
    let across = up / point.y.to_radians().cos().abs();
    Bounds {
        west: point.x - across,
        south: point.y - up,
        east: point.x + across,
        north: point.y + up,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A unit square with `vertices` points along its southern edge.
    fn square(west: f64, vertices: usize) -> Vec<u8> {
        let mut ring: Vec<[f64; 2]> =
            (0..vertices).map(|at| [west + at as f64 / vertices as f64, 0.0]).collect();
        ring.extend([[west + 1.0, 0.0], [west + 1.0, 1.0], [west, 1.0], [west, 0.0]]);
        let mut wkb = vec![1, 6, 0, 0, 0, 1, 0, 0, 0, 1, 3, 0, 0, 0, 1, 0, 0, 0];
        wkb.extend((ring.len() as u32).to_le_bytes());
        wkb.extend(ring.as_flattened().iter().flat_map(|number| number.to_le_bytes()));
        wkb
    }

    #[test]
    fn shapes_are_asked_for_when_needed_and_forgotten_when_many() {
        let outline = |at: u8| Outline {
            layer: "row".into(),
            code: at.to_string(),
            tolerance_m: 0.0,
            bounds: Bounds { west: at.into(), south: 0.0, east: f64::from(at) + 1.0, north: 1.0 },
        };
        let mut tagger = Tagger::new((0..40).map(outline).collect());
        let middle = |at: u8| Point { x: f64::from(at) + 0.5, y: 0.5 };
        for at in 0..40 {
            tagger.trim();
            let Missing(ids) = tagger.tag(middle(at), None).unwrap_err();
            assert_eq!(
                Vec::from_iter(ids.iter().map(|&id| tagger.key(id))),
                [("row", &*at.to_string())]
            );
            tagger.supply(ids[0], &square(at.into(), 1 << 16)).unwrap();
            assert_eq!(tagger.tag(middle(at), None).unwrap(), [format!("row/{at}").into()]);
        }
        assert!(tagger.tag(middle(0), None).is_err() && tagger.tag(middle(38), None).is_ok());
    }

    #[test]
    fn a_cut_off_shape_is_an_error() {
        let wkb = square(0.0, 3);
        assert!((0..wkb.len()).all(|length| Shape::from_wkb(&wkb[..length]).is_err()));
    }
}
