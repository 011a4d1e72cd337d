//! Options that Python gives by their names in Evolute's table of options.

use std::ffi::OsString;
use std::path::PathBuf;

use evolute::options::{Job, Options, Spec, Syntax, TABLE};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// Reads a dictionary from name to value, in which `None` stands for an option that is not given.
pub fn read(given: &Bound<'_, PyDict>, job: Job) -> PyResult<Options> {
    let mut options = Options::default();
    for (name, value) in given {
        let spec = Spec::named(name.extract()?).filter(|spec| spec.jobs.contains(&job));
        let spec = spec.ok_or_else(|| PyTypeError::new_err(format!("unknown parameter `{name}`")))?;
        if value.is_none() {
            continue;
        }
        let wrong_type = |error: PyErr| PyTypeError::new_err(format!("{name}: {}", error.value(given.py())));
        for word in words(&value, spec.syntax).map_err(wrong_type)? {
            spec.set(&mut options, word).map_err(PyValueError::new_err)?;
        }
    }
    Ok(options)
}

/// Returns `value` as the words that would give it on a command line.
fn words(value: &Bound<'_, PyAny>, syntax: Syntax) -> PyResult<Vec<OsString>> {
    Ok(match syntax {
        Syntax::Switch => vec![value.extract::<bool>()?.to_string().into()],
        Syntax::Count | Syntax::Whole => vec![value.extract::<u64>()?.to_string().into()],
        Syntax::Seconds | Syntax::Real => vec![value.extract::<f64>()?.to_string().into()],
        Syntax::Path => vec![value.extract::<PathBuf>()?.into()],
        Syntax::Text | Syntax::Pairs => vec![value.extract::<String>()?.into()],
        Syntax::Texts | Syntax::Names => {
            value.extract::<Vec<String>>()?.into_iter().map(OsString::from).collect()
        }
    })
}

/// Returns the name and the syntax of every option.
#[pyfunction]
pub fn syntaxes() -> Vec<(&'static str, String)> {
    TABLE.iter().map(|spec| (spec.name, syntax(spec))).collect()
}

fn syntax(spec: &Spec) -> String {
    format!("{:?}", spec.syntax).to_lowercase()
}

/// Returns the name, the syntax and the stated default of each option of a search for formulas.
#[pyfunction(name = "options")]
pub fn of_a_search() -> Vec<(&'static str, String, &'static str)> {
    let specs = TABLE.iter().filter(|spec| spec.jobs.contains(&Job::Search));
    specs.map(|spec| (spec.name, syntax(spec), spec.default)).collect()
}
