//! `evolute._native.learn`.

use pyo3::prelude::*;

pub fn register(_: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
