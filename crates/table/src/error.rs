//! What can be wrong with a table, worded for the person who has to mend the file.

use std::io;

use crate::cell;

/// Why a table, or one of its columns, cannot be used. Lines and positions count from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum TableError {
    /// Nothing is at the path.
    #[error("{file}: no such file; check the path")]
    NotFound { file: String },

    /// The path names a directory.
    #[error("{file} is a directory; give the path of a CSV or TSV file")]
    Directory { file: String },

    /// The system refused to open or read the input.
    #[error("{file} cannot be read: {cause}")]
    Unreadable { file: String, cause: io::Error },

    /// The input holds no cell at all.
    #[error("{file} is empty; a table needs a line of column names and at least one row")]
    Empty { file: String },

    /// Nothing follows the header.
    #[error("{file} has a header on line {line} but no rows; add the data below it")]
    NoRows { file: String, line: u64 },

    /// The input holds bytes that no text file has.
    #[error(
        "{file}, line {line}: found binary data; if this is a spreadsheet, an archive or UTF-16 \
         text, save it as CSV in UTF-8"
    )]
    Binary { file: String, line: u64 },

    /// A quoted cell runs on into the rows below it.
    #[error(
        "{file}, line {line}: the quote that opens cell {position} is not closed; close it or \
         remove it"
    )]
    UnclosedQuote { file: String, line: u64, position: usize },

    /// A row has more or fewer cells than the table has columns.
    #[error(
        "{file}, line {line}: expected {expected} {}, as on line {header_line}, but found \
         {found}; {}",
        if *.expected == 1 { "cell" } else { "cells" },
        ragged_advice(*.expected, *.found)
    )]
    Ragged { file: String, line: u64, header_line: u64, expected: usize, found: usize },

    /// Two columns have the same name.
    #[error("{file}, line {line}: columns {first} and {second} are both named {name:?}; rename one")]
    DuplicateName { file: String, line: u64, name: String, first: usize, second: usize },

    /// A column of numbers has a cell that is not one.
    #[error(
        "{file}, line {line}, column {column:?}: {text:?} is not a number; {}",
        cell::advice(.text)
    )]
    NotANumber { file: String, line: u64, column: String, text: String },

    /// Numbers were asked of a column of text.
    #[error(
        "{file}: column {column:?} holds text, such as {example:?} on line {line}; use a column \
         of numbers"
    )]
    TextColumn { file: String, line: u64, column: String, example: String },
}

impl TableError {
    pub(crate) fn from_io(file: &str, cause: io::Error) -> Self {
        let file = file.to_owned();
        match cause.kind() {
            io::ErrorKind::NotFound => Self::NotFound { file },
            io::ErrorKind::IsADirectory => Self::Directory { file },
            _ => Self::Unreadable { file, cause },
        }
    }
}

fn ragged_advice(expected: usize, found: usize) -> &'static str {
    if found < expected {
        "complete the row, with NA for a missing value, or remove it"
    } else if expected == 1 {
        "remove any title or comments above the header, and write decimals with a point"
    } else {
        "quote text that holds the separator, and write decimals with a point"
    }
}

/// A fault met by code that knows neither the file's name nor where in it the block lies.
#[derive(Debug)]
pub(crate) struct Fault {
    /// Lines before the fault in its block.
    pub line: u64,
    pub kind: FaultKind,
}

#[derive(Debug)]
pub(crate) enum FaultKind {
    Binary,
    UnclosedQuote { position: usize },
    Ragged { header_line: u64, expected: usize, found: usize },
}

impl Fault {
    /// The error for this fault in a block that starts on `first_line` of `file`.
    pub fn locate(self, file: &str, first_line: u64) -> TableError {
        let (file, line) = (file.to_owned(), first_line + self.line);
        match self.kind {
            FaultKind::Binary => TableError::Binary { file, line },
            FaultKind::UnclosedQuote { position } => TableError::UnclosedQuote { file, line, position },
            FaultKind::Ragged { header_line, expected, found } => {
                TableError::Ragged { file, line, header_line, expected, found }
            }
        }
    }
}
