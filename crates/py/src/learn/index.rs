//! Nearest neighbours among the rows of an array, which is read where it lies.

use evolute::{NeighbourIndex, Neighbours};
use numpy::{PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::arrays::packed;
use crate::pool;

/// Distances, indices and notes.
pub type Found<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<usize>>, Vec<String>);

pub fn found(py: Python<'_>, found: Neighbours) -> Found<'_> {
    (PyArray1::from_vec(py, found.distances), PyArray1::from_vec(py, found.indices), found.notes)
}

/// A matrix with a row for each point.
#[derive(FromPyObject)]
enum Rows<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
}

/// Evaluates the body with the array of either type, packed.
macro_rules! either {
    ($rows:ident, $body:expr) => {
        match &$rows {
            Rows::F64(given) => {
                let $rows = packed(given)?;
                $body
            }
            Rows::F32(given) => {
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
        points: Rows<'_>,
        metric: &str,
        device: &str,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        either!(points, {
            let (dimensions, points) = (points.shape()[1], points.as_slice()?);
            pool::run(py, n_jobs, |_| {
                NeighbourIndex::new(points, dimensions, super::metric(metric)?, device.parse()?)
            })
        })
        .map(Self)
    }

    /// `points` are those that it was made from.
    fn search<'py>(
        &self,
        py: Python<'py>,
        points: Rows<'py>,
        queries: Rows<'py>,
        k: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<Found<'py>> {
        let neighbours = either!(
            points,
            either!(queries, {
                let (points, queries) = (points.as_slice()?, queries.as_slice()?);
                pool::run(py, n_jobs, |interrupt| {
                    self.0.search_with(points, queries, k, |_| interrupt.flow())
                })
            })
        );
        Ok(found(py, neighbours?))
    }
}
