//! What a user can say about files that do not speak for themselves.

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use encoding_rs::Encoding;

use super::table::Mapping;
use crate::formats::time::{self, DateOrder};
use crate::post::Event;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "file options")]
pub struct Options {
    /// Name a table's columns, by header or by number from 1: text=Body,time=Sent,lat=4,lon=5
    ///
    /// Fields: id, time, text, author, author_id, lang, lat, lon, latlon, lonlat, geometry, bbox,
    /// exact, error_m, source. An empty name (id=) says that there is no such column.
    #[arg(long, value_name = "FIELD=COLUMN", value_delimiter = ',')]
    pub map: Vec<Mapping>,

    /// The order of day, month and year in dates such as 01/02/2024
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,

    /// The zone of a table's times that name none, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE")]
    pub time_zone: Option<Tz>,

    /// The time to give the rows of a table that has no times [default: 1970-01-01]
    #[arg(long, value_name = "TIME", value_parser = time::parse_utc)]
    pub undated: Option<DateTime<Utc>>,

    /// The encoding of text files without a byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,

    /// The source to store a table's rows under [default: twitter for tweets, else file]
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub source: Option<String>,

    /// The author of posts that name none, as those of a personal archive do not
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub author: Option<String>,
}

impl Options {
    pub(super) fn label(&self, event: &mut Event) {
        if let Event::Post(post) | Event::Edit(post) = event
            && post.author.is_none()
        {
            post.author.clone_from(&self.author);
        }
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("not a known encoding; try windows-1252, shift_jis or gb18030")
}

fn name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().trim_start_matches('@');
    if (1..=200).contains(&name.len()) { Ok(name.to_owned()) } else { Err("give 1 to 200 bytes") }
}
