//! Streams every match of a filter as a file, in constant memory.

pub(crate) mod columns;
mod csv;
mod json;
mod options;
mod parquet;
mod pseudonyms;
mod rows;

use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use sqlx::PgConnection;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use self::columns::Column;
pub use self::options::{Format, Options};
use self::pseudonyms::Pseudonyms;
use self::rows::Subset;
use crate::database::Database;
use crate::facets;
use crate::filter::{Filter, Selection};
use crate::post::Post;
use crate::problem::Problem;
use crate::sql_error;

const CHUNK_BYTES: usize = 128 * 1024;

/// A client that reads nothing would hold its connection and snapshot for ever.
const MAX_STALL: Duration = Duration::from_secs(60);

/// Turns posts into the bytes of one file, which it appends to `out`.
trait Encoder: Send {
    fn write(&mut self, post: Post, out: &mut Vec<u8>) -> anyhow::Result<()>;
    fn finish(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()>;
}

pub struct Export {
    selection: Selection,
    subset: Subset,
    format: Format,
    columns: &'static [Column],
    pseudonyms: Option<Pseudonyms>,
    max_stall: Duration,
}

impl Export {
    pub fn new(filter: &Filter, options: Options) -> Result<Self, Problem> {
        Ok(Self {
            subset: options.subset()?,
            pseudonyms: options.pseudonyms()?,
            format: options.format.unwrap_or(Format::Csv),
            ..Self::csv(
                filter.selection()?,
                if options.ids_only { &columns::POST[..2] } else { &columns::POST },
                None,
            )
        })
    }

    pub(crate) fn csv(
        selection: Selection,
        columns: &'static [Column],
        newest: Option<u32>,
    ) -> Self {
        let subset = Subset { newest, ..Subset::default() };
        Self {
            selection,
            subset,
            format: Format::Csv,
            columns,
            pseudonyms: None,
            max_stall: MAX_STALL,
        }
    }

    /// Writes the file, however slowly `out` takes it.
    pub async fn write_to(
        self,
        database_url: &str,
        mut out: impl AsyncWrite + Unpin,
    ) -> anyhow::Result<()> {
        let database = Database::connect(database_url, 1, Duration::ZERO).await?;
        let mut chunks = Self { max_stall: Duration::MAX, ..self }.start(&database).await?;
        while let Some(chunk) = chunks.try_next().await? {
            out.write_all(&chunk).await?;
        }
        database.close().await;
        Ok(out.flush().await?)
    }

    pub(crate) async fn download(self, database: &Database) -> Result<Response, Problem> {
        let disposition = format!("attachment; filename=\"posts.{}\"", self.format.extension());
        let headers = [
            (header::CONTENT_TYPE, self.format.media_type().to_owned()),
            (header::CONTENT_DISPOSITION, disposition),
        ];
        Ok((headers, Body::from_stream(self.start(database).await?)).into_response())
    }

    /// Returns once the query has begun well. Dropping the stream stops it.
    async fn start(
        self,
        database: &Database,
    ) -> Result<BoxStream<'static, Result<Bytes, Problem>>, Problem> {
        if self.selection.author.is_some() {
            facets::ask(database, &self.selection, facets::count()).await?;
        }
        let mut connection = database.export_connection().await.map_err(|error| match error {
            sqlx::Error::PoolTimedOut => {
                Problem::unavailable("too many exports are running, or the database is away")
            }
            other => other.into(),
        })?;
        let (sender, mut receiver) = mpsc::channel(4);
        let database = database.clone();
        let task = tokio::spawn(async move {
            let result = tokio::select! {
                result = self.run(&mut connection, &sender) => result,
                () = sender.closed() => Err(Stopped::Unread),
            };
            result.map_err(|stopped| match stopped {
                Stopped::Failed(problem) => {
                    connection.close_on_drop();
                    problem
                }
                Stopped::Unread => {
                    database.cancel(connection);
                    Problem::unavailable("the export was not read in time")
                }
            })
        });
        // The task's result ends the stream, so that a file cut short never looks complete.
        let ending = stream::once(async { task.await.map_err(Problem::internal)? });
        let mut chunks = stream::poll_fn(move |context| receiver.poll_recv(context))
            .map(Ok)
            .chain(ending.map_ok(|()| Bytes::new()))
            .boxed();
        let first = chunks.try_next().await?;
        Ok(stream::iter(first.map(Ok)).chain(chunks).boxed())
    }

    async fn run(
        &self,
        connection: &mut PgConnection,
        sender: &mpsc::Sender<Bytes>,
    ) -> Result<(), Stopped> {
        let send = async |chunk: Vec<u8>| {
            sender.send_timeout(chunk.into(), self.max_stall).await.map_err(|_| Stopped::Unread)
        };
        let explain =
            |error| Stopped::Failed(sql_error::explain(error, self.selection.area.is_some()));
        let mut out = Vec::new();
        let mut encoder: Box<dyn Encoder> = match self.format {
            Format::Csv => Box::new(csv::Csv::start(self.columns)?),
            Format::Jsonl => Box::new(json::Lines(self.columns)),
            Format::Geojson => Box::new(json::Features::start(self.columns, &mut out)),
            Format::Parquet => Box::new(parquet::Parquet::start(self.columns)?),
        };
        let sql = self.subset.sql();
        let mut rows = rows::statement(&sql, &self.selection, self.subset).fetch(connection);
        while let Some(row) = rows.try_next().await.map_err(explain)? {
            let mut post = rows::post(&row).map_err(explain)?;
            if let Some(pseudonyms) = &self.pseudonyms {
                pseudonyms.apply(&mut post);
            }
            encoder.write(post, &mut out)?;
            if out.len() >= CHUNK_BYTES {
                send(std::mem::replace(&mut out, Vec::with_capacity(CHUNK_BYTES * 9 / 8))).await?;
            }
        }
        encoder.finish(&mut out)?;
        send(out).await
    }
}

/// Why an export ended early.
enum Stopped {
    Failed(Problem),
    Unread,
}

impl From<anyhow::Error> for Stopped {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(Problem::internal(error))
    }
}
