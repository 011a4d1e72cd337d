//! What algorithms know of a processor that can differentiate formulas by their constants.

use crate::{Data, Expr, NormalEquations, Parameters, Precision};

/// A fit is a request to fit a formula's constants, and afterwards holds the result.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The formula's constants are the starting point, and are replaced by the result.
    pub expr: Expr,
    /// These constants may change.
    pub parameters: Parameters,
    /// At most this many Levenberg-Marquardt steps are taken. With none, only the linear constants are solved
    /// for.
    pub steps: usize,
    /// The fit ends when a step promises less than this share of the loss.
    pub tolerance: f64,
    /// The fit is abandoned when its linear model promises no loss below this.
    pub cutoff: f64,
    /// This is the weighted mean loss at the end. It is infinite unless the formula is finite on every row.
    pub loss: f64,
    /// This says whether at the end some divisor is zero on a row or has both signs over the rows.
    pub pole: bool,
}

impl Fit {
    /// Makes a request that runs to convergence, within reason.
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

/// A join says how a feature `g` would join the subtree `s`, with a new constant `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Join {
    /// The subtree becomes `s + c*g`.
    Add,
    /// The subtree becomes `s*(1 + c*g)`.
    Multiply,
}

/// A probe asks what each of some features would be worth, if it were joined to one node of a formula.
#[derive(Clone, Debug)]
pub struct Probe<'a> {
    /// This formula has been fitted already.
    pub expr: &'a Expr,
    /// These constants would be refitted along with the new one.
    pub parameters: Parameters,
    /// This is the root of the subtree.
    pub node: usize,
    /// This says how a feature joins it.
    pub join: Join,
    /// These features of the call are tried.
    pub features: std::ops::Range<usize>,
}

/// This is what the linearised formula predicts for one new feature.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PredictedGain {
    /// This is the share of the loss that would go.
    pub gain: f64,
    /// This is the new constant.
    pub coefficient: f64,
}

/// A differentiator is a processor that can differentiate formulas by their constants, and so fit them.
pub trait Differentiator: Sync {
    /// Copies `data` to where formulas can be fitted to it again and again.
    fn fitter(&self, data: Data<'_>, precision: Precision) -> Box<dyn Fitter>;
}

/// A fitter holds data to which formulas can be fitted. No result depends on the number of threads.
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

    /// Returns the normal equations of `expr` at its present constants.
    fn linearise(&self, expr: &Expr, parameters: &Parameters) -> NormalEquations;

    /// Returns each row's residual and leverage, which is how far the fit follows that row's target.
    fn influence(&self, expr: &Expr, parameters: &Parameters) -> Vec<Influence>;
}

/// An influence is one row's part in a fit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Influence {
    /// This is the residual of [`crate::Expansion`], times the square root of the row's weight over the mean
    /// weight.
    pub residual: f64,
    /// The leverage runs from 0 to 1. Leaving the row out of the fit would divide its residual by
    /// `1 - leverage`.
    pub leverage: f64,
}
