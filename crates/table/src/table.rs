//! The table, and the loop that streams a file into one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;

use crate::blocks::Blocks;
use crate::column::Column;
use crate::cursor::{Cursor, refuse_binary};
use crate::error::{Fault, TableError};
use crate::header::{Header, choose_separator};
use crate::rows::{LineIndex, Rows};

/// How many blocks are in memory, and shared among the threads, at a time.
const BATCH_BLOCKS: usize = 32;

/// Named columns of equal length, with at least one column and one row.
#[derive(Clone, Debug)]
pub struct Table {
    name: String,
    columns: Vec<Column>,
    rows: usize,
    first_line: u64,
    index: LineIndex,
    notes: Vec<String>,
}

impl Table {
    /// Reads a CSV or TSV file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, TableError> {
        let path = path.as_ref();
        let name = path.display().to_string();
        // Windows reports opening a directory as a lack of permission.
        if path.is_dir() {
            return Err(TableError::Directory { file: name });
        }
        let file = File::open(path).map_err(|cause| TableError::from_io(&name, cause))?;
        Self::from_reader(file, &name)
    }

    /// Reads CSV or TSV from a stream, which need not be buffered. Messages call it `name`.
    pub fn from_reader(reader: impl Read, name: &str) -> Result<Self, TableError> {
        let unreadable = |cause| TableError::from_io(name, cause);
        let mut notes = Vec::new();
        let mut blocks = Blocks::new(reader).map_err(unreadable)?;
        let separator = choose_separator(&blocks.preview(), &mut notes);
        let (header, first_block, first_line) = read_header(&mut blocks, separator, name, &mut notes)?;

        // The batch's buffers are reused: page faults on fresh ones cost a third of the time.
        let mut batch = vec![(first_block, Rows::new(header.width()))];
        let mut rows = Rows::new(header.width());
        while !batch.is_empty() {
            let outcomes: Vec<_> =
                batch.par_iter_mut().map(|(block, part)| part.parse(block, separator, &header)).collect();
            let parts: Vec<&Rows> = batch.iter().map(|(_, part)| part).collect();
            let mut line = first_line + rows.lines;
            for (part, outcome) in parts.iter().zip(outcomes) {
                outcome.map_err(|fault| fault.locate(name, line))?;
                line += part.lines;
            }
            rows.append(&parts);
            for slot in 0..BATCH_BLOCKS {
                if slot == batch.len() {
                    batch.push((Vec::new(), Rows::new(header.width())));
                }
                if !blocks.next(separator, &mut batch[slot].0).map_err(unreadable)? {
                    batch.truncate(slot);
                    break;
                }
            }
        }
        if rows.filled == 0 {
            return Err(TableError::NoRows { file: name.to_owned(), line: header.line });
        }

        let names = header.name_columns(&rows.columns, &mut notes);
        let columns = (names.into_iter().zip(rows.columns))
            .map(|(name, column)| column.finish(name, rows.filled, first_line))
            .collect();
        let name = name.to_owned();
        Ok(Self { name, columns, rows: rows.filled, first_line, index: rows.index, notes })
    }

    /// What messages call the input: its path, or the name given with the stream.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of rows, counting those with missing values.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns, in the file's order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Adds a last column, which must have a new name and a value for each row.
    pub fn push(&mut self, column: Column) {
        self.columns.push(column);
    }

    /// The line of the file, from 1, on which `row`, from 0, starts.
    ///
    /// # Panics
    ///
    /// If the table has no such row.
    pub fn line_of(&self, row: usize) -> u64 {
        assert!(row < self.rows, "row {row} of a table of {} rows", self.rows);
        self.first_line + self.index.line_of(row)
    }

    /// One line for each guess made in reading, to be shown to the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// Returns the header, the rows left in its block, and the line on which those start.
fn read_header(
    blocks: &mut Blocks<impl Read>,
    separator: u8,
    file: &str,
    notes: &mut Vec<String>,
) -> Result<(Header, Vec<u8>, u64), TableError> {
    let mut first_line = 1;
    let mut block = Vec::new();
    while blocks.next(separator, &mut block).map_err(|cause| TableError::from_io(file, cause))? {
        let locate = move |fault: Fault| fault.locate(file, first_line);
        refuse_binary(&block).map_err(locate)?;
        let mut cursor = Cursor::new(&block, separator);
        while !cursor.rest().is_empty() {
            let (from_row, line) = (cursor.rest(), first_line + cursor.line());
            let cells = cursor.row().map_err(locate)?;
            if cells.iter().all(String::is_empty) {
                continue;
            }
            let header = Header::new(cells, file, line, notes)?;
            return Ok(if header.is_data {
                (header, from_row.to_vec(), line)
            } else {
                (header, cursor.rest().to_vec(), first_line + cursor.line())
            });
        }
        first_line += cursor.line();
    }
    Err(TableError::Empty { file: file.to_owned() })
}
