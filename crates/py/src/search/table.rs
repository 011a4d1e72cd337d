//! A table made of NumPy's arrays.

use std::collections::BTreeMap;

use evolute::{Search, Task};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::input::with_form;
use crate::arrays::to_vec;
use crate::error::to_python;

/// A header, and a vector of any real type.
type Column<'py> = (String, Bound<'py, PyAny>);

/// Inputs, one target, and perhaps weights and other columns that describe the rows.
#[pyclass(frozen, module = "evolute._native.search")]
pub struct Table {
    pub rows: evolute::Table,
    pub target: String,
    pub weights: Option<String>,
    /// The header of the column for each of `sigma`, `groups` and `order` that there is.
    auxiliary: BTreeMap<String, String>,
    has_labels: bool,
}

#[pymethods]
impl Table {
    /// Builds the table. With `labels`, the target's values are positions among them, as are those of the
    /// inputs that have `texts`. `forms` has the inputs that are dates or times. `auxiliary` has columns
    /// by the name of their option. `unread` has the cells of the inputs whose text is to be read as a file's.
    #[new]
    #[pyo3(signature = (inputs, target, weights, labels, texts = None, forms = None, auxiliary = None, unread = None))]
    #[allow(clippy::too_many_arguments, reason = "Python names them")]
    fn new(
        inputs: Vec<Column<'_>>,
        target: Column<'_>,
        weights: Option<Column<'_>>,
        labels: Option<Vec<String>>,
        texts: Option<BTreeMap<usize, Vec<String>>>,
        forms: Option<BTreeMap<usize, String>>,
        auxiliary: Option<BTreeMap<String, Column<'_>>>,
        unread: Option<BTreeMap<usize, Vec<String>>>,
    ) -> PyResult<Self> {
        let auxiliary = auxiliary.unwrap_or_default();
        let mut columns = Vec::new();
        for (header, values) in inputs.iter().chain(&weights).chain(auxiliary.values()).chain([&target]) {
            values.py().check_signals()?;
            columns.push((header, to_vec(values)?));
        }
        let mut rows = evolute::Table::from_columns(columns).map_err(to_python)?;
        for (input, labels) in texts.unwrap_or_default() {
            rows = with_labels(rows, &inputs[input], &labels)?;
        }
        for (input, cells) in unread.unwrap_or_default() {
            rows = rows.with_text(&inputs[input].0, &cells).map_err(to_python)?;
        }
        for (input, form) in forms.unwrap_or_default() {
            rows = with_form(rows, &inputs[input].0, &form)?;
        }
        if let Some(labels) = &labels {
            rows = with_labels(rows, &target, labels)?;
        }
        Ok(Self {
            rows,
            target: target.0,
            weights: weights.map(|(name, _)| name),
            auxiliary: auxiliary.into_iter().map(|(option, (header, _))| (option, header)).collect(),
            has_labels: labels.is_some(),
        })
    }

    /// Returns what had to be guessed in reading its text.
    #[getter]
    fn notes(&self) -> Vec<String> {
        self.rows.notes().to_vec()
    }
}

impl Table {
    pub fn task(&self) -> Task {
        if self.has_labels { Task::Classify } else { Task::Regress }
    }

    /// Tells `search` what its columns are.
    pub fn describe_to(&self, search: Search) -> Search {
        let search = self.weights.iter().fold(search.target(&self.target).task(self.task()), Search::weights);
        let search = self.auxiliary.get("sigma").into_iter().fold(search, Search::sigma);
        let search = self.auxiliary.get("groups").into_iter().fold(search, Search::groups);
        self.auxiliary.get("order").into_iter().fold(search, Search::order_apart)
    }
}

/// Gives a column its labels.
fn with_labels(table: evolute::Table, column: &Column<'_>, labels: &[String]) -> PyResult<evolute::Table> {
    let (header, positions) = column;
    let label = |position: f64| match labels.get(position as usize) {
        _ if position.is_nan() => Ok(None),
        Some(label) => Ok(Some(label.as_str())),
        None => Err(PyValueError::new_err(format!("`{header}` has no label at {position}"))),
    };
    let cells = to_vec(positions)?.into_iter().map(label).collect::<PyResult<Vec<_>>>()?;
    table.with_optional_labels(header, cells).map_err(to_python)
}
