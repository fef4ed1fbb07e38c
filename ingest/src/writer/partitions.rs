//! Has the partitions that a batch needs made before it is written.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::ensure;
use chrono::{DateTime, Utc};
use tokio::sync::Mutex;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::post::Event;

/// How long rows go to the default partition after a failure, such as a long reader in the way.
const PAUSE: Duration = Duration::from_secs(30);

/// Remembers days rather than months, since the table's owner may choose a shorter step.
#[derive(Default)]
pub struct Partitions(Mutex<State>);

#[derive(Default)]
struct State {
    days: HashSet<i64>,
    paused_at: Option<Instant>,
}

impl Partitions {
    pub async fn ensure(&self, client: &Client, events: &[Event]) -> anyhow::Result<()> {
        let mut state = self.0.lock().await;
        if state.paused_at.is_some_and(|at| at.elapsed() < PAUSE) {
            return Ok(());
        }
        let new: BTreeMap<i64, DateTime<Utc>> = events
            .iter()
            .filter_map(Event::post)
            .map(|post| (post.created_at.timestamp().div_euclid(86_400), post.created_at))
            .filter(|(day, _)| !state.days.contains(day))
            .collect();
        if !new.is_empty() {
            let times: Vec<_> = new.values().collect();
            let statement = "SELECT starling.create_partitions('social.posts', $1)";
            let made =
                client.query_typed_one(statement, &[(&times, Type::TIMESTAMPTZ_ARRAY)]).await?;
            ensure!(made.get::<_, bool>(0), "the table is in use, or has too many partitions");
            state.days.extend(new.into_keys());
        }
        Ok(())
    }

    pub async fn pause(&self, error: &anyhow::Error) {
        tracing::warn!("cannot make partitions now, so maintenance will move the rows: {error:#}");
        self.0.lock().await.paused_at = Some(Instant::now());
    }
}
