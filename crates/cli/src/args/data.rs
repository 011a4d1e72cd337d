//! The flags that name a table and say how to read it.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use evolute::{Error, Input, Reader, Table};

use crate::output;

pub const READING: &str = "Reading the table";
pub const STANDARD_INPUT: &str = "standard input";

#[derive(Args)]
pub struct Data {
    /// A table: CSV, TSV or aligned text, which may be gzipped, xlsx, xls, ods or Parquet; or - for standard input
    #[arg(value_name = "DATA", value_hint = ValueHint::AnyPath)]
    pub path: PathBuf,
    #[command(flatten)]
    reading: ReaderArguments,
}

#[derive(Args)]
pub struct ReaderArguments {
    /// A workbook's sheet, by name or by number from 1 [default: the first that has cells]
    #[arg(long, value_name = "NAME", help_heading = READING)]
    sheet: Option<String>,
    /// The text's encoding, such as utf-8 or windows-1252 [default: guessed]
    #[arg(long, value_name = "NAME", help_heading = READING)]
    encoding: Option<String>,
    /// comma, semicolon, tab, spaces, aligned (two spaces or more), or a punctuation mark [default: guessed]
    #[arg(long, value_name = "NAME", help_heading = READING)]
    separator: Option<String>,
    /// The line of the columns' names, from 1, or their lines, such as 2-3, or none [default: guessed]
    #[arg(long, value_name = "LINE", help_heading = READING)]
    header: Option<String>,
    /// Lines to leave out, such as 7 or 2,40-45,900-
    #[arg(long, value_name = "LINES", help_heading = READING)]
    skip: Vec<String>,
    /// How many rows at the end are no data [default: guessed]
    #[arg(long, value_name = "N", help_heading = READING)]
    footer: Option<usize>,
    /// The decimal mark: point or comma [default: guessed]
    #[arg(long, value_name = "MARK", help_heading = READING)]
    decimal: Option<String>,
    /// What 01/02/2024 means: day-first or month-first [default: guessed]
    #[arg(long, value_name = "ORDER", help_heading = READING)]
    dates: Option<String>,
    /// What 4:30 means: h:mm or m:ss [default: guessed]
    #[arg(long, value_name = "PATTERN", help_heading = READING)]
    clock: Option<String>,
    /// One more mark for a missing value, such as -999; repeat it for more
    #[arg(long, value_name = "MARK", allow_hyphen_values = true, help_heading = READING)]
    missing: Vec<String>,
    /// A number that is data although it looks like such a mark, or the word total to keep rows of totals
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true, help_heading = READING)]
    real: Vec<String>,
    /// Columns whose cells are labels, whatever they look like
    #[arg(long, value_name = "COLS", help_heading = READING)]
    categories: Vec<String>,
}

impl ReaderArguments {
    pub fn reader(&self) -> Reader {
        let reader = self.sheet.iter().fold(Reader::new(), Reader::sheet);
        let reader = self.encoding.iter().fold(reader, Reader::encoding);
        let reader = self.separator.iter().fold(reader, Reader::separator);
        let reader = self.header.iter().fold(reader, Reader::header);
        let reader = self.skip.iter().fold(reader, Reader::skip);
        let reader = self.footer.iter().fold(reader, Reader::footer);
        let reader = self.decimal.iter().fold(reader, Reader::decimal);
        let reader = self.dates.iter().fold(reader, Reader::dates);
        let reader = self.clock.iter().fold(reader, Reader::clock);
        let reader = self.missing.iter().fold(reader, Reader::missing);
        let reader = self.real.iter().fold(reader, Reader::real);
        self.categories.iter().fold(reader, Reader::categories)
    }
}

impl Data {
    /// Reads the table, and shows its notes.
    pub fn read(&self) -> Result<Table, Error> {
        read(&self.path, &self.reading.reader())
    }

    /// Does the same for a table in which a column may name very many groups.
    pub fn read_groups(&self) -> Result<Table, Error> {
        read(&self.path, &self.reading.reader().expect_groups())
    }

    /// Reads the table so that a result can be given for each of its rows, by a model with these `inputs`.
    pub fn read_for(&self, inputs: &[Input]) -> Result<Table, Error> {
        read(&self.path, &self.reading.reader().like(inputs).keep_every_row())
    }

    pub fn read_quietly(&self) -> Result<Table, Error> {
        read_quietly(&self.path, &self.reading.reader())
    }
}

/// Reads the table at `path`, which may stand for standard input, and shows its notes.
pub fn read(path: &Path, reader: &Reader) -> Result<Table, Error> {
    read_quietly(path, reader).inspect(|table| output::notes(table.notes()))
}

fn read_quietly(path: &Path, reader: &Reader) -> Result<Table, Error> {
    if is_stdin(path) { reader.read_from(std::io::stdin().lock(), STANDARD_INPUT) } else { reader.read(path) }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}
