//! `evolute._native.calibrate`. Fitting the parameters of the user's formula.

use std::time::Duration;

use evolute::options::Job;
use evolute::{Calibrate, Estimate, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::to_vec;
use crate::error::to_python;
use crate::search::with_form;
use crate::{options, pool};

/// The fields of Python's `Calibration`.
#[derive(IntoPyObject)]
struct Fields {
    parameters: Vec<(String, f64)>,
    standard_errors: Vec<(String, Option<f64>)>,
    rss: f64,
    r2: f64,
    formula: String,
    target: String,
    rows: usize,
    degrees_of_freedom: usize,
    warnings: Vec<String>,
    generations: u64,
    stop: &'static str,
}

/// The result's fields, its notes, and the exception that interrupted it. A column of dates or times has its form.
#[pyfunction]
fn run(
    py: Python<'_>,
    formula: &str,
    columns: Vec<(String, Bound<'_, PyAny>, Option<String>)>,
    bounds: Vec<(String, f64, f64)>,
    options: &Bound<'_, PyDict>,
    max_time: Option<f64>,
    n_jobs: Option<isize>,
) -> PyResult<(Fields, Vec<String>, Option<PyErr>)> {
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
    let mut job = Calibrate::new(formula).with_options(options);
    for (name, low, high) in bounds {
        job = job.bound(name, low..=high);
    }
    let work = |interrupt: &pool::Interrupt| job.interrupt(interrupt.flag()).run(&table);
    let (fit, raised) = pool::run_keeping(py, n_jobs, work, |_| Ok(()))?;
    let split = |Estimate { name, value, standard_error, .. }| {
        ((String::clone(&name), value), (name, standard_error))
    };
    let (parameters, standard_errors) = fit.parameters.into_iter().map(split).unzip();
    let fields = Fields {
        parameters,
        standard_errors,
        rss: fit.rss,
        r2: fit.r2,
        formula: fit.formula,
        target: fit.target,
        rows: fit.rows,
        degrees_of_freedom: fit.degrees_of_freedom,
        warnings: fit.warnings,
        generations: fit.generations,
        stop: fit.stop.name(),
    };
    Ok((fields, fit.notes, raised))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run, module)?)
}
