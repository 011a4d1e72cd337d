//! How a file is read into a table.

use std::io::Read;
use std::path::Path;

use evolute_table::{Known, Options};

use crate::{Error, Input, Table};

/// Reads delimited text, which may be gzipped, a workbook (xlsx, xls, ods) or Parquet. What it is not
/// told it guesses, and [`Table::notes`] says so. Each option takes what the command's flag of that name takes.
///
/// ```
/// let text = "depth;load\n1,500;-999\n2,250;7\n";
/// let table = evolute::Reader::new().decimal("comma").missing("-999").read_from(text.as_bytes(), "site.csv")?;
/// assert_eq!(evolute::eval("depth", &table, evolute::Device::Cpu)?.values, [1.5, 2.25]);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a reader does nothing until it reads"]
pub struct Reader {
    flags: Vec<(&'static str, String)>,
    like: Vec<Input>,
    keeps_every_row: bool,
    expects_groups: bool,
}

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident($value:ident);)*) => {$(
        $(#[$doc])*
        pub fn $name(mut self, $value: impl ToString) -> Self {
            self.flags.push((concat!("--", stringify!($name)), $value.to_string()));
            self
        }
    )*};
}

impl Reader {
    /// Makes a reader that guesses everything.
    pub fn new() -> Self {
        Self::default()
    }

    options! {
        /// Chooses a workbook's sheet, by its name or its number from 1.
        sheet(name);
        /// Sets the encoding of text that has no byte order mark, such as `windows-1252`.
        encoding(name);
        /// Sets the separator: `comma`, `semicolon`, `tab`, `spaces`, `aligned`, or one punctuation mark.
        separator(name);
        /// Sets the line of the names, from 1, or their lines, such as `2-3`, or `none`.
        header(line);
        /// Leaves out these lines, such as `2,40-45,900-`.
        skip(lines);
        /// Leaves out this many rows at the end.
        footer(rows);
        /// Sets the decimal mark: `point` or `comma`.
        decimal(mark);
        /// Sets the order in dates: `day-first` or `month-first`.
        dates(order);
        /// Says what a time such as `4:30` is: `h:mm` or `m:ss`.
        clock(pattern);
        /// Adds a mark for a missing value, such as `-999`.
        missing(mark);
        /// Declares that a number is data although it looks like a mark for a missing value, such as `-999`.
        /// With `total`, rows that look like totals are data.
        real(value);
        /// Reads a column's cells as labels, whatever they look like.
        categories(column);
    }

    /// Reads rows for a model with these `inputs`, as they were read in its training. Codes stay labels,
    /// marks for a missing value hold, and so do the decimal mark, the clock and the order in dates where the
    /// file leaves them open. With any inputs, it [keeps every row](Self::keep_every_row).
    pub fn like(mut self, inputs: &[Input]) -> Self {
        self.like = inputs.to_vec();
        self
    }

    /// Gives the table a row for each row of the file, so that results line up with it. A row of empty cells or
    /// of totals has missing values. A row that starts with `#` is no comment, and a spreadsheet's error is missing.
    pub fn keep_every_row(mut self) -> Self {
        self.keeps_every_row = true;
        self
    }

    /// Keeps up to a million different labels in a column of text, and not only a thousand, so that each can name a
    /// group of a calibration.
    pub fn expect_groups(mut self) -> Self {
        self.expects_groups = true;
        self
    }

    /// Reads a file.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table, Error> {
        evolute_table::Table::read(path, &self.options()?).map(Table::new).map_err(Error::table)
    }

    /// Reads a stream. Messages call it `name`.
    pub fn read_from(&self, stream: impl Read, name: &str) -> Result<Table, Error> {
        evolute_table::Table::from_reader(stream, name, &self.options()?)
            .map(Table::new)
            .map_err(Error::table)
    }

    pub(crate) fn first_flag(&self) -> Option<&str> {
        self.flags.first().map(|(flag, _)| *flag)
    }

    fn options(&self) -> Result<Options, Error> {
        let mut options = Options::default();
        let marks = self.like.first().into_iter().flat_map(|input| &input.missing);
        let given = self.flags.iter().map(|(flag, value)| (*flag, value));
        for (flag, value) in given.chain(marks.map(|mark| ("--missing", mark))) {
            options.set(flag, value).map_err(|error| Error::Option(error.to_string()))?;
        }
        // Headers such as wavelengths would pass for a row of data.
        let has_numbers_as_names =
            self.like.len() > 1 && self.like.iter().all(|input| input.column.parse::<f64>().is_ok());
        if has_numbers_as_names && self.flags.iter().all(|(flag, _)| !["--header", "--skip"].contains(flag)) {
            options.set("--header", "1").map_err(|error| Error::Option(error.to_string()))?;
        }
        for input in &self.like {
            options.expect(Known {
                column: input.column.clone(),
                is_labelled: input.category.is_some() && input.form.is_none(),
                form: input.form,
                decimal: input.decimal,
                clock: input.clock,
            });
        }
        options.keeps_every_row = self.keeps_every_row || !self.like.is_empty();
        options.expects_groups = self.expects_groups;
        Ok(options)
    }
}
