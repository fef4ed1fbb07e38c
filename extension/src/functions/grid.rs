//! Grid cells of any point.

use starling_index::grid::{Cell, Level};

use crate::pg::call::{Call, Reply, export};
use crate::pg::geometry::Spatial;

export!(grid_cell, cell_bounds);

fn grid_cell(call: &Call) -> Reply {
    let (geom, level) = (call.required(0, "geom")?, Level::new(call.required(1, "level")?.get())?);
    let point = call.remembered(|| Spatial::declared(geom.type_oid)).point(geom)?;
    Ok(point.map(|point| Cell::containing(point, level).id().into()))
}

fn cell_bounds(call: &Call) -> Reply {
    let cell = Cell::from_id(call.required(0, "cell")?.get())?;
    Ok(Some(call.remembered(|| Spatial::declared(call.result_type())).envelope(cell.bounds())))
}
