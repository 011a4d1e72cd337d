//! Cuts a stream into blocks of whole rows, which can then be parsed independently.
//!
//! Every block finishes with a line end, and none is cut inside quotes or between CR and LF. The
//! cuts depend on the bytes alone, not on how a pipe happens to deliver them.

use std::io::{self, Read};

use memchr::{memchr, memchr_iter, memrchr2};

use crate::cursor::{is_line_end, is_padding};

/// Small enough to stay in a core's cache beside the numbers parsed from it.
const BLOCK_BYTES: usize = 256 << 10;

pub(crate) struct Blocks<R> {
    reader: R,
    /// Read but not handed out. It starts at the start of a row.
    pending: Vec<u8>,
    at_end: bool,
}

impl<R: Read> Blocks<R> {
    pub fn new(reader: R) -> io::Result<Self> {
        let mut blocks = Self { reader, pending: Vec::new(), at_end: false };
        blocks.fill()?;
        let byte_order_mark = "\u{feff}".as_bytes();
        if blocks.pending.starts_with(byte_order_mark) {
            blocks.pending.drain(..byte_order_mark.len());
        }
        Ok(blocks)
    }

    /// A copy of the bytes that come next, closed with a line end. The last row may be cut short.
    pub fn preview(&self) -> Vec<u8> {
        [&self.pending, &b"\n"[..]].concat()
    }

    /// Puts the next block in `block`, recycling its memory, and says whether there was one.
    pub fn next(&mut self, separator: u8, block: &mut Vec<u8>) -> io::Result<bool> {
        block.clear();
        while !self.at_end {
            self.fill()?;
            if let Some(end) = end_of_last_row(&self.pending, separator) {
                block.extend(self.pending.drain(end..));
                std::mem::swap(block, &mut self.pending);
                return Ok(true);
            }
            // Binary data is about to be refused, and may never come to a line end.
            self.at_end |= memchr(0, &self.pending).is_some();
        }
        std::mem::swap(block, &mut self.pending);
        if block.last().is_some_and(|&byte| !is_line_end(byte)) {
            block.push(b'\n');
        }
        Ok(!block.is_empty())
    }

    fn fill(&mut self) -> io::Result<()> {
        // Doubling keeps the search for the end of a very long row linear.
        let wanted = BLOCK_BYTES.max(self.pending.len());
        self.pending.reserve(wanted);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.pending)?;
        self.at_end = read < wanted;
        Ok(())
    }
}

/// The offset just past the last line end that is outside quotes.
fn end_of_last_row(bytes: &[u8], separator: u8) -> Option<usize> {
    // A final CR may be half of a CRLF.
    let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
    let last_in = |from, to| memrchr2(b'\n', b'\r', &bytes[from..to]).map(|at| from + at + 1);
    let mut quotes = memchr_iter(b'"', bytes).peekable();
    let (mut end, mut unquoted_from) = (None, 0);
    while let Some(open) = quotes.next() {
        // Anywhere but at the start of a cell a quote is an ordinary character, as in 5" nail.
        let before = bytes[..open].iter().rfind(|&&byte| !is_padding(byte, separator));
        if before.is_some_and(|&byte| byte != separator && !is_line_end(byte)) {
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
            assert_eq!(end_of_last_row(text.as_bytes(), b','), Some(whole_rows.len()), "{text:?}");
        }
        assert_eq!(end_of_last_row(b"\"a\nb\",1", b','), None);
    }
}
