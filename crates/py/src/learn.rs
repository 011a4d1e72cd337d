//! `evolute._native.learn`: networks, neighbours and policies.

mod index;
mod model;
mod policy;
mod signals;

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use evolute::{Cnn, Device, Error, Knn, LearnProgress, Learned, Learner, Method, Metric, Mlp};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::checkpoint::Checkpoint;
use crate::error::to_python;
use crate::pool;
use model::BlackBox;
use signals::{Data, Signals};

/// The keys of a Python dictionary.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct LearnOptions {
    method: MethodOptions,
    seconds: Option<f64>,
    epochs: Option<u64>,
    seed: u64,
    device: String,
    balanced: bool,
    checkpoint: Option<Checkpoint>,
    n_jobs: Option<isize>,
}

#[derive(FromPyObject)]
enum MethodOptions {
    #[pyo3(from_item_all)]
    Mlp { hidden: Vec<usize>, activation: String, rate: f64, batch: Option<usize>, validation: Option<f64> },
    #[pyo3(from_item_all)]
    Cnn {
        shape: Vec<usize>,
        sample_rate: Option<u32>,
        log_mel: Option<bool>,
        filters: Option<usize>,
        batch: Option<usize>,
        validation: Option<f64>,
    },
    #[pyo3(from_item_all)]
    Knn { k: Option<usize>, metric: String, scaled: bool, by_distance: bool },
}

impl MethodOptions {
    fn method(&self) -> Result<Method, Error> {
        Ok(match self {
            MethodOptions::Mlp { hidden, activation, rate, batch, validation } => {
                let mut mlp = Mlp::default();
                mlp.hidden = hidden.clone();
                mlp.activation = activation.parse()?;
                mlp.learning_rate = *rate;
                mlp.batch_size = *batch;
                mlp.validation = *validation;
                mlp.into()
            }
            MethodOptions::Cnn { shape, sample_rate, log_mel, filters, batch, validation } => {
                let mut cnn = Cnn::default();
                cnn.shape = shape.clone();
                cnn.sample_rate = *sample_rate;
                cnn.log_mel = *log_mel;
                cnn.filters = *filters;
                cnn.batch_size = *batch;
                cnn.validation = *validation;
                cnn.into()
            }
            MethodOptions::Knn { k, metric: name, scaled, by_distance } => {
                let mut knn = Knn::default();
                knn.neighbours = *k;
                knn.metric = metric(name)?;
                knn.scaled = *scaled;
                knn.by_distance = *by_distance;
                knn.into()
            }
        })
    }
}

fn metric(name: &str) -> Result<Metric, Error> {
    name.parse::<Metric>().map_err(|error| Error::Option(error.to_string()))
}

/// A target's model, why its training ended, and what the user should be told.
type LearnedTarget = (BlackBox, &'static str, Vec<String>);

/// Fits a model for each table, and each gets an equal share of the time.
///
/// After Ctrl-C or a device's failure every table still gets a model, and the exception is returned.
#[pyfunction]
fn run(
    py: Python<'_>,
    tables: Vec<Data>,
    options: LearnOptions,
    show: Py<PyAny>,
) -> PyResult<(Vec<LearnedTarget>, Option<PyErr>)> {
    let shared = Learner::new(options.method.method().map_err(to_python)?).seed(options.seed);
    let mut shared = shared.device(options.device.parse().map_err(to_python)?).balanced(options.balanced);
    let time = options.seconds.map(|seconds| Duration::try_from_secs_f64(seconds / tables.len() as f64));
    let time = time.transpose().map_err(|error| PyValueError::new_err(format!("max_time: {error}")))?;
    if let Some(time) = time {
        shared = shared.time(time.max(Duration::from_nanos(1)));
    }
    if let Some(epochs) = options.epochs {
        shared = shared.generations(epochs);
    }
    let latest: Mutex<Option<(usize, LearnProgress)>> = Mutex::new(None);
    let latest = || latest.lock().unwrap_or_else(PoisonError::into_inner);
    let mut failure = None;
    let work = |interrupt: &pool::Interrupt| {
        let fit = |(index, data): (usize, &Data)| {
            let learner = shared.clone().interrupt(interrupt.flag());
            let learner = match (&failure, &options.checkpoint) {
                (Some(_), _) => learner.device(Device::Cpu).generations(1),
                (None, Some(checkpoint)) => learner.checkpoint(checkpoint.get(index)),
                (None, None) => learner,
            };
            let observer = |progress| {
                *latest() = Some((index, progress));
                interrupt.flow()
            };
            let learned = match data {
                Data::Table(table) => {
                    let table = table.get();
                    let learner = table
                        .weights
                        .iter()
                        .fold(learner.target(&table.target).task(table.task()), Learner::weights);
                    learner.run_with(&table.rows, observer)
                }
                Data::Signals(signals) => learner.run_signals_with(&signals.get().0, observer),
            };
            let Learned { model, stop, notes, .. } = match learned {
                Err(ref error @ Error::TrainingFailed { ref best, .. }) => {
                    failure = Some(Error::Device(format!("{error}; the best so far is kept")));
                    Learned::clone(best)
                }
                other => other?,
            };
            Ok((BlackBox(model), stop.name(), notes))
        };
        tables.iter().enumerate().map(fit).collect::<Result<Vec<LearnedTarget>, Error>>()
    };
    let tick = |py: Python<'_>| {
        let Some((index, LearnProgress { generations, share, score, .. })) = *latest() else { return Ok(()) };
        let share = (index as f64 + share) / tables.len() as f64;
        show.call1(py, (share, format!("epoch {generations}, score {score:.6}"))).map(drop)
    };
    let (found, raised) = pool::run_keeping(py, options.n_jobs, work, tick)?;
    Ok((found, failure.map(to_python).or(raised)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<BlackBox>()?;
    module.add_class::<Signals>()?;
    module.add_class::<index::Index>()?;
    module.add_class::<policy::Policy>()?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
