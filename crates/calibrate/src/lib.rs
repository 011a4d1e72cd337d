//! Fits the parameters of a given model without starting values, and says how well the data determine them.
//!
//! [`calibrate`] takes a [`Problem`] through these stages:
//!
//! 1. `global` finds the basin of the best fit. For a formula that is the `search`, which restarts
//!    Levenberg-Marquardt from values that its `model` and a `sample` of the rows suggest, checks them on `all_rows`,
//!    and measures columns that lie far from zero from `origins` among the rows.
//! 2. `solve` finds the minimum in that basin, by QR on every row and block by block.
//! 3. `scatter` repeats that until the model of the noise agrees with the residuals.
//! 4. `inference` gives the covariance, the intervals and the tests of the fit.
//!
//! A model may be a system of differential equations, which [`ode`] solves.
//!
//! All of it is in float64, and nothing depends on the number of threads. Templates in a search for formulas start
//! from the same calibration.

mod all_rows;
mod global;
mod inference;
mod model;
pub mod ode;
mod origins;
mod problem;
mod sample;
mod scatter;
mod search;
mod solve;

use std::ops::ControlFlow;
use std::time::Instant;

use evolute_core::{BackendError, Budget, Differentiator, Expr, Halt, Progress, Stop};

pub use inference::MAX_DEPENDENT_VALUES;
pub use inference::covariance::Covariance;
pub use inference::dependent::{Clusters, autocorrelation, series_filling};
pub use inference::distributions::{chi_squared_tail, student};
pub use inference::factor::CovarianceFactor;
pub use inference::intervals::Estimate;
pub use inference::lack_of_fit::LackOfFit;
pub use inference::summary::Summary;
pub use model::{MAX_NODES, MAX_PARAMETERS};
pub use problem::{
    Curve, Dependence, Evaluator, Function, Layout, NoiseChoice, NoiseKind, Output, Problem, Variable,
};
pub use solve::growth::Growth;
use solve::partition::Partition;

/// A problem may have at most this many values outside its main grouping, since their cost grows as their square.
pub const MAX_BORDER: usize = 400;

/// These are the shares of a halt's overtime by which a generation, the fits of the search to all rows, the way back
/// from the origins, the final fit and the profiles must have ended. One evaluation on all rows may follow.
const GENERATION_OVERTIME: f64 = 0.4;
const FITTING_OVERTIME: f64 = 0.5;
const CONTINUATION_OVERTIME: f64 = 0.56;
const REFINING_OVERTIME: f64 = 0.62;
const PROFILE_OVERTIME: f64 = 0.7;
/// This share of the target's variance does not matter even in an exact fit.
const IMMATERIAL: f64 = 1e-10;

/// A run holds what a calibration may spend, and on what.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// This is the source of every random choice.
    pub seed: u64,
    /// Each search that the problem needs has this many generations, and all share the time.
    pub budget: Budget,
    /// Past it, whatever is under way is cut short.
    pub halt: &'a Halt,
    /// It fits the formulas of a search.
    pub processor: &'a dyn Differentiator,
}

impl Run<'_> {
    /// Returns a run that ends once this `share` of the time that is left has passed.
    pub fn with_share_of_time(&self, share: f64) -> Self {
        let now = Instant::now();
        let deadline =
            self.budget.deadline.map(|end| now + end.saturating_duration_since(now).mul_f64(share));
        Self { budget: Budget { deadline, ..self.budget }, ..*self }
    }

    /// Says whether a calibration that has just ended is sure to have had no step cut short.
    pub fn is_repeatable(&self) -> bool {
        !self.halt.overtime(GENERATION_OVERTIME).is_due()
    }
}

/// This is the best fit that was found.
#[derive(Clone, Debug)]
pub struct Calibrated {
    /// There is one for each value of the layout.
    pub values: Vec<Estimate>,
    /// There is one for each derived quantity.
    pub derived: Vec<Estimate>,
    /// It is not finite if the noise is unknown and no row is to spare.
    pub covariance: CovarianceFactor,
    /// This is the number of rows, less the number of independent values.
    pub degrees_of_freedom: usize,
    /// The variance of the noise rests on so many degrees of freedom, unless it is known.
    pub freedom: Option<usize>,
    /// There is one for each output.
    pub outputs: Vec<Summary>,
    /// This is minus twice the log of the Gaussian likelihood, less a constant that depends on the rows alone.
    pub deviance: f64,
    /// There is one if the noise of every output is known.
    pub chi_squared: Option<f64>,
    /// There is one if some rows are replicates.
    pub lack_of_fit: Option<LackOfFit>,
    /// These are the reasons to doubt it.
    pub warnings: Vec<Warning>,
    /// This says why the search ended.
    pub stop: Stop,
    /// The longest search ran so many generations.
    pub generations: u64,
}

/// A warning is a reason not to take a fit as it stands. Values are named by their places.
#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    /// The others can undo a change in one of these. If it is alone, a small change has no effect.
    Redundant(Vec<usize>),
    /// These are almost redundant, and each is within three standard errors of zero.
    Correlated(Vec<usize>),
    /// This one is held by a bound.
    AtBound(usize),
    /// A divisor changes its sign over the rows.
    Pole,
    /// Rounding costs the formula a notable part of the fit that it has in this form.
    Rounding(Recentred),
    /// A halt left the values unrefined, and the standard errors resting on a part of the rows.
    Unfinished,
    /// Some intervals are linear without a check, since their profiles would take too long.
    NotProfiled,
    /// There are too many values to allow for the rows' dependence.
    TakenAsIndependent,
}

/// A recentred model measures the columns that lie far from zero from an origin among the rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Recentred {
    /// If the problem has one output, this reads the same variables as its formula.
    pub formula: Expr,
    /// These parts of it differ, such as `year - 2008`. They read only inputs.
    pub measures: Vec<Expr>,
    /// These parameters have other values in it.
    pub moved: Vec<usize>,
    /// This is the weighted sum of the losses that it reaches.
    pub rss: f64,
}

/// This says why there is no fit.
#[derive(Debug)]
pub enum Failure {
    /// No values were found at which the model is finite on every row.
    NowhereFinite,
    /// The best fit needs values or digits that float64 lacks, unless it is written in this way.
    BeyondFloat64(Recentred),
    /// The processor failed.
    Backend(BackendError),
}

/// Fits `problem`, every group of which has a row. After each generation `observer` sees the least mean loss so far.
pub fn calibrate(
    mut problem: Problem,
    run: &Run<'_>,
    mut observer: impl FnMut(Progress, f64) -> ControlFlow<()>,
) -> Result<Calibrated, Failure> {
    problem.sort_rows();
    let partition = Partition::by_groups(&problem.outputs, &problem.layout);
    let fitted = scatter::fit(&problem, &partition, run, &mut observer)?;
    Ok(inference::assess(&problem, partition, fitted, run.halt))
}
