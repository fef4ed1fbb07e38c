//! Reads and writes `social.post_keys`.
//!
//! Every writer first inserts all its keys and then locks those it will change, each time in
//! (id, source) order. So writers wait for each other, but not in a circle.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Row, Transaction};

use super::copy::copy_in;
use super::history::{KeyState, Known, Version};

/// Below this many keys, COPY saves less than its extra round trips cost.
const COPY_FROM: usize = 500;
/// How many batches in a row must be all new, after one that was not, before COPY is tried again.
const WARY_BATCHES: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key<'a> {
    pub id: &'a str,
    pub source: &'a str,
}

/// The ids and the sources of some keys, for `unnest`.
pub fn columns<'a>(keys: impl IntoIterator<Item = Key<'a>>) -> (Vec<&'a str>, Vec<&'a str>) {
    keys.into_iter().map(|key| (key.id, key.source)).unzip()
}

/// Inserts keys. COPY is twice as fast as ON CONFLICT but fails on a known key, so it is used
/// only while batches keep turning out to be all new.
pub struct Claimer {
    wary_for: AtomicU32,
}

impl Default for Claimer {
    fn default() -> Self {
        Self { wary_for: AtomicU32::new(1) }
    }
}

impl Claimer {
    /// Takes sorted, distinct keys. Returns the positions of those that were there already.
    pub async fn claim(
        &self,
        transaction: &mut Transaction<'_>,
        keys: &[(Key<'_>, KeyState)],
    ) -> anyhow::Result<Vec<usize>> {
        let hopeful = keys.len() >= COPY_FROM && self.wary_for.load(Relaxed) == 0;
        if hopeful && copy_if_all_new(transaction, keys).await? {
            return Ok(Vec::new());
        }
        let known = insert_new(transaction, keys).await?;
        let wary_for = self.wary_for.load(Relaxed).saturating_sub(1);
        self.wary_for.store(if known.is_empty() { wary_for } else { WARY_BATCHES }, Relaxed);
        Ok(known)
    }
}

async fn copy_if_all_new(
    transaction: &mut Transaction<'_>,
    keys: &[(Key<'_>, KeyState)],
) -> anyhow::Result<bool> {
    let attempt = transaction.savepoint("keys").await?;
    let columns = ["id", "source", "created_at", "hidden_at", "deleted"];
    let copied = copy_in(&attempt, "social.post_keys", &columns, keys, |(key, state), fields| {
        fields.text(Some(key.id)).text(Some(key.source));
        fields.time(Some(state.created_at)).time(state.hidden_at).boolean(state.deleted);
    });
    match copied.await {
        Ok(()) => Ok(attempt.commit().await.map(|()| true)?),
        Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => {
            Ok(attempt.rollback().await.map(|()| false)?)
        }
        Err(error) => Err(error.into()),
    }
}

/// The rows that `with_states` sends.
const STATES: &str =
    "unnest($1::text[], $2::text[], $3::timestamptz[], $4::timestamptz[], $5::boolean[])
     AS given (id, source, created_at, hidden_at, deleted)";

async fn with_states(
    transaction: &Transaction<'_>,
    statement: &str,
    keys: &[(Key<'_>, KeyState)],
) -> anyhow::Result<Vec<Row>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let (ids, sources) = columns(keys.iter().map(|(key, _)| *key));
    let (created, hidden, deleted): (Vec<_>, Vec<_>, Vec<_>) =
        keys.iter().map(|(_, state)| (state.created_at, state.hidden_at, state.deleted)).collect();
    Ok(transaction.query(statement, &[&ids, &sources, &created, &hidden, &deleted]).await?)
}

async fn insert_new(
    transaction: &Transaction<'_>,
    keys: &[(Key<'_>, KeyState)],
) -> anyhow::Result<Vec<usize>> {
    let statement = format!(
        "INSERT INTO social.post_keys (id, source, created_at, hidden_at, deleted)
         SELECT * FROM {STATES} ON CONFLICT DO NOTHING RETURNING id, source"
    );
    let rows = with_states(transaction, &statement, keys).await?;
    if rows.len() == keys.len() {
        return Ok(Vec::new());
    }
    let new: HashSet<Key<'_>> =
        rows.iter().map(|row| Key { id: row.get(0), source: row.get(1) }).collect();
    Ok((0..keys.len()).filter(|&position| !new.contains(&keys[position].0)).collect())
}

pub async fn update(
    transaction: &Transaction<'_>,
    keys: &[(Key<'_>, KeyState)],
) -> anyhow::Result<()> {
    let statement = format!(
        "UPDATE social.post_keys k
         SET (created_at, hidden_at, deleted) = (given.created_at, given.hidden_at, given.deleted)
         FROM {STATES} WHERE k.id = given.id AND k.source = given.source"
    );
    with_states(transaction, &statement, keys).await.map(drop)
}

pub async fn lock(transaction: &Transaction<'_>, keys: &[Key<'_>]) -> anyhow::Result<()> {
    let (ids, sources) = columns(keys.iter().copied());
    let statement = "SELECT FROM unnest($1::text[], $2::text[]) AS given (id, source),
         LATERAL (SELECT FROM social.post_keys k
                  WHERE k.id = given.id AND k.source = given.source FOR UPDATE) AS locked";
    transaction.execute(statement, &[&ids, &sources]).await?;
    Ok(())
}

/// What the database holds on each key, in the same order.
pub async fn read(transaction: &Transaction<'_>, keys: &[Key<'_>]) -> anyhow::Result<Vec<Known>> {
    let (ids, sources) = columns(keys.iter().copied());
    // The LIMIT keeps the subquery apart, so that each lookup visits one partition.
    let statement = "SELECT k.created_at, k.hidden_at, k.deleted, p.found IS NOT NULL, p.edited_at
         FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS given (id, source, position)
         JOIN social.post_keys k ON k.id = given.id AND k.source = given.source
         LEFT JOIN LATERAL (
             SELECT true AS found, edited_at FROM social.posts
             WHERE created_at = k.created_at AND id = k.id AND source = k.source LIMIT 1
         ) p ON true
         ORDER BY given.position";
    let rows = transaction.query(statement, &[&ids, &sources]).await?;
    ensure!(rows.len() == keys.len(), "rows were deleted from social.post_keys during a write");
    let known = |row: &Row| {
        let key = KeyState {
            created_at: row.try_get::<_, DateTime<Utc>>(0)?,
            hidden_at: row.try_get(1)?,
            deleted: row.try_get(2)?,
        };
        let version = Version { edited_at: row.try_get(4)? };
        Ok(Known { key, row: row.try_get::<_, bool>(3)?.then_some(version) })
    };
    rows.iter().map(known).collect()
}
