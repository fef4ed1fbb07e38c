//! Records that could not be stored: keeping, listing and replaying them.

use std::fmt::Display;

use anyhow::Context;
use chrono::{DateTime, Utc};
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Transaction};

use crate::formats;
use crate::post::{Event, Source, TWITTER};
use crate::writer::{Batch, Writer};

/// Tweet ids since November 2010 have this many digits, and little else in a record does.
const TWEET_ID_DIGITS: std::ops::RangeInclusive<usize> = 15..=20;
const MAX_POST_IDS: usize = 1000;
/// Longer ids would not fit the index on them.
const MAX_ID_BYTES: usize = 1000;

pub struct DeadLetter {
    pub origin: String,
    pub reason: String,
    raw: Vec<u8>,
    decoded: Option<Vec<u8>>,
    source: Source,
    post_ids: Vec<String>,
}

impl DeadLetter {
    /// Which post it holds is unknown, so a delete of any tweet id in it removes it.
    pub fn unreadable(origin: impl Display, raw: &[u8], reason: impl Display) -> Self {
        let post_ids = raw
            .split(|byte| !byte.is_ascii_digit())
            .filter(|digits| TWEET_ID_DIGITS.contains(&digits.len()))
            .map(|digits| String::from_utf8_lossy(digits).into_owned())
            .take(MAX_POST_IDS)
            .collect();
        Self {
            origin: storable(origin),
            reason: storable(reason),
            raw: raw.to_vec(),
            decoded: None,
            source: TWITTER,
            post_ids,
        }
    }

    /// The event is kept too, since a row of a table cannot be read again without its header.
    pub fn refused(origin: &str, raw: &[u8], event: &Event, reason: &str) -> Self {
        let mut letter = Self::unreadable(origin, raw, reason);
        letter.decoded = Some(formats::encode(std::slice::from_ref(event)));
        if let Some(post) = event.post() {
            letter.source = post.source.clone();
            let ids = std::iter::once(&post.id).chain(&post.alias);
            letter.post_ids = ids.filter(|id| id.len() <= MAX_ID_BYTES).map(storable).collect();
        }
        letter
    }
}

/// A letter must never be refused itself, whatever the database's encoding, nor drive a terminal.
fn storable(text: impl Display) -> String {
    let mut plain = String::new();
    for character in text.to_string().chars() {
        match character {
            ' '..='~' => plain.push(character),
            _ => plain.extend(character.escape_default()),
        }
    }
    plain
}

pub(crate) async fn insert(
    transaction: &Transaction<'_>,
    letters: &[DeadLetter],
) -> anyhow::Result<()> {
    if letters.is_empty() {
        return Ok(());
    }
    let (origins, reasons, raws, decoded, sources, ids): (
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
        Vec<_>,
    ) = letters
        .iter()
        .map(|it| {
            (
                &it.origin,
                &it.reason,
                &it.raw,
                &it.decoded,
                storable(&it.source),
                it.post_ids.join("\n"),
            )
        })
        .collect();
    let statement = "INSERT INTO social.dead_letters
             (origin, reason, raw, decoded, source, post_ids, digest)
         SELECT origin, reason, raw, decoded, source, string_to_array(ids, E'\\n'),
             sha256(convert_to(origin, 'UTF8') || raw || coalesce(decoded, ''))
         FROM unnest($1::text[], $2::text[], $3::bytea[], $4::bytea[], $5::text[], $6::text[])
             AS given (origin, reason, raw, decoded, source, ids)
         WHERE NOT EXISTS (
             SELECT FROM social.post_keys k
             WHERE k.id = ANY (string_to_array(ids, E'\\n')) AND k.source = given.source
                 AND k.deleted)
         ON CONFLICT (digest) DO NOTHING";
    transaction.execute(statement, &[&origins, &reasons, &raws, &decoded, &sources, &ids]).await?;
    Ok(())
}

pub(crate) async fn remove(transaction: &Transaction<'_>, ids: &[i64]) -> anyhow::Result<()> {
    if !ids.is_empty() {
        transaction.execute("DELETE FROM social.dead_letters WHERE id = ANY ($1)", &[&ids]).await?;
    }
    Ok(())
}

/// Removes the letters that hold any of these deleted posts.
pub(crate) async fn forget_posts(
    transaction: &Transaction<'_>,
    ids: &[&str],
    sources: &[&str],
) -> anyhow::Result<()> {
    if !ids.is_empty() {
        let statement = "DELETE FROM social.dead_letters letter
             USING unnest($1::text[], $2::text[]) AS gone (id, source)
             WHERE letter.post_ids @> ARRAY[gone.id] AND letter.source = gone.source";
        transaction.execute(statement, &[&ids, &sources]).await?;
    }
    Ok(())
}

pub struct Summary {
    pub id: i64,
    pub rejected_at: DateTime<Utc>,
    pub origin: String,
    pub reason: String,
}

/// The newest letters, oldest first.
pub async fn list(client: &Client, limit: u32) -> anyhow::Result<Vec<Summary>> {
    let statement = "SELECT id, rejected_at, origin, reason FROM social.dead_letters
         ORDER BY id DESC LIMIT $1";
    let rows = client.query_typed(statement, &[(&i64::from(limit), Type::INT8)]).await?;
    let summary = |row: &tokio_postgres::Row| Summary {
        id: row.get(0),
        rejected_at: row.get(1),
        origin: row.get(2),
        reason: row.get(3),
    };
    Ok(rows.iter().rev().map(summary).collect())
}

/// A letter's record, byte for byte.
pub async fn raw(client: &Client, id: i64) -> anyhow::Result<Vec<u8>> {
    let statement = "SELECT raw FROM social.dead_letters WHERE id = $1";
    let row = client.query_typed_opt(statement, &[(&id, Type::INT8)]).await?;
    Ok(row.with_context(|| format!("there is no dead letter {id}"))?.get(0))
}

/// Offers the letters with these ids, or all, to the writer again. Those that it stores are
/// removed. Returns how many still cannot be read.
pub async fn replay(client: &Client, writer: &mut Writer, ids: &[i64]) -> anyhow::Result<u64> {
    // Letters that are refused again come back under new ids, which must not be replayed too.
    let newest = "SELECT coalesce(max(id), 0) FROM social.dead_letters";
    let newest: i64 = client.query_typed_one(newest, &[]).await?.get(0);
    let page = "SELECT id, origin, raw, decoded FROM social.dead_letters
         WHERE id > $1 AND id <= $2 AND (cardinality($3) = 0 OR id = ANY ($3))
         ORDER BY id LIMIT 100";
    let (mut after, mut unreadable) = (0_i64, 0);
    loop {
        let rows = client
            .query_typed(
                page,
                &[(&after, Type::INT8), (&newest, Type::INT8), (&ids, Type::INT8_ARRAY)],
            )
            .await?;
        let Some(last) = rows.last() else { break };
        after = last.get(0);
        let mut batch = Batch::default();
        for row in &rows {
            let raw: &[u8] = row.get(2);
            match formats::decode(row.get::<_, Option<&[u8]>>(3).unwrap_or(raw)) {
                Ok(events) => {
                    batch.push(row.get::<_, &str>(1), raw, Ok(events));
                    batch.replayed.push(row.get(0));
                }
                Err(_) => unreadable += 1,
            }
        }
        writer.submit(batch).await?;
    }
    writer.flush().await?;
    Ok(unreadable)
}
