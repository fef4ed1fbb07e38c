//! Streams messages or `social.sent_counts` out as Avro, CSV or JSON Lines.

use std::io::Write;
use std::pin::pin;

use chrono::{DateTime, SecondsFormat, Utc};
use futures::{Stream, TryStreamExt};
use serde::Serialize;
use serde_avro_fast::object_container_file_encoding::{
    Compression, CompressionLevel, WriterBuilder,
};
use serde_avro_fast::ser::SerializerConfig;
use starling_text::spreadsheet::guard;
use tokio_postgres::{Client, Row};

pub const NO_CSV_OF_MESSAGES: &str = "messages hold lists, which CSV cannot: use avro or jsonl";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Avro,
    Csv,
    Jsonl,
}

#[derive(Serialize)]
struct Message {
    message_id: Option<String>,
    from: Option<String>,
    to: Option<Vec<String>>,
    cc: Option<Vec<String>>,
    bcc: Option<Vec<String>>,
    reply_to: Option<Vec<String>>,
    subject: Option<String>,
    body: Option<String>,
    date: Option<String>,
}

#[derive(Serialize)]
struct Pair {
    sender: String,
    recipient: String,
    total: i64,
}

/// Every message, oldest first. Returns how many there were.
pub async fn messages(client: &Client, format: Format, out: impl Write) -> anyhow::Result<u64> {
    let query = "
        SELECT message_id, sender, nullif(to_addresses, '{}'), nullif(cc, '{}'), nullif(bcc, '{}'),
            nullif(reply_to, '{}'), subject, body, nullif(sent_at, 'epoch')
        FROM social.emails ORDER BY sent_at, digest";
    let messages = records(client, query, |row| {
        let date = row.try_get::<_, Option<DateTime<Utc>>>(8)?;
        Ok(Message {
            message_id: row.try_get(0)?,
            from: row.try_get(1)?,
            to: row.try_get(2)?,
            cc: row.try_get(3)?,
            bcc: row.try_get(4)?,
            reply_to: row.try_get(5)?,
            subject: row.try_get(6)?,
            body: row.try_get(7)?,
            date: date.map(|date| date.to_rfc3339_opts(SecondsFormat::AutoSi, false)),
        })
    });
    match format {
        Format::Avro => write_avro(messages.await?, include_str!("email.avsc"), out).await,
        Format::Jsonl => write_lines(messages.await?, out).await,
        Format::Csv => anyhow::bail!(NO_CSV_OF_MESSAGES),
    }
}

/// Every pair of sender and recipient, the busiest first. Returns how many there were.
pub async fn pairs(client: &Client, format: Format, out: impl Write) -> anyhow::Result<u64> {
    let query = "SELECT sender, recipient, total FROM social.sent_counts ORDER BY 3 DESC, 1, 2";
    let pairs = records(client, query, |row| {
        Ok(Pair { sender: row.try_get(0)?, recipient: row.try_get(1)?, total: row.try_get(2)? })
    });
    match format {
        Format::Avro => write_avro(pairs.await?, include_str!("sent_count.avsc"), out).await,
        Format::Jsonl => write_lines(pairs.await?, out).await,
        Format::Csv => write_csv(pairs.await?, out).await,
    }
}

type Fetched<T> = Result<T, tokio_postgres::Error>;

async fn records<T>(
    client: &Client,
    query: &str,
    record: fn(Row) -> Fetched<T>,
) -> Fetched<impl Stream<Item = Fetched<T>> + use<T>> {
    let rows = client.query_raw(query, [0i32; 0]).await?;
    Ok(rows.and_then(move |row| std::future::ready(record(row))))
}

async fn write_each<T>(
    records: impl Stream<Item = Fetched<T>>,
    mut write: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<u64> {
    let (mut records, mut count) = (pin!(records), 0);
    while let Some(record) = records.try_next().await? {
        write(record)?;
        count += 1;
    }
    Ok(count)
}

async fn write_avro(
    records: impl Stream<Item = Fetched<impl Serialize>>,
    schema: &str,
    mut out: impl Write,
) -> anyhow::Result<u64> {
    let schema = schema.parse()?;
    let mut config = SerializerConfig::new(&schema);
    let deflate = Compression::Deflate { level: CompressionLevel::new(1) };
    // The library panics if it cannot write when dropped, so it writes to memory.
    let mut writer = WriterBuilder::new(&mut config).compression(deflate).build(Vec::new())?;
    let count = write_each(records, |record| {
        writer.serialize(record)?;
        Ok(out.write_all(&std::mem::take(writer.inner_mut()))?)
    })
    .await?;
    out.write_all(&writer.into_inner()?)?;
    Ok(count)
}

async fn write_lines(
    records: impl Stream<Item = Fetched<impl Serialize>>,
    mut out: impl Write,
) -> anyhow::Result<u64> {
    write_each(records, |record| {
        serde_json::to_writer(&mut out, &record)?;
        Ok(writeln!(out)?)
    })
    .await
}

async fn write_csv(
    pairs: impl Stream<Item = Fetched<Pair>>,
    out: impl Write,
) -> anyhow::Result<u64> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(["sender", "recipient", "total"])?;
    let count = write_each(pairs, |Pair { sender, recipient, total }| {
        Ok(writer.serialize((guard(&sender), guard(&recipient), total))?)
    })
    .await?;
    writer.flush()?;
    Ok(count)
}
