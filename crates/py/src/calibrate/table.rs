//! A table of named columns, as a calibration takes it.

use pyo3::prelude::*;

use crate::arrays::to_vec;
use crate::error::to_python;
use crate::search::with_form;

/// This is a header and a vector of any real type. Then may come its form if it holds dates or times, or the labels
/// among which its values are positions.
type Column<'py> = (String, Bound<'py, PyAny>, Option<String>, Option<Vec<String>>);

#[pyclass(frozen, module = "evolute._native.calibrate")]
pub struct Table(pub evolute::Table);

#[pymethods]
impl Table {
    #[new]
    fn new(columns: Vec<Column<'_>>) -> PyResult<Self> {
        let numbers = columns.iter().map(|(header, values, ..)| Ok((header, to_vec(values)?)));
        let mut table =
            evolute::Table::from_columns(numbers.collect::<PyResult<Vec<_>>>()?).map_err(to_python)?;
        for (header, values, form, labels) in &columns {
            if let Some(form) = form {
                table = with_form(table, header, form)?;
            }
            if let Some(labels) = labels {
                let label =
                    |position: f64| if position.is_nan() { None } else { labels.get(position as usize) };
                table = table
                    .with_optional_labels(header, to_vec(values)?.into_iter().map(label))
                    .map_err(to_python)?;
            }
        }
        Ok(Self(table))
    }
}
