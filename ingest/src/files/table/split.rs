//! Cuts one row out of delimited text.
//!
//! A CSV library reads a quote that never closes as one field up to the next quote, and so loses
//! the rows between. Posts are full of quotes, and many exporters do not escape them; here such a
//! row costs only itself.

use std::borrow::Cow;
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub delimiter: u8,
    /// `\r` only in files from old Macs. Elsewhere a lone `\r` is part of the text.
    pub line_end: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    /// Quoted, with no quote inside.
    Plain,
    Doubled,
    Backslashed,
}

/// Where a row's fields lie in its bytes.
#[derive(Default)]
pub struct Fields(Vec<(Range<usize>, Quoting)>);

impl Fields {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The field without its quotes and the spaces around it; empty if the row has none such.
    pub fn get<'a>(&self, row: &'a str, index: usize) -> Cow<'a, str> {
        let Some((range, quoting)) = self.0.get(index) else { return Cow::Borrowed("") };
        let text = row.get(range.clone()).unwrap_or_default().trim_ascii();
        match quoting {
            Quoting::None | Quoting::Plain => text.into(),
            Quoting::Doubled => text.replace("\"\"", "\"").into(),
            Quoting::Backslashed => text.replace("\\\"", "\"").into(),
        }
    }

    pub fn all(&self, row: &str) -> Vec<String> {
        (0..self.len()).map(|index| self.get(row, index).into_owned()).collect()
    }

    /// How many fields there are up to the last that is not blank.
    pub fn filled(&self, row: &[u8]) -> usize {
        let blank = |(range, _): &&(Range<usize>, _)| row[range.clone()].trim_ascii().is_empty();
        self.len() - self.0.iter().rev().take_while(blank).count()
    }
}

pub enum Split {
    /// The row has so many bytes, with its line end.
    Row(usize),
    /// A quote is never closed. The line on which it opens ends after so many bytes.
    Unclosed(usize),
    NeedMore,
}

enum Closing {
    /// The closing quote, and the delimiter or line end after it.
    At(usize, usize, Quoting),
    /// A quote inside that neither closes the field nor is escaped.
    Stray(usize),
    Missing,
}

impl Dialect {
    /// `bytes` starts with the row; `ended` says that nothing follows them.
    pub fn split(self, bytes: &[u8], ended: bool, fields: &mut Fields) -> Split {
        self.split_with(bytes, ended, true, fields)
    }

    /// Splits one line as if quotes were letters.
    pub fn split_unquoted(self, bytes: &[u8], fields: &mut Fields) -> Split {
        self.split_with(bytes, true, false, fields)
    }

    fn split_with(self, bytes: &[u8], ended: bool, quotes: bool, fields: &mut Fields) -> Split {
        fields.0.clear();
        let mut start = 0;
        loop {
            // One field past the limit is enough to show that there are too many.
            fields.0.truncate(super::MAX_COLUMNS);
            let open = start + bytes[start..].iter().take_while(|byte| **byte == b' ').count();
            let closing = (quotes && bytes.get(open) == Some(&b'"'))
                .then(|| self.closing(bytes, open + 1, ended));
            let end = match closing {
                Some(Closing::At(close, end, quoting)) => {
                    fields.0.push((open + 1..close, quoting));
                    end
                }
                Some(Closing::Missing) if !ended => return Split::NeedMore,
                Some(Closing::Missing) => return self.unclosed(bytes, open),
                Some(Closing::Stray(at)) if bytes[open..at].contains(&self.line_end) => {
                    return self.unclosed(bytes, open);
                }
                Some(Closing::Stray(_)) | None => {
                    let length = memchr::memchr2(self.delimiter, self.line_end, &bytes[start..]);
                    let end = length.map_or(bytes.len(), |length| start + length);
                    fields.0.push((start..end, Quoting::None));
                    end
                }
            };
            match bytes.get(end) {
                Some(&byte) if byte == self.delimiter => start = end + 1,
                Some(_) => return Split::Row(end + 1),
                None if ended => return Split::Row(end),
                None => return Split::NeedMore,
            }
        }
    }

    fn unclosed(self, bytes: &[u8], open: usize) -> Split {
        let end = memchr::memchr(self.line_end, &bytes[open..]);
        Split::Unclosed(end.map_or(bytes.len(), |length| open + length + 1))
    }

    fn closing(self, bytes: &[u8], start: usize, ended: bool) -> Closing {
        match self.closing_when(Quoting::Doubled, bytes, start) {
            // Spark and MySQL write \" for a quote.
            Closing::Stray(at) if bytes[at - 1] == b'\\' => {
                match self.closing_when(Quoting::Backslashed, bytes, start) {
                    Closing::Missing if ended => Closing::Stray(at),
                    closing => closing,
                }
            }
            closing => closing,
        }
    }

    fn closing_when(self, escapes: Quoting, bytes: &[u8], mut at: usize) -> Closing {
        let mut quoting = Quoting::Plain;
        while let Some(length) = memchr::memchr(b'"', &bytes[at..]) {
            let quote = at + length;
            at = quote + 1;
            if escapes == Quoting::Backslashed && bytes[quote - 1] == b'\\' {
                quoting = escapes;
            } else if escapes == Quoting::Doubled && bytes.get(at) == Some(&b'"') {
                (quoting, at) = (escapes, at + 1);
            } else {
                let padding = |byte: &&u8| b" \r".contains(byte) && **byte != self.line_end;
                let end = at + bytes[at..].iter().take_while(padding).count();
                return match bytes.get(end) {
                    Some(&next) if next != self.delimiter && next != self.line_end => {
                        Closing::Stray(quote)
                    }
                    _ => Closing::At(quote, end, quoting),
                };
            }
        }
        Closing::Missing
    }
}
