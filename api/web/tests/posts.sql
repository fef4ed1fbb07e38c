INSERT INTO social.posts (source, id, created_at, author, text, lang, sentiment, geom, geo_source, geo_error_m)
SELECT source, author || n, start + n * interval '1 minute', author, text, lang, sentiment,
       ST_Point(lon, lat, 4326), geo_source, geo_error_m
FROM (VALUES
    (300, 'twitter', timestamptz '2022-05-01 12:00Z', 'ada', 'I love this #Coffee, @grace', 'en', 0.8, -71.06, 42.36, 'exact', NULL),
    (20, 'twitter', '2022-05-05 02:00Z', 'o''brien', 'Tea at Joe''s costs $5', 'en', 0, -74.0, 40.75, 'place', 5000),
    (10, 'bluesky', '2022-05-10 12:00Z', 'blaise', 'Quelle #pluie horrible', 'fr', -0.8, 2.35, 48.85, 'exact', NULL),
    (3, 'twitter', '2022-05-20 12:00Z', 'west', 'island coffee', 'en', 0, 179.5, -17, 'exact', NULL),
    (4, 'twitter', '2022-05-20 12:00Z', 'east', 'island tea', 'en', 0, -179.5, -17, 'exact', NULL),
    (5, 'mastodon', '2022-05-30 12:00Z', 'nomad', 'coffee from nowhere', 'en', 0, NULL, NULL, NULL, NULL),
    (1, 'twitter', '1971-06-01 12:00Z', 'stray', 'a wrong clock', 'en', 0, -71.06, 42.36, 'exact', NULL),
    (1, '<i>feed</i>', '2022-05-15 12:00Z', '<b>"Bold" \ name</b>',
     'markup <img src=x onerror="document.title=1"> <script>document.title=2</script> &amp; <a href="/docs">#link</a>',
     '<u>', 0, -87.6, 41.9, 'exact', NULL)
) AS kind (posts, source, start, author, text, lang, sentiment, lon, lat, geo_source, geo_error_m),
    generate_series(1, posts) AS n;
