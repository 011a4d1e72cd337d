//! Cross-validates every kind of model on the same folds.

mod entrant;
mod folds;
mod report;

use std::cell::Cell;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::Data;

use super::quality::{self, Quality};
use crate::aim::{Aim, aim_options};
use crate::knowledge::MOST_CLASSES;
use crate::limits::Limits;
use crate::{Device, Error, Table};
use entrant::{Entrant, Terms};
use folds::Fold;

const DEFAULT_TIME: Duration = Duration::from_secs(30);

/// The options of a comparison. Those that it shares with [`Search`](crate::Search) mean the same.
#[derive(Clone, Debug)]
#[must_use = "a comparison does nothing until it is run"]
pub struct Compare {
    aim: Aim,
    models: Option<String>,
    folds: usize,
    limits: Limits,
    seed: u64,
    device: Device,
}

/// The result of a comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Each kind of model.
    pub models: Vec<Contender>,
    /// The header of the column that they predict.
    pub target: String,
    /// Its labels. A regression has none.
    pub classes: Vec<String>,
    /// The rows that were kept.
    pub rows: usize,
    /// The folds that they were split into. After an interruption, fewer have scores.
    pub folds: usize,
    /// What the user should be told.
    pub notes: Vec<String>,
}

/// How one kind of model did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contender {
    /// `linear`, `tree`, `linear-gp`, `mlp` or `knn`.
    pub name: &'static str,
    /// On each held-out fold: the weighted accuracy if there are classes, and otherwise 1 minus the mean
    /// squared error over the variance of the whole target.
    pub scores: Vec<f64>,
    /// The median over the folds: of a formula's nodes, or else of the numbers that the model holds.
    pub size: usize,
    /// The mean time to fit a fold and predict its held-out rows.
    pub time: Duration,
    /// Where it ran.
    pub device: String,
}

/// Where a running comparison stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CompareProgress {
    /// The fold, from 0.
    pub fold: usize,
    /// The name of the model that is being fitted.
    pub model: &'static str,
    /// The share of the fits that are done.
    pub share: f64,
}

impl Contender {
    /// The mean of the scores.
    pub fn score(&self) -> f64 {
        self.scores.iter().sum::<f64>() / self.scores.len() as f64
    }

    /// Their standard deviation, which is 0 if there is only one.
    pub fn spread(&self) -> f64 {
        let (mean, freedom) = (self.score(), (self.scores.len() - 1).max(1) as f64);
        (self.scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / freedom).sqrt()
    }
}

impl Comparison {
    /// What a score is: `R2` or `accuracy`.
    pub fn measure(&self) -> &'static str {
        if self.classes.is_empty() { "R2" } else { "accuracy" }
    }
}

impl Default for Compare {
    fn default() -> Self {
        let (aim, limits, device) = Default::default();
        Self { aim, models: None, folds: 5, limits, seed: 0, device }
    }
}

impl Compare {
    /// Of all models, on 5 folds, in about 30 seconds at most.
    pub fn new() -> Self {
        Self::default()
    }

    aim_options!(aim);

    /// The models to compare, between commas: `"linear,tree,linear-gp,mlp,knn"` by default.
    pub fn models(mut self, list: impl Into<String>) -> Self {
        self.models = Some(list.into());
        self
    }

    /// The number of parts into which the rows are split.
    pub fn folds(mut self, count: usize) -> Self {
        self.folds = count;
        self
    }

    /// The time for all the searches and networks, each of which gets an equal share.
    pub fn time(mut self, limit: Duration) -> Self {
        self.limits.time = Some(limit);
        self
    }

    /// Stops each search for formulas after this many generations, and lifts the default limit on time.
    pub fn generations(mut self, count: u64) -> Self {
        self.limits.generations = Some(count);
        self
    }

    /// The source of the folds, and of every other random choice: 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Where all but the linear model run.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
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
        let (mut entrants, mut notes) = (Entrant::list(self.models.as_deref())?, Vec::new());
        self.limits.budget(Instant::now())?;
        let selection = self.aim.select(table, &mut notes)?;
        let (rows, folds, classes) = (selection.rows(), self.folds, selection.classes.clone());
        let is_formula = |entrant: &Entrant| matches!(entrant, Entrant::Of(kind) if !kind.is_black_box());
        if classes.len() > MOST_CLASSES && entrants.iter().any(is_formula) {
            let (target, count) = (selection.target, classes.len());
            let fault = format!("`{target}` has {count} classes, and a formula can have {MOST_CLASSES}");
            if self.models.is_some() {
                return Err(Error::Option(format!("{fault}: choose among linear, mlp and knn")));
            }
            entrants.retain(|entrant| !is_formula(entrant));
            notes.push(format!("left out tree and linear-gp: {fault}"));
        }
        let models = selection
            .with_data(|data| self.validate(data, &classes, &entrants, &mut notes, &mut observer))?;
        Ok(Comparison { models, target: selection.target.to_owned(), classes, rows, folds, notes })
    }

    fn validate(
        &self,
        data: Data<'_>,
        classes: &[String],
        entrants: &[Entrant],
        notes: &mut Vec<String>,
        observer: &mut dyn FnMut(CompareProgress) -> ControlFlow<()>,
    ) -> Result<Vec<Contender>, Error> {
        let places = folds::deal(data, classes, self.folds, self.seed)?;
        let timed = self.folds * entrants.iter().filter(|entrant| entrant.is_timed()).count().max(1);
        let time = self.limits.time.or(self.limits.generations.is_none().then_some(DEFAULT_TIME));
        let time = time.map(|time| time.div_f64(timed as f64).max(Duration::from_nanos(1)));
        let terms = Terms { limits: Limits { time, ..self.limits }, seed: self.seed, device: self.device };
        let (baseline, interrupted) = (quality::constant(data, classes.len()).1, Cell::new(false));

        let mut finished = Vec::new();
        'folds: for number in 0..self.folds {
            let (fold, mut results) = (Fold::new(data, classes.len(), &places, number)?, Vec::new());
            for (index, entrant) in entrants.iter().enumerate() {
                let share = (number * entrants.len() + index) as f64 / (self.folds * entrants.len()) as f64;
                let mut watch = || {
                    let flow = observer(CompareProgress { fold: number, model: entrant.name(), share });
                    interrupted.set(interrupted.get() || flow.is_break());
                    if interrupted.get() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
                };
                let (_, began) = (watch(), Instant::now());
                let entry = entrant.enter(&fold, terms, &mut watch)?;
                if interrupted.get() && number > 0 {
                    break 'folds;
                }
                let time = began.elapsed();
                let Quality { loss, accuracy, .. } = Quality::of(data, &fold.held_out, &entry.outputs);
                notes.extend(
                    entry
                        .notes
                        .iter()
                        .map(|note| format!("{} in fold {}: {note}", entrant.name(), number + 1)),
                );
                results.push((quality::score(loss, accuracy, classes.len(), baseline), time, entry));
            }
            finished.push(results);
            if interrupted.get() {
                notes.push("the first fold was interrupted, so its scores are of unfinished fits".to_owned());
                break;
            }
        }
        if finished.len() < self.folds {
            notes.push(format!(
                "interrupted: the scores are of {} of the {} folds",
                finished.len(),
                self.folds
            ));
        }

        let contender = |(index, entrant): (usize, &Entrant)| {
            let results = || finished.iter().map(|results| &results[index]);
            let late = results().filter(|(.., entry)| entry.cut_short).count();
            notes.extend((late > 0).then(|| {
                format!("{} ran out of time in {late} of the folds, and may gain from more", entrant.name())
            }));
            let mut sizes: Vec<usize> = results().map(|(.., entry)| entry.size).collect();
            sizes.sort_unstable();
            Contender {
                name: entrant.name(),
                scores: results().map(|(score, ..)| *score).collect(),
                size: sizes[sizes.len() / 2],
                time: results().map(|(_, time, _)| *time).sum::<Duration>().div_f64(sizes.len() as f64),
                device: finished[0][index].2.device.clone(),
            }
        };
        Ok(entrants.iter().enumerate().map(contender).collect())
    }
}
