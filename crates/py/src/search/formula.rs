//! One member of a front: its spellings, and its values on an array that is read where it lies.

use evolute::{Argument, Float, json};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pythonize::pythonize;
use rayon::prelude::*;

use super::table::Table;
use crate::error::to_python;
use crate::pool;

#[pyclass(frozen, module = "evolute._native.search")]
pub struct Formula(pub evolute::Formula);

/// The memory from a matrix's first element to its last.
#[derive(FromPyObject)]
enum MatrixMemory<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

#[pymethods]
impl Formula {
    /// Returns the fields that `--json` has for a member of the front.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &json::formula(&self.0))?)
    }

    /// Returns the places among the model's inputs of those that it reads.
    #[getter]
    fn reads(&self) -> Vec<usize> {
        self.0.inputs_read()
    }

    fn expanded(&self) -> Self {
        Self(self.0.expanded())
    }

    /// Returns the lower and the upper bound of each row in turn.
    fn intervals<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        level: f64,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_vec(
            py,
            pool::run(py, n_jobs, |_| self.0.intervals(&table.rows, level))?.into_flattened(),
        ))
    }

    #[pyo3(signature = (digits = None))]
    fn parts(&self, digits: Option<usize>) -> Vec<String> {
        self.0.parts(digits)
    }

    #[pyo3(signature = (digits = None))]
    fn steps(&self, digits: Option<usize>) -> Vec<String> {
        self.0.steps(digits)
    }

    fn latex(&self, digits: Option<usize>) -> String {
        self.0.latex(digits)
    }

    fn mathml(&self, digits: Option<usize>) -> String {
        self.0.mathml(digits)
    }

    fn export(&self, format: &str) -> PyResult<Vec<u8>> {
        format.parse().and_then(|format| self.0.export(format)).map_err(to_python)
    }

    /// Fills a row of `values` for each part, and gives whether all of them are finite, and whether the inputs
    /// at some places are all within their `bounds`.
    /// Strides are in elements, and above 0. An input that is not finite is an error.
    fn evaluate(
        &self,
        span: MatrixMemory<'_>,
        strides: (usize, usize),
        bounds: Vec<(usize, f64, f64)>,
        values: &Bound<'_, PyArray2<f64>>,
        device: &str,
        n_jobs: Option<isize>,
    ) -> PyResult<(bool, bool)> {
        let mut kernel = self.0.kernel(device.parse().map_err(to_python)?).finite_only();
        if !bounds.is_empty() {
            kernel = kernel.checking_bounds(&bounds);
        }
        let mut borrowed = values.try_readwrite()?;
        let rows = values.shape()[1];
        let count = kernel.arguments().count();
        let columns = match &span {
            MatrixMemory::F64(span) => columns(span.as_slice()?, (rows, count), strides),
            MatrixMemory::F32(span) => columns(span.as_slice()?, (rows, count), strides),
        };
        let py = values.py();
        let values = borrowed.as_slice_mut()?;
        pool::run(py, n_jobs, |_| {
            let call = kernel.call(kernel.arguments().zip(columns))?;
            let mut parts: Vec<&mut [f64]> = values.chunks_mut(rows).collect();
            let outside = call.run_into(&mut parts)?.pop().flatten();
            let undefined = |run: &[f64]| run.iter().filter(|value| !value.is_finite()).count();
            let undefined: usize = values.par_chunks(1 << 16).map(undefined).sum();
            Ok((undefined == 0, outside.is_none_or(|excess| excess == 0.0)))
        })
    }
}

fn columns<T: Float>(
    span: &[T],
    (rows, count): (usize, usize),
    strides: (usize, usize),
) -> Vec<Argument<'_>> {
    let (down, across) = strides;
    (0..count).map(|column| Argument::strided(&span[column * across..][..=(rows - 1) * down], down)).collect()
}
