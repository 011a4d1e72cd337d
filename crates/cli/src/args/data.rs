//! The flags that name a table, say how to read it, and choose among its columns.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use evolute::{Error, Input, Reader, Table, Task};

use crate::output;

pub const READING: &str = "Reading the table";
pub const STANDARD_INPUT: &str = "standard input";

#[derive(Args)]
pub struct Data {
    /// A table: CSV, TSV or aligned text, which may be gzipped, xlsx, xls, ods or Parquet; or - for standard input
    #[arg(value_name = "DATA", value_hint = ValueHint::FilePath)]
    pub path: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
pub struct Reading {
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

impl Reading {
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
        self.read_quietly().inspect(|table| output::notes(table.notes()))
    }

    /// The same for a result on each row, from a model with these `inputs` or from a formula that has none.
    pub fn read_for(&self, inputs: &[Input]) -> Result<Table, Error> {
        self.read_with(&self.reading.reader().like(inputs).keep_every_row())
            .inspect(|table| output::notes(table.notes()))
    }

    pub fn read_quietly(&self) -> Result<Table, Error> {
        self.read_with(&self.reading.reader())
    }

    fn read_with(&self, reader: &Reader) -> Result<Table, Error> {
        if is_stdin(&self.path) {
            reader.read_from(std::io::stdin().lock(), STANDARD_INPUT)
        } else {
            reader.read(&self.path)
        }
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// What is predicted from what.
#[derive(Args)]
pub struct TargetArguments {
    /// The column to predict [default: the last]
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// A column with each row's weight, such as 1 over its variance
    #[arg(long, value_name = "COL")]
    pub weights: Option<String>,
    /// The inputs, between commas [default: all that hold numbers, dates, truth values or categories]
    #[arg(long, value_name = "COLS")]
    pub columns: Vec<String>,
    /// Columns to leave out of the inputs
    #[arg(long, value_name = "COLS")]
    pub ignore: Vec<String>,
    /// regress or classify [default: classify if the target is text]
    #[arg(long)]
    pub task: Option<Task>,
    /// Weight the rows so that every class counts alike
    #[arg(long)]
    pub balanced: bool,
}

/// The names in `lists`, which commas part unless they lie within a header of `table`.
pub fn names(lists: &[String], table: &Table) -> Vec<String> {
    let with_commas: Vec<&str> = table.headers().filter(|header| header.contains(',')).collect();
    let mut names = Vec::new();
    for mut rest in lists.iter().map(|list| list.trim()) {
        while !rest.is_empty() {
            let ends_name = |header: &&&str| {
                rest.strip_prefix(**header).is_some_and(|after| after.is_empty() || after.starts_with(','))
            };
            let whole = with_commas.iter().filter(ends_name).map(|header| header.len()).max();
            let (name, after) = rest.split_at(whole.or(rest.find(',')).unwrap_or(rest.len()));
            names.push(name.trim().to_owned());
            rest = after.trim_start_matches([',', ' ']);
        }
    }
    names
}

/// A `Search`, a `Learner` or a `Compare`, with the options of an [`TargetArguments`] over a table.
macro_rules! with_target {
    ($job:expr, $target_arguments:expr, $table:expr) => {{
        let job = $target_arguments
            .target
            .iter()
            .fold($job.balanced($target_arguments.balanced), |job, column| job.target(column));
        let job = $target_arguments.weights.iter().fold(job, |job, column| job.weights(column));
        let job = $target_arguments.task.into_iter().fold(job, |job, task| job.task(task));
        let job = $crate::args::data::names(&$target_arguments.columns, $table)
            .into_iter()
            .fold(job, |job, name| job.column(name));
        $crate::args::data::names(&$target_arguments.ignore, $table)
            .into_iter()
            .fold(job, |job, name| job.ignore(name))
    }};
}
pub(crate) use with_target;
