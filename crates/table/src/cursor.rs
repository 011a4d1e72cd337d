//! Walks over the cells of one block, counting lines as an editor would.
//!
//! `csv-core` reads each quoted cell. Separators and line ends are stepped over here, because it hides
//! blank lines, counts only LF, and does not see a quote that follows a space. A plain number,
//! which is nearly every cell of a large table, is parsed where it lies.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::cell::trimmed;
use crate::error::Fault;
use crate::limits;
use crate::separator::Separator;

/// A line of these is no part of the table.
pub(crate) const FORM_FEED: u8 = 0x0c;

pub(crate) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(crate) fn is_padding(byte: u8, separator: Separator) -> bool {
    matches!(byte, b' ' | b'\t') && separator != Separator::Byte(byte)
}

/// Counts LF, CRLF and bare CR.
fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|&at| !bytes[at..].starts_with(b"\r\n")).count() as u64
}

/// Whether a cell that opens with a quote has nothing after the quote that closes it.
fn is_wholly_quoted(cell: &[u8]) -> bool {
    cell[1..]
        .trim_ascii_end()
        .strip_suffix(b"\"")
        .is_some_and(|inside| inside.split(|&byte| byte != b'"').all(|quotes| quotes.len() % 2 == 0))
}

/// Refuses a block that holds a NUL byte, as every archive and image does.
pub(crate) fn refuse_binary(block: &[u8]) -> Result<(), Fault> {
    let message = "found binary data; unpack an archive first, and for UTF-16 without a byte order mark give --encoding utf-16le";
    memchr::memchr(0, block).map_or(Ok(()), |at| Err(Fault::new(count_lines(&block[..at]), message)))
}

/// Where a cursor stands.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    /// The bytes not yet read.
    pub rest: &'a [u8],
    /// How many lines have been passed.
    pub line: u64,
}

/// Reading a cell leaves it on the separator or line end after that cell.
pub(crate) struct Cursor<'a> {
    pub at: Place<'a>,
    separator: Separator,
    /// Made at the first quote.
    reader: Option<Reader>,
}

impl<'a> Cursor<'a> {
    /// `block` must be empty or finish with a line end.
    pub fn new(block: &'a [u8], separator: Separator) -> Self {
        Self { at: Place { rest: block, line: 0 }, separator, reader: None }
    }

    /// The next byte that is not padding.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        self.skip_padding();
        self.at.rest.first().copied()
    }

    /// Steps over the rest of the line, whatever is on it, and returns that.
    pub fn skip_line(&mut self) -> &'a [u8] {
        let end = memchr::memchr2(b'\n', b'\r', self.at.rest).expect("a block finishes with a line end");
        let line;
        (line, self.at.rest) = self.at.rest.split_at(end);
        self.next_cell();
        line
    }

    /// Steps over what follows a cell, and says whether the row has another.
    #[inline]
    pub fn next_cell(&mut self) -> bool {
        if !matches!(self.separator, Separator::Byte(_)) {
            self.skip_padding();
            if !is_line_end(self.at.rest[0]) {
                return true;
            }
        }
        let has_more = !is_line_end(self.at.rest[0]);
        self.at.line += u64::from(!has_more);
        self.at.rest = self.at.rest.strip_prefix(b"\r\n").unwrap_or(&self.at.rest[1..]);
        has_more
    }

    /// Reads the cell if it is a bare number, and otherwise leaves it for [`text`](Self::text).
    #[inline]
    pub fn number(&mut self) -> Option<f64> {
        self.skip_padding();
        self.take(fast_float2::parse_partial(self.at.rest).ok()?)
    }

    /// The same, for a number with a decimal comma. The separator must be no comma.
    #[inline]
    pub fn comma_number(&mut self) -> Option<f64> {
        self.skip_padding();
        let swap = |byte| if byte | 2 == b'.' { byte ^ 2 } else { byte };
        let swapped = self.at.rest.first_chunk::<32>()?.map(swap);
        self.take(
            fast_float2::parse_partial(swapped).ok().filter(|&(_, length)| swapped[length - 1] != b'.')?,
        )
    }

    #[inline]
    fn take(&mut self, (value, length): (f64, usize)) -> Option<f64> {
        let rest = &self.at.rest[length..];
        (self.ends_cell(rest) && length <= limits::CELL).then(|| {
            self.at.rest = rest;
            value
        })
    }

    /// Reads the cell, without its quotes or the space around it. `position`, from 1, is for a fault.
    pub fn text(&mut self, position: usize) -> Result<Cow<'a, str>, Fault> {
        self.skip_padding();
        let Place { rest, line } = self.at;
        let too_long = || {
            let fault =
                format!("cell {position} is longer than the limit of 1 MB, or its quote is not closed");
            Fault::new(line, fault)
        };
        if rest[0] != b'"' {
            let end = (0..rest.len().min(limits::CELL + 1))
                .find(|&at| self.ends_cell(&rest[at..]))
                .ok_or_else(too_long)?;
            self.at.rest = &rest[end..];
            return Ok(match String::from_utf8_lossy(&rest[..end]) {
                Cow::Borrowed(text) => trimmed(text).into(),
                Cow::Owned(text) => trimmed(&text).to_owned().into(),
            });
        }
        let unclosed = || {
            Fault::new(
                line,
                format!("the quote that opens cell {position} is not closed; close it or remove it"),
            )
        };
        let reader =
            self.reader.get_or_insert_with(|| ReaderBuilder::new().delimiter(self.separator.byte()).build());
        reader.reset();
        let (mut read, mut text, mut buffer) = (0, Vec::new(), [0; 128]);
        loop {
            let (result, input, output) = reader.read_field(&rest[read..], &mut buffer);
            read += input;
            text.extend_from_slice(&buffer[..output]);
            match result {
                _ if text.len() > limits::CELL => return Err(too_long()),
                ReadFieldResult::Field { .. } if input > 0 => break,
                ReadFieldResult::OutputFull => {}
                _ => return Err(unclosed()),
            }
        }
        let (raw, rest) = rest.split_at(read - 1);
        let lines = count_lines(raw);
        // The quote that opens some later cell has closed this one, taking the rows between.
        if lines > 0 && !is_wholly_quoted(raw) {
            return Err(unclosed());
        }
        self.at = Place { rest, line: line + lines };
        Ok(trimmed(&String::from_utf8_lossy(&text)).to_owned().into())
    }

    /// Reads a whole row as text.
    pub fn row(&mut self) -> Result<Vec<Cow<'a, str>>, Fault> {
        let (start, mut cells) = (self.at, Vec::new());
        loop {
            cells.push(self.text(cells.len() + 1)?);
            self.check_row(start, cells.len())?;
            if !self.next_cell() {
                return Ok(cells);
            }
        }
    }

    /// Refuses a row that has come so far from its `start`, and has so many `cells`, if that is past a limit.
    #[inline]
    pub fn check_row(&self, start: Place<'_>, cells: usize) -> Result<(), Fault> {
        if cells > limits::COLUMNS {
            Err(Fault::new(start.line, "the row has more cells than the limit of 100,000 columns"))
        } else if start.rest.len() - self.at.rest.len() > limits::ROW {
            Err(Fault::new(start.line, "the row is longer than the limit of 16 MB"))
        } else {
            Ok(())
        }
    }

    /// Whether a cell ends where `rest` starts.
    #[inline]
    fn ends_cell(&self, rest: &[u8]) -> bool {
        match self.separator {
            Separator::Byte(byte) => rest[0] == byte || is_line_end(rest[0]),
            Separator::Spaces => matches!(rest[0], b' ' | b'\t' | b'\n' | b'\r'),
            Separator::Aligned => matches!(rest, [b'\t' | b'\n' | b'\r', ..] | [b' ', b' ' | b'\t', ..]),
        }
    }

    #[inline]
    fn skip_padding(&mut self) {
        while let [byte, rest @ ..] = self.at.rest
            && is_padding(*byte, self.separator)
        {
            self.at.rest = rest;
        }
    }
}
