//! Cuts a stream into blocks of whole rows, which can then be parsed independently.
//!
//! Every block finishes with a line end, and none is cut inside quotes or between CR and LF. The
//! cuts depend on the bytes alone, not on how a pipe happens to deliver them.

use std::io::{self, Read};
use std::ops::RangeInclusive;

use memchr::{memchr, memchr_iter, memchr2_iter, memrchr2};

use crate::cursor::{FORM_FEED, is_line_end, is_padding};
use crate::limits;
use crate::separator::Separator;

/// Small enough to stay in a core's cache beside the numbers parsed from it.
const BLOCK_BYTES: usize = 256 << 10;
/// The last block has at least so many bytes, so that a footer lies in it.
const TAIL_BYTES: usize = 16 << 10;
/// The start on which guesses are made has so many bytes, or more until it has so many line ends.
const HEAD: (usize, usize) = (1 << 20, 12);

pub(crate) struct Blocks<'o, R> {
    reader: R,
    /// Read but not handed out. It starts at the start of a row.
    pending: Vec<u8>,
    at_end: bool,
    skip: &'o [RangeInclusive<u64>],
    /// While lines are skipped: the line being read, and the last byte.
    reading: (u64, u8),
}

impl<'o, R: Read> Blocks<'o, R> {
    /// The lines in `skip` are blanked with form feeds, so the others keep their numbers.
    pub fn new(reader: R, skip: &'o [RangeInclusive<u64>]) -> io::Result<Self> {
        let mut blocks = Self { reader, pending: Vec::new(), at_end: false, skip, reading: (1, 0) };
        let is_short =
            |bytes: &[u8]| bytes.len() < HEAD.0 || memchr2_iter(b'\n', b'\r', bytes).nth(HEAD.1).is_none();
        while !blocks.at_end && is_short(&blocks.pending) && blocks.pending.len() <= limits::ROW {
            blocks.fill()?;
        }
        Ok(blocks)
    }

    /// The whole lines that come next. A line that is past the limit is cut off.
    pub fn head(&mut self) -> &mut [u8] {
        let whole = self.pending.len() - usize::from(!self.at_end && self.pending.ends_with(b"\r"));
        let end = memrchr2(b'\n', b'\r', &self.pending[..whole]).map(|last| last + 1);
        let end = end.unwrap_or_else(|| self.close());
        &mut self.pending[..end]
    }

    /// Drops so many bytes of the head.
    pub fn consume(&mut self, bytes: usize) {
        self.pending.drain(..bytes);
    }

    /// Puts the next block in `block`, recycling its memory, and says whether another follows.
    pub fn next(&mut self, separator: Separator, block: &mut Vec<u8>) -> io::Result<bool> {
        block.clear();
        let mut wanted = BLOCK_BYTES;
        loop {
            while !self.at_end && self.pending.len() < wanted + TAIL_BYTES {
                self.fill()?;
            }
            if self.pending.len() < wanted + TAIL_BYTES {
                break;
            } else if let Some(end) = end_of_last_row(&self.pending[..wanted], separator) {
                block.extend(self.pending.drain(end..));
                std::mem::swap(block, &mut self.pending);
                return Ok(true);
            } else if wanted > limits::ROW {
                // The parser will refuse this row, and name its line.
                self.close();
                break;
            }
            // Doubling keeps the search for the end of a very long row linear.
            wanted *= 2;
        }
        std::mem::swap(block, &mut self.pending);
        Ok(false)
    }

    /// Ends the stream here, with a line end. Returns the bytes that are pending.
    fn close(&mut self) -> usize {
        self.at_end = true;
        if self.pending.last().is_none_or(|&byte| !is_line_end(byte)) {
            self.pending.push(b'\n');
        }
        self.pending.len()
    }

    fn fill(&mut self) -> io::Result<()> {
        let before = self.pending.len();
        let wanted = if before < BLOCK_BYTES { BLOCK_BYTES + TAIL_BYTES - before } else { before / 2 };
        self.pending.reserve(wanted);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.pending)?;
        if !self.skip.is_empty() {
            self.blank(before);
        }
        // Binary data is about to be refused, and may never come to an end.
        if read < wanted || memchr(0, &self.pending[before..]).is_some() {
            self.close();
        }
        Ok(())
    }

    fn blank(&mut self, from: usize) {
        let (mut line, mut last) = self.reading;
        let is_skipped = |line| self.skip.iter().any(|range| range.contains(&line));
        let mut skips = is_skipped(line);
        for byte in &mut self.pending[from..] {
            if !is_line_end(*byte) {
                *byte = if skips { FORM_FEED } else { *byte };
            } else if (last, *byte) != (b'\r', b'\n') {
                line += 1;
                skips = is_skipped(line);
            }
            last = *byte;
        }
        self.reading = (line, last);
    }
}

/// The offset just past the last line end that is outside quotes.
fn end_of_last_row(bytes: &[u8], separator: Separator) -> Option<usize> {
    // A final CR may be half of a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let last_in = |from, to| memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1);
    let mut quotes = memchr_iter(b'"', bytes).peekable();
    let (mut end, mut unquoted_from) = (None, 0);
    while let Some(open) = quotes.next() {
        // Anywhere but at the start of a cell a quote is an ordinary character, as in 5" nail.
        let before =
            bytes[..open].iter().rfind(|&&byte| byte == separator.byte() || !is_padding(byte, separator));
        if before.is_some_and(|&byte| byte != separator.byte() && !is_line_end(byte)) {
            continue;
        }
        end = last_in(unquoted_from, open).or(end);
        unquoted_from = loop {
            let Some(close) = quotes.next() else {
                return end;
            };
            if quotes.next_if_eq(&(close + 1)).is_none() {
                break close + 1;
            }
        };
    }
    last_in(unquoted_from, bytes.len()).or(end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::separator::COMMA;

    #[test]
    fn cuts_fall_between_rows() {
        for (whole_rows, rest) in [
            ("1,2\n3,4\n", "5,"),
            ("1,2\r\n", "3,4\r"),
            ("1,2\r", "3"),
            ("1,\"a\nb\"\n", "2, \"c\nd"),
            ("1,2\n", "\"a\"\"\nb"),
            ("5\" nail,1\n\"\",2\n", "3"),
        ] {
            let text = format!("{whole_rows}{rest}");
            assert_eq!(end_of_last_row(text.as_bytes(), COMMA), Some(whole_rows.len()), "{text:?}");
        }
        assert_eq!(end_of_last_row(b"\"a\nb\",1", COMMA), None);
    }
}
