-- Mail is private: it has a table of its own, which no index of posts and no reader of posts sees.

CREATE TABLE social.emails (
    digest       bytea NOT NULL,
    sent_at      timestamptz NOT NULL,
    message_id   text,
    sender       text,
    to_addresses text[] NOT NULL DEFAULT '{}',
    cc           text[] NOT NULL DEFAULT '{}',
    bcc          text[] NOT NULL DEFAULT '{}',
    reply_to     text[] NOT NULL DEFAULT '{}',
    subject      text,
    body         text,
    PRIMARY KEY (sent_at, digest)
) PARTITION BY RANGE (sent_at);

COMMENT ON TABLE social.emails IS 'One row a message, without its attachments';
COMMENT ON COLUMN social.emails.digest IS
'Of the content, since a Message-ID may be missing or used twice';
COMMENT ON COLUMN social.emails.sent_at IS
'The Date header, or else the time of delivery, or else 1970-01-01';

-- The default compression is several times slower than reading mail.
DO $$
BEGIN
    ALTER TABLE social.emails ALTER body SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL;
END
$$;

SELECT starling.manage_partitions('social.emails', step => '1 year', ahead => 1);

CREATE VIEW social.sent_counts AS
SELECT lower(email.sender) AS sender, addressed.recipient, count(*) AS total
FROM social.emails AS email,
    LATERAL (SELECT DISTINCT lower(unnest(email.to_addresses))) AS addressed (recipient)
WHERE email.sender <> '' AND addressed.recipient <> ''
GROUP BY 1, 2;

COMMENT ON VIEW social.sent_counts IS 'How many messages each From address sent to each To address';
