//! The squared error that is as bad as a given loss.
//!
//! The search weighs a loss against a formula's size, a pole or rounding as if it were a squared
//! error. A loss that grows as the error to some power is raised to 2 over that power, and scaled so
//! that the best constant leaves the target's variance. Formulas rank as they do under the loss itself.

use evolute_core::{
    BackendError, Expr, Fit, GivenLoss, Loss, Observations, Parameters, Precision, Program, TargetSummary,
    reference,
};

use crate::blocks::AllRows;
use crate::rows::{Rows, rounding_loss};
use crate::{Host, Hurry};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gauge {
    /// The loss of the best constant, and the squared error that stands for it.
    baseline: (f64, f64),
    /// The power of a small error as which the loss grows.
    degree: f64,
}

impl Gauge {
    /// Changes nothing.
    pub const PLAIN: Self = Self { baseline: (1.0, 1.0), degree: 2.0 };

    /// The gauge for `data`, of which `sample` is some, and the best constant.
    pub fn of(
        data: Observations<'_>,
        sample: &Rows,
        target: &TargetSummary,
        cpu: &dyn Host,
    ) -> Result<(Self, f64), BackendError> {
        let (Loss::Given(given), true) = (data.loss, target.variance() > 0.0) else {
            return Ok((Self::PLAIN, target.mean()));
        };
        let mut fits = [target.mean(), median(sample.target.clone()).unwrap_or_default()].map(|start| {
            let expr = Expr::constant(start);
            Fit { tolerance: 1e-9, ..Fit::new(expr.clone(), Parameters::of(&expr, |_, _| true)) }
        });
        sample.all(|data| cpu.fitter(data, Precision::F64)).fit(&mut fits);
        let losses =
            AllRows { data, cpu, hurry: &Hurry::default() }.losses(fits.iter().map(|fit| &fit.expr))?;
        let best = usize::from(losses[1] < losses[0]);
        let constant = reference::value(&fits[best].expr, &[]);
        let baseline = (losses[best].clamp(f64::MIN_POSITIVE, f64::MAX), target.variance());
        Ok((Self { baseline, degree: degree(given, sample, constant) }, constant))
    }

    /// The same for a target that is multiplied by `scale`, under the same loss.
    pub fn scaled(self, scale: f64) -> Self {
        let baseline = (self.baseline.0, self.baseline.1 * scale * scale);
        if self == Self::PLAIN { self } else { Self { baseline, ..self } }
    }

    /// Whether the loss is more like the absolute error than the squared one.
    pub fn has_corner(self) -> bool {
        self.degree < 1.5
    }

    pub fn squared(self, loss: f64) -> f64 {
        // Rounding may leave a loss a little below 0.
        self.baseline.1 * (loss.clamp(0.0, f64::INFINITY) / self.baseline.0).powf(2.0 / self.degree)
    }

    /// The inverse of [`Gauge::squared`].
    pub fn loss(self, squared: f64) -> f64 {
        self.baseline.0 * (squared / self.baseline.1).powf(self.degree / 2.0)
    }

    /// The squared error that stands for the loss that rounding alone leaves in `precision`.
    pub fn floor(
        self,
        rows: &Rows,
        target: &TargetSummary,
        precision: Precision,
        cpu: &dyn Host,
    ) -> Result<f64, BackendError> {
        let plain = rounding_loss(target, precision);
        let Loss::Given(given) = &rows.loss else { return Ok(plain) };
        let step = precision.epsilon() * if precision == Precision::F32 { 12.0 } else { 1000.0 };
        let nudged: Vec<f64> = rows.target.iter().map(|y| y * (1.0 + step)).collect();
        let own = &rows.columns[rows.inputs().len()..];
        let columns: Vec<&[f64]> =
            [&nudged, &rows.target].into_iter().chain(own).map(Vec::as_slice).collect();
        let losses = cpu.evaluate(&[Program::compile(&given.value)], &columns, rows.count(), precision)?;
        let total: f64 = losses.iter().filter(|loss| loss.is_finite()).map(|loss| loss.abs()).sum();
        Ok(self.squared(total / rows.count() as f64).max(1e-6 * plain).max(f64::MIN_POSITIVE))
    }
}

/// The median over rows, for errors that are a small part of those of the best `constant`.
fn degree(given: &GivenLoss, rows: &Rows, constant: f64) -> f64 {
    let of_row = |row: usize| {
        let (target, own) = (rows.target[row], &rows.row(row)[rows.inputs().len()..]);
        let at = |share: f64| {
            reference::value(&given.value, &[&[target + share * (constant - target), target], own].concat())
        };
        (at(0.02) / at(0.01)).log2()
    };
    let degrees = (0..rows.count().min(256)).map(of_row).filter(|degree| degree.is_finite());
    median(degrees.collect()).map_or(2.0, |degree| degree.clamp(0.5, 4.0))
}

/// The middle one of `values`, if there are any.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
