//! A fitted model. Python reads its plain fields from the model file's JSON.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::formula::Formula;
use super::{Input, Table};
use crate::error::to_python;
use crate::pool;

#[pyclass(frozen, module = "evolute._native.search")]
pub struct Model(pub evolute::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        evolute::Model::from_json(text).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        evolute::Model::load(path).map(Self).map_err(to_python)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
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

    #[getter]
    fn loss(&self) -> Option<&str> {
        self.0.training().loss()
    }

    fn r2(&self, loss: f64) -> f64 {
        self.0.training().r2(loss)
    }

    fn front(&self) -> Vec<Formula> {
        self.0.front().iter().cloned().map(Formula).collect()
    }

    fn rivals(&self) -> Vec<Formula> {
        self.0.rivals().iter().cloned().map(Formula).collect()
    }

    /// Returns sentences on the noise, on the error of the recommended formula, and on its classes.
    fn remarks(&self) -> Vec<String> {
        let model = &self.0;
        let error = format!(
            "The recommended formula's expected error is for new rows ({}). {}",
            model.validation(),
            model.assumption(["groups=", "order="])
        );
        let missed = model.missed_classes(r#"class_weight="balanced""#);
        [model.noise_summary(), Some(error), model.rare_odds(), missed].into_iter().flatten().collect()
    }

    /// Returns the most accurate formula of at most `size` nodes, or else the recommended one.
    #[pyo3(signature = (size = None))]
    fn formula(&self, size: Option<usize>) -> PyResult<Formula> {
        let formula = size.map_or(Ok(self.0.recommended()), |size| self.0.within(size));
        formula.cloned().map(Formula).map_err(to_python)
    }

    fn select(&self, size: usize) -> PyResult<Self> {
        self.0.select(size).map(Self).map_err(to_python)
    }

    fn select_rival(&self, number: usize) -> PyResult<Self> {
        self.0.select_rival(number).map(Self).map_err(to_python)
    }

    /// Returns the report, which shows `code` as the way to repeat the search.
    fn report(&self, py: Python<'_>, table: &Table, code: &str, n_jobs: Option<isize>) -> PyResult<String> {
        pool::run(py, n_jobs, |_| self.0.report(&table.rows, Some(code)))
    }
}
