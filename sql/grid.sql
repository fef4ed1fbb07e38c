-- The grid of heatmaps, and boxes.

CREATE FUNCTION starling.grid_cell(geom geometry, level integer) RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'starling_grid_cell';
COMMENT ON FUNCTION starling.grid_cell IS
'The cell, 360 / 2^level degrees wide, that holds a point. A point on an edge goes west and north.';

CREATE FUNCTION starling.cell_bounds(cell bigint) RETURNS geometry
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'starling_cell_bounds';
COMMENT ON FUNCTION starling.cell_bounds IS 'The square of a cell, in SRID 4326.';

CREATE FUNCTION starling.box(
    west double precision, south double precision, east double precision, north double precision
) RETURNS geometry
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN CASE
    WHEN west <= east THEN st_makeenvelope(west, south, east, north, 4326)
    ELSE st_collect(
        st_makeenvelope(west, south, greatest(west, 180), north, 4326),
        st_makeenvelope(least(east, -180), south, east, north, 4326)
    )
END;
COMMENT ON FUNCTION starling.box IS 'An area from its sides. It crosses the date line when west is greater than east.';
