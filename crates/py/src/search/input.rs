//! One input of a fitted model.

use evolute::Form;
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::to_python;

#[pyclass(frozen, module = "evolute._native.search")]
pub struct Input(evolute::Input);

impl Input {
    pub fn all(inputs: &[evolute::Input]) -> Vec<Self> {
        inputs.iter().cloned().map(Self).collect()
    }
}

#[pymethods]
impl Input {
    /// Returns its name in formulas.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// Returns the header of its column.
    #[getter]
    fn column(&self) -> &str {
        &self.0.column
    }

    /// Returns the label that an indicator stands for.
    #[getter]
    fn label(&self) -> Option<&str> {
        self.0.category.as_deref()
    }

    #[getter]
    fn form(&self) -> Option<&'static str> {
        self.0.form.map(|form| match form {
            Form::Boolean => "boolean",
            Form::Time => "time",
            _ => "date",
        })
    }

    #[getter]
    fn min(&self) -> f64 {
        self.0.min
    }

    #[getter]
    fn max(&self) -> f64 {
        self.0.max
    }

    #[getter]
    fn marks(&self) -> Vec<String> {
        self.0.missing_marks().to_vec()
    }

    #[getter]
    fn missing_values(&self) -> Vec<f64> {
        self.0.missing_values()
    }

    /// Returns the numbers in cells of text, of which an empty one is missing.
    fn read<'py>(&self, py: Python<'py>, cells: Vec<String>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(py, crate::pool::run(py, None, |_| self.0.read_cells(&cells))?))
    }

    fn spell(&self, value: f64) -> String {
        self.0.spell(value)
    }
}

/// Returns `table` with the column under `header` in the form that Python calls `name`.
pub fn with_form(table: evolute::Table, header: &str, name: &str) -> PyResult<evolute::Table> {
    let form = match name {
        "date" => Form::Date,
        "time" => Form::Time,
        _ => return Err(PyValueError::new_err(format!("unknown form `{name}`"))),
    };
    table.with_form(header, form).map_err(to_python)
}
