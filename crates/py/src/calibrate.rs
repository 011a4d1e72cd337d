//! `evolute._native.calibrate`. Fitting the parameters of the user's formula.

use std::time::Duration;

use evolute::{Calibrate, Estimate, Table};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::to_vec;
use crate::error::to_python;
use crate::pool;
use crate::search::with_form;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    target: Option<String>,
    weights: Option<String>,
    bounds: Vec<(String, f64, f64)>,
    max_time: Option<f64>,
    generations: Option<u64>,
    seed: u64,
    n_jobs: Option<isize>,
}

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
    options: Options,
) -> PyResult<(Fields, Vec<String>, Option<PyErr>)> {
    let numbers = columns.iter().map(|(name, values, _)| Ok((name, to_vec(values)?)));
    let mut table = Table::from_columns(numbers.collect::<PyResult<Vec<_>>>()?).map_err(to_python)?;
    for (name, _, form) in &columns {
        if let Some(form) = form {
            table = with_form(table, name, form)?;
        }
    }
    let time = options.max_time.map(Duration::try_from_secs_f64).transpose();
    let time = time.map_err(|_| PyValueError::new_err("max_time must be a number of seconds above 0"))?;
    let job = Calibrate::new(formula).seed(options.seed);
    let job = options.target.into_iter().fold(job, Calibrate::target);
    let job = options.weights.into_iter().fold(job, Calibrate::weights);
    let job = time.into_iter().fold(job, Calibrate::time);
    let job = options.generations.into_iter().fold(job, Calibrate::generations);
    let job = options.bounds.into_iter().fold(job, |job, (name, low, high)| job.bound(name, low..=high));
    let work = |interrupt: &pool::Interrupt| job.interrupt(interrupt.flag()).run(&table);
    let (fit, raised) = pool::run_keeping(py, options.n_jobs, work, |_| Ok(()))?;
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
