//! The one writer: every post reaches `social.posts` through here, a batch a transaction.

mod batch;
mod bookmark;
mod copy;
mod counts;
mod enrich;
mod history;
mod job;
mod keys;
mod notices;
mod partitions;
mod plan;
mod session;

use std::collections::VecDeque;
use std::num::NonZeroU8;
use std::sync::Arc;

pub use batch::Batch;
pub(crate) use batch::first_rejection;
pub use bookmark::{Bookmark, Fenced};
pub use counts::Counts;
use job::{Job, Shared, Stage};
pub(crate) use session::Session;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::database::Database;

/// One batch takes its keys, one copies its rows and one commits.
pub const DEFAULT_CONNECTIONS: NonZeroU8 = NonZeroU8::new(3).unwrap();

/// Writes batches on several connections and commits them in the order given. It waits out a
/// database that is away. An error, or dropping the writer, rolls back every batch still open.
pub struct Writer {
    database: Database,
    connections: NonZeroU8,
    shared: Arc<Shared>,
    idle: Vec<Session>,
    running: VecDeque<AbortOnDropHandle<anyhow::Result<Session>>>,
    last: watch::Receiver<Stage>,
}

impl Writer {
    pub fn new(database: &Database, connections: NonZeroU8) -> Self {
        Self {
            database: database.clone(),
            connections,
            shared: Arc::default(),
            idle: (0..connections.get()).map(|_| Session::new(database.clone())).collect(),
            running: VecDeque::new(),
            last: watch::channel(Stage::Committed).1,
        }
    }

    /// Returns once a connection is free. An error is that of an earlier batch.
    pub async fn ready(&mut self) -> anyhow::Result<()> {
        while self.idle.is_empty() || self.running.front().is_some_and(|job| job.is_finished()) {
            self.finish_oldest().await?;
        }
        Ok(())
    }

    /// Starts on a batch as soon as the writer is `ready`.
    pub async fn submit(&mut self, batch: Batch) -> anyhow::Result<()> {
        self.ready().await?;
        if !batch.is_empty()
            && let Some(mut session) = self.idle.pop()
        {
            let (stage, watcher) = watch::channel(Stage::Starting);
            let before = std::mem::replace(&mut self.last, watcher);
            let job = Job { batch, shared: self.shared.clone(), before, stage };
            let task = tokio::spawn(async move { job.run(&mut session).await.map(|()| session) });
            self.running.push_back(AbortOnDropHandle::new(task));
        }
        Ok(())
    }

    /// Returns when every batch is committed.
    pub async fn flush(&mut self) -> anyhow::Result<()> {
        while !self.running.is_empty() {
            self.finish_oldest().await?;
        }
        Ok(())
    }

    async fn finish_oldest(&mut self) -> anyhow::Result<()> {
        let Some(job) = self.running.pop_front() else { return Ok(()) };
        let finished = job.await.unwrap_or_else(|crash| Err(crash.into()));
        finished.map(|session| self.idle.push(session)).inspect_err(|_| {
            *self =
                Self { shared: self.shared.clone(), ..Self::new(&self.database, self.connections) };
        })
    }

    /// Of the batches committed so far.
    pub fn counts(&self) -> Counts {
        self.shared.counts.lock().unwrap_or_else(|poison| poison.into_inner()).clone()
    }
}
