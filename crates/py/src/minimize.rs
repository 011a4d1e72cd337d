//! `evolute._native.minimize`. Global minimisation.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use evolute::{Minimizer, Outputs, Stop, Variable, json};
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;
use pythonize::pythonize;

use crate::arrays::packed;
use crate::checkpoint::Checkpoint;
use crate::error::to_python;
use crate::pool;

/// A name, the values that it may take, a start, a step, and whether it is an integer and on a log scale.
type VariableFields = (String, Domain, Option<f64>, Option<f64>, bool, bool);

#[derive(FromPyObject)]
enum Domain {
    Bounds((f64, f64)),
    Levels(Vec<f64>),
    Labels(Vec<String>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct MinimizeOptions {
    variables: Vec<VariableFields>,
    formulas: Vec<String>,
    constraints: Vec<String>,
    objectives: usize,
    algorithm: String,
    maximize: bool,
    noisy: bool,
    population: Option<usize>,
    max_evaluations: Option<u64>,
    max_time: Option<Duration>,
    generations: Option<u64>,
    target: Option<f64>,
    tolerance: Option<f64>,
    seed: u64,
    device: String,
    checkpoint: Option<Checkpoint>,
    history: Option<PathBuf>,
    workers: usize,
    vectorized: bool,
    tells_constraints: Option<bool>,
}

impl MinimizeOptions {
    fn minimizer(self) -> Result<Minimizer<'static>, evolute::Error> {
        let variable = |(name, domain, start, step, integer, log): VariableFields| {
            let mut variable = match domain {
                Domain::Bounds((low, high)) => Variable::new(name, low, high).integer(integer).log(log),
                Domain::Levels(levels) => Variable::levels(name, levels),
                Domain::Labels(labels) => Variable::choice(name, labels),
            };
            if let Some(start) = start {
                variable = variable.start(start);
            }
            if let Some(step) = step {
                variable = variable.step(step);
            }
            variable
        };
        let mut minimizer = Minimizer::new(self.variables.into_iter().map(variable))
            .objectives(self.objectives)
            .algorithm(self.algorithm.parse().map_err(evolute::Error::Option)?)
            .maximize(self.maximize)
            .noisy(self.noisy)
            .seed(self.seed)
            .workers(self.workers)
            .tells_constraints(self.tells_constraints)
            .device(self.device.parse()?);
        for formula in self.formulas {
            minimizer = minimizer.formula(formula);
        }
        for constraint in self.constraints {
            minimizer = minimizer.constraint(constraint);
        }
        if let Some(population) = self.population {
            minimizer = minimizer.population(population);
        }
        if let Some(max_evaluations) = self.max_evaluations {
            minimizer = minimizer.max_evaluations(max_evaluations);
        }
        if let Some(tolerance) = self.tolerance {
            minimizer = minimizer.tolerance(tolerance);
        }
        if let Some(time) = self.max_time {
            minimizer = minimizer.time(time);
        }
        if let Some(generations) = self.generations {
            minimizer = minimizer.generations(generations);
        }
        if let Some(file) = self.checkpoint {
            minimizer = minimizer.checkpoint(file.get(0));
        }
        if let Some(path) = self.history {
            minimizer = minimizer.history(path);
        }
        if self.vectorized {
            minimizer = minimizer.expensive(false);
        }
        if let Some(target) = self.target {
            minimizer = minimizer.target(target);
        }
        Ok(minimizer)
    }
}

/// Returns the fields that `--json` has, with the history and the notes, and with the page if `report` is set.
fn fields(py: Python<'_>, minimum: evolute::Minimum, report: bool) -> PyResult<Bound<'_, PyDict>> {
    let fields = pythonize(py, &json::minimum(&minimum, None))?.cast_into::<PyDict>()?;
    fields.set_item("report", report.then(|| minimum.report()))?;
    fields.set_item("history", minimum.history)?;
    fields.set_item("notes", minimum.notes)?;
    Ok(fields)
}

/// Runs a problem that has only formulas. Gives its fields, and the exception that interrupted it.
#[pyfunction]
fn run(
    py: Python<'_>,
    options: MinimizeOptions,
    n_jobs: Option<isize>,
    report: bool,
) -> PyResult<(Bound<'_, PyDict>, Option<PyErr>)> {
    let work = |interrupt: &pool::Interrupt| options.minimizer()?.interrupt(interrupt.flag()).run();
    let (minimum, raised) = pool::run_keeping(py, n_jobs, work, |_| Ok(()))?;
    Ok((fields(py, minimum, report)?, raised))
}

/// The objectives, the inequalities and the equalities, each with a row for each point.
type Told<'py> = (PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>);

fn outputs((objectives, inequalities, equalities): Told<'_>) -> PyResult<Outputs> {
    let columns = |table: PyReadonlyArray2<'_, f64>| -> PyResult<Vec<Vec<f64>>> {
        let width = table.shape()[1];
        let table = packed(&table)?;
        let cells = table.as_slice()?;
        Ok((0..width).map(|column| cells.iter().skip(column).step_by(width).copied().collect()).collect())
    };
    let mut outputs = Outputs::default();
    outputs.objectives = columns(objectives)?;
    outputs.inequalities = columns(inequalities)?;
    outputs.equalities = columns(equalities)?;
    Ok(outputs)
}

/// An exception from the user's function, or from the engine.
struct Raised(PyErr);

impl From<evolute::Error> for Raised {
    fn from(error: evolute::Error) -> Self {
        Self(to_python(error))
    }
}

#[pyclass(module = "evolute._native.minimize", frozen)]
struct Optimizer {
    optimizer: Mutex<evolute::Optimizer>,
    n_jobs: Option<isize>,
}

impl Optimizer {
    fn lock(&self, py: Python<'_>) -> MutexGuard<'_, evolute::Optimizer> {
        self.optimizer.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` on the optimiser. Handing over to a pool takes longer than a small generation, so only
    /// parallel work goes there.
    fn work(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut evolute::Optimizer) -> Result<(), evolute::Error> + Send,
    ) -> PyResult<()> {
        let optimizer = &mut *self.lock(py);
        if optimizer.is_parallel() {
            // A step that was cancelled would leave the search half changed.
            let ((), raised) = pool::run_keeping(py, self.n_jobs, |_| work(optimizer), |_| Ok(()))?;
            raised.map_or(Ok(()), Err)
        } else {
            work(optimizer).map_err(to_python)
        }
    }
}

#[pymethods]
impl Optimizer {
    #[new]
    fn new(py: Python<'_>, options: MinimizeOptions, n_jobs: Option<isize>) -> PyResult<Self> {
        let optimizer = pool::run(py, n_jobs, |_| options.minimizer()?.optimizer())?;
        Ok(Self { optimizer: Mutex::new(optimizer), n_jobs })
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8], n_jobs: Option<isize>) -> PyResult<Self> {
        Ok(Self { optimizer: Mutex::new(evolute::Optimizer::from_bytes(bytes).map_err(to_python)?), n_jobs })
    }

    fn to_bytes(&self, py: Python<'_>) -> Vec<u8> {
        self.lock(py).to_bytes()
    }

    fn ask<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        self.work(py, |optimizer| {
            optimizer.ask();
            Ok(())
        })?;
        let optimizer = self.lock(py);
        let points = optimizer.asked();
        let variables = optimizer.variables();
        PyArray1::from_slice(py, points).reshape([points.len() / variables, variables])
    }

    fn ask_new<'py>(&self, py: Python<'py>, count: usize) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let mut points = Vec::new();
        self.work(py, |optimizer| optimizer.ask_new(count).map(|asked| points = asked))?;
        let variables = self.lock(py).variables();
        let rows = points.len() / variables;
        PyArray1::from_vec(py, points).reshape([rows, variables])
    }

    /// Takes the values of the first asked points. Each array has a row for each of them.
    fn tell(
        &self,
        py: Python<'_>,
        objectives: PyReadonlyArray2<'_, f64>,
        inequalities: PyReadonlyArray2<'_, f64>,
        equalities: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<()> {
        let count = objectives.shape()[0];
        let outputs = outputs((objectives, inequalities, equalities))?;
        self.work(py, |optimizer| optimizer.tell_first(count, outputs))
    }

    /// Takes the values of any points. Each array has a row for each of them.
    fn tell_points(&self, py: Python<'_>, points: PyReadonlyArray2<'_, f64>, told: Told<'_>) -> PyResult<()> {
        let points = packed(&points)?.as_slice()?.to_vec();
        let outputs = outputs(told)?;
        self.work(py, |optimizer| optimizer.tell_points(&points, outputs))
    }

    fn take_notes(&self, py: Python<'_>) -> Vec<String> {
        self.lock(py).take_notes()
    }

    fn names(&self, py: Python<'_>) -> Vec<String> {
        self.lock(py).result().names().to_vec()
    }

    /// Checks that the functions are those of the checkpoint. `evaluate` takes a matrix of one point, and
    /// gives the arrays that would be told for it.
    fn check_resumed(&self, py: Python<'_>, evaluate: &Bound<'_, PyAny>) -> PyResult<()> {
        let told = |point: &[f64]| {
            let points = PyArray1::from_slice(py, point).reshape([1, point.len()])?;
            outputs(evaluate.call1((points,))?.extract()?)
        };
        self.lock(py).check_resumed(|point| told(point).map_err(Raised)).map_err(|Raised(error)| error)
    }

    fn is_done(&self, py: Python<'_>) -> bool {
        self.lock(py).stop().is_some()
    }

    fn seconds(&self, py: Python<'_>) -> f64 {
        self.lock(py).time().map_or(f64::INFINITY, |time| time.as_secs_f64())
    }

    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        fields(py, self.lock(py).result(), false)
    }

    /// Ends the run. `stop` is `time`, `interrupted`, or None for the optimizer's own reason.
    fn finish<'py>(&self, py: Python<'py>, stop: Option<&str>, report: bool) -> PyResult<Bound<'py, PyDict>> {
        let stop = [Stop::Time, Stop::Interrupted].into_iter().find(|known| Some(known.name()) == stop);
        let optimizer = &mut *self.lock(py);
        fields(py, py.detach(|| optimizer.finish(stop.or(optimizer.stop()))), report)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("ALGORITHMS", Vec::from_iter(evolute::Algorithm::ALL.iter().map(ToString::to_string)))?;
    module.add_function(wrap_pyfunction!(run, module)?)?;
    module.add_class::<Optimizer>()
}
