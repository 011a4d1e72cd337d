//! Walks over the cells of one block, counting lines as an editor would.
//!
//! `csv-core` reads each cell. Separators and line ends are stepped over here, because it hides
//! blank lines, counts only LF, and does not see a quote that follows a space. A plain number,
//! which is nearly every cell of a large table, is parsed where it lies.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::error::{Fault, FaultKind};

pub(crate) fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(crate) fn is_padding(byte: u8, separator: u8) -> bool {
    matches!(byte, b' ' | b'\t') && byte != separator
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

/// Refuses a block that holds a NUL byte, as every archive, spreadsheet and UTF-16 table does.
pub(crate) fn refuse_binary(block: &[u8]) -> Result<(), Fault> {
    match memchr::memchr(0, block) {
        Some(at) => Err(Fault { line: count_lines(&block[..at]), kind: FaultKind::Binary }),
        None => Ok(()),
    }
}

/// A place in a block. Reading a cell leaves it on the separator or line end after that cell.
pub(crate) struct Cursor<'a> {
    rest: &'a [u8],
    separator: u8,
    line: u64,
    reader: Reader,
    unquoted: Vec<u8>,
}

impl<'a> Cursor<'a> {
    /// `block` must be empty or finish with a line end.
    pub fn new(block: &'a [u8], separator: u8) -> Self {
        let mut reader = ReaderBuilder::new().delimiter(separator).build();
        let mut unquoted = vec![0; 256];
        // A fresh reader drops a byte order mark, which would make each block's start special.
        reader.read_field(b"\n", &mut unquoted);
        Self { rest: block, separator, line: 0, reader, unquoted }
    }

    /// The bytes not yet read.
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// How many lines have been passed.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Steps over the line, if nothing but padding is on it.
    pub fn skip_blank_line(&mut self) -> bool {
        self.skip_padding();
        let is_blank = self.rest.first().copied().is_some_and(is_line_end);
        if is_blank {
            self.next_cell();
        }
        is_blank
    }

    /// Steps over what follows a cell, and says whether the row has another.
    #[inline]
    pub fn next_cell(&mut self) -> bool {
        let has_more = self.rest[0] == self.separator;
        self.line += u64::from(!has_more);
        self.rest = self.rest.strip_prefix(b"\r\n").unwrap_or(&self.rest[1..]);
        has_more
    }

    /// Reads the cell if it is a bare number, and otherwise leaves it for [`text`](Self::text).
    #[inline]
    pub fn number(&mut self) -> Option<f64> {
        self.skip_padding();
        let (value, length) = fast_float2::parse_partial(self.rest).ok()?;
        self.ends_cell(self.rest[length]).then(|| {
            self.rest = &self.rest[length..];
            value
        })
    }

    /// Reads the cell, without its quotes. `position`, its place in the row, is for the fault.
    pub fn text(&mut self, position: usize) -> Result<Cow<'_, str>, Fault> {
        self.skip_padding();
        if self.ends_cell(self.rest[0]) {
            return Ok(Cow::Borrowed(""));
        }
        let unclosed = Fault { line: self.line, kind: FaultKind::UnclosedQuote { position } };
        let (mut read, mut written) = (0, 0);
        loop {
            let (result, input, output) =
                self.reader.read_field(&self.rest[read..], &mut self.unquoted[written..]);
            read += input;
            written += output;
            match result {
                ReadFieldResult::Field { .. } => break,
                ReadFieldResult::OutputFull => self.unquoted.resize(2 * self.unquoted.len(), 0),
                ReadFieldResult::InputEmpty | ReadFieldResult::End => return Err(unclosed),
            }
        }
        let (raw, rest) = self.rest.split_at(read - 1);
        if raw[0] == b'"' {
            let lines = count_lines(raw);
            // The quote that opens some later cell has closed this one, taking the rows between.
            if lines > 0 && !is_wholly_quoted(raw) {
                return Err(unclosed);
            }
            self.line += lines;
        }
        self.rest = rest;
        Ok(String::from_utf8_lossy(&self.unquoted[..written]))
    }

    /// Reads a whole row as trimmed text.
    pub fn row(&mut self) -> Result<Vec<String>, Fault> {
        let mut cells = Vec::new();
        loop {
            cells.push(self.text(cells.len() + 1)?.trim().to_owned());
            if !self.next_cell() {
                return Ok(cells);
            }
        }
    }

    #[inline]
    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.separator || is_line_end(byte)
    }

    #[inline]
    fn skip_padding(&mut self) {
        while let [byte, rest @ ..] = self.rest
            && is_padding(*byte, self.separator)
        {
            self.rest = rest;
        }
    }
}
