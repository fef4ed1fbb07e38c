-- The regions of layer $1 as GeoJSON, or '' when there is no such layer.
-- $2 is a box as [west, south, east, north] and $3 a tolerance in degrees; both may be NULL.
-- ST_Simplify is good enough to draw, and 40 times as fast as the function that keeps topology.
WITH shown AS (
    SELECT code, name, geom, west, east
    FROM starling.regions
    WHERE layer = $1
      AND ($2::float8[] IS NULL OR ST_Intersects(geom, starling.box($2[1], $2[2], $2[3], $2[4])))
), detail AS (
    SELECT coalesce($3, (max(east) - min(west)) / 4000) AS tolerance
    FROM shown
)
SELECT CASE WHEN EXISTS (SELECT FROM starling.region_layers WHERE name = $1) THEN
    json_build_object('type', 'FeatureCollection', 'features', coalesce(json_agg(
        json_build_object(
            'type', 'Feature',
            'id', code,
            'properties', json_build_object('region', code, 'name', name),
            'geometry', ST_AsGeoJSON(
                ST_ForcePolygonCCW(ST_Multi(ST_Simplify(geom, tolerance, true))),
                CASE WHEN tolerance > 0 THEN greatest(2, least(15, 1 - floor(log(tolerance))))::int ELSE 15 END
            )::json
        ) ORDER BY code), '[]'))::text
    ELSE '' END
FROM shown, detail
