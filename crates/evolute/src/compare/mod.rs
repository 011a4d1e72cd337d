//! Compares every kind of model by k-fold cross-validation, on the same folds.
//!
//! [`folds`] splits the rows: by class, by group or in order. [`cross_validation`] then goes through the folds and shares
//! out the time, and [`candidate`] fits one kind of model to one fold. Only folds that every model has finished
//! count, so the scores can be compared.

mod candidate;
mod cross_validation;
mod folds;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::{Halt, Rng};

use crate::data::selection::Selection;
use crate::data::target;
use crate::error::list;
use crate::options::{Options, setters};
use crate::priors::MOST_CLASSES;
use crate::run::limits::Limits;
use crate::{Device, Error, Table};
use candidate::Candidate;
use cross_validation::CrossValidation;
use folds::Folds;

/// The cells of a table that every model can be fitted to for each second that there is, and the rows that are
/// used however many cells they have.
const CELLS_A_SECOND: f64 = 1.5e6;
const LEAST_ROWS: usize = 1000;
const DEFAULT_TIME: Duration = Duration::from_secs(30);

/// The options of a comparison. Those that it shares with [`Search`](crate::Search) mean the same.
///
/// The limit on time is for the whole comparison, and the searches and networks get equal shares of it. That on
/// generations is for each search for formulas. The seed also decides the folds.
#[derive(Clone, Debug)]
#[must_use = "a comparison does nothing until it is run"]
pub struct Compare {
    options: Options,
    models: Option<String>,
    folds: usize,
    device: Device,
    interrupt: Option<Arc<AtomicBool>>,
}

/// The result of a comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Each kind of model.
    pub models: Vec<Contender>,
    /// The header of the column that they predict.
    pub target: String,
    /// These are the target's labels. A regression has none.
    pub classes: Vec<String>,
    /// The rows that were kept, or a sample of them if the time would not do for all.
    pub rows: usize,
    /// The folds that they were split into. After an interruption or with too little time, fewer have scores.
    pub folds: usize,
    /// The column whose groups were held out whole, if there was one.
    pub groups: Option<String>,
    /// The column in whose order each fold came after the rows that were fitted, if there was one.
    pub order: Option<String>,
    /// What the user should be told.
    pub notes: Vec<String>,
}

/// How one kind of model did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contender {
    /// The name is `linear`, `tree`, `linear-gp`, `mlp` or `knn`.
    pub name: &'static str,
    /// Each held-out fold has a score: the weighted accuracy if there are classes, and otherwise 1 minus the
    /// mean squared error over the variance of the whole target.
    pub scores: Vec<f64>,
    /// The median over the folds: of a formula's nodes, or else of the numbers that the model holds.
    pub size: usize,
    /// The mean time to fit a fold and predict its held-out rows.
    pub time: Duration,
    /// The model was fitted on this device.
    pub device: String,
}

/// Where a running comparison stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CompareProgress {
    /// The fold, from 0.
    pub fold: usize,
    /// The number of folds.
    pub folds: usize,
    /// The name of the model that is being fitted.
    pub model: &'static str,
    /// The share of the fits that are done.
    pub share: f64,
}

impl Contender {
    /// Returns the mean of the scores.
    pub fn score(&self) -> f64 {
        self.scores.iter().sum::<f64>() / self.scores.len() as f64
    }

    /// Returns the standard deviation of the scores, which is 0 if there is only one.
    pub fn spread(&self) -> f64 {
        let mean = self.score();
        let freedom = (self.scores.len() - 1).max(1) as f64;
        (self.scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / freedom).sqrt()
    }
}

impl Comparison {
    /// Returns what a score is: `R2` or `accuracy`.
    pub fn measure(&self) -> &'static str {
        if self.classes.is_empty() { "R2" } else { "accuracy" }
    }

    /// Returns a sentence on how the folds were made, which says what new rows the scores hold for.
    pub fn assumption(&self) -> String {
        match (&self.groups, &self.order) {
            (Some(groups), _) => format!("Each fold holds whole groups of {}.", list([&**groups])),
            (_, Some(order)) => {
                format!("Each fold is predicted from the rows before it in {}.", list([&**order]))
            }
            _ => "The scores assume independent rows, but for copies, which share a fold.".to_owned(),
        }
    }
}

impl Default for Compare {
    fn default() -> Self {
        Self {
            options: Options::default(),
            models: None,
            folds: 5,
            device: Device::default(),
            interrupt: None,
        }
    }
}

impl Compare {
    /// Makes a comparison of all models on 5 folds, which takes about 30 seconds at most.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(Compare);

    /// Sets the models to compare, between commas: `"linear,tree,linear-gp,mlp,knn"` by default.
    pub fn models(mut self, list: impl Into<String>) -> Self {
        self.models = Some(list.into());
        self
    }

    /// Sets the number of parts into which the rows are split.
    pub fn folds(mut self, count: usize) -> Self {
        self.folds = count;
        self
    }

    /// Sets where all but the linear model run.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Ends the comparison with the folds that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// Runs the comparison.
    pub fn run(&self, table: &Table) -> Result<Comparison, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the comparison, and calls `observer` often. If that breaks, the result has the folds that
    /// every model had finished, or else the first with its fits cut short.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(CompareProgress) -> ControlFlow<()>,
    ) -> Result<Comparison, Error> {
        let mut candidates = Candidate::list(self.models.as_deref())?;
        let mut notes = Vec::new();
        let mut limits = Limits::of(&self.options);
        if limits.time.is_none() && limits.generations.is_none() {
            limits.time = Some(DEFAULT_TIME);
        }
        let deadline = limits.budget(Instant::now())?.deadline;
        let halt = Halt::new(deadline, self.interrupt.clone());
        let selection = target::select(table, &self.options, &mut notes)?;
        let selection = self.affordable(selection, limits.time, &mut notes);
        let rows = selection.rows();
        let folds = Folds::new(&selection, self.folds, self.options.seed(), &mut notes)?;
        let classes = selection.classes.clone();
        let is_formula =
            |candidate: &Candidate| matches!(candidate, Candidate::Of(kind) if !kind.is_black_box());
        if classes.len() > MOST_CLASSES && candidates.iter().any(is_formula) {
            let target = selection.target;
            let count = classes.len();
            let fault = format!("`{target}` has {count} classes, and a formula can have {MOST_CLASSES}");
            if self.models.is_some() {
                return Err(Error::Option(format!("{fault}: choose among linear, mlp and knn")));
            }
            candidates.retain(|candidate| !is_formula(candidate));
            notes.push(format!("left out tree and linear-gp: {fault}"));
        }
        let validation = CrossValidation {
            compare: self,
            table,
            selection: &selection,
            folds: &folds,
            candidates: &candidates,
            deadline,
            halt,
        };
        let models = validation.run(&mut notes, &mut observer)?;
        Ok(Comparison {
            models,
            target: selection.target.to_owned(),
            classes,
            rows,
            folds: folds.count,
            groups: self.options.groups.clone(),
            order: self.options.order.clone(),
            notes,
        })
    }

    /// Returns the `selection`, or as many of its rows as there is `time` for.
    fn affordable<'t>(
        &self,
        selection: Selection<'t>,
        time: Option<Duration>,
        notes: &mut Vec<String>,
    ) -> Selection<'t> {
        // Each class is a column of predictions, as each input is one of the table.
        let rows = selection.rows();
        let width = selection.inputs.len() + selection.classes.len();
        let Some(time) = time else { return selection };
        let most = ((CELLS_A_SECOND * (time.as_secs_f64() + 0.5) / width as f64) as usize).max(LEAST_ROWS);
        if rows <= most {
            return selection;
        }
        let needed = ((rows * width) as f64 / CELLS_A_SECOND).ceil();
        notes.push(format!(
            "compared the models on a random {most} of the {rows} rows; all need a time of {needed} s"
        ));
        let mut sample = Rng::stream(self.options.seed(), &[2]).sample(rows, most);
        sample.sort_unstable();
        selection.subset(&sample)
    }
}
