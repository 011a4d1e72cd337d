//! Options that Python gives by their names in Evolute's table of options.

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
        let options = &mut options;
        let set = match spec.syntax {
            Syntax::Switch => spec.set(options, value.extract::<bool>()?.to_string()),
            Syntax::Count | Syntax::Whole => spec.set(options, value.extract::<u64>()?.to_string()),
            Syntax::Seconds => spec.set(options, value.extract::<f64>()?.to_string()),
            Syntax::Path => spec.set(options, value.extract::<PathBuf>()?),
            Syntax::Text | Syntax::Pairs => spec.set(options, value.extract::<String>()?),
            Syntax::Texts | Syntax::Names => {
                value.extract::<Vec<String>>()?.iter().try_for_each(|text| spec.set(options, text))
            }
        };
        set.map_err(PyValueError::new_err)?;
    }
    Ok(options)
}

/// Returns the name, the syntax and the stated default of each option of a search for formulas.
#[pyfunction(name = "options")]
pub fn of_a_search() -> Vec<(&'static str, String, &'static str)> {
    let specs = TABLE.iter().filter(|spec| spec.jobs.contains(&Job::Search));
    specs.map(|spec| (spec.name, format!("{:?}", spec.syntax).to_lowercase(), spec.default)).collect()
}
