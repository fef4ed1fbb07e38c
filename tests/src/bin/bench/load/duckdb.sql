CREATE SCHEMA bench;
CREATE TABLE bench.posts AS
SELECT id, created_at::timestamp AS created_at, lon::double AS lon, lat::double AS lat, user_name, lang, text, terms,
    string_split(words, ' ') AS words, string_split(hashtags, ' ') AS hashtags
FROM read_csv('{csv}', header = true, all_varchar = true, quote = '"', escape = '"');
CHECKPOINT;
