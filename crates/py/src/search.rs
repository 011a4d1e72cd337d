//! `evolute._native.search`: from arrays to models.

mod formula;
mod input;
mod live;
mod model;
mod table;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use evolute::options::Job;
use evolute::{Device, Error, Fit, Progress, Search};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::checkpoint::Checkpoint;
use crate::error::to_python;
use crate::{cluster, options, pool};
pub use input::{Input, with_form};
pub use model::Model;
pub use table::Table;

/// What the searches of all the targets share: the dictionary that `evolute._running.running` gives.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Running {
    seconds: Option<f64>,
    n_jobs: Option<isize>,
    checkpoint: Option<Checkpoint>,
    cluster: Option<Py<PyAny>>,
    /// This formula is fitted, and no other is searched for.
    refit: Option<String>,
    /// It is given each [`live::LiveFront`], and returns whether to stop.
    watch: Option<Py<PyAny>>,
}

/// A target's model, why its search ended, and what the user should be told.
type FittedTarget = (Model, &'static str, Vec<String>);

/// Finds a model for each table, within one limit on time, and from `starts` if there are any.
///
/// After Ctrl-C or a device's failure every table still gets a model, and the exception is returned.
#[pyfunction]
fn run(
    py: Python<'_>,
    tables: Vec<Py<Table>>,
    starts: Vec<Py<Model>>,
    options: &Bound<'_, PyDict>,
    running: Running,
    show: Py<PyAny>,
) -> PyResult<(Vec<FittedTarget>, Option<PyErr>)> {
    let mut shared = Search::new().with_options(options::read(options, Job::Search)?);
    if let Some(dask) = running.cluster {
        shared = shared.cluster(cluster::of(dask));
    }
    let time = running.seconds.map(Duration::try_from_secs_f64).transpose();
    let time = time.map_err(|error| PyValueError::new_err(format!("max_time: {error}")))?;
    let latest: Mutex<Option<(usize, Progress)>> = Mutex::new(None);
    let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
    let front: Arc<Mutex<Option<live::LiveFront>>> = Arc::default();
    let is_stopped = AtomicBool::new(false);
    let mut failure = None;
    let work = |interrupt: &pool::Interrupt| {
        let began = Instant::now();
        let fit = |(index, table): (usize, &Py<Table>)| {
            let table = table.get();
            let mut search = table.describe_to(shared.clone()).interrupt(interrupt.flag());
            if let Some(checkpoint) = &running.checkpoint {
                search = search.checkpoint(checkpoint.get(index));
            }
            if let Some(start) = starts.get(index) {
                search = search.start_from(&start.get().0);
            }
            if let Some(time) = time {
                let share = match running.checkpoint {
                    // Each counts its own time, over all its runs.
                    Some(_) => time.div_f64(tables.len() as f64),
                    None => time.saturating_sub(began.elapsed()).div_f64((tables.len() - index) as f64),
                };
                search = search.time(share.max(Duration::from_nanos(1)));
            }
            if let Some(formula) = &running.refit {
                search = search.refitting(formula);
            }
            if running.watch.is_some() {
                let (latest, target) = (front.clone(), table.target.clone());
                search = search.watch(move |front| {
                    *latest.lock().unwrap_or_else(PoisonError::into_inner) =
                        Some(live::LiveFront { front, target: target.clone() });
                    ControlFlow::Continue(())
                });
            }
            if failure.is_some() {
                search = search.device(Device::Cpu).generations(1);
            }
            let observer = |progress| {
                *latest() = Some((index, progress));
                if is_stopped.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { interrupt.flow() }
            };
            let Fit { model, stop, notes, warnings, .. } = match search.run_with(&table.rows, observer) {
                Err(ref error @ Error::DeviceFailed { ref best, .. }) => {
                    failure = Some(Error::Device(format!("{error}; the best so far is kept")));
                    Fit::clone(best)
                }
                other => other?,
            };
            Ok((Model(model), stop.name(), [notes, warnings].concat()))
        };
        tables.iter().enumerate().map(fit).collect::<Result<Vec<FittedTarget>, Error>>()
    };
    let tick = |py: Python<'_>| {
        let front = front.lock().unwrap_or_else(PoisonError::into_inner).take();
        if let (Some(front), Some(watch)) = (front, &running.watch)
            && !is_stopped.load(Ordering::Relaxed)
        {
            is_stopped.store(watch.call1(py, (front,))?.is_truthy(py)?, Ordering::Relaxed);
        }
        let Some((index, progress)) = *latest() else { return Ok(()) };
        let share = (index as f64 + progress.share) / tables.len() as f64;
        show.call1(py, (share, progress.r2, progress.formulas_tried)).map(drop)
    };
    let (found, raised) = pool::run_keeping(py, running.n_jobs, work, tick)?;
    Ok((found, failure.map(to_python).or(raised)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<formula::Formula>()?;
    module.add_class::<Input>()?;
    module.add_class::<live::LiveFront>()?;
    module.add_class::<Model>()?;
    module.add_class::<Table>()?;
    module.add_function(wrap_pyfunction!(options::of_a_search, module)?)?;
    module.add_function(wrap_pyfunction!(options::syntaxes, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
