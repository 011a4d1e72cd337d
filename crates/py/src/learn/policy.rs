//! The forward passes of a population of networks.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::packed;
use crate::error::to_python;
use crate::pool;

#[pyclass(frozen, module = "evolute._native.learn")]
pub struct Policy(evolute::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(widths: Vec<usize>, activation: &str) -> PyResult<Self> {
        activation
            .parse()
            .and_then(|activation| evolute::Policy::new(widths, activation))
            .map(Self)
            .map_err(to_python)
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    fn outputs<'py>(
        &self,
        weights: PyReadonlyArray1<'py, f64>,
        inputs: PyReadonlyArray1<'py, f64>,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let weights = packed(&weights)?;
        let inputs = packed(&inputs)?;
        let py = weights.py();
        let weights = weights.as_slice()?;
        let inputs = inputs.as_slice()?;
        // One step of a small population takes less time than waking a thread.
        let outputs = if self.0.is_brief(inputs.len()) {
            self.0.outputs(weights, inputs).map_err(to_python)
        } else {
            pool::run(py, n_jobs, |_| self.0.outputs(weights, inputs))
        };
        Ok(PyArray1::from_vec(py, outputs?))
    }
}
