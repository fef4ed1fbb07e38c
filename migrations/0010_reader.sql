-- Flat views for BI tools, and the role that may read posts and nothing else.

-- With security_invoker, a view shows nobody a row that the table would hide from them.
CREATE VIEW social.post_facts WITH (security_invoker) AS
SELECT source, id, created_at, author, text, lang,
       ST_X(geom) AS lon, ST_Y(geom) AS lat, geo_source, geo_error_m, sentiment,
       CASE WHEN sentiment <= -0.25 THEN 'negative'
            WHEN sentiment < 0.25 THEN 'neutral'
            WHEN sentiment >= 0.25 THEN 'positive'
       END AS sentiment_label,
       length(text) AS length
FROM social.posts;

CREATE VIEW social.post_hashtags WITH (security_invoker) AS
SELECT source, id, created_at, author, sentiment, hashtag
FROM social.posts, LATERAL (SELECT DISTINCT lower(unnest(hashtags))) AS tags (hashtag);

CREATE VIEW social.post_mentions WITH (security_invoker) AS
SELECT source, id, created_at, author, sentiment, mention
FROM social.posts, LATERAL (SELECT DISTINCT lower(unnest(mentions))) AS names (mention);

COMMENT ON VIEW social.post_facts IS 'One row a post, with no arrays or geometry';
COMMENT ON VIEW social.post_hashtags IS 'One row for each post and hashtag, in lower case';
COMMENT ON VIEW social.post_mentions IS 'One row for each post and name it mentions, in lower case';

-- Roles belong to the cluster, so another database may have made this one, or be making it now.
DO $$
BEGIN
    IF to_regrole('starling_reader') IS NULL THEN
        CREATE ROLE starling_reader NOLOGIN;
        COMMENT ON ROLE starling_reader IS 'Reads posts and their views, and nothing else';
    END IF;
EXCEPTION
    WHEN duplicate_object OR unique_violation THEN NULL;
    WHEN insufficient_privilege THEN
        RAISE insufficient_privilege USING MESSAGE = format(
            'cannot create the role starling_reader: have an administrator run '
            'CREATE ROLE starling_reader ROLE %I', current_user);
END $$;

-- `starling serve` takes the role. If this fails, it says who must be granted what.
DO $$
BEGIN
    IF NOT pg_has_role('starling_reader',
        CASE WHEN current_setting('server_version_num')::int < 160000 THEN 'MEMBER' ELSE 'SET' END)
    THEN
        GRANT starling_reader TO CURRENT_USER;
    END IF;
EXCEPTION WHEN unique_violation OR insufficient_privilege THEN NULL;
END $$;

-- Table by table: the schema also holds mail and dead letters.
GRANT USAGE ON SCHEMA social TO starling_reader;
GRANT SELECT ON social.posts, social.post_facts, social.post_hashtags, social.post_mentions
TO starling_reader;
