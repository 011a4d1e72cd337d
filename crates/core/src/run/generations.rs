//! The one run loop. It owns budgets, interruption, progress and the reason for stopping.
//!
//! It stops only between generations, and a search never sees the clock. So a run that was stopped
//! by time is repeated exactly by giving its generation count as the budget. Between generations
//! a search is plain data, which the observer can store and [`resume`] can go on from.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crate::BackendError;

/// A search advances a generation at a time.
pub trait Search {
    /// Makes, evaluates and absorbs one generation.
    fn step(&mut self) -> Result<(), BackendError>;

    /// Says whether there is nothing left to gain.
    fn solved(&self) -> bool;

    /// Says why the search is over, once [`Search::solved`] says that it is.
    fn reason(&self) -> Stop {
        Stop::Exact
    }
}

/// A budget says when to stop. The first limit reached ends the run, but never before one generation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Budget {
    /// No generation starts after this moment.
    pub deadline: Option<Instant>,
    /// At most this many generations are run.
    pub generations: Option<u64>,
}

/// This says why a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stop {
    /// The time ran out.
    Time,
    /// The generations ran out.
    Generations,
    /// The observer asked for it.
    Interrupted,
    /// The search found an exact answer.
    Exact,
    /// The evaluations ran out.
    Evaluations,
    /// The search reached the value that it was asked for.
    Target,
    /// Restarts kept ending at the same answer.
    Converged,
    /// The loss of a network grew without bound.
    Diverged,
    /// Restarts agreed, but at a point that is no optimum.
    Stalled,
}

impl Stop {
    /// Returns the word for it in JSON.
    pub const fn name(self) -> &'static str {
        match self {
            Stop::Time => "time",
            Stop::Generations => "generations",
            Stop::Interrupted => "interrupted",
            Stop::Exact => "exact",
            Stop::Evaluations => "evaluations",
            Stop::Target => "target",
            Stop::Converged => "converged",
            Stop::Diverged => "diverged",
            Stop::Stalled => "stalled",
        }
    }
}

/// Progress says how far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// This many generations have finished.
    pub generations: u64,
    /// This much time has passed since the first began.
    pub elapsed: Duration,
}

/// An outcome says how a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outcome {
    /// The run ended for this reason.
    pub stop: Stop,
    /// The run had come this far.
    pub progress: Progress,
}

/// Runs `search`. After each generation `observer` sees it, and may break off the run.
pub fn run<S: Search>(
    search: &mut S,
    budget: Budget,
    observer: impl FnMut(&S, Progress) -> ControlFlow<()>,
) -> Result<Outcome, BackendError> {
    resume(search, Progress::default(), budget, observer)
}

/// Runs a search that has come as far as `from` already. Its generations count toward the budget,
/// so one that had ended does not step again.
pub fn resume<S: Search>(
    search: &mut S,
    from: Progress,
    budget: Budget,
    mut observer: impl FnMut(&S, Progress) -> ControlFlow<()>,
) -> Result<Outcome, BackendError> {
    let start = Instant::now();
    let mut progress = from;
    let mut interrupted = false;
    loop {
        if progress.generations > 0 {
            let stop = if search.solved() {
                Some(search.reason())
            } else if interrupted {
                Some(Stop::Interrupted)
            } else if budget.generations.is_some_and(|most| progress.generations >= most) {
                Some(Stop::Generations)
            } else if budget.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                Some(Stop::Time)
            } else {
                None
            };
            if let Some(stop) = stop {
                return Ok(Outcome { stop, progress });
            }
        }
        search.step()?;
        progress =
            Progress { generations: progress.generations + 1, elapsed: from.elapsed + start.elapsed() };
        interrupted = observer(search, progress).is_break();
    }
}
