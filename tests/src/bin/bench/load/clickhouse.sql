CREATE DATABASE bench;
-- Z-order within each week, so that both boxes and time ranges skip most of the table.
CREATE TABLE bench.posts (
    id String, created_at DateTime64(3, 'UTC'), lon Float64, lat Float64, user_name String,
    lang LowCardinality(String), text String, terms String, words Array(String), hashtags Array(String),
    INDEX by_term terms TYPE text(tokenizer = splitByString([' '])),
    INDEX by_time created_at TYPE minmax,
    INDEX by_lon lon TYPE minmax,
    INDEX by_lat lat TYPE minmax
) ENGINE = MergeTree
ORDER BY (toMonday(created_at), mortonEncode(toUInt32((lon + 180) * 1e6), toUInt32((lat + 180) * 1e6)));
INSERT INTO bench.posts
SELECT id, parseDateTime64BestEffort(created_at, 3, 'UTC'), lon, lat, user_name, lang, text, terms,
    splitByWhitespace(words), splitByWhitespace(hashtags)
FROM file('{csv}', CSVWithNames, 'id String, created_at String, lon Float64, lat Float64, user_name String,
    lang String, text String, terms String, words String, hashtags String')
SETTINGS input_format_csv_trim_whitespaces = 0, format_csv_allow_single_quotes = 0, precise_float_parsing = 1;
OPTIMIZE TABLE bench.posts FINAL;
