//! Picks the reader for a file from its first bytes. Its name plays no part.

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::window::Window;
use super::{Output, Stop, json, mailbox, msgpack, table};
use crate::formats;

const HEAD_BYTES: usize = 512;

/// Formats that people try, by where their mark lies, with what to do instead.
const UNSUPPORTED: [(usize, &[u8], &str); 7] = [
    (0, b"BZh9", "it is bzip2; pipe it in with bzcat FILE | starling import -"),
    (0, b"\xfd7zXZ", "it is xz; pipe it in with xzcat FILE | starling import -"),
    (0, b"7z\xbc\xaf", "it is a 7z archive; unpack it and import the folder"),
    (257, b"ustar", "it is a tar archive; unpack it and import the folder"),
    (0, b"PAR1", "it is Parquet; export it as CSV"),
    (0, b"SQLite format", "it is an SQLite database; export the table as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "it is an office document; save the sheet as CSV (UTF-8)"),
];

/// The scripts of a personal archive that hold the owner's tweets. Its other scripts hold direct
/// messages, deleted tweets and the like, which are not for a table of public posts.
const ARCHIVE_SCRIPTS: [&str; 3] =
    ["window.YTD.tweets.part", "window.YTD.tweet.part", "Grailbird.data.tweets_"];

pub fn read(mut window: Window<'_>, name: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    let head = window.fill(HEAD_BYTES);
    let holds = |at: usize, mark: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(mark));
    if let Some((.., advice)) = UNSUPPORTED.iter().find(|(at, mark, _)| holds(*at, mark)) {
        return Err(Stop::Unreadable((*advice).into()));
    }
    if formats::is_msgpack(head)
        && !head.starts_with(b"\x89PNG")
        && output.options.encoding.is_none()
    {
        return msgpack::read(window, name, output);
    }
    if head.starts_with(mailbox::AVRO) {
        return mailbox::read_avro(window, name, output);
    }
    // Mail names its own encodings, part by part.
    if mailbox::is_mail(&mut window) {
        return mailbox::read(window, name, output);
    }
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(output.options.encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(window);
    let mut window = Window::new(&mut text);
    let read = read_text(&mut window, name, output);
    if !matches!(read, Err(Stop::Cancelled)) {
        window.finish()?;
    }
    read
}

fn read_text(window: &mut Window<'_>, name: &str, output: &mut Output<'_>) -> Result<(), Stop> {
    if window.skip_while(|byte| matches!(byte, b'\r' | b'\n')).is_none() {
        return output.note(name, "the file is empty");
    }
    let head = window.fill(HEAD_BYTES);
    if ARCHIVE_SCRIPTS.iter().any(|script| head.starts_with(script.as_bytes())) {
        window.skip_while(|byte| byte != b'[');
        json::read(window, name, output)
    } else if head.starts_with(b"window.") {
        Err(Stop::Foreign("it is a part of a personal archive other than its tweets".into()))
    } else if opens_json(below_remarks(head)) {
        json::read(window, name, output)
    } else {
        match table::read(window, name, output) {
            // JSON Lines below a title, or below the tail of a line that `split` cut.
            Err(Stop::Foreign(_)) if is_mostly_json(window.held()) => {
                json::read(window, name, output)
            }
            read => read,
        }
    }
}

fn below_remarks(head: &[u8]) -> &[u8] {
    let lines = head.split_inclusive(|byte| *byte == b'\n');
    &head[lines.take_while(|line| json::is_remark(line)).map(<[u8]>::len).sum()..]
}

fn opens_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), _) | (Some(b'['), Some(b'{' | b'[' | b']')))
}

fn is_mostly_json(sample: &[u8]) -> bool {
    let lines = sample.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let (json, other): (Vec<_>, Vec<_>) = lines.skip(1).partition(|line| opens_json(line));
    !json.is_empty() && json.len() >= other.len()
}
