-- Records notices about authors, scrubs and removes their stored posts, and affects one key for
-- each post removed.
WITH notices AS (
    INSERT INTO social.author_notices AS known (author_id, source, removed_at, scrubbed_up_to)
    SELECT author_id, source, max(removed_at), max(up_to::numeric)
    FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::text[])
        AS given (author_id, source, removed_at, up_to)
    GROUP BY author_id, source
    ON CONFLICT (author_id, source) DO UPDATE SET
        removed_at = greatest(known.removed_at, excluded.removed_at),
        scrubbed_up_to = greatest(known.scrubbed_up_to, excluded.scrubbed_up_to)
    RETURNING *
), scrubbed AS (
    UPDATE social.posts p
    SET geom = NULL, geo_source = NULL, geo_error_m = NULL, regions = NULL
    FROM notices n
    WHERE p.author_id = n.author_id AND p.source = n.source AND p.geom IS NOT NULL
        AND social.numeric_id(p.id) <= n.scrubbed_up_to
        AND (p.created_at <= n.removed_at) IS NOT TRUE
), removed AS (
    DELETE FROM social.posts p
    USING notices n
    WHERE p.author_id = n.author_id AND p.source = n.source
        -- IS TRUE keeps the planner from walking the time index instead of the author's.
        AND (p.created_at <= n.removed_at) IS TRUE
    RETURNING p.id, p.source
)
UPDATE social.post_keys k SET deleted = true
FROM removed WHERE k.id = removed.id AND k.source = removed.source
