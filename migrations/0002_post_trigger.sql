-- Does for a plain INSERT or UPDATE what starling's writer does for its own rows.

CREATE FUNCTION social.claim_key(post social.posts, replaced social.posts) RETURNS void
LANGUAGE plpgsql VOLATILE AS $$
DECLARE
    known social.post_keys;
BEGIN
    INSERT INTO social.post_keys (source, id, created_at)
    VALUES (post.source, post.id, post.created_at)
    ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN;
    END IF;

    SELECT * INTO STRICT known FROM social.post_keys k
    WHERE k.id = post.id AND k.source = post.source
    FOR UPDATE;
    IF known.deleted THEN
        RAISE unique_violation USING
            MESSAGE = format('post (%s, %s) was deleted for good', post.source, post.id),
            HINT = 'To store it all the same, delete its row in social.post_keys first.';
    END IF;
    -- At the same time, the primary key decides, so ON CONFLICT works as usual.
    IF known.created_at = post.created_at THEN
        RETURN;
    END IF;
    IF (replaced.created_at, replaced.id, replaced.source)
            IS DISTINCT FROM (known.created_at, known.id, known.source)
        AND EXISTS (
            SELECT FROM social.posts p
            WHERE p.created_at = known.created_at AND p.id = known.id AND p.source = known.source)
    THEN
        RAISE unique_violation USING
            MESSAGE = format('post (%s, %s) already exists', post.source, post.id),
            DETAIL = format('It was created at %s.', known.created_at);
    END IF;
    UPDATE social.post_keys k SET created_at = post.created_at
    WHERE k.id = post.id AND k.source = post.source;
END $$;

-- SECURITY DEFINER, so that the right to write posts is enough. OLD is all NULL in an INSERT.
CREATE FUNCTION social.prepare_post() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    spot point := NEW.geom::point;
BEGIN
    -- A missing part of the key is left for its NOT NULL constraint to name.
    IF (NEW.created_at, NEW.id, NEW.source) IS NOT NULL
        AND (NEW.created_at, NEW.id, NEW.source)
            IS DISTINCT FROM (OLD.created_at, OLD.id, OLD.source)
    THEN
        PERFORM social.claim_key(NEW, OLD);
    END IF;

    -- Forget what was derived from a changed value, unless the UPDATE has set that too.
    IF TG_OP = 'UPDATE' THEN
        IF (NEW.text, NEW.lang) IS DISTINCT FROM (OLD.text, OLD.lang) THEN
            NEW.hashtags := nullif(NEW.hashtags, OLD.hashtags);
            NEW.mentions := nullif(NEW.mentions, OLD.mentions);
            NEW.sentiment := nullif(NEW.sentiment, OLD.sentiment);
            NEW.sentiment_model := nullif(NEW.sentiment_model, OLD.sentiment_model);
        END IF;
        IF (NEW.geom::bytea, NEW.geo_error_m) IS DISTINCT FROM (OLD.geom::bytea, OLD.geo_error_m)
        THEN
            NEW.regions := nullif(NEW.regions, OLD.regions);
        END IF;
    END IF;

    NEW.hashtags := coalesce(NEW.hashtags, starling.hashtags(NEW.text));
    NEW.mentions := coalesce(NEW.mentions, starling.mentions(NEW.text));
    IF NEW.sentiment IS NULL AND NEW.sentiment_model IS NULL THEN
        NEW.sentiment := starling.sentiment(NEW.text, NEW.lang);
        NEW.sentiment_model := starling.sentiment_model();
    END IF;

    IF spot IS NULL OR (spot[0] = 0 AND spot[1] = 0) THEN
        NEW.geom := NULL;
        NEW.geo_source := NULL;
        NEW.geo_error_m := NULL;
    ELSIF abs(spot[0]) <= 180 AND abs(spot[1]) <= 90 THEN
        NEW.geo_source := coalesce(NEW.geo_source, 'unknown');
        NEW.regions := coalesce(NEW.regions, starling.regions_at(NEW.geom, NEW.geo_error_m));
    ELSE
        RAISE numeric_value_out_of_range USING
            MESSAGE = format('point %s is not on the Earth', spot),
            HINT = 'Give the longitude (-180 to 180) first, then the latitude (-90 to 90).';
    END IF;
    RETURN NEW;
END $$;

REVOKE ALL ON FUNCTION social.claim_key, social.prepare_post FROM PUBLIC;

-- The writer's rows come keyed and enriched, and PL/pgSQL would cost more than all else.
CREATE TRIGGER prepare_new_post BEFORE INSERT ON social.posts
FOR EACH ROW WHEN (current_setting('social.rows_prepared', true) IS DISTINCT FROM 'on')
EXECUTE FUNCTION social.prepare_post();

CREATE TRIGGER prepare_changed_post
BEFORE UPDATE OF created_at, id, source, text, lang, geom, geo_error_m ON social.posts
FOR EACH ROW EXECUTE FUNCTION social.prepare_post();

COMMENT ON FUNCTION social.claim_key IS 'Points a post''s key at it, or raises unique_violation';
COMMENT ON FUNCTION social.prepare_post IS 'Keys and enriches a row written in plain SQL';
