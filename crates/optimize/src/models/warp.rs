//! Monotone maps that bring values nearer to what a Gaussian process can fit (Snelson and others, 2004).
//!
//! A few huge values would otherwise set the variance, and hide all differences among the good ones.

/// Values are cut off at this many scales from the origin, so that their squares are finite.
const FARTHEST: f64 = 1e100;

/// `Warp` is about linear within `scale` of `origin`, and logarithmic beyond.
#[derive(Clone, Copy, Debug)]
pub(super) struct Warp {
    origin: f64,
    scale: f64,
}

impl Warp {
    /// Returns the warps to choose from, around `origin`. The first is close to linear over the `values`.
    pub fn candidates(origin: f64, values: &[f64]) -> Vec<Self> {
        let distance = |value: &f64| (0.5 * value - 0.5 * origin).abs();
        let mut distances: Vec<f64> =
            values.iter().map(distance).filter(|distance| *distance > 1e-300).collect();
        distances.sort_unstable_by(f64::total_cmp);
        let median = distances.get(distances.len() / 2).copied().unwrap_or(1.0);
        let largest = distances.last().copied().unwrap_or(1.0);
        let scales = [30.0 * largest, 8.0 * median, 2.0 * median, 0.5 * median, 0.1 * median];
        scales.into_iter().map(|scale| Self { origin, scale: scale.min(f64::MAX) }).collect()
    }

    fn distance(self, value: f64) -> f64 {
        (value / self.scale - self.origin / self.scale).clamp(-FARTHEST, FARTHEST)
    }

    pub fn apply(self, value: f64) -> f64 {
        self.distance(value).asinh()
    }

    pub fn invert(self, warped: f64) -> f64 {
        self.origin + self.scale * warped.sinh()
    }

    /// Returns the logarithm of the derivative, which makes the likelihoods of different warps comparable.
    pub fn log_slope(self, value: f64) -> f64 {
        -self.distance(value).hypot(1.0).ln() - self.scale.ln()
    }
}
