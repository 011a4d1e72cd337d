//! The arithmetic around a backend's fused sums: the loss, and linear scaling (Keijzer, 2003).
//!
//! Raw sums of squares overflow and cancel in float32. So backends work on a [`TargetSummary`] that is
//! scaled by a power of two and centred, and on predictions less a shift near their mean.

use crate::{Data, Loss, Precision};

/// A scaling is the least-squares fit of `offset + scale * program` to the target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaling {
    /// The scale is 0 for a program that is constant.
    pub scale: f64,
    /// The offset is added after scaling.
    pub offset: f64,
    /// This is the weighted mean squared error that remains. It comes from a difference of sums, so it is
    /// only good to about a hundred epsilons of the target's variance.
    pub loss: f64,
}

/// Moments are a program's sums over rows, where `d = prediction * unit - shift`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// This is any number near the mean of `prediction * unit`, the same for every row.
    pub shift: f64,
    /// This is the sum of `weight * d`.
    pub sum: f64,
    /// This is the sum of `weight * d * d`.
    pub squares: f64,
    /// This is the sum of `weight * d * centred`.
    pub products: f64,
}

/// A summary holds what a backend needs to know of the target column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TargetSummary {
    /// This is a power of two by which targets and predictions are multiplied before they are squared. It is
    /// 1 unless the target's magnitude is extreme, and always a normal float32.
    pub unit: f64,
    mean: f64,
    variance: f64,
    weight_unit: f64,
    total_weight: f64,
}

impl TargetSummary {
    /// Measures the target of `data`.
    pub fn of(data: Data<'_>) -> Self {
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, value| value.abs().max(most));
        let exponent = largest(data.target).log2().round();
        let extreme = *data.loss == Loss::Squared && exponent.is_finite() && exponent.abs() > 20.0;
        let unit = if extreme { (-exponent.clamp(-120.0, 120.0)).exp2() } else { 1.0 };
        let weight_unit = data.weights.map_or(1.0, largest);
        let weight = |row: usize| data.weights.map_or(1.0, |weights| weights[row] / weight_unit);
        let total = |term: &dyn Fn(f64) -> f64| -> f64 {
            data.target.iter().enumerate().map(|(row, y)| weight(row) * term(y * unit)).sum()
        };
        let total_weight = total(&|_| 1.0);
        let first = data.target[0] * unit;
        let mean = first + total(&|y| y - first) / total_weight;
        let variance = total(&|y| (y - mean) * (y - mean)) / total_weight;
        Self { unit, mean, variance, weight_unit, total_weight }
    }

    /// Returns the weighted mean, in the target's own units.
    pub fn mean(&self) -> f64 {
        self.mean / self.unit
    }

    /// Returns the weighted variance, in the target's own units.
    pub fn variance(&self) -> f64 {
        self.variance / self.unit / self.unit
    }

    /// Returns the form of a target value that [`Moments::products`] uses.
    #[inline]
    pub fn centred(&self, y: f64) -> f64 {
        y * self.unit - self.mean
    }

    /// Returns the form of a row's weight that every sum uses: at most 1.
    #[inline]
    pub fn weight(&self, weight: f64) -> f64 {
        weight / self.weight_unit
    }

    /// Returns the loss, from the sum over rows of `weight` times the loss of `prediction * unit` for
    /// `y * unit`.
    pub fn loss(&self, squared_errors: f64) -> f64 {
        let loss = squared_errors / self.total_weight / self.unit / self.unit;
        if loss.is_finite() { loss } else { f64::INFINITY }
    }

    /// Returns the best scale and offset for a program with these sums, added in `precision`.
    pub fn scaling(&self, moments: Moments, precision: Precision) -> Scaling {
        let epsilon = precision.epsilon();
        let [mean, square, covariance] =
            [moments.sum, moments.squares, moments.products].map(|sum| sum / self.total_weight);
        if !(moments.shift + mean + square + covariance).is_finite() {
            return Scaling { scale: 0.0, offset: 0.0, loss: f64::INFINITY };
        }
        let variance = square - mean * mean;
        // Variation at the level of rounding error is no signal, and scaling it up would fit noise.
        let noise = 16.0 * epsilon * square + (4.0 * epsilon * (moments.shift + mean)).powi(2);
        // Squares that underflowed understate the variance, and the fit would seem better than it is.
        let scale = if variance > noise && square > precision.smallest_normal() / epsilon {
            covariance / variance
        } else {
            0.0
        };
        let offset = (self.mean - scale * (moments.shift + mean)) / self.unit;
        let loss = (self.variance - scale * covariance).max(0.0) / self.unit / self.unit;
        Scaling { scale, offset, loss }
    }
}
