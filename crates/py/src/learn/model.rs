//! A fitted network or set of neighbours.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::index::{NeighbourArrays, found};
use super::signals::{Data, Signals};
use crate::arrays::packed;
use crate::error::to_python;
use crate::pool;
use crate::search::Input;

/// This many rows are predicted between two looks for Ctrl-C.
const PART: usize = 1 << 15;

#[pyclass(frozen, module = "evolute._native.learn")]
pub struct BlackBox(pub evolute::BlackBox);

#[pymethods]
impl BlackBox {
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        evolute::BlackBox::from_json(text).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        evolute::BlackBox::load(path).map(Self).map_err(to_python)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// Returns the model file's `training`, as JSON.
    fn training(&self) -> String {
        serde_json::to_string(self.0.training()).expect("it is plain data")
    }

    #[getter]
    fn target(&self) -> &str {
        self.0.target()
    }

    #[getter]
    fn classes(&self) -> Vec<String> {
        self.0.classes().to_vec()
    }

    #[getter]
    fn inputs(&self) -> Vec<Input> {
        Input::all(self.0.inputs())
    }

    fn export(&self, format: &str) -> PyResult<Vec<u8>> {
        format.parse().and_then(|format| self.0.export(format)).map_err(to_python)
    }

    /// Returns the report, which shows `code` as the way to repeat the fit.
    fn report(&self, py: Python<'_>, data: Data, code: &str, n_jobs: Option<isize>) -> PyResult<String> {
        pool::run(py, n_jobs, |_| match &data {
            Data::Table(table) => self.0.report(&table.get().rows, Some(code)),
            Data::Signals(signals) => self.0.report_on_signals(&signals.get().0, Some(code)),
        })
    }

    /// Returns the prediction or the probabilities for each of the `signals`, and what the user should be told.
    fn predict_signals<'py>(
        &self,
        py: Python<'py>,
        signals: &Signals,
        device: &str,
        n_jobs: Option<isize>,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, Vec<String>)> {
        let outputs = pool::run(py, n_jobs, |_| self.0.predict_signals(&signals.0, device.parse()?))?;
        Ok((PyArray1::from_vec(py, outputs.values), [outputs.notes, outputs.warnings].concat()))
    }

    /// Returns the prediction or the probabilities on each row.
    fn evaluate<'py>(
        &self,
        rows: PyReadonlyArray2<'py, f64>,
        device: &str,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let rows = packed(&rows)?;
        let py = rows.py();
        let inputs = rows.as_slice()?;
        let device = device.parse().map_err(to_python)?;
        let outputs = pool::run(py, n_jobs, |interrupt| {
            let mut outputs = Vec::new();
            for part in
                inputs.chunks(PART * self.0.inputs().len()).take_while(|_| interrupt.flow().is_continue())
            {
                outputs.append(&mut self.0.evaluate(part, device)?.values);
            }
            Ok(outputs)
        });
        Ok(PyArray1::from_vec(py, outputs?))
    }

    /// Returns the `k` nearest training rows to each of `rows`, or else to each training row.
    fn neighbours<'py>(
        &self,
        py: Python<'py>,
        rows: Option<PyReadonlyArray2<'py, f64>>,
        k: usize,
        device: &str,
        n_jobs: Option<isize>,
    ) -> PyResult<NeighbourArrays<'py>> {
        let rows = rows.as_ref().map(packed).transpose()?;
        let inputs = rows.as_ref().map(|rows| rows.as_slice()).transpose()?;
        let device = device.parse();
        Ok(found(py, pool::run(py, n_jobs, |_| self.0.neighbours(inputs, k, device?))?))
    }
}
