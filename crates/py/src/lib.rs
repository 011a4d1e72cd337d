//! `evolute._native`: a thin front over the `evolute` crate. Arguments are checked, and results
//! dressed, in `python/evolute`, which also has each submodule's type stub.

mod arrays;
mod calibrate;
mod checkpoint;
mod cluster;
mod dynamics;
mod error;
mod kernel;
mod learn;
mod minimize;
mod options;
mod pool;
mod search;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

const SUBMODULES: [(&str, Register); 7] = [
    ("calibrate", calibrate::register),
    ("cluster", cluster::register),
    ("dynamics", dynamics::register),
    ("kernel", kernel::register),
    ("learn", learn::register),
    ("minimize", minimize::register),
    ("search", search::register),
];

/// Runs the command line, whose first word is the program's name, and returns its exit status.
#[pyfunction]
fn command(py: Python<'_>, words: Vec<OsString>) -> u8 {
    py.detach(|| evolute_cli::main_with(words, Some(cluster::connect)))
}

/// Writes a file. Whatever happens, `path` then holds the old file or the whole new one.
#[pyfunction]
fn write_file(path: PathBuf, contents: &[u8]) -> PyResult<()> {
    evolute::write_file(path, contents).map_err(error::to_python)
}

/// Finds out before the work whether `what` could be written to `path`, which must not be one of the `others`.
#[pyfunction]
fn check_destination(path: PathBuf, what: &str, others: Vec<PathBuf>) -> PyResult<()> {
    let others = Vec::from_iter(others.iter().map(PathBuf::as_path));
    evolute::check_destination(&path, what, &others).map_err(|error| PyOSError::new_err(error.to_string()))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("SYMPY_FORMS", evolute::sympy_forms().into_py_dict(module.py())?)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(write_file, module)?)?;
    module.add_function(wrap_pyfunction!(check_destination, module)?)?;
    let imported = module.py().import("sys")?.getattr("modules")?;
    for (name, register) in SUBMODULES {
        let submodule = PyModule::new(module.py(), &format!("evolute._native.{name}"))?;
        register(&submodule)?;
        imported.set_item(submodule.name()?, &submodule)?;
        module.add(name, submodule)?;
    }
    Ok(())
}
