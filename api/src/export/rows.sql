-- Every match, newest first. In the select list, search() streams in constant memory.
-- $1 query, $2 area, $3 box as [west, south, east, north], $4 from, $5 to.
SELECT (post).source, (post).id, (post).created_at, (post).author, (post).text, (post).lang,
       ST_X((post).geom) AS lon, ST_Y((post).geom) AS lat,
       (post).geo_source, (post).geo_error_m::real, (post).sentiment,
       (post).hashtags, (post).mentions, (post).regions
FROM (
    SELECT starling.search(
        NULL::social.posts,
        $1,
        coalesce($2::text::geometry, starling.box(($3::float8[])[1], $3[2], $3[3], $3[4])),
        CASE WHEN coalesce($4::timestamptz, $5::timestamptz) IS NOT NULL THEN tstzrange($4, $5) END,
        sort => 'time',
        max_rows => NULL
    ) AS post
) AS matches
WHERE $2 IS NULL OR $3 IS NULL OR ST_Intersects((post).geom, starling.box($3[1], $3[2], $3[3], $3[4]))
