//! Reads NumPy's arrays, whatever their strides and alignment.
//!
//! Nothing in this crate calls `as_array`, which divides strides by the size of an element and so misreads a
//! field of a structured array. `as_slice` alone would take a matrix in Fortran order for one in C order.

use numpy::ndarray::Dimension;
use numpy::{Element, PyArray, PyArrayMethods, PyReadonlyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// Returns the array itself if it is aligned and in C order, and else a copy that is.
pub fn packed<'py, T: Element, D: Dimension>(
    array: &PyReadonlyArray<'py, T, D>,
) -> PyResult<PyReadonlyArray<'py, T, D>> {
    if array.is_aligned() && array.is_c_contiguous() {
        return Ok(array.clone());
    }
    Ok(array.call_method1("copy", ("C",))?.cast_into::<PyArray<T, D>>()?.try_readonly()?)
}

/// Returns a copy in float64 of a vector of any real type.
pub fn to_vec(vector: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    let floats = vector.py().import("numpy")?.call_method1("asarray", (vector, "float64"))?;
    Ok(packed(&floats.cast_into::<numpy::PyArray1<f64>>()?.try_readonly()?)?.as_slice()?.to_vec())
}
