//! `evolute._native.calibrate`. Fitting the parameters of the user's model.

mod fitted;
mod table;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use evolute::options::Job;
use evolute::{Calibrate, ModelFunction};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::packed;
use crate::{options, pool};
use fitted::Fitted;
pub use table::Table;

#[derive(FromPyObject)]
enum Candidate {
    /// This is a formula, and any parameters that it declares.
    Formula(String, Vec<String>),
    /// This is a name, then the inputs, the parameters and the targets, and what is called for each output.
    Function(String, [Vec<String>; 3], Py<PyAny>),
}

/// Makes a model of `call`, which takes an output's number, the inputs and the parameters. It raises nothing, and
/// returns None where it has no values.
fn function(name: String, names: [Vec<String>; 3], call: Py<PyAny>) -> ModelFunction {
    // Users' functions are seldom written to run on several threads at once.
    let turn = Mutex::new(());
    ModelFunction::of_outputs(name, names, move |output, inputs, parameters| {
        let _turn = turn.lock().unwrap_or_else(PoisonError::into_inner);
        let values = Python::try_attach(|py| {
            let inputs = Vec::from_iter(inputs.iter().map(|input| PyArray1::from_slice(py, input)));
            let values = call.bind(py).call1((output, inputs, PyArray1::from_slice(py, parameters))).ok()?;
            let values = values.cast_into::<PyArray1<f64>>().ok()?.try_readonly().ok()?;
            packed(&values).ok()?.to_vec().ok()
        });
        values.flatten().unwrap_or_else(|| vec![f64::NAN; inputs[0].len()])
    })
}

/// Returns the best candidate's fit, and the exception that interrupted the run. `check` is called now and then, and
/// raises what a function has.
#[pyfunction]
fn run(
    candidates: Vec<Candidate>,
    table: &Table,
    options: &Bound<'_, PyDict>,
    max_time: Option<f64>,
    n_jobs: Option<isize>,
    check: Py<PyAny>,
) -> PyResult<(Fitted, Option<PyErr>)> {
    let py = options.py();
    let time = max_time.map(Duration::try_from_secs_f64).transpose();
    let time = time.map_err(|_| PyValueError::new_err("max_time must be a number of seconds above 0"))?;
    let mut options = options::read(options, Job::Calibrate)?;
    options.time = time;
    let has_only_functions = candidates.iter().all(|candidate| matches!(candidate, Candidate::Function(..)));
    let job = candidates.into_iter().fold(Calibrate::of_none().with_options(options), |job, candidate| {
        match candidate {
            Candidate::Formula(text, parameters) => job.declared(text, parameters),
            Candidate::Function(name, names, call) => job.candidate_function(function(name, names, call)),
        }
    });
    let work = |interrupt: &pool::Interrupt| {
        let run = || job.interrupt(interrupt.flag()).run(&table.0);
        // Python would otherwise make a state for this thread on each call, which takes longer than most calls do.
        if has_only_functions { Python::attach(|py| py.detach(run)) } else { run() }
    };
    let n_jobs = if has_only_functions { Some(1) } else { n_jobs };
    let (fit, raised) = pool::run_keeping(py, n_jobs, work, |py| check.call0(py).map(drop))?;
    Ok((Fitted(fit), raised))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Fitted>()?;
    module.add_class::<Table>()?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
