//! Noise that grows with the prediction, and its quasi-likelihood (Wedderburn, 1974).
//!
//! Weights from the observed target would bias a fit low. The least deviance is where the weights from the
//! predictions settle. For counts that is Poisson's maximum likelihood.

use crate::NoiseKind;

/// A row's variance at the prediction `p` is in proportion to `(abs(p) + floor)` to twice the kind's power.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Growth {
    /// This gives the power.
    pub kind: NoiseKind,
    /// Below about this prediction the scatter stops shrinking. It is above 0 unless the noise is even.
    pub floor: f64,
}

impl Growth {
    pub(crate) fn is_even(self) -> bool {
        self.kind == NoiseKind::Even
    }

    pub(crate) fn deviation(self, prediction: f64) -> f64 {
        match self.kind {
            NoiseKind::Even => 1.0,
            NoiseKind::Counts => (prediction.abs() + self.floor).sqrt(),
            NoiseKind::Proportional => prediction.abs() + self.floor,
        }
    }

    /// Returns twice the integral of `(target - t)/variance(t)` from the prediction to the target.
    pub(crate) fn deviance(self, prediction: f64, target: f64) -> f64 {
        let [predicted, seen] = [prediction.abs(), target.abs()];
        if self.is_even() {
            (target - prediction).powi(2)
        } else if (prediction < 0.0) == (target < 0.0) {
            self.deviance_of_sizes(predicted, seen)
        } else {
            let inverse_variances = match self.kind {
                NoiseKind::Counts => (predicted / self.floor).ln_1p(),
                _ => predicted / self.floor / (predicted + self.floor),
            };
            self.deviance_of_sizes(0.0, seen)
                + self.deviance_of_sizes(predicted, 0.0)
                + 2.0 * seen * inverse_variances
        }
    }

    fn deviance_of_sizes(self, predicted: f64, seen: f64) -> f64 {
        let [mean, value] = [predicted + self.floor, seen + self.floor];
        let excess = (seen - predicted) / mean;
        // Near the target the closed forms cancel, and their series serve.
        let is_near = excess.abs() < 1e-3;
        let series =
            |[a, b, c, d]: [f64; 4]| excess * excess * (a - excess * (b - excess * (c - excess * d)));
        match self.kind {
            NoiseKind::Counts if is_near => mean * series([1.0, 1.0 / 3.0, 1.0 / 6.0, 0.1]),
            NoiseKind::Counts => 2.0 * (value * (value / mean).ln() - (seen - predicted)),
            _ if is_near => series([1.0, 2.0 / 3.0, 0.5, 0.4]),
            _ => 2.0 * (excess - (value / mean).ln()),
        }
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;

    #[test]
    fn the_slope_of_the_deviance_is_the_residual_over_the_variance() {
        let mut rng = Rng::stream(0, &[]);
        for kind in [NoiseKind::Even, NoiseKind::Counts, NoiseKind::Proportional] {
            for _ in 0..200 {
                let growth = Growth { kind, floor: rng.uniform(0.1, 1.0) };
                let target = rng.uniform(-3.0, 3.0);
                let prediction = target + rng.normal() * *rng.pick(&[1e-3, 3.0]);
                let [below, above] = [-1e-6, 1e-6].map(|step| growth.deviance(prediction + step, target));
                let expected = 2.0 * (prediction - target) / growth.deviation(prediction).powi(2);
                assert!(
                    ((above - below) / 2e-6 - expected).abs() < 1e-6 * (1.0 + expected.abs()),
                    "{growth:?}"
                );
                assert_eq!(growth.deviance(target, target), 0.0);
            }
        }
    }
}
