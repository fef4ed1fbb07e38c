//! Opens gzip, zstd and zip, one inside another too, and refuses compression bombs.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::window::Window;
use super::{Output, Progress, Stop, is_clutter, sniff};

const MAX_LAYERS: usize = 4;
/// Tweets compress about tenfold, the most repetitive tables some hundredfold.
const MAX_EXPANSION: u64 = 500;
/// Below this size a file may expand as much as it likes.
const FREE_BYTES: u64 = 64 << 20;
/// `zstd --long=31`, with which public archives of posts are made.
const ZSTD_WINDOW_LOG: u32 = 31;

/// What one file on disk has cost and yielded, through all its layers.
struct Ledger<'a> {
    progress: &'a Progress,
    /// Counted once however often it is read: entries of a zip can share their bytes.
    size: Option<u64>,
    packed: Cell<u64>,
    unpacked: Cell<u64>,
}

impl<'a> Ledger<'a> {
    fn new(progress: &'a Progress, size: Option<u64>) -> Self {
        Self { progress, size, packed: Cell::new(0), unpacked: Cell::new(0) }
    }

    fn count_packed(&self, bytes: u64) {
        let bytes = self.size.map_or(bytes, |size| bytes.min(size - self.packed.get()));
        self.packed.set(self.packed.get() + bytes);
        self.progress.read.fetch_add(bytes, Relaxed);
    }

    fn check(&self) -> io::Result<()> {
        if self.unpacked.get() <= FREE_BYTES.max(self.packed.get() * MAX_EXPANSION) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "it unpacks to more than {MAX_EXPANSION} times its size; if so, unpack it first"
        )))
    }
}

struct Packed<'a, R>(R, &'a Ledger<'a>);

impl<R: Read> Read for Packed<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|count| self.1.count_packed(*count as u64))
    }
}

impl<R: Seek> Seek for Packed<'_, R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

struct Unpacked<'a, R>(R, &'a Ledger<'a>);

impl<R: Read> Read for Unpacked<'_, R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.1.check()?;
        let count = self.0.read(into).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the compressed data is cut off"),
            _ => error,
        })?;
        self.1.unpacked.set(self.1.unpacked.get() + count as u64);
        Ok(count)
    }
}

const ZIP: &[u8] = b"PK\x03\x04";

pub fn read_stdin(progress: &Progress, output: &mut Output<'_>) -> Result<(), Stop> {
    let ledger = Ledger::new(progress, None);
    read_layer(&mut Packed(io::stdin().lock(), &ledger), "standard input", 0, &ledger, output)
}

pub fn read_file(
    path: &Path,
    name: &str,
    progress: &Progress,
    output: &mut Output<'_>,
) -> Result<(), Stop> {
    let mut file = File::open(path)?;
    let size = Some(file.metadata()?).filter(|about| about.is_file()).map(|about| about.len());
    let ledger = Ledger::new(progress, size);
    let mut magic = [0; ZIP.len()];
    if size.is_some_and(|size| size >= ZIP.len() as u64) {
        file.read_exact(&mut magic)?;
        file.rewind()?;
    }
    let mut file = Packed(file, &ledger);
    let read = match magic.as_slice() {
        ZIP => read_zip(file, name, 0, &ledger, output),
        _ => read_layer(&mut file, name, 0, &ledger, output),
    };
    ledger.count_packed(size.unwrap_or(0));
    read
}

fn read_layer(
    reader: &mut dyn Read,
    name: &str,
    layers: usize,
    ledger: &Ledger<'_>,
    output: &mut Output<'_>,
) -> Result<(), Stop> {
    if layers > MAX_LAYERS {
        return Err(Stop::Unreadable(format!("it is packed more than {MAX_LAYERS} times over")));
    }
    let mut window = Window::new(reader);
    match window.fill(ZIP.len()) {
        [0x1f, 0x8b, ..] => {
            let mut inner = Unpacked(flate2::read::MultiGzDecoder::new(window), ledger);
            read_layer(&mut inner, name, layers + 1, ledger, output)
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::new(window)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            read_layer(&mut Unpacked(decoder, ledger), name, layers + 1, ledger, output)
        }
        head if head.starts_with(ZIP) => {
            // A zip's table of contents is at its end.
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut window, &mut copy)?;
            read_zip(copy, name, layers, ledger, output)
        }
        _ => sniff::read(window, name, output),
    }
}

fn read_zip(
    file: impl Read + Seek,
    name: &str,
    layers: usize,
    ledger: &Ledger<'_>,
    output: &mut Output<'_>,
) -> Result<(), Stop> {
    let mut archive = zip::ZipArchive::new(file).map_err(io::Error::other)?;
    if ["[Content_Types].xml", "content.xml"].iter().any(|n| archive.index_for_name(n).is_some()) {
        return Err(Stop::Foreign(
            "it is an office document; save the sheet as CSV (UTF-8)".into(),
        ));
    }
    for index in 0..archive.len() {
        let path = archive.by_index_raw(index).map_err(io::Error::other)?.mangled_name();
        let path = path.map_err(io::Error::other)?;
        let entry_name = format!("{name}/{}", path.display());
        let read = match archive.by_index(index) {
            Ok(entry) if entry.is_dir() || is_clutter(&path) => continue,
            Ok(entry) => {
                read_layer(&mut Unpacked(entry, ledger), &entry_name, layers + 1, ledger, output)
            }
            Err(error) => Err(Stop::Unreadable(error.to_string())),
        };
        ledger.check()?;
        output.conclude(&entry_name, archive.len() == 1, read)?;
    }
    Ok(())
}
