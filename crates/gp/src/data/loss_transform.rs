//! The squared error that is as bad as a given loss.
//!
//! The search weighs a loss against a formula's size, a pole or rounding as if it were a squared
//! error. A loss that grows as the error to some power is raised to 2 over that power, and scaled so
//! that the best constant leaves the target's variance. Formulas rank as they do under the loss itself.

use evolute_core::{
    BackendError, Expr, Fit, GivenLoss, Loss, Observations, OwnedData, Parameters, Precision, Program,
    TargetSummary, reference,
};

use super::{AllRows, median};
use crate::job::{Host, Overtime};

/// An increasing map from a loss to a squared error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LossTransform {
    /// The loss of the best constant.
    baseline: f64,
    /// The squared error that stands for that.
    variance: f64,
    /// The power of a small error as which the loss grows.
    degree: f64,
}

impl LossTransform {
    /// The transform that changes nothing, for the squared error and the log loss.
    pub const IDENTITY: Self = Self { baseline: 1.0, variance: 1.0, degree: 2.0 };

    /// The transform for `data`, of which `sample` is some rows, and the best constant prediction.
    pub fn of(
        data: Observations<'_>,
        sample: &OwnedData,
        target: &TargetSummary,
        cpu: &dyn Host,
    ) -> Result<(Self, f64), BackendError> {
        let given = match data.loss {
            Loss::Given(given) if target.variance() > 0.0 => given,
            _ => return Ok((Self::IDENTITY, target.mean())),
        };
        let starts = [target.mean(), median(sample.target.clone()).unwrap_or_default()];
        let mut fits = starts.map(|start| {
            let expr = Expr::constant(start);
            Fit { tolerance: 1e-9, ..Fit::new(expr.clone(), Parameters::of(&expr, |_, _| true)) }
        });
        sample.with_data(|data| cpu.fitter(data, Precision::F64)).fit(&mut fits);
        let all_rows = AllRows { data, cpu, overtime: &Overtime::default() };
        let losses = all_rows.losses(fits.iter().map(|fit| &fit.expr))?;
        let best = usize::from(losses[1] < losses[0]);
        let constant = reference::value(&fits[best].expr, &[]);
        let transform = Self {
            baseline: losses[best].clamp(f64::MIN_POSITIVE, f64::MAX),
            variance: target.variance(),
            degree: degree(given, sample, constant),
        };
        Ok((transform, constant))
    }

    pub fn is_identity(self) -> bool {
        self == Self::IDENTITY
    }

    /// The same for a target that is multiplied by `scale`, under the same loss.
    pub fn scaled(self, scale: f64) -> Self {
        if self.is_identity() { self } else { Self { variance: self.variance * scale * scale, ..self } }
    }

    /// Whether the loss is more like the absolute error than the squared one.
    pub fn has_corner(self) -> bool {
        self.degree < 1.5
    }

    /// The squared error that stands for `loss`.
    pub fn squared(self, loss: f64) -> f64 {
        // Rounding may leave a loss a little below 0.
        self.variance * (loss.clamp(0.0, f64::INFINITY) / self.baseline).powf(2.0 / self.degree)
    }

    /// The inverse of [`LossTransform::squared`].
    pub fn loss(self, squared: f64) -> f64 {
        self.baseline * (squared / self.variance).powf(self.degree / 2.0)
    }

    /// The squared error that stands for the loss that rounding alone leaves in `precision`. Below it, one
    /// formula is as good as another.
    pub fn floor(
        self,
        rows: &OwnedData,
        target: &TargetSummary,
        precision: Precision,
        cpu: &dyn Host,
    ) -> Result<f64, BackendError> {
        let squared_rounding = squared_rounding(target, precision);
        let Loss::Given(given) = &rows.loss else { return Ok(squared_rounding) };
        let step = precision.epsilon() * if precision == Precision::F32 { 12.0 } else { 1000.0 };
        let nudged: Vec<f64> = rows.target.iter().map(|y| y * (1.0 + step)).collect();
        let loss_columns = &rows.columns[rows.inputs().len()..];
        let columns: Vec<&[f64]> =
            [&nudged, &rows.target].into_iter().chain(loss_columns).map(Vec::as_slice).collect();
        let losses = cpu.evaluate(&[Program::compile(&given.value)], &columns, rows.count(), precision)?;
        let total: f64 = losses.iter().filter(|loss| loss.is_finite()).map(|loss| loss.abs()).sum();
        Ok(self.squared(total / rows.count() as f64).max(1e-6 * squared_rounding).max(f64::MIN_POSITIVE))
    }
}

/// The squared error that rounding alone leaves in `precision`.
pub(crate) fn squared_rounding(target: &TargetSummary, precision: Precision) -> f64 {
    let epsilons = if precision == Precision::F32 { 8.0 } else { 1000.0 };
    let rounding = precision.epsilon() * f64::hypot(epsilons * target.variance().sqrt(), 8.0 * target.mean());
    (rounding * rounding).max(f64::MIN_POSITIVE)
}

/// The power as which the loss grows: its median over rows, for errors that are a small part of those of the best `constant`.
fn degree(given: &GivenLoss, rows: &OwnedData, constant: f64) -> f64 {
    let of_row = |row: usize| {
        let target = rows.target[row];
        let loss_cells = &rows.row(row)[rows.inputs().len()..];
        let loss_at = |share: f64| {
            let prediction = target + share * (constant - target);
            reference::value(&given.value, &[&[prediction, target], loss_cells].concat())
        };
        (loss_at(0.02) / loss_at(0.01)).log2()
    };
    let degrees = (0..rows.count().min(256)).map(of_row).filter(|degree| degree.is_finite());
    median(degrees.collect()).map_or(2.0, |degree| degree.clamp(0.5, 4.0))
}
