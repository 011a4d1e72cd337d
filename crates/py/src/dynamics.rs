//! `evolute._native.dynamics`: differential equations and invariants from a table of named columns.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use evolute::options::{Job, Options};
use evolute::{Dynamics, Error, Invariant, OdeSystem, Progress, Simulation, SystemModel, json};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;

use crate::calibrate::Table;
use crate::checkpoint::Checkpoint;
use crate::error::to_python;
use crate::search::{Input, Model};
use crate::{options, pool};

type Vector<'py> = Bound<'py, PyArray1<f64>>;
/// This is the name of each state with its values and its bounds, and what the user should be told.
pub type Simulated<'py> = (Vec<(String, Vector<'py>, Vector<'py>)>, Vec<String>);

/// These are the most seconds, the number of threads, the checkpoint, and what shows the progress.
#[derive(FromPyObject)]
struct Running(Option<f64>, Option<isize>, Option<Checkpoint>, Py<PyAny>);

impl Running {
    /// Runs a `search`, which takes the options, an interrupt and an observer. It returns the result, and the exception
    /// that interrupted it.
    fn run<T: Send>(
        &self,
        (given, job): (&Bound<'_, PyDict>, Job),
        search: impl FnOnce(Options, &pool::Interrupt, &dyn Fn(Progress) -> ControlFlow<()>) -> Result<T, Error>
        + Send,
    ) -> PyResult<(T, Option<PyErr>)> {
        let Self(seconds, n_jobs, _, show) = self;
        let mut options = options::read(given, job)?;
        let time = seconds.map(Duration::try_from_secs_f64).transpose();
        options.time = time.map_err(|error| PyValueError::new_err(format!("max_time: {error}")))?;
        let latest: Mutex<Option<Progress>> = Mutex::new(None);
        let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
        let work = |interrupt: &pool::Interrupt| {
            search(options, interrupt, &|progress| {
                *latest() = Some(progress);
                interrupt.flow()
            })
        };
        let tick = |py: Python<'_>| {
            let Some(progress) = *latest() else { return Ok(()) };
            show.call1(py, (progress.share, progress.r2, progress.formulas_tried)).map(drop)
        };
        pool::run_keeping(given.py(), *n_jobs, work, tick)
    }

    fn checkpoint(&self) -> Option<evolute::Checkpoint> {
        self.2.as_ref().map(|checkpoint| checkpoint.get(0))
    }
}

#[pyfunction]
fn find_system(
    table: &Table,
    options: &Bound<'_, PyDict>,
    running: Running,
) -> PyResult<(Systems, Option<PyErr>)> {
    running.run((options, Job::Dynamics), |options, interrupt, observer| {
        let search = Dynamics::new().with_options(options).interrupt(interrupt.flag());
        running
            .checkpoint()
            .into_iter()
            .fold(search, Dynamics::checkpoint)
            .run_with(&table.0, observer)
            .map(Systems)
    })
}

/// This is a model, the fields of `--json`, and the notes and the warnings.
type FoundInvariant<'py> = (Model, Bound<'py, PyAny>, [Vec<String>; 2]);

#[pyfunction]
fn find_invariant<'py>(
    table: &Table,
    options: &Bound<'py, PyDict>,
    running: Running,
) -> PyResult<(FoundInvariant<'py>, Option<PyErr>)> {
    let (fit, raised) = running.run((options, Job::Invariant), |options, interrupt, observer| {
        let search = Invariant::new().with_options(options).interrupt(interrupt.flag());
        running.checkpoint().into_iter().fold(search, Invariant::checkpoint).run_with(&table.0, observer)
    })?;
    let fields = pythonize(options.py(), &json::invariant(&fit))?;
    Ok(((Model(fit.model), fields, [fit.notes, fit.warnings]), raised))
}

pub fn simulated(py: Python<'_>, Simulation { states, notes, warnings, .. }: Simulation) -> Simulated<'_> {
    let state = |state: evolute::SimulatedState| {
        (
            state.name,
            PyArray1::from_vec(py, state.values),
            PyArray1::from_vec(py, state.bounds.unwrap_or_default().into_flattened()),
        )
    };
    (states.into_iter().map(state).collect(), [notes, warnings].concat())
}

#[pyclass(frozen, module = "evolute._native.dynamics")]
struct Systems(SystemModel);

#[pymethods]
impl Systems {
    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        SystemModel::from_json(text).map(Self).map_err(to_python)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        SystemModel::load(path).map(Self).map_err(to_python)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(to_python)
    }

    /// Returns the fields that `--json` has.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let fields = pythonize(py, &json::dynamics(&self.0))?;
        fields.set_item("notes", &self.0.notes)?;
        fields.set_item("warnings", &self.0.warnings)?;
        Ok(fields)
    }

    fn inputs(&self) -> Vec<Input> {
        Input::all(&self.0.inputs())
    }

    /// Returns the rival of a number, or else the best system within a `size`, or else the recommended one.
    fn system(&self, size: Option<usize>, rival: Option<usize>) -> PyResult<System> {
        self.0.choose(size, rival).cloned().map(System).map_err(to_python)
    }

    fn report(&self, py: Python<'_>, table: &Table, code: &str) -> PyResult<String> {
        pool::run(py, None, |_| self.0.report(&table.0, Some(code)))
    }
}

#[pyclass(frozen, module = "evolute._native.dynamics")]
struct System(OdeSystem);

#[pymethods]
impl System {
    fn lines(&self, digits: Option<usize>) -> Vec<String> {
        self.0.lines(digits)
    }

    fn latex(&self, digits: Option<usize>) -> String {
        self.0.latex(digits)
    }

    fn export(&self, format: &str) -> PyResult<Vec<u8>> {
        format.parse().and_then(|format| self.0.export(format)).map_err(to_python)
    }

    fn simulate<'py>(&self, py: Python<'py>, table: &Table, band: Option<f64>) -> PyResult<Simulated<'py>> {
        Ok(simulated(py, pool::run(py, None, |_| self.0.simulate(&table.0, band))?))
    }

    fn figures<'py>(&self, py: Python<'py>, table: &Table) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &pool::run(py, None, |_| self.0.figures(&table.0))?)?)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<System>()?;
    module.add_class::<Systems>()?;
    module.add_function(wrap_pyfunction!(find_invariant, module)?)?;
    module.add_function(wrap_pyfunction!(find_system, module)?)
}
