//! What algorithms know of a processor that can differentiate formulas by their constants.

use crate::{Data, Expr, NormalEquations, Parameters, Precision};

/// A request to fit a formula's constants, and its result.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The formula, whose constants are the starting point and are replaced by the result.
    pub expr: Expr,
    /// The constants that may change.
    pub parameters: Parameters,
    /// The most Levenberg-Marquardt steps. With none, only the linear constants are solved for.
    pub steps: usize,
    /// The fit ends when a step promises less than this share of the loss.
    pub tolerance: f64,
    /// The fit is abandoned when its linear model promises no loss below this.
    pub cutoff: f64,
    /// The weighted mean loss at the end: infinite unless finite on every row.
    pub loss: f64,
    /// Whether at the end some divisor is zero on a row or has both signs over the rows.
    pub pole: bool,
}

impl Fit {
    /// A request that runs to convergence, within reason.
    pub fn new(expr: Expr, parameters: Parameters) -> Self {
        Self {
            expr,
            parameters,
            steps: 100,
            tolerance: 1e-13,
            cutoff: f64::INFINITY,
            loss: f64::INFINITY,
            pole: false,
        }
    }
}

/// How a feature `g` would join the subtree `s`, with a new constant `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    /// `s + c*g`
    Add,
    /// `s*(1 + c*g)`
    Multiply,
}

/// A question: what would each of some features be worth, joined to one node of a formula?
#[derive(Clone, Debug)]
pub struct Probe<'a> {
    /// The formula, already fitted.
    pub expr: &'a Expr,
    /// The constants that would be refitted along with the new one.
    pub parameters: Parameters,
    /// The root of the subtree.
    pub node: usize,
    /// How a feature joins it.
    pub join: Join,
    /// Which of the call's features to try.
    pub features: std::ops::Range<usize>,
}

/// What the linear model of a formula promises for one new feature.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PredictedGain {
    /// The share of the loss that would go.
    pub gain: f64,
    /// The new constant.
    pub coefficient: f64,
}

/// A processor that can fit constants.
pub trait Differentiator: Sync {
    /// Copies `data` to where formulas can be fitted to it again and again.
    fn fitter(&self, data: Data<'_>, precision: Precision) -> Box<dyn Fitter>;
}

/// Data to which formulas can be fitted. No result depends on the number of threads.
pub trait Fitter: Send + Sync {
    /// Runs each fit.
    fn fit(&self, fits: &mut [Fit]);

    /// Runs one fit.
    fn fit_one(&self, mut fit: Fit) -> Fit {
        self.fit(std::slice::from_mut(&mut fit));
        fit
    }

    /// Answers each probe, with a promise for each of its features.
    fn probe(&self, probes: &[Probe<'_>], features: &[Expr]) -> Vec<Vec<PredictedGain>>;

    /// The normal equations of `expr` at its present constants.
    fn linearise(&self, expr: &Expr, parameters: &Parameters) -> NormalEquations;

    /// For each row, the residual and the leverage: how far the fit follows that row's target.
    fn influence(&self, expr: &Expr, parameters: &Parameters) -> Vec<Influence>;
}

/// One row's part in a fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Influence {
    /// The residual of [`crate::Expansion`], times the square root of the row's weight over the mean weight.
    pub residual: f64,
    /// From 0 to 1. Leaving the row out of the fit would divide its residual by `1 - leverage`.
    pub leverage: f64,
}
