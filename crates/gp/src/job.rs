//! What regression and classification share: the rows set aside, the run of the searches, and the result.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Budget, Data, Expr, Outcome, Progress, Rng, Search, Stop, run};
use rayon::prelude::*;

use crate::problem::Problem;
use crate::rows::witnesses;
use crate::search::{Evolution, State};
use crate::{Host, Settings};

/// The most rows on which formulas are finished, unless the search saw more. Beyond, a constant
/// gains no digit that matters.
const FINISH_ROWS: usize = 20_000;
/// The most rows that the search sees on a CPU.
pub(crate) const SEARCH_ROWS: usize = 4096;
/// With fewer rows, a tenth of them would say too little of the error, and be missed too much.
const ROWS_TO_HOLD_OUT: usize = 80;
/// About the number of children that a CPU's generation fits.
const CHILDREN: usize = 256;

/// All that a search needs besides its rows.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What it may use.
    pub settings: &'a Settings,
    /// When it stops.
    pub budget: Budget,
    /// Fits and scores the children.
    pub device: &'a dyn Backend,
    /// Breeds them, and does all that must be in float64.
    pub cpu: &'a dyn Host,
    /// Whether `device` is another processor than `cpu`, so that both can work at once.
    pub overlap: bool,
    /// The parts of each formula to start from, over the table's columns.
    pub start: &'a [Vec<Expr>],
}

/// A member of the front.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    /// Over the table's columns: the prediction, the log odds of the second of two classes, or a
    /// score for each class.
    pub parts: Vec<Expr>,
    /// Its weighted mean loss on every row.
    pub loss: f64,
    /// The weighted share of the rows that it classifies rightly.
    pub accuracy: Option<f64>,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// In order of size, each with a lower loss than all before it.
    pub front: Vec<Solution>,
    /// Which member of the front to use.
    pub recommended: usize,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The loss to expect of the recommended member on new rows.
    pub expected_loss: f64,
    /// The rows that the search never saw, on which that was checked with constants fitted to the
    /// others. With none, it is only from leaving out each row in turn, which is optimistic.
    pub held_out: usize,
    /// A short formula that rivals the recommended one, but has a pole between rows.
    pub singular: Option<Solution>,
    /// How the search went.
    pub effort: Effort,
    /// The time in each stage. Stages that run at once each count in full.
    pub profile: Vec<(&'static str, Duration)>,
}

/// How a search went.
#[derive(Clone, Debug, PartialEq)]
pub struct Effort {
    /// How it ended.
    pub outcome: Outcome,
    /// How many different formulas had their constants fitted.
    pub fitted: u64,
    /// The device's failure, if that is what interrupted it.
    pub failure: Option<BackendError>,
}

/// Where a running search stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// Generations and time.
    pub progress: Progress,
    /// The lowest loss so far on the search's rows, as a share of a constant's.
    pub unexplained: f64,
    /// How many different formulas have had their constants fitted.
    pub fitted: u64,
}

/// Is called after each generation, and may end the search.
pub type Observer<'a> = &'a mut dyn FnMut(Status) -> ControlFlow<()>;

/// Rows of the table.
pub(crate) struct Split {
    /// Those for the search, in random order.
    pub searched: Vec<usize>,
    /// Those for fitting, which include the search's.
    pub training: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Split {
    /// Gives the search a row that it may not have.
    pub fn insist(&mut self, row: usize) {
        self.searched.push(row);
        self.held_out.retain(|other| *other != row);
        self.training.extend((!self.training.contains(&row)).then_some(row));
    }

    /// The training rows, and then those held out.
    pub fn sample(&self) -> Vec<usize> {
        [&self.training[..], &self.held_out].concat()
    }
}

impl Job<'_> {
    /// The factor by which the population and the rows grow to fill the device.
    pub(crate) fn scale(&self) -> usize {
        self.device.width().div_ceil(CHILDREN).clamp(1, 32)
    }

    pub(crate) fn split(&self, data: Data<'_>) -> Split {
        let (count, most) = (data.target.len(), SEARCH_ROWS * self.scale());
        let sampled = count.min(FINISH_ROWS.max(most + most / 8));
        let mut training = Rng::stream(self.settings.seed, &[]).sample(count, sampled);
        let held_out = training.split_off(sampled - if count < ROWS_TO_HOLD_OUT { 0 } else { sampled / 10 });
        let mut split = Split { searched: training[..training.len().min(most)].to_vec(), training, held_out };
        witnesses(data, &split.searched, count > 2 * most).into_iter().for_each(|row| split.insist(row));
        split
    }

    /// Runs a search of each problem, in step, and keeps back time for a finish of so many
    /// core-seconds. A device that fails after the first generation interrupts them.
    pub(crate) fn evolve(
        &self,
        problems: &[Problem<'_>],
        finish: f64,
        observer: Observer<'_>,
    ) -> Result<(Vec<State>, Effort), BackendError> {
        let finish = Duration::from_secs_f64(finish / rayon::current_num_threads().min(8) as f64);
        let earlier = |end: Instant| end - finish.min(end.saturating_duration_since(Instant::now()) / 2);
        let budget = Budget { deadline: self.budget.deadline.map(earlier), ..self.budget };
        let mut searches = InStep(problems.iter().map(Evolution::new).collect());
        let mut progress = Progress { generations: 0, elapsed: Duration::ZERO };
        let baseline: f64 = problems.iter().map(|problem| problem.baseline).sum();
        let ended = if problems.is_empty() {
            Ok(Outcome { stop: Stop::Exact, progress })
        } else {
            run(&mut searches, budget, |searches, now| {
                progress = now;
                let loss: f64 = searches.0.iter().map(Evolution::lowest_loss).sum();
                observer(Status { progress, unexplained: loss / baseline, fitted: searches.fitted() })
            })
        };
        let (outcome, failure) = match ended {
            Ok(outcome) => (outcome, None),
            Err(error) if progress.generations == 0 => return Err(error),
            Err(error) => (Outcome { stop: Stop::Interrupted, progress }, Some(error)),
        };
        let effort = Effort { outcome, fitted: searches.fitted(), failure };
        Ok((searches.0.into_iter().map(|search| search.state).collect(), effort))
    }
}

struct InStep<'a>(Vec<Evolution<'a>>);

impl InStep<'_> {
    fn fitted(&self) -> u64 {
        self.0.iter().map(|search| search.state.fitted).sum()
    }
}

impl Search for InStep<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        self.0.par_iter_mut().with_max_len(1).filter(|search| !search.solved()).try_for_each(Search::step)
    }

    fn solved(&self) -> bool {
        self.0.iter().all(Search::solved)
    }
}
