//! `evolute._native.calibrate`. Fitting the parameters of the user's formula.

use pyo3::prelude::*;

pub fn register(_module: &Bound<'_, PyModule>) -> PyResult<()> {
    Ok(())
}
