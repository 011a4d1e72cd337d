//! Nearest neighbours among the rows of an array, which is read where it lies.

use evolute::{NeighbourIndex, Neighbours};
use numpy::{PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::packed;
use crate::pool;

/// Distances, indices and notes.
pub type NeighbourArrays<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<usize>>, Vec<String>);

pub fn found(py: Python<'_>, found: Neighbours) -> NeighbourArrays<'_> {
    (PyArray1::from_vec(py, found.distances), PyArray1::from_vec(py, found.indices), found.notes)
}

/// A matrix with a row for each point.
#[derive(FromPyObject)]
enum Matrix<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

/// Evaluates the body with the array of either type, packed.
macro_rules! either {
    ($rows:ident, $body:expr) => {
        match &$rows {
            Matrix::F64(given) => {
                let $rows = packed(given)?;
                $body
            }
            Matrix::F32(given) => {
                let $rows = packed(given)?;
                $body
            }
        }
    };
}

#[pyclass(frozen, module = "evolute._native.learn")]
pub struct Index(NeighbourIndex);

#[pymethods]
impl Index {
    #[new]
    fn new(
        py: Python<'_>,
        points: Matrix<'_>,
        metric: &str,
        device: &str,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        either!(points, {
            let dimensions = points.shape()[1];
            let points = points.as_slice()?;
            pool::run(py, n_jobs, |_| {
                NeighbourIndex::new(points, dimensions, super::metric(metric)?, device.parse()?)
            })
        })
        .map(Self)
    }

    /// Finds the `k` nearest to each query. `points` must be those that the index was made from.
    fn search<'py>(
        &self,
        py: Python<'py>,
        points: Matrix<'py>,
        queries: Matrix<'py>,
        k: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<NeighbourArrays<'py>> {
        let neighbours = either!(
            points,
            either!(queries, {
                let points = points.as_slice()?;
                let queries = queries.as_slice()?;
                pool::run(py, n_jobs, |interrupt| {
                    self.0.search_with(points, queries, k, |_| interrupt.flow())
                })
            })
        );
        Ok(found(py, neighbours?))
    }
}
