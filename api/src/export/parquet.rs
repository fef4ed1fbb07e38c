//! Parquet, a row group at a time.
//!
//! A file holds a group's columns one after another, so they must wait in memory. They wait
//! compressed, which lets a group have many rows in a few megabytes.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnWriter, get_column_writer, get_typed_column_writer_mut};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;

use super::Encoder;
use super::columns::{Column, Read};
use crate::post::Post;

const BATCH_POSTS: usize = 256;
const PAGE_BYTES: usize = 256 << 10;
const GROUP_BYTES: usize = 4 << 20;

pub struct Parquet {
    columns: &'static [Column],
    file: SerializedFileWriter<Vec<u8>>,
    batch: Vec<Post>,
    /// One for each column, or none between groups.
    group: Vec<(ColumnWriter<'static>, Pages)>,
}

/// The finished pages of one column of a group.
#[derive(Clone)]
struct Pages(Arc<Mutex<TrackedWrite<Vec<u8>>>>);

impl Pages {
    fn lock(&self) -> MutexGuard<'_, TrackedWrite<Vec<u8>>> {
        self.0.lock().expect("only one task holds the pages")
    }
}

impl PageWriter for Pages {
    fn write_page(&mut self, page: CompressedPage) -> parquet::errors::Result<PageWriteSpec> {
        SerializedPageWriter::new(&mut self.lock()).write_page(page)
    }

    fn close(&mut self) -> parquet::errors::Result<()> {
        SerializedPageWriter::new(&mut self.lock()).close()
    }
}

impl Parquet {
    pub fn start(columns: &'static [Column]) -> anyhow::Result<Self> {
        let fields: String = columns.iter().map(field).collect();
        let schema = parse_message_type(&format!("message post {{ {fields} }}"))?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(PAGE_BYTES)
            // What describes each page would be held in memory until the file ends.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties))?;
        Ok(Self { columns, file, batch: Vec::new(), group: Vec::new() })
    }

    fn add_batch_to_group(&mut self) -> anyhow::Result<()> {
        if self.group.is_empty() {
            for column in self.file.schema_descr().columns() {
                let pages = Pages(Arc::new(Mutex::new(TrackedWrite::new(Vec::new()))));
                let (properties, sink) = (self.file.properties().clone(), Box::new(pages.clone()));
                self.group.push((get_column_writer(column.clone(), properties, sink), pages));
            }
        }
        for (column, (writer, _)) in self.columns.iter().zip(&mut self.group) {
            write_column(column.read, &self.batch, writer)?;
        }
        self.batch.clear();
        Ok(())
    }

    fn write_group(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        let mut group = self.file.next_row_group()?;
        for (writer, pages) in self.group.drain(..) {
            let summary = writer.close()?;
            let bytes = Bytes::from(std::mem::take(pages.lock().inner_mut()));
            group.append_column(&bytes, summary)?;
        }
        group.close()?;
        out.append(self.file.inner_mut());
        Ok(())
    }
}

impl Encoder for Parquet {
    fn write(&mut self, post: Post, out: &mut Vec<u8>) -> anyhow::Result<()> {
        self.batch.push(post);
        if self.batch.len() == BATCH_POSTS {
            self.add_batch_to_group()?;
            let sizes = self.group.iter().map(|(_, pages)| pages.lock().bytes_written());
            if sizes.sum::<usize>() >= GROUP_BYTES {
                self.write_group(out)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        if !self.batch.is_empty() {
            self.add_batch_to_group()?;
        }
        if !self.group.is_empty() {
            self.write_group(out)?;
        }
        self.file.finish()?;
        out.append(self.file.inner_mut());
        Ok(())
    }
}

fn field(Column { name, read }: &Column) -> String {
    match read {
        Read::Text(_) | Read::Computed(_) => format!("optional binary {name} (STRING);"),
        Read::Time(_) => format!("optional int64 {name} (TIMESTAMP(MICROS, true));"),
        Read::Double(_) => format!("optional double {name};"),
        Read::Float(_) => format!("optional float {name};"),
        Read::List(..) => format!(
            "required group {name} (LIST) {{ repeated group list {{ required binary element (STRING); }} }}"
        ),
    }
}

fn write_column(read: Read, posts: &[Post], to: &mut ColumnWriter<'_>) -> anyhow::Result<()> {
    match read {
        Read::Text(get) => {
            write::<ByteArrayType, _>(posts, |post| get(post).map(ByteArray::from), to)
        }
        Read::Computed(get) => write::<ByteArrayType, _>(
            posts,
            |post| get(post).map(|text| text.into_bytes().into()),
            to,
        ),
        Read::Time(get) => write::<Int64Type, _>(posts, |post| [get(post).timestamp_micros()], to),
        Read::Double(get) => write::<DoubleType, _>(posts, get, to),
        Read::Float(get) => write::<FloatType, _>(posts, get, to),
        Read::List(get, _) => write::<ByteArrayType, _>(
            posts,
            |post| get(post).iter().map(|item| item.as_str().into()),
            to,
        ),
    }
}

/// Writes each post's values. Having none is NULL in a plain column, and the empty list in a list.
fn write<'a, T: DataType, Values: IntoIterator<Item = T::T>>(
    posts: &'a [Post],
    get: impl Fn(&'a Post) -> Values,
    to: &mut ColumnWriter<'_>,
) -> anyhow::Result<()> {
    let (mut values, mut defined, mut repeated) = (Vec::new(), Vec::new(), Vec::new());
    for post in posts {
        let before = values.len();
        values.extend(get(post));
        let count = values.len() - before;
        for position in 0..count.max(1) {
            defined.push(i16::from(count > 0));
            repeated.push(i16::from(position > 0));
        }
    }
    get_typed_column_writer_mut::<T>(to).write_batch(&values, Some(&defined), Some(&repeated))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::{ListAccessor, RowAccessor};

    use super::*;
    use crate::export::columns::POST;

    /// Text that does not compress.
    fn noise(seed: usize) -> String {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        (0..3_000).map(|_| random.alphanumeric()).collect()
    }

    #[test]
    fn posts_read_back_across_row_groups() {
        let post = |number: usize| Post {
            id: number.to_string(),
            text: Some(noise(number)),
            lon: number.is_multiple_of(2).then_some(number as f64),
            hashtags: (0..number % 3).map(|tag| format!("{number}-{tag}")).collect(),
            ..Post::default()
        };
        let (mut encoder, mut out) = (Parquet::start(&POST).unwrap(), Vec::new());
        (0..3_000).for_each(|number| encoder.write(post(number), &mut out).unwrap());
        assert!(!out.is_empty(), "full row groups are handed over at once");
        encoder.finish(&mut out).unwrap();

        let file = SerializedFileReader::new(bytes::Bytes::from(out)).unwrap();
        assert_eq!((file.num_row_groups(), file.metadata().file_metadata().num_rows()), (2, 3_000));
        for (number, row) in file.get_row_iter(None).unwrap().enumerate() {
            let (row, expected) = (row.unwrap(), post(number));
            let tags = row.get_list(11).unwrap();
            let tags: Vec<_> =
                (0..tags.len()).map(|tag| tags.get_string(tag).unwrap().clone()).collect();
            assert_eq!(
                (row.get_string(4).ok(), row.get_double(6).ok(), tags),
                (expected.text.as_ref(), expected.lon, expected.hashtags)
            );
        }
    }
}
