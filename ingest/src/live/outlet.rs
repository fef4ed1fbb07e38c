//! The way from the sources to their destination, in short batches.

use std::time::Duration;

use anyhow::Context;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::Destination;
use super::filter::Filter;
use crate::formats::Decoded;
use crate::writer::Counts;

const LINGER: Duration = Duration::from_millis(100);
const MAX_BATCH_BYTES: usize = 4 << 20;
/// While the destination is away this many messages wait, and then the sources do.
const QUEUE: usize = 1024;

/// A message from a source.
pub struct Record {
    pub(super) origin: &'static str,
    pub(super) raw: Vec<u8>,
    pub(super) decoded: Decoded,
    /// A cursor's name, and its position once this record is durable.
    pub(super) cursor: Option<(String, String)>,
}

impl Record {
    pub fn new(origin: &'static str, raw: &[u8], mut decoded: Decoded, filter: &Filter) -> Self {
        decoded.iter_mut().flatten().for_each(|event| filter.apply(event));
        Self { origin, raw: raw.to_vec(), decoded, cursor: None }
    }

    pub fn reaching(self, cursor: &str, position: impl ToString) -> Self {
        Self { cursor: Some((cursor.to_owned(), position.to_string())), ..self }
    }
}

enum Request {
    Store(Record, Option<oneshot::Sender<()>>),
    Cursor(String, oneshot::Sender<Option<String>>),
}

#[derive(Clone)]
pub struct Outlet(mpsc::Sender<Request>);

const CLOSED: &str = "the destination has failed";

impl Outlet {
    pub fn new() -> (Self, Requests) {
        let (sender, requests) = mpsc::channel(QUEUE);
        (Self(sender), Requests(requests))
    }

    pub(super) async fn send(&self, record: Record) -> anyhow::Result<()> {
        self.0.send(Request::Store(record, None)).await.ok().context(CLOSED)
    }

    /// Returns only once the record is durable.
    pub(super) async fn store(&self, record: Record) -> anyhow::Result<()> {
        let (receipt, durable) = oneshot::channel();
        self.0.send(Request::Store(record, Some(receipt))).await.ok().context(CLOSED)?;
        durable.await.context(CLOSED)
    }

    /// The position last saved under `name`.
    pub(super) async fn cursor(&self, name: &str) -> anyhow::Result<Option<String>> {
        let (reply, position) = oneshot::channel();
        self.0.send(Request::Cursor(name.to_owned(), reply)).await.ok().context(CLOSED)?;
        position.await.context(CLOSED)
    }
}

/// The other end of an outlet.
pub struct Requests(mpsc::Receiver<Request>);

impl Requests {
    /// Returns when every clone of the outlet has been dropped.
    pub async fn serve(self, mut destination: Destination) -> anyhow::Result<Counts> {
        let Self(mut requests) = self;
        while let Some(first) = requests.recv().await {
            let (mut records, mut receipts, mut bytes) = (Vec::new(), Vec::new(), 0);
            let deadline = Instant::now() + LINGER;
            let mut next = Some(first);
            while let Some(request) = next.take() {
                match request {
                    Request::Store(record, receipt) => {
                        bytes += record.raw.len();
                        records.push(record);
                        receipts.extend(receipt);
                    }
                    Request::Cursor(name, reply) => {
                        drop(reply.send(destination.cursor(&name).await?))
                    }
                }
                if bytes < MAX_BATCH_BYTES {
                    next = match receipts.is_empty() {
                        true => timeout_at(deadline, requests.recv()).await.ok().flatten(),
                        false => requests.try_recv().ok(),
                    };
                }
            }
            destination.write(records).await?;
            for receipt in receipts {
                // Whoever has given up waiting will send the record again.
                let _ = receipt.send(());
            }
        }
        Ok(destination.counts())
    }
}
