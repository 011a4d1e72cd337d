//! The front of a running search.

use evolute::Leader;
use pyo3::prelude::*;

#[pyclass(frozen, module = "evolute._native.search")]
pub struct LiveFront {
    pub front: evolute::LiveFront,
    /// This is the header of the column that is being searched for.
    #[pyo3(get)]
    pub target: String,
}

#[pymethods]
impl LiveFront {
    /// Returns each formula with its size, its R2 and any class.
    fn leaders(&self) -> Vec<(String, usize, f64, Option<String>)> {
        let fields = |Leader { formula, size, r2, class, .. }| (formula, size, r2, class);
        self.front.leaders(None).into_iter().map(fields).collect()
    }

    fn lines(&self, most: usize) -> Vec<String> {
        self.front.lines(most)
    }

    fn chart(&self, py: Python<'_>) -> PyResult<Option<String>> {
        // Rayon's global pool is not to be used.
        crate::pool::run(py, Some(1), |_| Ok(self.front.chart()))
    }
}
