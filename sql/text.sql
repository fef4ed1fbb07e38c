-- Entities, words and sentiment of any text.

CREATE FUNCTION starling.hashtags(text text) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'starling_hashtags';
COMMENT ON FUNCTION starling.hashtags IS 'The hashtags of a text, as written, in order, without #.';

CREATE FUNCTION starling.mentions(text text) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'starling_mentions';
COMMENT ON FUNCTION starling.mentions IS 'The mentions in a text, as written, in order, without @.';

CREATE FUNCTION starling.urls(text text) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'starling_urls';
COMMENT ON FUNCTION starling.urls IS 'The links in a text, as written, in order.';

CREATE FUNCTION starling.cashtags(text text) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10 AS 'MODULE_PATHNAME', 'starling_cashtags';
COMMENT ON FUNCTION starling.cashtags IS 'The cashtags of a text, as written, in order, without $.';

CREATE FUNCTION starling.words(text text) RETURNS text[]
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50 AS 'MODULE_PATHNAME', 'starling_words';
COMMENT ON FUNCTION starling.words IS 'The folded words by which a text can be found, in order.';

CREATE FUNCTION starling.sentiment(text text, lang text DEFAULT NULL) RETURNS real
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'starling_sentiment';
COMMENT ON FUNCTION starling.sentiment IS
'From -1 (negative) to 1 (positive); NULL for a language that the model cannot judge.';

CREATE FUNCTION starling.sentiment_label(text text, lang text DEFAULT NULL) RETURNS text
LANGUAGE c IMMUTABLE PARALLEL SAFE COST 100 AS 'MODULE_PATHNAME', 'starling_sentiment_label';
COMMENT ON FUNCTION starling.sentiment_label IS
'negative (a sentiment of -0.25 or less), positive (0.25 or more) or neutral; NULL where sentiment is.';

CREATE FUNCTION starling.sentiment_model() RETURNS text
LANGUAGE c STABLE PARALLEL SAFE AS 'MODULE_PATHNAME', 'starling_sentiment_model';
COMMENT ON FUNCTION starling.sentiment_model IS 'The version of the model behind sentiment.';
