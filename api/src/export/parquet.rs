//! Parquet, a row group at a time.

use std::sync::Arc;

use anyhow::Context;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;

use super::Encoder;
use super::columns::{Column, Read};
use crate::post::Post;

/// The memory that a row group's posts may take before it is written.
const GROUP_BYTES: usize = 12 << 20;

/// What a post takes besides its text, roughly.
const POST_BYTES: usize = size_of::<Post>() + 200;

pub struct Parquet {
    columns: &'static [Column],
    file: SerializedFileWriter<Vec<u8>>,
    group: Vec<Post>,
    group_bytes: usize,
}

impl Parquet {
    pub fn start(columns: &'static [Column]) -> anyhow::Result<Self> {
        let fields: String = columns.iter().map(field).collect();
        let schema = parse_message_type(&format!("message post {{ {fields} }}"))?;
        // Statistics for each page would be held in memory until the file ends.
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        let file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties))?;
        Ok(Self { columns, file, group: Vec::new(), group_bytes: 0 })
    }

    fn write_group(&mut self) -> anyhow::Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in self.columns {
            let mut writer = group.next_column()?.context("the schema lacks a column")?;
            write_column(column.read, &self.group, &mut writer)?;
            writer.close()?;
        }
        group.close()?;
        self.group.clear();
        self.group_bytes = 0;
        Ok(())
    }
}

impl Encoder for Parquet {
    fn write(&mut self, post: Post, out: &mut Vec<u8>) -> anyhow::Result<()> {
        self.group_bytes += POST_BYTES + post.text.as_ref().map_or(0, String::len);
        self.group.push(post);
        if self.group_bytes >= GROUP_BYTES {
            self.write_group()?;
            out.append(self.file.inner_mut());
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        if !self.group.is_empty() {
            self.write_group()?;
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

fn write_column(
    read: Read,
    posts: &[Post],
    to: &mut SerializedColumnWriter<'_>,
) -> anyhow::Result<()> {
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
    to: &mut SerializedColumnWriter<'_>,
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
    to.typed::<T>().write_batch(&values, Some(&defined), Some(&repeated))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use parquet::file::reader::{FileReader, SerializedFileReader};
    use parquet::record::{ListAccessor, RowAccessor};

    use super::*;
    use crate::export::columns::POST;

    #[test]
    fn posts_read_back_across_row_groups() {
        let post = |number: usize| Post {
            id: number.to_string(),
            text: Some("é".repeat(5_000)),
            lon: number.is_multiple_of(2).then_some(number as f64),
            hashtags: (0..number % 3).map(|tag| format!("{number}-{tag}")).collect(),
            ..Post::default()
        };
        let (mut encoder, mut out) = (Parquet::start(&POST).unwrap(), Vec::new());
        (0..3_000).for_each(|number| encoder.write(post(number), &mut out).unwrap());
        assert!(!out.is_empty(), "full row groups are handed over at once");
        encoder.finish(&mut out).unwrap();

        let file = SerializedFileReader::new(bytes::Bytes::from(out)).unwrap();
        assert_eq!((file.num_row_groups(), file.metadata().file_metadata().num_rows()), (3, 3_000));
        for (number, row) in file.get_row_iter(None).unwrap().enumerate() {
            let (row, expected) = (row.unwrap(), post(number));
            let tags = row.get_list(11).unwrap();
            let tags: Vec<_> =
                (0..tags.len()).map(|tag| tags.get_string(tag).unwrap().clone()).collect();
            assert_eq!(
                (row.get_string(1).unwrap(), row.get_double(6).ok(), tags),
                (&expected.id, expected.lon, expected.hashtags)
            );
        }
    }
}
