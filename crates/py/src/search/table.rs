//! A table made of NumPy's arrays.

use std::collections::HashMap;

use evolute::{Form, Input, Task};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::error::to_python;

type Column<'py> = (String, PyReadonlyArray1<'py, f64>);

/// An input's name in formulas, its header, the label that it stands for, and the form of its cells.
pub type Described<'a> = (&'a str, &'a str, Option<&'a str>, Option<&'static str>);

pub fn described(input: &Input) -> Described<'_> {
    let form = input.form.map(|form| match form {
        Form::Boolean => "boolean",
        Form::Time => "time",
        _ => "date",
    });
    (&input.name, &input.column, input.category.as_deref(), form)
}

/// Inputs, one target, and perhaps weights.
#[pyclass(frozen, module = "evolute._native.search")]
pub struct Table {
    pub rows: evolute::Table,
    pub target: String,
    pub weights: Option<String>,
    has_labels: bool,
}

#[pymethods]
impl Table {
    /// With `labels`, the target's values are positions among them, as are those of the inputs that have `texts`.
    #[new]
    #[pyo3(signature = (inputs, target, weights, labels, texts = None))]
    fn new(
        inputs: Vec<Column<'_>>,
        target: Column<'_>,
        weights: Option<Column<'_>>,
        labels: Option<Vec<String>>,
        texts: Option<HashMap<usize, Vec<String>>>,
    ) -> PyResult<Self> {
        let numbers = inputs.iter().chain(&weights).chain(labels.is_none().then_some(&target));
        let mut rows =
            evolute::Table::from_columns(numbers.map(|(name, values)| (name, values.as_array().to_vec())));
        for (input, labels) in texts.unwrap_or_default() {
            let (name, positions) = &inputs[input];
            rows = rows.and_then(|rows| {
                rows.with_labels(name, positions.as_array().iter().map(|&at| &labels[at as usize]))
            });
        }
        if let Some(labels) = &labels {
            let positions = target.1.as_array();
            rows = rows.and_then(|rows| {
                rows.with_labels(&target.0, positions.iter().map(|&at| &labels[at as usize]))
            });
        }
        Ok(Self {
            rows: rows.map_err(to_python)?,
            target: target.0,
            weights: weights.map(|(name, _)| name),
            has_labels: labels.is_some(),
        })
    }
}

impl Table {
    pub fn task(&self) -> Task {
        if self.has_labels { Task::Classify } else { Task::Regress }
    }
}
