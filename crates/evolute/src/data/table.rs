//! A table as the jobs see it: columns by name, checked only when a job needs them.

use std::borrow::Cow;
use std::path::Path;

use evolute_core::Interval;
use evolute_table::{Column, Labels, MOST_GROUP_LABELS, MOST_LABELS, Values, differ_in_unit, limits};

use super::names::aliases;
use super::sentinel;
use crate::error::{Error, list};
use crate::{Input, Reader};

/// From here on, float64 does not hold every whole number.
const WHOLE_NUMBERS: f64 = (1_u64 << 53) as f64;
/// What messages call a table that comes from no file.
pub(crate) const IN_MEMORY: &str = "the table";

/// Named columns of equal length.
#[derive(Debug)]
pub struct Table {
    pub(crate) source: evolute_table::Table,
    /// Formulas know each column by one of these names.
    names: Vec<String>,
}

impl Table {
    /// Reads a file as a new [`Reader`] does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        Reader::new().read(path)
    }

    /// Makes a table of numbers, in which NaN marks a missing value.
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
        if columns.len() > limits::COLUMNS {
            return Err(Error::Table(format!(
                "the table has {} columns, and the limit is {}",
                columns.len(),
                limits::COLUMNS
            )));
        }
        let columns = columns.into_iter().map(|(name, values)| Column::of_numbers(name, values)).collect();
        Ok(Self::new(evolute_table::Table::of(IN_MEMORY, columns, rows)))
    }

    /// Adds a column of text, such as categories or a target of classes. It takes the place of the column
    /// with that `header`, or else comes last.
    pub fn with_labels(
        self,
        header: impl Into<String>,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, Error> {
        self.with_optional_labels(header, labels.into_iter().map(Some))
    }

    /// Works as [`with_labels`](Self::with_labels), where `None` is a missing value.
    #[doc(hidden)]
    pub fn with_optional_labels(
        self,
        header: impl Into<String>,
        labels: impl IntoIterator<Item = Option<impl AsRef<str>>>,
    ) -> Result<Self, Error> {
        let name = header.into();
        let labels = Labels::at_most(MOST_GROUP_LABELS, labels)
            .ok_or_else(|| too_many_labels(&name, self.name(), MOST_GROUP_LABELS))?;
        check_column(&name, labels.codes.len(), self.rows(), false)?;
        let mut source = self.source;
        match source.columns.iter_mut().find(|column| column.name == name) {
            Some(column) => *column = Column::of_labels(name, labels),
            None => source.columns.push(Column::of_labels(name, labels)),
        }
        Ok(Self::new(source))
    }

    pub(crate) fn new(source: evolute_table::Table) -> Self {
        let names = aliases(&Vec::from_iter(source.columns.iter().map(|column| &*column.name)));
        Self { source, names }
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.source.rows
    }

    /// Returns the columns' names, in order.
    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.columns().iter().map(|column| column.name.as_str())
    }

    /// Returns a line for each guess that was made in reading the file.
    pub fn notes(&self) -> &[String] {
        &self.source.notes
    }

    pub(crate) fn name(&self) -> &str {
        &self.source.name
    }

    pub(crate) fn is_from_file(&self) -> bool {
        self.name() != IN_MEMORY
    }

    /// Returns whether a [`Reader`] made it, so that the reader's options can settle what is in doubt.
    pub(crate) fn was_read(&self) -> bool {
        !self.source.facts.is_empty()
    }

    /// Returns a column as a model's input, which had this `range` in training.
    pub(crate) fn input(&self, column: usize, range: Interval) -> Input {
        let Column { name, form, decimal, clock, unit, .. } = &self.columns()[column];
        let marks = self.source.flags.iter().filter(|(flag, _)| *flag == "--missing");
        Input {
            column: name.clone(),
            name: self.names[column].clone(),
            position: column,
            min: range.low,
            max: range.high,
            category: None,
            form: *form,
            unit: None,
            decimal: *decimal,
            clock: *clock,
            written_unit: unit.clone(),
            missing: marks.map(|(_, mark)| mark.clone()).collect(),
        }
    }

    pub(crate) fn columns(&self) -> &[Column] {
        &self.source.columns
    }

    /// Returns each column's name in formulas.
    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    /// Returns where a cell is, for a message.
    pub(crate) fn place(&self, row: usize, column: usize) -> String {
        let place = format!("{}, column {}", self.source.place(row), list([&*self.columns()[column].name]));
        if self.is_from_file() { format!("{}, {place}", self.name()) } else { place }
    }

    /// Returns the column with this very header or alias.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.headers()
            .position(|header| header == name)
            .or_else(|| self.names.iter().position(|alias| alias == name))
    }

    /// Returns the only column whose header differs from `name` in no more than case, accents and what parts
    /// its words. Short names must be exact, since `m` and `M` are two masses, and so must units such as
    /// `mW`.
    pub(crate) fn alike(&self, name: &str) -> Option<usize> {
        let plain = |name: &str| {
            deunicode::deunicode(name).to_lowercase().replace([' ', '_', '(', ')', '[', ']'], "")
        };
        let wanted = Some(plain(name)).filter(|wanted| wanted.len() > 2)?;
        let mut found = self
            .headers()
            .enumerate()
            .filter(|(_, header)| plain(header) == wanted && !differ_in_unit(header, name));
        match (found.next(), found.next()) {
            (Some((column, _)), None) => Some(column),
            _ => None,
        }
    }

    /// Returns the column that the user means by `name`. `role` says in a message what it was wanted as.
    pub(crate) fn find(&self, name: &str, role: &str) -> Result<usize, Error> {
        self.position(name).or_else(|| self.alike(name)).ok_or_else(|| self.missing(&[name], role))
    }

    /// Returns the name in formulas of that column, which is safe in the name of a file too.
    #[doc(hidden)]
    pub fn name_of(&self, column: &str, role: &str) -> Result<&str, Error> {
        Ok(&self.names[self.find(column, role)?])
    }

    pub(crate) fn missing(&self, names: &[&str], role: &str) -> Error {
        let is_in_other_unit = |header: &&str| {
            names
                .iter()
                .take(20)
                .any(|name| name.to_lowercase() == header.to_lowercase() && differ_in_unit(name, header))
        };
        let advice = self.headers().find(is_in_other_unit).map_or(String::new(), |header| {
            format!("{} is in another unit, so convert and rename it; ", list([header]))
        });
        Error::Table(format!(
            "{} has no column {} for {role}; {advice}its columns are {}",
            self.name(),
            list(names.iter().copied()),
            list(self.headers())
        ))
    }

    /// Returns what [`Table::numbers`] does, with advice in the error for a target that holds text.
    pub(crate) fn target_numbers(&self, column: usize) -> Result<&[f64], Error> {
        match &self.columns()[column] {
            Column { name, values: Values::Text(flaw), .. } => Err(Error::Table(format!(
                "{}, {}: the target {} holds text, such as {}; name a numeric column as the target",
                self.name(),
                flaw.place,
                list([&**name]),
                flaw.text
            ))),
            _ => self.numbers(column),
        }
    }

    /// Returns a column as classes, whether it holds text or numbers.
    pub(crate) fn labels(&self, column: usize) -> Result<Cow<'_, Labels>, Error> {
        self.check_labels(column)?;
        let column = &self.columns()[column];
        column.as_labels(MOST_LABELS).ok_or_else(|| too_many_labels(&column.name, self.name(), MOST_LABELS))
    }

    /// Returns a column as the labels of groups, of which there may be far more than of classes.
    pub(crate) fn groups(&self, column: usize) -> Result<Cow<'_, Labels>, Error> {
        self.check_labels(column)?;
        let column = &self.columns()[column];
        column.as_labels(MOST_GROUP_LABELS).ok_or_else(|| {
            Error::Table(format!(
                "the column `{}` of {} has too many different values for groups: the most is {MOST_GROUP_LABELS}, \
                 or {MOST_LABELS} texts unless its reader expects groups",
                column.name,
                self.name()
            ))
        })
    }

    /// Returns a whole number for each row, which is the same where the cells are, or NaN where one is missing.
    /// Unlike labels, numbers may differ on any number of rows.
    pub(crate) fn codes(&self, column: usize) -> Result<Vec<f64>, Error> {
        let Column { values: Values::Numbers(numbers), labels: None, .. } = &self.columns()[column] else {
            let advised =
                |error| Error::Table(format!("{error}; write them as numbers, of which there may be more"));
            return match &self.columns()[column].labels {
                Some(_) => Ok(self.groups(column)?.into_owned().codes),
                None => Ok(self.labels(column).map_err(advised)?.into_owned().codes),
            };
        };
        self.check_labels(column)?;
        let mut different: Vec<f64> = numbers.iter().copied().filter(|number| !number.is_nan()).collect();
        different.sort_unstable_by(f64::total_cmp);
        different.dedup();
        let code = |number: f64| different.partition_point(|other| *other < number) as f64;
        Ok(numbers.iter().map(|&number| if number.is_nan() { number } else { code(number) }).collect())
    }

    /// Refuses a column of numbers in which two labels may have become one.
    fn check_labels(&self, column: usize) -> Result<(), Error> {
        if let Some(row) =
            self.numbers(column).unwrap_or_default().iter().position(|label| label.abs() >= WHOLE_NUMBERS)
        {
            return Err(Error::Table(format!(
                "{}: the label has too many digits to be told from its neighbours; give the column to --categories",
                self.place(row, column)
            )));
        }
        let column = &self.columns()[column];
        if let Some([first, second]) = &column.twins {
            return Err(Error::Table(format!(
                "{}: `{first}` and `{second}` in {} are one number; if they are two labels, give the column to \
                 --categories, and else write them alike",
                self.name(),
                list([&*column.name])
            )));
        }
        Ok(())
    }

    /// Returns a column's numbers, with NaN where one is missing.
    pub(crate) fn numbers(&self, column: usize) -> Result<&[f64], Error> {
        self.columns()[column].numbers(self.name()).map_err(Error::table)
    }

    /// Returns the rows with a finite number in each of `columns` for which `keep` holds. Rows with missing
    /// values are counted in `notes`. An infinite value is an error, and so is a sentinel.
    pub(crate) fn complete_rows(
        &self,
        columns: &[(usize, &[f64])],
        keep: impl Fn(usize) -> bool,
        notes: &mut Vec<String>,
    ) -> Result<RowMask, Error> {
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
            if missing > 0 {
                gaps.push(format!("{missing} in {}", list([&*self.columns()[column].name])));
            }
        }
        if gaps.len() > 20 {
            let more = gaps.drain(20..).count();
            gaps.push(format!("and others in {more} more columns"));
        }
        let incomplete = kept.iter().filter(|kept| !**kept).count();
        if incomplete == self.rows() {
            return Err(Error::Table(format!(
                "every row of {} has a missing value ({}); --ignore leaves a column out",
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
        sentinel::check(self, columns, &kept, notes)?;
        Ok(RowMask(kept))
    }
}

/// Whether each row is kept.
pub(crate) struct RowMask(Vec<bool>);

impl RowMask {
    pub fn count(&self) -> usize {
        self.0.iter().filter(|kept| **kept).count()
    }

    /// Returns the rows that are kept, unless all are.
    pub fn rows(&self) -> Option<Vec<usize>> {
        self.0.contains(&false).then(|| (0..self.0.len()).filter(|&row| self.0[row]).collect())
    }

    pub fn of<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        if !self.0.contains(&false) {
            return values.into();
        }
        values.iter().zip(&self.0).filter(|(_, kept)| **kept).map(|(value, _)| *value).collect()
    }
}

/// Checks that a column of `count` values, whose name may be `taken`, can join a table of `rows` rows.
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

fn too_many_labels(column: &str, table: &str, most: usize) -> Error {
    Error::Table(format!(
        "the column `{column}` of {table} has over {most} different values, which are too many for labels"
    ))
}
