//! Files of mail: mbox, a single message (`.eml`, or one of a Maildir), and Avro containers.

use std::borrow::Cow;
use std::io::{self, BufReader, Read};

use memchr::memmem;
use serde_avro_fast::de::read::ReaderRead;
use serde_avro_fast::object_container_file_encoding::Reader;

use super::window::Window;
use super::{Item, Origin, Output, Stop};
use crate::formats::{MAX_RECORD_BYTES, time};
use crate::mail::{Email, avro};

pub const AVRO: &[u8] = b"Obj\x01";
const ENVELOPE: &[u8] = b"From ";
const HEADERS: [&str; 9] = [
    "from",
    "to",
    "subject",
    "date",
    "message-id",
    "received",
    "return-path",
    "delivered-to",
    "mime-version",
];
/// Enough to hold an envelope line and the name of the header after it.
const LOOKAHEAD_BYTES: usize = 1024;
const HEADER_SAMPLE_BYTES: usize = 16 << 10;
/// An empty record can take no bytes, so a tiny file could hold any number of them.
const MAX_EMPTY_RECORDS: usize = 10_000;

fn header_name(line: &[u8]) -> Option<&[u8]> {
    let name = line[..memchr::memchr(b':', line)?].trim_ascii_end();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    (!name.is_empty() && name.iter().all(is_plain)).then_some(name)
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let line_end = if bytes.contains(&b'\n') { b'\n' } else { b'\r' };
    bytes.split(move |byte| *byte == line_end).map(<[u8]>::trim_ascii_end)
}

/// Whether an mbox's next message starts here, and not a sentence that nobody escaped.
fn is_envelope(bytes: &[u8]) -> bool {
    let mut lines = lines(&bytes[..bytes.len().min(LOOKAHEAD_BYTES)]);
    let (Some(line), Some(next)) = (lines.next(), lines.next()) else { return false };
    let has_clock = line.windows(3).any(|w| matches!(w, [b'0'..=b'9', b':', b'0'..=b'9']));
    bytes.starts_with(ENVELOPE)
        && (has_clock || !line.get(ENVELOPE.len()..).is_some_and(|sender| sender.contains(&b' ')))
        && (header_name(next).is_some() || next.starts_with(b">From "))
}

/// Whether the window starts with mail. Drops a byte-order mark and blank lines before it.
pub fn is_mail(window: &mut Window<'_>) -> bool {
    let opening = |head: &[u8]| {
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
        head.len() - text.trim_ascii_start().len()
    };
    let start = opening(window.held());
    let head = &window.held()[start..];
    if !head.starts_with(ENVELOPE) && lines(head).next().and_then(header_name).is_none() {
        return false;
    }
    let head = &window.fill(HEADER_SAMPLE_BYTES)[start..];
    let block = || lines(head).take_while(|line| !line.is_empty());
    let named = |known: &str| {
        block().filter_map(header_name).any(|name| name.eq_ignore_ascii_case(known.as_bytes()))
    };
    // The details above an exported table can have a From and a Date too, but hardly an address.
    let found = is_envelope(head)
        || HEADERS.into_iter().any(named)
            && (named("subject") || block().any(|line| line.contains(&b'@')));
    if found {
        window.consume(start);
    }
    found
}

pub fn read(mut window: Window<'_>, file: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    if window.held().contains(&b'\n') {
        read_messages(window, file, output)
    } else {
        read_messages(Window::new(&mut OldMacLines(&mut window)), file, output)
    }
}

/// Turns the `\r` that ends a line on an old Mac into `\n`.
struct OldMacLines<R>(R);

impl<R: Read> Read for OldMacLines<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(into)?;
        into[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}

fn read_messages(mut window: Window<'_>, file: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    let is_mbox = window.fill(ENVELOPE.len()).starts_with(ENVELOPE);
    while !window.fill(1).is_empty() {
        let origin = Origin { file, line: window.line() };
        let end = message_end(&mut window, is_mbox);
        if end == Some(window.held().len()) && window.failed() {
            break;
        }
        let raw = &window.held()[..end.unwrap_or(MAX_RECORD_BYTES)];
        let email = if is_mbox { parse_enveloped(raw) } else { Email::parse(raw, None) };
        output.send_counted(Item::Mail(origin, email.into()))?;
        // A message's text comes before its attachments, so the rest of a huge one is not missed.
        let mut end = end;
        while end.is_none() {
            window.consume(MAX_RECORD_BYTES);
            end = message_end(&mut window, is_mbox);
        }
        window.consume(end.unwrap_or_default());
    }
    Ok(window.finish()?)
}

/// `None` if the message goes on beyond the limit.
fn message_end(window: &mut Window<'_>, is_mbox: bool) -> Option<usize> {
    loop {
        let held = window.held();
        let mut starts = memmem::find_iter(held, b"\nFrom ").map(|line_end| line_end + 1);
        let next = starts.find(|start| is_mbox && is_envelope(&held[*start..]));
        if next.is_some_and(|next| next + LOOKAHEAD_BYTES <= held.len()) || window.ended() {
            return next.or(Some(held.len()));
        }
        if next.is_none() && held.len() > MAX_RECORD_BYTES + LOOKAHEAD_BYTES {
            return None;
        }
        window.grow();
    }
}

fn parse_enveloped(raw: &[u8]) -> Email {
    let (envelope, message) = raw.split_at(memchr::memchr(b'\n', raw).map_or(0, |end| end + 1));
    let date = str::from_utf8(envelope).ok().and_then(|line| line.splitn(3, ' ').nth(2));
    Email::parse(&unquote_from_lines(message), date.and_then(|date| time::parse_utc(date).ok()))
}

/// An mbox puts one more `>` before each line that starts with any number of them and `From `.
fn unquote_from_lines(message: &[u8]) -> Cow<'_, [u8]> {
    let (mut unquoted, mut copied) = (Vec::new(), 0);
    for quote in memmem::find_iter(message, b">From ") {
        if message[..quote].iter().rfind(|byte| **byte != b'>') == Some(&b'\n') {
            unquoted.extend_from_slice(&message[copied..quote]);
            copied = quote + 1;
        }
    }
    if copied == 0 { message.into() } else { [&unquoted, &message[copied..]].concat().into() }
}

pub fn read_avro(window: Window<'_>, file: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    let mut input = ReaderRead::new(BufReader::new(window));
    input.max_alloc_size = MAX_RECORD_BYTES;
    let mut container =
        Reader::new(input).map_err(|error| Stop::Unreadable(format!("bad Avro: {error}")))?;
    let mut empty_run = 0;
    for (line, record) in (1..).zip(container.deserialize::<avro::Record>()) {
        let avro::Record(email) = record.map_err(|error| {
            Stop::Unreadable(format!("nothing can be read from Avro record {line} on: {error}"))
        })?;
        let email = email.ok_or_else(|| Stop::Foreign("its Avro records are not mail".into()))?;
        empty_run = if email == Email::default() { empty_run + 1 } else { 0 };
        if empty_run > MAX_EMPTY_RECORDS {
            return Err(Stop::Unreadable(format!(
                "{MAX_EMPTY_RECORDS} Avro records in a row are empty"
            )));
        }
        output.send_counted(Item::Mail(Origin { file, line }, email.into()))?;
    }
    Ok(())
}
