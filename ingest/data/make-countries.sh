#!/bin/sh
# Writes countries.tsv (code, name, TWKB in base64) from Natural Earth's 1:10m countries.
#
#   DATABASE_URL=… ingest/data/make-countries.sh ne_10m_admin_0_countries.shp
#
# Needs ogr2ogr, and psql with a PostGIS database to work in, which it leaves as it was.
set -eu
ogr2ogr -f CSV /vsistdout/ "$1" -select ISO_A2_EH,ADM0_A3,ADMIN -lco GEOMETRY=AS_WKT |
    psql "$DATABASE_URL" --quiet --set ON_ERROR_STOP=1 \
        --command 'CREATE TEMP TABLE ne (geom geometry, iso text, a3 text, name text)' \
        --command '\copy ne FROM pstdin CSV HEADER' \
        --command "COPY (
            SELECT coalesce(nullif(iso, '-99'), a3) AS code,
                (array_agg(name ORDER BY ST_Area(geom) DESC))[1],
                translate(encode(ST_AsTWKB(
                    ST_Multi(ST_ReducePrecision(ST_Union(ST_MakeValid(geom)), 0.001)), 3), 'base64'), E'\n', '')
            FROM ne GROUP BY 1 ORDER BY 1) TO STDOUT" >"$(dirname "$0")/countries.tsv"
