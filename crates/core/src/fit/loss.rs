//! What a wrong prediction costs.

use std::sync::Arc;

use crate::{Expr, Fit, LeastSquares, Lowered, Precision, levenberg_marquardt, newton, reference};

/// A loss is the cost of a prediction `f` of a target `y`. A formula's loss is its weighted mean over rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Loss {
    /// The squared loss is `(y - f)**2`.
    #[default]
    Squared,
    /// The log loss is `log(1 + exp(f)) - y*f`, where `y` is a probability and `f` is log odds.
    Logistic,
    /// The user gave the loss as a formula.
    Given(Arc<GivenLoss>),
}

/// A given loss is a formula, whose variables are the prediction, the target, and then the last columns of
/// the data. To be fitted it must be least, and 0, where the prediction is the target.
///
/// It is fitted by iteratively reweighted least squares: a row's weight is that of the parabola about
/// the target which has the loss's slope at the prediction. That needs no second derivative, which the
/// absolute loss lacks, and is Fisher's scoring for Poisson's.
#[derive(Clone, Debug, PartialEq)]
pub struct GivenLoss {
    /// This is the loss, in built-in operators.
    pub value: Expr,
    /// This is its derivative by the prediction.
    pub slope: Expr,
    /// This many of the data's last columns are its own, and are not inputs.
    pub columns: usize,
    /// This is about the size of the errors of a poor prediction.
    pub spread: f64,
}

/// Near the prediction, one row's loss is `surrogate - 2*residual*root*d + (root*d)**2` for a change `d`. So
/// every loss is fitted as least squares on a Jacobian times `root`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expansion {
    /// This is the loss. It is not finite if the prediction is not.
    pub value: f64,
    /// This is the loss too, but finite and large outside the domain of a given loss, so that a fit finds its
    /// way in.
    pub surrogate: f64,
    /// This is the root of half the curvature.
    pub root: f64,
    /// This is minus half the slope, over `root`.
    pub residual: f64,
}

impl GivenLoss {
    /// From outside the loss's domain, a row is drawn to its target this many times harder.
    pub const OUTSIDE: f64 = 100.0;

    /// Makes the loss `value`, which reads so many `columns`.
    pub fn new(value: &Expr, columns: usize, spread: f64) -> Self {
        let slope = value.derivative(0).unwrap_or(Expr::constant(0.0));
        Self { value: Lowered::inline(value).expr, slope, columns, spread }
    }

    /// A slope is taken no nearer to the target than this share of its size, or of the spread.
    pub fn nearest(precision: Precision) -> f64 {
        precision.epsilon().cbrt()
    }

    /// Returns one of its formulas for data of so many `columns`, which are followed by the target and then
    /// the prediction.
    pub fn placed(&self, expr: &Expr, columns: usize) -> Expr {
        expr.renumber(|variable| match variable {
            0 => columns + 1,
            1 => columns,
            _ => columns - self.columns + variable - 2,
        })
    }

    fn expand(&self, prediction: f64, target: f64, row: &[f64], precision: Precision) -> Expansion {
        let own = &row[row.len() - self.columns..];
        let at =
            |expr: &Expr, prediction: f64| reference::value(expr, &[&[prediction, target], own].concat());
        let value = at(&self.value, prediction);
        let error = prediction - target;
        let least = Self::nearest(precision) * self.spread.min(target.abs() + error.abs());
        let inside = value.is_finite();
        let distance = if inside { error.abs().max(least).copysign(error) } else { least };
        // The greater of NaN and 0 is 0.
        let weight = (0.5 * at(&self.slope, target + distance) / distance).max(0.0);
        let root = (weight * if inside { 1.0 } else { Self::OUTSIDE }).sqrt();
        let residual = -error * root;
        Expansion { value, surrogate: if inside { value } else { residual * residual }, root, residual }
    }
}

impl Loss {
    /// The log loss is flat far from its boundary. Its curvature counts as at least this.
    pub const LEAST_CURVATURE: f64 = 1e-5;

    /// Returns how many of the data's last columns only the loss reads.
    pub fn columns(&self) -> usize {
        if let Loss::Given(given) = self { given.columns } else { 0 }
    }

    /// Runs `fit` on `rows`, which have this loss.
    pub fn minimise(&self, rows: &mut impl LeastSquares, fit: &mut Fit) {
        match self {
            Loss::Squared => levenberg_marquardt(rows, fit),
            _ => newton(rows, fit, *self == Loss::Logistic),
        }
    }

    /// Returns the float64 reference for one `row` of the data, for a backend that works in `precision`.
    pub fn expand(&self, prediction: f64, target: f64, row: &[f64], precision: Precision) -> Expansion {
        match self {
            Loss::Squared => {
                let residual = target - prediction;
                Expansion { value: residual * residual, surrogate: residual * residual, root: 1.0, residual }
            }
            Loss::Logistic => {
                // In terms of the less likely class, so that nothing overflows or cancels.
                let odds = (-prediction.abs()).exp();
                let probability = odds / (1.0 + odds);
                let (seen, sign) = if prediction > 0.0 { (1.0 - target, -1.0) } else { (target, 1.0) };
                let root = (0.5 * (probability / (1.0 + odds)).max(Self::LEAST_CURVATURE)).sqrt();
                let value = prediction.abs() * seen + odds.ln_1p();
                Expansion {
                    value,
                    surrogate: value,
                    root,
                    residual: 0.5 * sign * (seen - probability) / root,
                }
            }
            Loss::Given(given) => given.expand(prediction, target, row, precision),
        }
    }
}
