//! How the scatter of a row grows with its value: a power of the value plus a floor.

use evolute_core::{Loss, OwnedData, reference};

use super::statistics::{mean, ranked, variance};
use crate::config::NoiseKind;

/// Within these magnitudes, float64 holds 1 over the square of any value.
const MAGNITUDES: [f64; 2] = [1e-140, 1e140];
/// A floor is at least this share of the largest value, so that one set of weights can span all rows.
const LEAST_FLOOR_SHARE: f64 = 1e-100;

/// So many rows show how their weights follow the target.
const MOST_ROWS: usize = 256;

/// At the value `v`, the standard deviation is in proportion to `(abs(v) + floor)**power`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NoiseShape {
    pub kind: NoiseKind,
    pub floor: f64,
}

impl NoiseShape {
    pub const EVEN: Self = Self { kind: NoiseKind::Even, floor: 0.0 };

    /// The shape that is taken before any formula is known. Its floor is the first decile of the target's
    /// magnitudes, so that a few rows near zero do not become all the loss.
    pub fn of_target(kind: NoiseKind, target: &[f64]) -> Self {
        match Magnitudes::of(target) {
            Some(mut magnitudes) if kind != NoiseKind::Even => Self { kind, floor: magnitudes.floor_at(0.1) },
            _ => Self::EVEN,
        }
    }

    /// The shape that is nearest to how much an error counts on each of `rows`, under their loss and these `weights`.
    pub fn implied_by(rows: &OwnedData, weights: Option<&[f64]>) -> Self {
        let cost_of_error = |row: usize| match &rows.loss {
            Loss::Given(given) => {
                let target = rows.target[row];
                let cells = &rows.row(row)[rows.inputs().len()..];
                let [small, large] = [0.01, 0.02].map(|share| {
                    reference::value(&given.value, &[&[target * (1.0 + share), target], cells].concat())
                });
                // The loss is raised to the power at which it grows as a squared error does.
                small.powf(2.0 / (large / small).log2()) / (target * target)
            }
            _ => 1.0,
        };
        let logs = |row: usize| {
            (
                rows.target[row].abs().ln(),
                (weights.map_or(1.0, |weights| weights[row]) * cost_of_error(row)).ln(),
            )
        };
        let (sizes, costs): (Vec<f64>, Vec<f64>) = (0..rows.count().min(MOST_ROWS))
            .map(logs)
            .filter(|(size, cost)| (size + cost).is_finite())
            .unzip();
        let (mean_size, mean_cost) = (mean(&sizes), mean(&costs));
        let products = sizes.iter().zip(&costs).map(|(size, cost)| (size - mean_size) * (cost - mean_cost));
        let kind = match -0.5 * mean(&Vec::from_iter(products)) / variance(&sizes) {
            0.25..0.6 => NoiseKind::Counts,
            0.6.. => NoiseKind::Proportional,
            _ => NoiseKind::Even,
        };
        Self::of_target(kind, &rows.target)
    }

    pub fn is_even(self) -> bool {
        self.kind == NoiseKind::Even
    }

    /// The standard deviation at `value`, up to a factor.
    pub fn deviation(self, value: f64) -> f64 {
        match self.kind {
            NoiseKind::Even => 1.0,
            NoiseKind::Counts => (value.abs() + self.floor).sqrt(),
            NoiseKind::Proportional => value.abs() + self.floor,
        }
    }

    /// `value` on the scale on which this noise is even (the variance-stabilising transform; Bartlett, 1947).
    pub fn stabilised(self, value: f64) -> f64 {
        match self.kind {
            NoiseKind::Even => value,
            NoiseKind::Counts => (2.0 * (self.deviation(value) - self.floor.sqrt())).copysign(value),
            NoiseKind::Proportional => (value.abs() / self.floor).ln_1p().copysign(value),
        }
    }

    /// The variance of `values` on that scale.
    pub fn stabilised_variance(self, values: impl Iterator<Item = f64>) -> f64 {
        variance(&Vec::from_iter(values.map(|value| self.stabilised(value))))
    }

    /// The weight of each of `rows`, if its scatter follows its observed target.
    pub fn weights(self, rows: &OwnedData) -> Vec<f64> {
        let weight = |(row, &target): (usize, &f64)| {
            (super::weight_of(rows, row) / self.deviation(target).powi(2)).clamp(f64::MIN_POSITIVE, f64::MAX)
        };
        rows.target.iter().enumerate().map(weight).collect()
    }

    /// How far this shape is from even noise over `target`: the deviance for each row by which it would win,
    /// were it the truth.
    pub fn contrast(self, target: &[f64]) -> f64 {
        let count = target.len() as f64;
        let variances = target.iter().map(|&value| self.deviation(value).powi(2));
        (variances.clone().sum::<f64>() / count).ln() - variances.map(f64::ln).sum::<f64>() / count
    }
}

/// The magnitudes of a target's values, apart from its zeros.
pub(crate) struct Magnitudes {
    values: Vec<f64>,
    largest: f64,
}

impl Magnitudes {
    /// There are none if every value is zero, or if float64 could not hold their weights.
    pub fn of(target: &[f64]) -> Option<Self> {
        let values: Vec<f64> = target.iter().map(|y| y.abs()).filter(|size| *size > 0.0).collect();
        let largest = values.iter().copied().fold(0.0, f64::max);
        (MAGNITUDES[0] < largest && largest < MAGNITUDES[1]).then_some(Self { values, largest })
    }

    /// The magnitude that this `share` of them are below, as a floor.
    pub fn floor_at(&mut self, share: f64) -> f64 {
        let rank = (share * self.values.len() as f64) as usize;
        ranked(&mut self.values, rank).max(LEAST_FLOOR_SHARE * self.largest).max(MAGNITUDES[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stabilised_scale_has_the_slope_of_one_over_the_deviation() {
        for kind in [NoiseKind::Even, NoiseKind::Counts, NoiseKind::Proportional] {
            let shape = NoiseShape { kind, floor: 0.3 };
            for value in [-40.0, -0.01, 0.2, 7.0] {
                let slope = (shape.stabilised(value + 1e-6) - shape.stabilised(value - 1e-6)) / 2e-6;
                assert!((slope * shape.deviation(value) - 1.0).abs() < 1e-6, "{kind:?} at {value}");
            }
        }
    }

    #[test]
    fn weights_and_losses_imply_the_noise_that_they_suit() {
        let target = Vec::from_iter((0..30).map(|row| 1.3f64.powi(row)));
        let kind = |power: f64, loss: &str| {
            let given = evolute_core::GivenLoss::new(&crate::testing::formula(loss), 0, 1.0);
            let rows = OwnedData {
                columns: Vec::new(),
                target: target.clone(),
                weights: None,
                loss: Loss::Given(given.into()),
            };
            NoiseShape::implied_by(&rows, Some(&Vec::from_iter(target.iter().map(|y| y.powf(power))))).kind
        };
        assert_eq!([kind(0.0, "(x - y)**2"), kind(0.0, "abs(x - y)")], [NoiseKind::Even; 2]);
        assert_eq!(kind(-1.0, "(x - y)**2"), NoiseKind::Counts);
        assert_eq!([kind(-2.0, "(x - y)**2"), kind(0.0, "log(x/y)**2")], [NoiseKind::Proportional; 2]);
    }

    #[test]
    fn a_target_of_zeros_or_beyond_the_range_of_weights_has_even_noise() {
        for target in [[0.0, 0.0], [1e-200, 1e-190], [1.0, 1e200]] {
            assert!(NoiseShape::of_target(NoiseKind::Proportional, &target).is_even());
        }
    }
}
