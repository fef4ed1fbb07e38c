//! A buffer over a stream that grows to hold one record and counts lines.

use std::io::{self, Read};

const READ_BYTES: usize = 256 << 10;
const FIRST_READ_BYTES: usize = 16 << 10;

pub struct Window<'a> {
    reader: &'a mut dyn Read,
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    line: u64,
    ended: bool,
    /// Kept until `finish`, so that the records before it can still be read.
    failure: Option<io::Error>,
}

impl<'a> Window<'a> {
    pub fn new(reader: &'a mut dyn Read) -> Self {
        Self { reader, buffer: Vec::new(), start: 0, end: 0, line: 1, ended: false, failure: None }
    }

    pub fn held(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The line on which `held` starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn ended(&self) -> bool {
        self.ended
    }

    /// Whether the stream broke off, so that its last bytes are not a whole record.
    pub fn failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn consume(&mut self, count: usize) {
        self.consume_lines(count, b'\n');
    }

    pub fn consume_lines(&mut self, count: usize, line_end: u8) {
        self.line += memchr::memchr_iter(line_end, &self.held()[..count]).count() as u64;
        self.start += count;
    }

    /// Reads on, and says whether there was anything more. A large window doubles, so that
    /// scanning a long record from its start after each call stays linear.
    pub fn grow(&mut self) -> bool {
        let held = self.held().len();
        self.fill(if held < FIRST_READ_BYTES { held + 1 } else { held * 2 }).len() > held
    }

    /// At least `wanted` bytes, unless the stream ends first.
    pub fn fill(&mut self, wanted: usize) -> &[u8] {
        while self.held().len() < wanted && !self.ended {
            if self.start > 0 {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            // Small at first: a Maildir has a file for every message.
            let room = (self.buffer.len() * 2).clamp(FIRST_READ_BYTES, READ_BYTES).max(wanted);
            if self.buffer.len() < room {
                self.buffer.resize(room, 0);
            }
            match self.reader.read(&mut self.buffer[self.end..]) {
                Ok(0) => self.ended = true,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => (self.failure, self.ended) = (Some(error), true),
            }
        }
        self.held()
    }

    /// Where `byte` next occurs, reading on until the window holds `limit` bytes.
    pub fn find(&mut self, byte: u8, limit: usize) -> Option<usize> {
        loop {
            let found = memchr::memchr(byte, self.held());
            if found.is_some() || self.held().len() >= limit || !self.grow() {
                return found;
            }
        }
    }

    /// Drops the bytes that pass `test`, and gives the first that does not.
    pub fn skip_while(&mut self, mut test: impl FnMut(u8) -> bool) -> Option<u8> {
        loop {
            self.consume(self.held().iter().take_while(|byte| test(**byte)).count());
            if !self.held().is_empty() || !self.grow() {
                return self.held().first().copied();
            }
        }
    }

    pub fn skip_line(&mut self, line_end: u8) {
        if self.skip_while(|byte| byte != line_end).is_some() {
            self.consume_lines(1, line_end);
        }
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}

/// Hands on what the window holds, and then the rest of the stream.
impl Read for Window<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.held().is_empty() {
            return if self.ended { self.finish().map(|()| 0) } else { self.reader.read(into) };
        }
        let count = self.held().read(into)?;
        self.start += count;
        Ok(count)
    }
}
