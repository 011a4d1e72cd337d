//! A table that has been read, and what is worth saying about its columns.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rayon::prelude::*;

use crate::builder::ColumnBuilder;
use crate::column::Column;
use crate::error::{TableError, list, quoted};
use crate::options::Options;
use crate::places::Places;
use crate::source;
use crate::styles::Styles;
use crate::totals::{self, Candidate};

/// Named columns of equal length. One that was read has at least one column and one row.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// What messages call the input: its path, or the name given with the stream.
    pub name: String,
    /// In the file's order.
    pub columns: Vec<Column>,
    /// The number of rows, counting those with missing values.
    pub rows: usize,
    /// One line for each guess made in reading, to be shown to the user.
    pub notes: Vec<String>,
    /// How the file is laid out, such as `("separator", "tabs")`.
    pub facts: Vec<(&'static str, String)>,
    /// The options that were set, as flags.
    pub flags: Vec<(&'static str, String)>,
    pub(crate) places: Places,
}

impl Table {
    /// Reads a file, whose format is told by its first bytes.
    pub fn read(path: impl AsRef<Path>, options: &Options) -> Result<Self, TableError> {
        let path = path.as_ref();
        let name = path.display().to_string();
        // Windows reports opening a directory as a lack of permission.
        if path.is_dir() {
            return Err(TableError::of(&name, "is a directory; give the path of a table"));
        }
        let file = File::open(path).map_err(|cause| TableError::from_io(&name, cause))?;
        let size = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        Self::from_source(&mut &file, size, name, options)
    }

    /// Reads a stream, which need not be buffered. Messages call it `name`.
    pub fn from_reader(mut reader: impl Read, name: &str, options: &Options) -> Result<Self, TableError> {
        Self::from_source(&mut reader, None, name.to_owned(), options)
    }

    /// A table that comes from no file.
    pub fn of(name: &str, columns: Vec<Column>, rows: usize) -> Self {
        Self { name: name.to_owned(), columns, rows, ..Self::default() }
    }

    fn from_source(
        reader: &mut dyn Read,
        size: Option<u64>,
        name: String,
        options: &Options,
    ) -> Result<Self, TableError> {
        let mut table = Self { name, flags: options.given.clone(), ..Self::default() };
        source::read(reader, size, options, &mut table)?;
        table.remark();
        Ok(table)
    }

    /// Where `row`, from 0, is in the file: `line 7`, or `row 5` if the file has no lines.
    pub fn place(&self, row: usize) -> String {
        self.places.place(row)
    }

    /// Whether the user said that this number is data, however much it looks like a mark for a missing value.
    pub fn is_real(&self, value: f64) -> bool {
        self.flags.iter().any(|(flag, given)| *flag == "--real" && given.trim().parse() == Ok(value))
    }

    /// Makes the columns, once the rows have been counted and placed. `totals` are the rows known to be such.
    pub(crate) fn finish(
        &mut self,
        mut built: Vec<ColumnBuilder>,
        names: Vec<String>,
        mut styles: Styles,
        totals: &[usize],
        options: &Options,
    ) {
        let mut candidates = Vec::new();
        for (column, built) in built.iter_mut().enumerate() {
            let labelled = built.take_summaries().into_iter();
            candidates.extend(labelled.map(|(row, summary)| Candidate {
                row,
                column,
                summary: Some(summary),
            }));
        }
        let columns = built.into_par_iter().zip(names).zip(&styles.columns);
        self.columns = columns
            .map(|((column, name), style)| {
                column.finish(name, self.rows, style, &options.missing, &self.places)
            })
            .collect();
        self.notes.append(&mut styles.notes);
        totals::leave_out(self, candidates, totals, options);
    }

    /// Takes out these `rows`, which are in order.
    pub(crate) fn remove_rows(&mut self, rows: &[usize]) {
        let mut is_kept = vec![true; self.rows];
        rows.iter().for_each(|&row| is_kept[row] = false);
        let retain = |cells: &mut Vec<f64>| {
            let mut is_kept = is_kept.iter();
            cells.retain(|_| is_kept.next() == Some(&true));
        };
        self.columns.par_iter_mut().for_each(|column| column.change_rows(retain));
        self.places.keep((0..self.rows).filter(|&row| is_kept[row]));
        self.rows -= rows.len();
    }

    /// Makes every value on these `rows` missing.
    pub(crate) fn empty_rows(&mut self, rows: &[usize]) {
        let empty = |cells: &mut Vec<f64>| rows.iter().for_each(|&row| cells[row] = f64::NAN);
        self.columns.par_iter_mut().for_each(|column| column.change_rows(empty));
    }

    fn remark(&mut self) {
        let mut meanings: Vec<_> =
            self.columns.iter().filter_map(|column| Some(column.form?.meaning())).collect();
        meanings.sort_unstable();
        meanings.dedup();
        for meaning in meanings {
            let alike = self
                .columns
                .iter()
                .filter(|column| column.form.is_some_and(|form| form.meaning() == meaning));
            self.notes.push(format!(
                "read {} as {meaning} (--categories overrides this)",
                list(alike.map(|column| &*column.name))
            ));
        }
        let labels = self.columns.iter().flat_map(|column| &column.labels).flat_map(|labels| &labels.names);
        let garbled = self
            .columns
            .iter()
            .map(|column| &column.name)
            .chain(labels)
            .find(|text| text.contains('\u{fffd}'));
        self.notes.extend(garbled.map(|text| {
            format!("some characters could not be read, as in {} (--encoding may mend this)", quoted(text))
        }));
    }
}
