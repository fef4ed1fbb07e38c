//! PostgreSQL's binary COPY format, written straight into the buffers that are sent.

use std::pin::pin;

use bytes::{BufMut, Bytes};
use chrono::{DateTime, Utc};
use futures::SinkExt;
use tokio_postgres::Transaction;
use tokio_postgres::types::Type;

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
/// Small enough that the server stores one chunk while the next is being enriched.
const CHUNK_BYTES: usize = 48 << 10;
const POSTGRES_EPOCH_MICROS: i64 = 946_684_800_000_000;
const EWKB_POINT_WITH_SRID: u32 = 0x2000_0001;

/// Copies a row for each item into `table`. `write` gives a row's fields in the order of `columns`.
pub async fn copy_in<T>(
    transaction: &Transaction<'_>,
    table: &str,
    columns: &[&str],
    items: &[T],
    mut write: impl FnMut(&T, &mut Fields),
) -> Result<(), tokio_postgres::Error> {
    if items.is_empty() {
        return Ok(());
    }
    let statement = format!("COPY {table} ({}) FROM STDIN (FORMAT binary)", columns.join(", "));
    let mut sink = pin!(transaction.copy_in::<_, Bytes>(&statement).await?);
    let mut fields = Fields(HEADER.to_vec());
    for item in items {
        fields.0.put_i16(columns.len() as i16);
        write(item, &mut fields);
        if fields.0.len() >= CHUNK_BYTES {
            let chunk = std::mem::replace(&mut fields.0, Vec::with_capacity(CHUNK_BYTES + 4096));
            sink.send(chunk.into()).await?;
        }
    }
    fields.0.put_i16(-1);
    sink.send(fields.0.into()).await?;
    sink.finish().await?;
    Ok(())
}

/// Takes the fields of a row, one call each. `None` is NULL.
pub struct Fields(Vec<u8>);

impl Fields {
    fn field<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Vec<u8>, T)) -> &mut Self {
        self.0.put_i32(-1);
        if let Some(value) = value {
            let start = self.0.len();
            write(&mut self.0, value);
            let length = (self.0.len() - start) as i32;
            self.0[start - 4..start].copy_from_slice(&length.to_be_bytes());
        }
        self
    }

    pub fn text(&mut self, text: Option<&str>) -> &mut Self {
        self.field(text, |out, text| out.put_slice(text.as_bytes()))
    }

    pub fn boolean(&mut self, flag: bool) -> &mut Self {
        self.field(Some(flag), |out, flag| out.put_u8(flag.into()))
    }

    pub fn real(&mut self, number: Option<f32>) -> &mut Self {
        self.field(number, Vec::put_f32)
    }

    pub fn time(&mut self, time: Option<DateTime<Utc>>) -> &mut Self {
        self.field(time, |out, time| out.put_i64(time.timestamp_micros() - POSTGRES_EPOCH_MICROS))
    }

    /// A longitude and latitude, as a PostGIS point in SRID 4326.
    pub fn point(&mut self, point: Option<(f64, f64)>) -> &mut Self {
        self.field(point, |out, (lon, lat)| {
            out.put_u8(1); // little-endian
            out.put_u32_le(EWKB_POINT_WITH_SRID);
            out.put_u32_le(4326);
            out.put_f64_le(lon);
            out.put_f64_le(lat);
        })
    }

    pub fn texts(&mut self, texts: Option<&[impl AsRef<str>]>) -> &mut Self {
        self.field(texts, |out, texts| {
            out.put_i32((!texts.is_empty()).into()); // dimensions
            out.put_i32(0); // no NULLs
            out.put_u32(Type::TEXT.oid());
            if !texts.is_empty() {
                out.put_i32(texts.len() as i32);
                out.put_i32(1); // lower bound
            }
            for text in texts {
                out.put_i32(text.as_ref().len() as i32);
                out.put_slice(text.as_ref().as_bytes());
            }
        })
    }
}
