//! CSV that is safe to open in a spreadsheet.

use std::fmt::Write;

use chrono::SecondsFormat;

use super::Encoder;
use super::columns::{Column, Read};
use crate::post::Post;

pub struct Csv {
    columns: &'static [Column],
    writer: csv::Writer<Vec<u8>>,
    cell: String,
}

impl Csv {
    pub fn start(columns: &'static [Column]) -> anyhow::Result<Self> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(columns.iter().map(|column| column.name))?;
        Ok(Self { columns, writer, cell: String::new() })
    }
}

impl Encoder for Csv {
    fn write(&mut self, post: Post, out: &mut Vec<u8>) -> anyhow::Result<()> {
        for column in self.columns {
            self.cell.clear();
            write_cell(column.read, &post, &mut self.cell)?;
            self.writer.write_field(&self.cell)?;
        }
        self.writer.write_record(None::<&[u8]>)?;
        if self.writer.get_ref().len() >= super::CHUNK_BYTES {
            self.finish(out)?;
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        let full = std::mem::replace(&mut self.writer, csv::Writer::from_writer(Vec::new()));
        out.append(&mut full.into_inner()?);
        Ok(())
    }
}

fn write_cell(read: Read, post: &Post, cell: &mut String) -> std::fmt::Result {
    match read {
        Read::Text(get) => write_text(get(post).unwrap_or_default(), cell),
        Read::List(get, separator) => write_text(&get(post).join(separator), cell),
        Read::Computed(get) => cell.write_str(&get(post).unwrap_or_default()),
        Read::Time(get) => cell.write_str(&get(post).to_rfc3339_opts(SecondsFormat::AutoSi, true)),
        Read::Double(get) => get(post).map_or(Ok(()), |number| write!(cell, "{number}")),
        Read::Float(get) => get(post).map_or(Ok(()), |number| write!(cell, "{number}")),
    }
}

fn write_text(text: &str, cell: &mut String) -> std::fmt::Result {
    cell.write_str(&starling_text::spreadsheet::guard(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::columns::POST;

    #[test]
    fn no_text_cell_is_a_formula_and_numbers_keep_their_sign() {
        let post = Post {
            id: "-1+2".to_owned(),
            author: Some("@ada".to_owned()),
            text: Some(" =1+1,\n\"two\"".to_owned()),
            lon: Some(-71.5),
            hashtags: vec!["+a".to_owned(), "b".to_owned()],
            ..Post::default()
        };
        let (mut encoder, mut out) = (Csv::start(&POST).unwrap(), Vec::new());
        encoder.write(post, &mut out).unwrap();
        encoder.finish(&mut out).unwrap();
        let row = csv::Reader::from_reader(&out[..]).into_records().next().unwrap().unwrap();
        assert_eq!(
            [1, 3, 4, 6, 11].map(|column| &row[column]),
            ["'-1+2", "'@ada", "' =1+1,\n\"two\"", "-71.5", "'+a b"]
        );
    }
}
