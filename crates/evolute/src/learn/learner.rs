//! From a table to a black box.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::Halt;
use serde::Serialize;

use super::quality::{self, Quality};
use super::{knn, mlp};
use crate::data::selection::Selection;
use crate::data::target;
use crate::model::{Estimator, Schema};
use crate::options::{Options, setters};
use crate::run::checkpoint::{CheckpointWriter, Identity, with_stored_columns};
use crate::run::limits::Limits;
use crate::{BlackBox, Checkpoint, Device, Error, Learned, Learning, Method, Mlp, Stop, Table};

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

impl Learner {
    /// Makes a learner that predicts the last column from all the others that suit, in at most 10 seconds.
    /// `method` is an [`Mlp`] or a [`Knn`](crate::Knn).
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
        let options = with_stored_columns(&self.options, self.checkpoint.as_ref());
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
        let seed = self.options.seed();
        let device = self.device;
        let limits = Limits::of(&self.options);
        let halt = |limits: Limits, started, spent| {
            self.outer.clone().unwrap_or_else(|| limits.halt(started, spent, self.interrupt.clone()))
        };
        let classes = selection.classes.len();
        let fitted = match &self.method {
            Method::Mlp(options) => {
                let identity = || self.identity(options, &selection).with_table(table);
                let (writer, stored) =
                    CheckpointWriter::open(self.checkpoint.as_ref(), identity, &mut notes)?;
                let run = mlp::RunContext {
                    seed,
                    device,
                    limits,
                    started: began,
                    halt: &halt,
                    writer,
                    stored,
                    observer,
                };
                selection.with_observations(|data| mlp::fit(options, data, classes, run))?
            }
            Method::Knn(_) if self.checkpoint.is_some() => {
                return Err(Error::Option(
                    "neighbours need no training, so they have no checkpoint".to_owned(),
                ));
            }
            Method::Knn(options) => {
                let halt = halt(limits, began, Duration::ZERO).until(limits.budget(began)?.deadline);
                let place = |row| table.place(selection.table_row(row), selection.inputs[0].position);
                selection.with_observations(|data| {
                    knn::check_directions(options.metric, data.columns, place)?;
                    knn::fit(options, data, classes, seed, device, &halt)
                })?
            }
        };

        let baseline = selection.with_observations(|data| quality::constant(data, classes).1);
        let finite = |value: f64| value.is_finite().then_some(value);
        let score = |(loss, accuracy)| finite(quality::score(loss, accuracy, classes, baseline));
        let training = Learning {
            method: self.method.clone(),
            rows: selection.rows(),
            baseline,
            loss: finite(fitted.training.loss),
            score: score((fitted.training.loss, fitted.training.accuracy)),
            expected_loss: fitted.expected.and_then(|(loss, _)| finite(loss)),
            expected_score: fitted.expected.and_then(score),
            held_out_rows: fitted.held_out_rows,
            refitted: fitted.refitted,
            chosen: fitted.chosen,
            history: fitted.history,
            seed,
            generations: fitted.generations,
            device: fitted.device,
            weights: selection.weights.map(str::to_owned),
            balanced: self.options.balanced,
            columns: self.options.columns.clone(),
            ignore: self.options.ignore.clone(),
        };
        let Selection { target, classes, inputs, .. } = selection;
        let schema =
            Arc::new(Schema { kind: self.method.kind(), target: target.to_owned(), classes, inputs });
        notes.extend(fitted.notes);
        let model = BlackBox { schema, estimator: Arc::new(fitted.estimator), training };
        let learned = Learned {
            model,
            stop: fitted.stop,
            elapsed: fitted.earlier + began.elapsed(),
            notes,
            halt: fitted.halt,
        };
        match fitted.failure {
            Some(message) => Err(Error::TrainingFailed { message, best: Box::new(learned) }),
            None => Ok(learned),
        }
    }

    /// Returns what a checkpoint must share with this run for it to go on from there.
    fn identity(&self, network: &Mlp, selection: &Selection<'_>) -> Identity {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            options: Options,
            #[serde(flatten)]
            network: &'a Mlp,
        }
        let options = target::with_defaults(&self.options, selection);
        Identity::new("the training of a network", &Both { options, network })
            .leaving_out(&selection.doubtful, &selection.errors)
    }
}
