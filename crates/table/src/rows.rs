//! Parses one block into columns, and joins blocks in order.
//!
//! Lines here count from 0 at the start of the run of rows, so a block can be parsed before the
//! length of those above it is known.

use rayon::prelude::*;

use crate::column::ColumnBuilder;
use crate::cursor::{Cursor, refuse_binary};
use crate::error::{Fault, FaultKind};
use crate::header::Header;

/// The line of each row, as a `(row, line)` pair only where it does not follow the row before.
#[derive(Clone, Debug, Default)]
pub(crate) struct LineIndex(Vec<(usize, u64)>);

impl LineIndex {
    /// Rows must be recorded in order.
    fn record(&mut self, row: usize, line: u64) {
        if self.0.last().is_none_or(|&(start, first)| first + (row - start) as u64 != line) {
            self.0.push((row, line));
        }
    }

    pub fn line_of(&self, row: usize) -> u64 {
        let (start, first) = self.0[self.0.partition_point(|&(start, _)| start <= row) - 1];
        first + (row - start) as u64
    }
}

/// A run of consecutive rows.
#[derive(Default)]
pub(crate) struct Rows {
    pub columns: Vec<ColumnBuilder>,
    pub index: LineIndex,
    /// The lines spanned, blank ones included.
    pub lines: u64,
    count: usize,
    /// The rows up to the last that is not a blank line.
    pub filled: usize,
}

impl Rows {
    pub fn new(width: usize) -> Self {
        Self { columns: vec![ColumnBuilder::default(); width], ..Self::default() }
    }

    /// Replaces these rows with those of a block, reusing their memory.
    pub fn parse(&mut self, block: &[u8], separator: u8, header: &Header) -> Result<(), Fault> {
        self.columns.iter_mut().for_each(ColumnBuilder::clear);
        self.index.0.clear();
        (self.count, self.filled) = (0, 0);
        refuse_binary(block)?;
        let mut cursor = Cursor::new(block, separator);
        while !cursor.rest().is_empty() {
            let line = cursor.line();
            if !cursor.skip_blank_line() {
                self.read_row(&mut cursor, header)?;
                self.filled = self.count + 1;
            } else if header.required == 1 {
                // With one column, a blank line is how an empty cell is written.
                self.pad_row(0);
            } else {
                continue;
            }
            self.index.record(self.count, line);
            self.count += 1;
        }
        self.lines = cursor.line();
        Ok(())
    }

    fn read_row(&mut self, cursor: &mut Cursor, header: &Header) -> Result<(), Fault> {
        let line = cursor.line();
        let (mut found, mut overflows) = (0, false);
        loop {
            let column = self.columns.get_mut(found);
            found += 1;
            match column {
                Some(column) => match cursor.number() {
                    Some(value) => column.push_value(value),
                    None => {
                        let cell_line = cursor.line();
                        column.push_text(cursor.text(found)?.trim(), cell_line);
                    }
                },
                None => overflows |= !cursor.text(found)?.trim().is_empty(),
            }
            if !cursor.next_cell() {
                break;
            }
        }
        if overflows || found < header.required {
            let expected = if overflows { header.width() } else { header.required };
            let kind = FaultKind::Ragged { header_line: header.line, expected, found };
            return Err(Fault { line, kind });
        }
        self.pad_row(found);
        Ok(())
    }

    fn pad_row(&mut self, found: usize) {
        for column in self.columns.iter_mut().skip(found) {
            column.push_value(f64::NAN);
        }
    }

    /// Adds the runs that come next in the file.
    pub fn append(&mut self, parts: &[&Self]) {
        let mut lines_before = Vec::new();
        for part in parts {
            lines_before.push(self.lines);
            for &(row, line) in &part.index.0 {
                self.index.record(self.count + row, self.lines + line);
            }
            if part.filled > 0 {
                self.filled = self.count + part.filled;
            }
            self.count += part.count;
            self.lines += part.lines;
        }
        // The copy is worth sharing out, because it is the first touch of the columns' pages.
        self.columns.par_iter_mut().enumerate().for_each(|(position, column)| {
            for (part, &lines) in parts.iter().zip(&lines_before) {
                column.append(&part.columns[position], lines);
            }
        });
    }
}
