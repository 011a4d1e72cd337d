//! A table made of NumPy's arrays.

use std::collections::HashMap;

use evolute::Task;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::error::to_python;

type Column<'py> = (String, PyReadonlyArray1<'py, f64>);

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
            rows = rows.and_then(|rows| rows.with_text(input, &labels));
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
