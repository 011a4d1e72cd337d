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
        // The number before each cell keeps its line from passing for a remark, a row of units or a blank.
        let mut text = "row,cells\n".to_owned();
        for (row, cell) in cells.iter().enumerate() {
            text += &format!("{row},\"{}\"\n", cell.as_ref().replace('"', "\"\""));
        }
        let like = Self { column: "cells".to_owned(), ..self.clone() };
        let reader = Reader::new().encoding("utf-8").separator("comma").header(1).footer(0).like(&[like]);
        let table = reader.read_from(text.as_bytes(), IN_MEMORY)?;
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

impl Table {
    /// This table, with the numbers under `header` known to be dates or times, in the unit of that [`Form`].
    /// A model that is fitted to it remembers so.
    pub fn with_form(mut self, header: &str, form: Form) -> Result<Self, Error> {
        let column = self.find(header, "dates or times")?;
        self.source.columns[column].form = Some(form);
        Ok(self)
    }
}
