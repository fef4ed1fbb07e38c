//! `--dry-run`: the first records of each file, as they would be stored.

use std::io::{self, ErrorKind::BrokenPipe, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use chrono::SecondsFormat::AutoSi;

use super::{Item, Options, Progress, Record};
use crate::formats::clean::excerpt;
use crate::mail::Email;
use crate::post::{Event, Post};

const RECORDS_PER_FILE: u64 = 10;
const EVENTS_PER_RECORD: usize = 10;
const TEXT_CHARS: usize = 300;

/// Fails, after showing everything, if anything shown could not be read.
pub fn preview(paths: &[PathBuf], options: &Options, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut preview = Preview { out, file: String::new(), first_fault: None };
    let mut written = Ok(());
    super::read_first(paths, options, &Progress::default(), RECORDS_PER_FILE, &mut |item| {
        written = preview.item(item);
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    // As in `starling import --dry-run … | head`.
    written.or_else(|error| if error.kind() == BrokenPipe { Ok(()) } else { Err(error) })?;
    preview.first_fault.map_or(Ok(()), |why| Err(anyhow::anyhow!("not all can be read; {why}")))
}

struct Preview<'a> {
    out: &'a mut dyn Write,
    file: String,
    first_fault: Option<String>,
}

impl Preview<'_> {
    fn item(&mut self, item: Item<'_>) -> io::Result<()> {
        match item {
            Item::Record(record) => self.record(record),
            Item::Mail(origin, email) => {
                self.heading(origin.file)?;
                writeln!(self.out, "  mail {}", describe_mail(&email))
            }
            Item::Note(note) => writeln!(self.out, "note: {note}"),
            Item::Unreadable(why) => {
                self.first_fault.get_or_insert_with(|| why.clone());
                writeln!(self.out, "error: {why}")
            }
        }
    }

    fn heading(&mut self, file: &str) -> io::Result<()> {
        if self.file != file {
            file.clone_into(&mut self.file);
            writeln!(self.out, "{file}")?;
        }
        Ok(())
    }

    fn record(&mut self, record: Record<'_>) -> io::Result<()> {
        self.heading(record.origin.file)?;
        let events = record.events.unwrap_or_else(|why| vec![Event::Reject(why.to_string())]);
        for event in events.iter().take(EVENTS_PER_RECORD) {
            let line = match event {
                Event::Post(post) => format!("post {}", describe(post)),
                Event::Edit(post) => format!("edit {}", describe(post)),
                Event::Delete { source, id } => format!("delete {source} {}", id.escape_debug()),
                Event::Hide { source, id, .. } => format!("hide {source} {}", id.escape_debug()),
                Event::ScrubGeo { source, author_id, up_to_id } => {
                    format!("forget locations of {source} user {author_id:?} up to {up_to_id}")
                }
                Event::RemoveAuthor { source, author_id, .. } => {
                    format!("remove posts of {source} user {author_id:?}")
                }
                Event::Skip(what) => format!("skip {what}"),
                Event::Reject(why) => {
                    self.first_fault.get_or_insert_with(|| format!("{}: {why}", record.origin));
                    format!("reject line {}: {why}", record.origin.line)
                }
            };
            writeln!(self.out, "  {line}")?;
        }
        match events.len().saturating_sub(EVENTS_PER_RECORD) {
            0 => Ok(()),
            more => writeln!(self.out, "  and {more} more in this record"),
        }
    }
}

/// Quoted as in Rust, so that no control character of a post reaches the terminal.
fn describe(post: &Post) -> String {
    let location = post.location.map_or("no location".into(), |at| {
        let error = at.error_m.map_or(String::new(), |metres| format!(" ±{metres} m"));
        format!("lat {} lon {} ({}{error})", at.lat, at.lon, at.source.as_str())
    });
    format!(
        "{} {}  {}  by {}  lang {}  {location}\n       {:?}",
        post.source.escape_debug(),
        post.id.escape_debug(),
        post.created_at.to_rfc3339_opts(AutoSi, true),
        post.author.as_deref().unwrap_or("-").escape_debug(),
        post.lang.as_deref().unwrap_or("-"),
        excerpt(&post.text, TEXT_CHARS),
    )
}

fn describe_mail(email: &Email) -> String {
    let text = |field: &Option<String>| excerpt(field.as_deref().unwrap_or("-"), TEXT_CHARS);
    format!(
        "{}  {}  from {:?}  to {:?}\n       {:?}\n       {:?}",
        text(&email.message_id).escape_debug(),
        email.sent_at.map_or("no date".into(), |time| time.to_rfc3339_opts(AutoSi, true)),
        text(&email.from),
        excerpt(&email.to.join(", "), TEXT_CHARS),
        text(&email.subject),
        text(&email.body),
    )
}
