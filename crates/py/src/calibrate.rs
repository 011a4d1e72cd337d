//! `evolute._native.calibrate`. Fitting the parameters of the user's formula.

use std::time::Duration;

use evolute::options::Job;
use evolute::{Calibrate, Table, json};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;

use crate::arrays::to_vec;
use crate::error::to_python;
use crate::search::with_form;
use crate::{options, pool};

/// Returns the fields that `--json` has, and the exception that interrupted the run. A column of dates or times
/// comes with its form.
#[pyfunction]
fn run<'py>(
    py: Python<'py>,
    formula: &str,
    columns: Vec<(String, Bound<'_, PyAny>, Option<String>)>,
    bounds: Vec<(String, f64, f64)>,
    options: &Bound<'_, PyDict>,
    max_time: Option<f64>,
    n_jobs: Option<isize>,
) -> PyResult<(Bound<'py, PyAny>, Option<PyErr>)> {
    let numbers = columns.iter().map(|(name, values, _)| Ok((name, to_vec(values)?)));
    let mut table = Table::from_columns(numbers.collect::<PyResult<Vec<_>>>()?).map_err(to_python)?;
    for (name, _, form) in &columns {
        if let Some(form) = form {
            table = with_form(table, name, form)?;
        }
    }
    let time = max_time.map(Duration::try_from_secs_f64).transpose();
    let time = time.map_err(|_| PyValueError::new_err("max_time must be a number of seconds above 0"))?;
    let mut options = options::read(options, Job::Calibrate)?;
    options.time = time;
    let seed = options.seed();
    let mut job = Calibrate::new(formula).with_options(options);
    for (name, low, high) in bounds {
        job = job.bound(name, low..=high);
    }
    let work = |interrupt: &pool::Interrupt| job.interrupt(interrupt.flag()).run(&table);
    let (fit, raised) = pool::run_keeping(py, n_jobs, work, |_| Ok(()))?;
    let fields = pythonize(py, &json::calibration(&fit, seed))?;
    fields.set_item("warnings", fit.warnings)?;
    fields.set_item("notes", fit.notes)?;
    Ok((fields, raised))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run, module)?)
}
