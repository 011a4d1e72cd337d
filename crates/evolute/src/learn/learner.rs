//! From a table to a black box.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::Halt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::chosen_signals::{ChosenSignals, signals_in};
use super::quality::{self, Quality};
use super::training::RunContext;
use super::{cnn, knn, mlp};
use crate::data::selection::Selection;
use crate::data::target;
use crate::error::list;
use crate::model::{Estimator, Schema};
use crate::options::{Options, setters};
use crate::run::checkpoint::{CheckpointWriter, Identity, with_stored_columns};
use crate::run::limits::Limits;
use crate::{
    BlackBox, Checkpoint, Cnn, Device, Error, Kind, Learned, Learning, Method, Signals, Stop, Table,
};

/// This is what the checkpoint of a convolutional network says that it is of.
const CONVOLUTIONAL: &str = "the training of a convolutional network";

/// The options of fitting a network or neighbours. Those that it shares with [`Search`](crate::Search)
/// mean the same. The limit on time holds for a network's training, or for the choice of the number of neighbours.
///
/// ```
/// use evolute::{Device, Learner, Mlp, Table};
///
/// let angle: Vec<f64> = (0..200).map(|step| f64::from(step) / 40.0).collect();
/// let height = angle.iter().map(|angle| angle.sin()).collect();
/// let table = Table::from_columns([("angle", angle), ("height", height)])?;
/// let mut network = Mlp::default();
/// network.hidden = vec![32, 32];
/// let model = Learner::new(network).run(&table)?.model;
/// assert!((model.evaluate(&[1.0], Device::Cpu)?.values[0] - 1_f64.sin()).abs() < 0.05);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a learner does nothing until it is run"]
pub struct Learner {
    method: Method,
    options: Options,
    device: Device,
    checkpoint: Option<Checkpoint>,
    interrupt: Option<Arc<AtomicBool>>,
    /// The halt of a larger job, if there is one, decides when steps are cut short.
    outer: Option<Halt>,
}

/// Where the training of a network stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LearnProgress {
    /// This many epochs have finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The best epoch's R2, or its accuracy if there are classes, on the held-out rows.
    pub score: f64,
}

/// What a method makes of the rows. The fields are as in [`Learning`].
pub(super) struct MethodResult {
    pub estimator: Estimator,
    pub training: Quality,
    /// A loss and an accuracy.
    pub expected: Option<(f64, f64)>,
    pub held_out_rows: usize,
    pub refitted: bool,
    pub chosen: u64,
    pub history: Vec<(u64, f64)>,
    pub generations: u64,
    pub device: String,
    pub stop: Stop,
    /// The time of the runs that it resumed.
    pub earlier: Duration,
    pub notes: Vec<String>,
    /// What a device said that failed in mid-run.
    pub failure: Option<String>,
    pub halt: Halt,
}

/// What a model was fitted to. The other fields are as in [`Learning`].
struct Subject {
    schema: Schema,
    rows: usize,
    baseline: f64,
    weights: Option<String>,
}

impl Learner {
    /// Makes a learner that predicts the last column from all the others that suit, in at most 10 seconds.
    /// `method` is an [`Mlp`](crate::Mlp), a [`Knn`](crate::Knn), or a [`Cnn`], which takes up to 150.
    pub fn new(method: impl Into<Method>) -> Self {
        Self {
            method: method.into(),
            options: Options::default(),
            device: Device::default(),
            checkpoint: None,
            interrupt: None,
            outer: None,
        }
    }

    setters!(Learner);

    /// Sets where a network is trained, or neighbours are sought.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Keeps a network's training in a file, from which it can go on.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.checkpoint = Some(checkpoint);
        self
    }

    /// Ends the fit with the best that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// Makes it a part of a larger job.
    pub(crate) fn within(mut self, outer: Halt) -> Self {
        self.outer = Some(outer);
        self
    }

    /// Fits the model.
    pub fn run(&self, table: &Table) -> Result<Learned, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Fits the model, and calls `observer` after each epoch of a network. If that breaks, training
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(LearnProgress) -> ControlFlow<()>,
    ) -> Result<Learned, Error> {
        let began = Instant::now();
        let mut notes = Vec::new();
        let options = Options {
            model: Some(self.method.kind()),
            ..with_stored_columns(&self.options, self.checkpoint.as_ref())
        };
        let selection = target::select(table, &options, &mut notes)?;
        self.run_on(selection, table, began, notes, &mut observer)
    }

    /// Fits the model to rows of `table` that were chosen since the run `began`.
    pub(crate) fn run_on(
        &self,
        selection: Selection<'_>,
        table: &Table,
        began: Instant,
        mut notes: Vec<String>,
        observer: &mut dyn FnMut(LearnProgress) -> ControlFlow<()>,
    ) -> Result<Learned, Error> {
        let classes = selection.classes.len();
        let halt = |limits, started, spent| self.halt(limits, started, spent);
        let mut particulars = None;
        let fitted = match &self.method {
            Method::Mlp(options) => {
                let identity =
                    || self.identity("the training of a network", options, &selection).with_table(table);
                let context = self.context(identity, began, &halt, observer, &mut notes)?;
                selection.with_observations(|data| mlp::fit(options, data, classes, context))?
            }
            Method::Cnn(options) => {
                let signals = signals_in(options, &selection, table)?;
                if let (true, [first, .., last]) = (table.is_from_file(), &selection.inputs[..]) {
                    let [first, last, target] =
                        [&*first.column, &last.column, selection.target].map(|name| list([name]));
                    let count = selection.inputs.len();
                    notes.push(format!("took the {count} columns from {first} to {last} as one example, to predict {target} (--ignore and --target override this)"));
                }
                let identity = || self.identity(CONVOLUTIONAL, options, &selection).with_table(table);
                let context = self.context(identity, began, &halt, observer, &mut notes)?;
                let rows = Vec::from_iter(0..signals.count());
                let (fitted, mut own) = selection
                    .with_observations(|data| cnn::fit(options, &signals, &rows, data, classes, context))?;
                own.held_out.iter_mut().for_each(|row| *row = selection.table_row(*row));
                particulars = Some(own);
                fitted
            }
            Method::Knn(_) if self.checkpoint.is_some() => {
                return Err(Error::Option(
                    "neighbours need no training, so they have no checkpoint".to_owned(),
                ));
            }
            Method::Knn(options) => {
                let limits = Limits::of(&self.options);
                let halt = halt(limits, began, Duration::ZERO).until(limits.budget(began)?.deadline);
                let place = |row| table.place(selection.table_row(row), selection.inputs[0].position);
                selection.with_observations(|data| {
                    knn::check_directions(options.metric, data.columns, place)?;
                    knn::fit(options, data, classes, self.options.seed(), self.device, &halt)
                })?
            }
        };
        let subject = Subject {
            rows: selection.rows(),
            baseline: selection.with_observations(|data| quality::constant(data, classes).1),
            weights: selection.weights.map(str::to_owned),
            schema: Schema {
                kind: self.method.kind(),
                target: selection.target.to_owned(),
                classes: selection.classes,
                inputs: selection.inputs,
            },
        };
        self.learned(subject, fitted, particulars, began, notes)
    }

    /// Fits a convolutional network to `signals` that have labels or targets.
    pub fn run_signals(&self, signals: &Signals) -> Result<Learned, Error> {
        self.run_signals_with(signals, |_| ControlFlow::Continue(()))
    }

    /// Does the same, and calls `observer` several times a second, as [`Learner::run_with`] does.
    pub fn run_signals_with(
        &self,
        signals: &Signals,
        mut observer: impl FnMut(LearnProgress) -> ControlFlow<()>,
    ) -> Result<Learned, Error> {
        let began = Instant::now();
        let Method::Cnn(options) = &self.method else {
            return Err(Error::Option(format!(
                "only a convolutional network learns from signals and images, and the model is {}",
                self.method.kind()
            )));
        };
        let mut notes = Vec::new();
        let chosen = ChosenSignals::new(signals, &self.options, &mut notes)?;
        let identity = || {
            #[derive(Serialize)]
            struct All<'a> {
                #[serde(flatten)]
                network: &'a Cnn,
                seed: u64,
                data: String,
            }
            Identity::new(
                CONVOLUTIONAL,
                &All { network: options, seed: self.options.seed(), data: chosen.checksum(signals) },
            )
        };
        let halt = |limits, started, spent| self.halt(limits, started, spent);
        let context = self.context(identity, began, &halt, &mut observer, &mut notes)?;
        let (data, classes) = (chosen.observations(), chosen.target.classes.len());
        let (fitted, particulars) = cnn::fit(options, signals, &chosen.rows, data, classes, context)?;
        let subject = Subject {
            rows: chosen.rows.len(),
            baseline: quality::constant(data, classes).1,
            weights: signals.weights.is_some().then(|| "sample_weight".to_owned()),
            schema: Schema {
                kind: Kind::Cnn,
                target: chosen.target.name,
                classes: chosen.target.classes,
                inputs: Vec::new(),
            },
        };
        self.learned(subject, fitted, Some(particulars), began, notes)
    }

    fn halt(&self, limits: Limits, started: Instant, spent: Duration) -> Halt {
        self.outer.clone().unwrap_or_else(|| limits.halt(started, spent, self.interrupt.clone()))
    }

    /// Opens the checkpoint of a network's training, if there is one.
    fn context<'a, State: DeserializeOwned>(
        &self,
        identity: impl FnOnce() -> Identity,
        started: Instant,
        halt: &'a dyn Fn(Limits, Instant, Duration) -> Halt,
        observer: &'a mut dyn FnMut(LearnProgress) -> ControlFlow<()>,
        notes: &mut Vec<String>,
    ) -> Result<RunContext<'a, State>, Error> {
        let (writer, stored) = CheckpointWriter::open(self.checkpoint.as_ref(), identity, notes)?;
        let (seed, limits) = (self.options.seed(), Limits::of(&self.options));
        Ok(RunContext { seed, device: self.device, limits, started, halt, writer, stored, observer })
    }

    fn learned(
        &self,
        Subject { schema, rows, baseline, weights }: Subject,
        fitted: MethodResult,
        particulars: Option<cnn::Particulars>,
        began: Instant,
        mut notes: Vec<String>,
    ) -> Result<Learned, Error> {
        let finite = |value: f64| value.is_finite().then_some(value);
        let score = |(loss, accuracy)| finite(quality::score(loss, accuracy, schema.classes.len(), baseline));
        let training = Learning {
            method: particulars.as_ref().map_or_else(|| self.method.clone(), |own| own.method.clone().into()),
            rows,
            baseline,
            loss: finite(fitted.training.loss),
            score: score((fitted.training.loss, fitted.training.accuracy)),
            expected_loss: fitted.expected.and_then(|(loss, _)| finite(loss)),
            expected_score: fitted.expected.and_then(score),
            held_out_rows: fitted.held_out_rows,
            refitted: fitted.refitted,
            chosen: fitted.chosen,
            history: fitted.history,
            seed: self.options.seed(),
            generations: fitted.generations,
            paced: particulars.as_ref().is_some_and(|own| own.paced),
            shift: particulars.as_ref().map(|own| own.shift),
            device: fitted.device,
            weights,
            balanced: self.options.balanced,
            columns: self.options.columns.clone(),
            ignore: self.options.ignore.clone(),
        };
        notes.extend(fitted.notes);
        let learned = Learned {
            model: BlackBox { schema: Arc::new(schema), estimator: Arc::new(fitted.estimator), training },
            stop: fitted.stop,
            elapsed: fitted.earlier + began.elapsed(),
            notes,
            held_out: particulars.map(|own| own.held_out).unwrap_or_default(),
            halt: fitted.halt,
        };
        match fitted.failure {
            Some(message) => Err(Error::TrainingFailed { message, best: Box::new(learned) }),
            None => Ok(learned),
        }
    }

    /// Returns what a checkpoint must share with this run for it to go on from there.
    fn identity<T: Serialize>(&self, kind: &str, network: &T, selection: &Selection<'_>) -> Identity {
        #[derive(Serialize)]
        struct Both<'a, T> {
            #[serde(flatten)]
            options: Options,
            #[serde(flatten)]
            network: &'a T,
        }
        let options = target::with_defaults(&self.options, selection);
        Identity::new(kind, &Both { options, network }).leaving_out(&selection.doubtful, &selection.errors)
    }
}
