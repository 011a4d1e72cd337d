//! The result of an optimisation.

use std::path::PathBuf;
use std::time::Duration;

use evolute_core::{Digits, Stop, print_number};
use evolute_optimize::{Algorithm, LARGEST, Solution, TIE};

use super::Optimizer;
use super::optimizer::State;
use super::problem::Problem;

/// A variable without a bound that has come this far is running away.
const RUNAWAY: f64 = 1e100;
/// So is one that is this many steps from its start, if the objective was still doubling at the end.
const FAR_STEPS: f64 = 1e9;

/// The best that an optimisation found. If the objective was finite nowhere, its numbers are NaN.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minimum {
    /// The best point: the least violating one if none is feasible, and of a front the best compromise.
    pub x: Vec<f64>,
    /// The first objective at `x`.
    pub value: f64,
    /// Every objective at `x`.
    pub values: Vec<f64>,
    /// The sum of the amounts by which `x` breaks the constraints: 0 if it is feasible.
    pub violation: f64,
    /// With several objectives, the feasible points that no other beats in all of them.
    pub front: Vec<Solution>,
    /// Whether `x` is feasible, has a finite value and did not run away. It does not prove `x` global.
    pub success: bool,
    /// Why it is no success, or else why the search ended.
    pub message: String,
    /// Why the search ended, if it has.
    pub stop: Option<Stop>,
    /// The points evaluated.
    pub evaluations: u64,
    /// The batches in which they were evaluated.
    pub generations: u64,
    /// Evaluations, and the best feasible value of the first objective after them.
    pub history: Vec<(u64, f64)>,
    /// Where the formulas ran.
    pub device: String,
    /// What the user should be told.
    pub notes: Vec<String>,
    /// The time of the runs that this one resumed.
    pub earlier: Duration,
    pub(crate) problem: Problem,
    pub(crate) algorithm: Algorithm,
    pub(crate) seed: u64,
    pub(crate) maximize: bool,
    pub(crate) bounds: Vec<[f64; 2]>,
    /// This is the checkpoint or the history, which the notes may name.
    pub(crate) kept_in: Option<PathBuf>,
}

impl Minimum {
    pub(super) fn new(optimizer: &Optimizer, device: String, stop: Option<Stop>) -> Self {
        let State { problem, search, history, .. } = &optimizer.state;
        let settings = search.settings();
        let axes = search.space().axes();
        let evaluations = search.evaluations();
        let (x, values, violation) = match search.best() {
            Some(Solution { x, values, violation, .. }) => (x, values, violation),
            None => (vec![f64::NAN; axes.len()], vec![f64::NAN; settings.objectives], f64::NAN),
        };
        let open = |bound: f64| if bound.abs() == LARGEST { bound * f64::INFINITY } else { bound };
        let ends = |at: usize| match search.space().levels(at) {
            Some(levels) => [levels[0], levels[levels.len() - 1]],
            None => [axes[at].low, axes[at].high].map(open),
        };
        let bounds: Vec<[f64; 2]> = (0..axes.len()).map(ends).collect();
        let earlier = history.iter().rfind(|(after, _)| *after <= evaluations - evaluations / 4);
        let was_doubling = earlier.is_some_and(|(_, value)| values[0].abs() > 2.0 * value.abs());
        let is_far = |at: usize| {
            let step = axes[at].step.unwrap_or(1.0).max(axes[at].start.unwrap_or(0.0).abs());
            x[at].abs() > RUNAWAY || (was_doubling && x[at].abs() > FAR_STEPS * step)
        };
        let runaway =
            (0..x.len()).find(|&at| is_far(at) && bounds[at][usize::from(x[at] > 0.0)].is_infinite());
        let brief = |value: f64| print_number(value, Digits::Significant(3));
        let failure = if evaluations == 0 {
            Some("no point has been evaluated".to_owned())
        } else if violation.is_nan() {
            Some(format!("the objective was not finite at any of the {evaluations} points tried"))
        } else if violation == f64::MAX {
            Some("no feasible point was found: a constraint was not finite at any point tried".to_owned())
        } else if violation > 0.0 && violation < 1e6 * TIE {
            Some(
                "no feasible point was found: at best the two sides of a strict inequality are equal"
                    .to_owned(),
            )
        } else if violation > 0.0 {
            Some(format!(
                "no feasible point was found: the least violation of the constraints is {}",
                brief(violation)
            ))
        } else {
            runaway.map(|at| {
                format!("the objective seems unbounded: `{}` ran off to {}", problem.names[at], brief(x[at]))
            })
        };
        let ending = match stop {
            None => "the search has not ended",
            Some(Stop::Target) => "the target was reached",
            Some(Stop::Converged) if search.is_exhausted() => "every point has been evaluated",
            Some(Stop::Converged) => "restarts kept finding the same value",
            Some(Stop::Interrupted) => "the search was interrupted",
            Some(Stop::Time) => "the time ran out",
            Some(Stop::Generations) => "the generations ran out",
            Some(_) => "the evaluations ran out",
        };
        let mut notes = optimizer.notes.clone();
        if settings.noisy && stop.is_some() && !violation.is_nan() && !search.is_best_a_mean() {
            notes.push(
                "the search ended before any point was repeated, so the value is the luckiest single one"
                    .to_owned(),
            );
        }
        Self {
            x,
            value: values[0],
            values,
            violation,
            front: search.front(),
            success: failure.is_none(),
            message: failure.unwrap_or_else(|| ending.to_owned()),
            stop,
            evaluations,
            generations: search.generations(),
            history: history.clone(),
            device,
            notes,
            earlier: optimizer.earlier,
            problem: problem.clone(),
            algorithm: settings.algorithm,
            seed: settings.seed,
            maximize: settings.maximize,
            bounds,
            kept_in: optimizer
                .checkpoint_path
                .clone()
                .or_else(|| Some(optimizer.history_file.as_ref()?.path.clone())),
        }
    }

    /// Returns the name of each value of `x`.
    pub fn names(&self) -> &[String] {
        &self.problem.names
    }

    /// Returns the label that `x[variable]` stands for, if that variable is a [choice](super::Variable::choice).
    pub fn label(&self, variable: usize) -> Option<&str> {
        self.problem.label(variable, self.x[variable])
    }
}
