//! How one input of a model reads values that come from no file, such as those of a data frame.

use std::borrow::Cow;

use evolute_core::Interval;

use super::inspection::spelled_range;
use super::table::IN_MEMORY;
use crate::{Error, Form, Input, Reader, Table};

impl Input {
    /// Returns the marks for a missing value that training was given, as they were written.
    pub fn missing_marks(&self) -> &[String] {
        &self.missing
    }

    /// Returns the values of this input that those marks stand for. An indicator or a truth value has none.
    pub fn missing_values(&self) -> Vec<f64> {
        if self.category.is_some() || self.form == Some(Form::Boolean) {
            return Vec::new();
        }
        let value = |mark: &String| match mark.parse::<f64>() {
            Ok(number) => Some(number),
            // A mark such as `1900-01-01` or `-999,0` has a value only in the spelling of its column.
            Err(_) if self.form.is_some() || self.decimal.is_some() => {
                let unmarked = Self { missing: Vec::new(), ..self.clone() };
                unmarked.read_cells(&[mark]).ok().map(|values| values[0])
            }
            Err(_) => None,
        };
        self.missing.iter().filter_map(value).filter(|value| !value.is_nan()).collect()
    }

    /// Returns `values` with NaN in the place of each mark for a missing value.
    pub(crate) fn without_marks<'a>(&self, values: &'a [f64]) -> Cow<'a, [f64]> {
        let marks = self.missing_values();
        if marks.is_empty() || !values.iter().any(|value| marks.contains(value)) {
            return values.into();
        }
        values.iter().map(|value| if marks.contains(value) { f64::NAN } else { *value }).collect()
    }

    /// Returns the numbers in cells of text, read as they would be in a file that is given to `predict`.
    #[doc(hidden)]
    pub fn read_cells(&self, cells: &[impl AsRef<str>]) -> Result<Vec<f64>, Error> {
        let like = Self { column: "cells".to_owned(), ..self.clone() };
        let table = read_column(Reader::new().like(&[like]), "cells", cells)?;
        let kind = |form: Option<Form>| match form {
            None | Some(Form::Boolean) => "numbers",
            Some(Form::Time) => "times",
            Some(_) => "dates",
        };
        let wanted = if self.form == Some(Form::Boolean) { "truth values" } else { kind(self.form) };
        let refuse = |fault: String| {
            Error::Table(format!("the model needs {wanted} in the column `{}`, {fault}", self.column))
        };
        let column = &table.columns()[1];
        if let (Some(trained), Some(found)) = (&self.written_unit, &column.unit)
            && !evolute_table::is_same_unit(trained, found)
        {
            return Err(refuse(format!(
                "in `{trained}` as in training and not in `{found}`: convert the column"
            )));
        }
        match &column.values {
            evolute_table::Values::Text(flaw) | evolute_table::Values::Mixed(flaw) => Err(refuse(format!(
                "and cannot read the text {}: correct it, or convert the column",
                flaw.text
            ))),
            _ if ![kind(None), kind(self.form)].contains(&kind(column.form)) => {
                Err(refuse(format!("which holds {}", kind(column.form))))
            }
            _ if table.rows() != cells.len() => Err(refuse("and cannot read its text".to_owned())),
            _ => Ok(table.numbers(1)?.to_vec()),
        }
    }

    /// Returns a value as a cell of its column could have written it.
    #[doc(hidden)]
    pub fn spell(&self, value: f64) -> String {
        spelled_range(Interval { low: value, high: value }, self.form)
    }
}

/// Returns a table whose second column has these `cells`, as `reader` would have them from a file.
fn read_column(reader: Reader, header: &str, cells: &[impl AsRef<str>]) -> Result<Table, Error> {
    let quoted = |cell: &str| format!("\"{}\"", cell.replace('"', "\"\""));
    // The number before each cell keeps its line from passing for a remark, a row of units or a blank.
    let mut text = format!("{},{}\n", quoted(&format!("row of {header}")), quoted(header));
    for (row, cell) in cells.iter().enumerate() {
        text += &format!("{row},{}\n", quoted(cell.as_ref()));
    }
    reader.encoding("utf-8").separator("comma").header(1).footer(0).read_from(text.as_bytes(), IN_MEMORY)
}

impl Table {
    /// This table, with the column under `header` read from `cells` of text as it would be in a file. An empty cell is missing.
    /// What the reading had to guess is added to the [notes](Table::notes).
    #[doc(hidden)]
    pub fn with_text(mut self, header: &str, cells: &[impl AsRef<str>]) -> Result<Self, Error> {
        let place = self.find(header, "text")?;
        let refuse = |fault: String| {
            Error::Table(format!("the text in the column `{header}` cannot be read: {fault}"))
        };
        let read = read_column(Reader::new().keep_every_row().real("total"), header, cells);
        let mut read =
            read.map_err(|error| refuse(format!("{error}; in a data frame, convert the column")))?.source;
        let column = read.columns.swap_remove(1);
        match &column.values {
            _ if read.rows != self.rows() => {
                return Err(refuse(format!("it has {} rows of {}", read.rows, self.rows())));
            }
            evolute_table::Values::Mixed(flaw) => {
                return Err(refuse(format!(
                    "it holds numbers, and also {}: correct that, or make it a missing value",
                    flaw.text
                )));
            }
            _ => self.source.columns[place] = evolute_table::Column { name: header.to_owned(), ..column },
        }
        self.source.notes.append(&mut read.notes);
        Ok(self)
    }

    /// This table, with the numbers under `header` known to be dates or times, in the unit of that [`Form`].
    /// A model that is fitted to it remembers so.
    pub fn with_form(mut self, header: &str, form: Form) -> Result<Self, Error> {
        let column = self.find(header, "dates or times")?;
        self.source.columns[column].form = Some(form);
        Ok(self)
    }
}
