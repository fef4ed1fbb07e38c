-- Posts, and the keys that make each of them unique.

CREATE TABLE social.posts (
    created_at      timestamptz NOT NULL CHECK (isfinite(created_at)),
    edited_at       timestamptz,
    sentiment       real,
    geo_error_m     real,
    source          text COLLATE "C" NOT NULL,
    id              text COLLATE "C" NOT NULL,
    author          text,
    author_id       text COLLATE "C",
    text            text,
    lang            text,
    geom            geometry(Point, 4326),
    geo_source      text,
    hashtags        text[],
    mentions        text[],
    regions         text[],
    sentiment_model text,
    -- Time first: new rows append to the index, which also serves time ranges.
    PRIMARY KEY (created_at, id, source)
) PARTITION BY RANGE (created_at);

-- Finds the posts that a notice about an account applies to.
CREATE INDEX ON social.posts (author_id) WHERE author_id IS NOT NULL;

COMMENT ON TABLE social.posts IS 'One row a post, unique by (source, id), partitioned by month';
COMMENT ON COLUMN social.posts.edited_at IS 'When this version was written; NULL for the first';
COMMENT ON COLUMN social.posts.sentiment IS 'From -1 to 1; NULL where the model cannot judge';
COMMENT ON COLUMN social.posts.geo_error_m IS 'How far from geom the author may have been';
COMMENT ON COLUMN social.posts.author_id IS 'The source''s lasting id of the author';
COMMENT ON COLUMN social.posts.geo_source IS 'exact, place, or unknown where the input does not say';
COMMENT ON COLUMN social.posts.regions IS 'The regions that hold geom, as layer/code';
COMMENT ON COLUMN social.posts.sentiment_model IS 'The model that judged the text';

-- A unique index on posts must include created_at, so it would let one post in twice under two
-- spellings of its time. A key only points at its row: whoever meets a known key checks that the
-- row is there. So DELETE, TRUNCATE and dropped partitions need no trigger.
CREATE TABLE social.post_keys (
    created_at timestamptz NOT NULL,
    hidden_at  timestamptz,
    deleted    boolean NOT NULL DEFAULT false,
    source     text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    PRIMARY KEY (id, source)
);

COMMENT ON TABLE social.post_keys IS 'Where each post is, or that its source has withdrawn it';
COMMENT ON COLUMN social.post_keys.created_at IS 'The post''s time; if it never came, the notice''s';

CREATE TABLE social.post_aliases (
    created_at timestamptz NOT NULL,
    source     text COLLATE "C",
    alias      text COLLATE "C",
    id         text COLLATE "C" NOT NULL,
    PRIMARY KEY (alias, source)
);

COMMENT ON TABLE social.post_aliases IS 'Second ids by which a delete may name a post';

CREATE TABLE social.author_notices (
    source         text COLLATE "C",
    author_id      text COLLATE "C",
    removed_at     timestamptz,
    scrubbed_up_to numeric(20),
    PRIMARY KEY (author_id, source)
);

COMMENT ON TABLE social.author_notices IS
    'Account removals and location scrubs, kept for the posts that arrive after them';

CREATE FUNCTION social.numeric_id(id text) RETURNS numeric
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN id ~ '^[0-9]{1,20}$' THEN id::numeric END;

COMMENT ON FUNCTION social.numeric_id IS 'A post''s id as a number, or NULL if it is not one';
