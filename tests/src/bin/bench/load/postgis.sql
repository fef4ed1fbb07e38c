CREATE EXTENSION postgis;
CREATE SCHEMA bench;
CREATE UNLOGGED TABLE staged (
    id text, created_at timestamp, lon float8, lat float8, coord text, user_name text, lang text, text text,
    terms text, words text, hashtags text
);
COPY staged FROM STDIN (FORMAT csv, HEADER);
CREATE TABLE bench.posts AS
SELECT id, created_at, lon, lat, ST_Point(lon, lat, 4326) AS geom, user_name, lang, text, terms,
    string_to_array(trim(terms), ' ') AS term_list, string_to_array(words, ' ') AS words,
    string_to_array(hashtags, ' ') AS hashtags
FROM staged;
DROP TABLE staged;
CREATE INDEX ON bench.posts USING gin (term_list);
CREATE INDEX ON bench.posts USING gist (geom);
CREATE INDEX ON bench.posts (created_at);
ALTER TABLE bench.posts ALTER term_list SET STATISTICS 1000;
VACUUM ANALYZE bench.posts;
