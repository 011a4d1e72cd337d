//! A table as the jobs see it: columns by name, checked only when a job needs them.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use evolute_table::{Column, Labels, MOST_LABELS, Values};

use crate::error::{Error, list};
use crate::names::aliases;

/// From here on, float64 does not hold every whole number.
const WHOLE_NUMBERS: f64 = (1_u64 << 53) as f64;

/// Named columns of equal length.
#[derive(Debug)]
pub struct Table {
    source: Source,
    /// For each column, its name in formulas.
    names: Vec<String>,
}

#[derive(Debug)]
enum Source {
    File(evolute_table::Table),
    Memory(Vec<Column>, usize),
}

impl Table {
    /// Reads a CSV or TSV file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::new(Source::File(evolute_table::Table::read(path.as_ref()).map_err(Error::table)?)))
    }

    /// Reads CSV or TSV from a stream. Messages call it `name`.
    pub fn from_reader(reader: impl Read, name: &str) -> Result<Self, Error> {
        Ok(Self::new(Source::File(evolute_table::Table::from_reader(reader, name).map_err(Error::table)?)))
    }

    /// A table of numbers, in which NaN marks a missing value.
    pub fn from_columns(
        columns: impl IntoIterator<Item = (impl Into<String>, Vec<f64>)>,
    ) -> Result<Self, Error> {
        let columns: Vec<(String, Vec<f64>)> =
            columns.into_iter().map(|(name, values)| (name.into(), values)).collect();
        let rows = columns.first().map_or(0, |(_, values)| values.len());
        let mut seen = std::collections::HashSet::new();
        for (name, values) in &columns {
            check_column(name, values.len(), rows, !seen.insert(name))?;
        }
        if rows == 0 {
            return Err(Error::Table("the table has no rows".to_owned()));
        }
        Ok(Self::new(Source::Memory(
            columns
                .into_iter()
                .map(|(name, values)| Column { name, values: Values::Numbers(values), labels: None })
                .collect(),
            rows,
        )))
    }

    /// This table with a last column of text, such as a target of classes.
    pub fn with_labels(
        self,
        header: impl Into<String>,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        let name = header.into();
        let labels =
            Labels::of(labels.into_iter().map(Some)).ok_or_else(|| too_many_labels(&name, self.name()))?;
        check_column(&name, labels.codes.len(), self.rows(), self.headers().any(|header| header == name))?;
        let values = Values::Text { first_line: 1, example: labels.names[labels.codes[0] as usize].clone() };
        let mut source = self.source;
        match &mut source {
            Source::File(file) => file.push(Column { name, values, labels: Some(labels) }),
            Source::Memory(columns, _) => columns.push(Column { name, values, labels: Some(labels) }),
        }
        Ok(Self::new(source))
    }

    /// From the columns of another table.
    pub(crate) fn of_checked(columns: Vec<Column>, rows: usize) -> Self {
        Self::new(Source::Memory(columns, rows))
    }

    /// This table with text in a column of numbers, which are positions in `labels`.
    #[doc(hidden)]
    pub fn with_text(mut self, column: usize, labels: &[String]) -> Result<Self, Error> {
        let text = self.numbers(column)?.iter().map(|&code| labels.get(code as usize));
        let labels =
            Labels::of(text).ok_or_else(|| too_many_labels(&self.columns()[column].name, self.name()))?;
        if let Source::Memory(columns, _) = &mut self.source {
            columns[column].values =
                Values::Text { first_line: 1, example: labels.names.first().cloned().unwrap_or_default() };
            columns[column].labels = Some(labels);
        }
        Ok(self)
    }

    fn new(source: Source) -> Self {
        let mut table = Self { source, names: Vec::new() };
        table.names = aliases(&table.headers().collect::<Vec<_>>());
        table
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        match &self.source {
            Source::File(file) => file.rows(),
            Source::Memory(_, rows) => *rows,
        }
    }

    /// The columns' names, in order.
    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.columns().iter().map(|column| column.name.as_str())
    }

    /// A line for each guess that was made in reading the file.
    pub fn notes(&self) -> &[String] {
        match &self.source {
            Source::File(file) => file.notes(),
            Source::Memory(..) => &[],
        }
    }

    pub(crate) fn name(&self) -> &str {
        match &self.source {
            Source::File(file) => file.name(),
            Source::Memory(..) => "the table",
        }
    }

    pub(crate) fn columns(&self) -> &[Column] {
        match &self.source {
            Source::File(file) => file.columns(),
            Source::Memory(columns, _) => columns,
        }
    }

    /// Each column's name in formulas.
    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// Where a cell is, for a message.
    pub(crate) fn place(&self, row: usize, column: usize) -> String {
        let header = &self.columns()[column].name;
        match &self.source {
            Source::File(file) => format!("{}, line {}, column `{header}`", file.name(), file.line_of(row)),
            Source::Memory(..) => format!("row {}, column `{header}`", row + 1),
        }
    }

    /// The column with this header or alias. `role` says in a message what it was wanted as.
    pub(crate) fn find(&self, name: &str, role: &str) -> Result<usize, Error> {
        let found = self
            .headers()
            .position(|header| header == name)
            .or_else(|| self.names.iter().position(|alias| alias == name));
        found.ok_or_else(|| self.missing(&[name], role))
    }

    pub(crate) fn missing(&self, names: &[&str], role: &str) -> Error {
        Error::Table(format!(
            "{} has no column {} for {role}; its columns are {}",
            self.name(),
            list(names.iter().copied()),
            list(self.headers())
        ))
    }

    /// The target: the named column, or else the last one that is not `other`.
    pub(crate) fn named_or_last(&self, name: Option<&str>, other: Option<usize>) -> Result<usize, Error> {
        let last = (0..self.names.len()).rev().find(|column| Some(*column) != other).unwrap_or(0);
        name.map_or(Ok(last), |name| self.find(name, "the target"))
    }

    /// As [`Table::numbers`], with advice for a target that holds text.
    pub(crate) fn target_numbers(&self, column: usize) -> Result<&[f64], Error> {
        match &self.columns()[column] {
            Column { name, values: Values::Text { first_line, example }, .. } => Err(Error::Table(format!(
                "{}, line {first_line}: the target `{name}` holds text, such as `{example}`; name a numeric column as the target, and separate columns by commas or tabs",
                self.name()
            ))),
            _ => self.numbers(column),
        }
    }

    /// A column as classes, whether it holds text or numbers.
    pub(crate) fn labels(&self, column: usize) -> Result<Cow<'_, Labels>, Error> {
        let Column { name, values, labels } = &self.columns()[column];
        let labels = match values {
            Values::Numbers(numbers) => match numbers.iter().position(|label| label.abs() >= WHOLE_NUMBERS) {
                None => Labels::of_numbers(numbers).map(Cow::Owned),
                Some(row) => {
                    return Err(Error::Table(format!(
                        "{}: the label has too many digits to be told from its neighbours; put a letter before each label",
                        self.place(row, column)
                    )));
                }
            },
            _ => labels.as_ref().map(Cow::Borrowed),
        };
        labels.ok_or_else(|| too_many_labels(name, self.name()))
    }

    /// A column's numbers, with NaN where one is missing.
    pub(crate) fn numbers(&self, column: usize) -> Result<&[f64], Error> {
        self.columns()[column].numbers(self.name()).map_err(Error::table)
    }

    /// The rows with a finite number in each of `columns` for which `keep` holds. Rows with missing
    /// values are counted in `notes`. An infinite value is an error.
    pub(crate) fn complete_rows(
        &self,
        columns: &[(usize, &[f64])],
        keep: impl Fn(usize) -> bool,
        notes: &mut Vec<String>,
    ) -> Result<Kept, Error> {
        let mut kept: Vec<bool> = vec![true; self.rows()];
        let mut gaps = Vec::new();
        for &(column, values) in columns {
            let mut missing = 0;
            for (row, value) in values.iter().enumerate().filter(|(_, value)| !value.is_finite()) {
                if value.is_infinite() {
                    return Err(Error::Table(format!(
                        "{}: the value is infinite; correct it, or leave the cell empty",
                        self.place(row, column)
                    )));
                }
                kept[row] = false;
                missing += 1;
            }
            gaps.extend((missing > 0).then(|| format!("{missing} in `{}`", self.columns()[column].name)));
        }
        let incomplete = kept.iter().filter(|kept| !**kept).count();
        if incomplete == self.rows() {
            return Err(Error::Table(format!(
                "every row of {} has a missing value ({})",
                self.name(),
                gaps.join(", ")
            )));
        }
        if incomplete > 0 {
            notes.push(format!(
                "left out {incomplete} of {} rows for missing values ({})",
                self.rows(),
                gaps.join(", ")
            ));
        }
        kept.iter_mut().enumerate().for_each(|(row, kept)| *kept &= keep(row));
        Ok(Kept(kept))
    }
}

/// Whether each row is kept.
pub(crate) struct Kept(Vec<bool>);

impl Kept {
    pub fn count(&self) -> usize {
        self.0.iter().filter(|kept| **kept).count()
    }

    /// The row of the table that is this one of those kept.
    pub fn source(&self, row: usize) -> usize {
        (0..self.0.len()).filter(|&row| self.0[row]).nth(row).expect("so many rows are kept")
    }

    pub fn of<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        if !self.0.contains(&false) {
            return values.into();
        }
        values.iter().zip(&self.0).filter(|(_, kept)| **kept).map(|(value, _)| *value).collect()
    }
}

/// Whether a column of `count` values, whose name may be `taken`, can join a table of `rows` rows.
fn check_column(name: &str, count: usize, rows: usize, taken: bool) -> Result<(), Error> {
    if count != rows {
        return Err(Error::Table(format!(
            "column `{name}` has {count} values, but the first column has {rows}"
        )));
    }
    if taken {
        return Err(Error::Table(format!("two columns are named `{name}`")));
    }
    Ok(())
}

fn too_many_labels(column: &str, table: &str) -> Error {
    Error::Table(format!(
        "the column `{column}` of {table} has over {MOST_LABELS} different values, which are too many for classes"
    ))
}
