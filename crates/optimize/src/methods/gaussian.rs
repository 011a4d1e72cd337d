//! What the evolution strategies share: normal samples, kept within the bounds and wide enough for integers.

use evolute_core::Rng;
use serde::{Deserialize, Serialize};

use crate::space::Space;

/// The thresholds to the next whole numbers lie at most this many deviations from the mean, so that one sample in
/// 200 passes each.
const MARGIN: f64 = 2.58;

/// Maps the whole line into the bounds: straight in the middle, a parabola at each bound, and
/// mirrored beyond. An optimum on a bound thus becomes a smooth minimum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct BoundTransform {
    low: f64,
    high: f64,
    margin: f64,
}

impl BoundTransform {
    pub fn new(space: &Space, at: usize) -> Self {
        Self { low: space.low[at], high: space.high[at], margin: space.width(at) / 20.0 }
    }

    #[inline]
    pub fn apply(self, y: f64) -> f64 {
        let Self { low, high, margin } = self;
        if y >= low + margin && y <= high - margin {
            return y;
        }
        // Measured from the nearer bound, because the other may be too far to keep any digits.
        let (bound, other, inward) = if y < low + margin { (low, high, 1.0) } else { (high, low, -1.0) };
        let length = high - low + 2.0 * margin;
        let depth = (y - bound + inward * margin).abs() % (2.0 * length);
        let depth = depth.min(2.0 * length - depth);
        let rise =
            |depth: f64| if depth < 2.0 * margin { depth * (depth / (4.0 * margin)) } else { depth - margin };
        let x = if 2.0 * depth <= length {
            bound + inward * rise(depth)
        } else {
            other - inward * rise(length - depth)
        };
        x.max(low).min(high)
    }

    pub fn inverse(self, x: f64) -> f64 {
        let Self { low, high, margin } = self;
        let x = x.max(low).min(high);
        match (x - low, high - x) {
            (rise, _) if rise < margin => low - margin + 2.0 * (margin * rise).sqrt(),
            (_, rise) if rise < margin => high + margin - 2.0 * (margin * rise).sqrt(),
            _ => x,
        }
    }
}

/// Returns the deviation that coordinate `at` may have in place of `deviation`, and may move its `mean`.
///
/// An integer keeps a margin (Hamano and others, 2022): both of its neighbouring values stay in play, however far
/// the other coordinates have converged.
pub(super) fn limit_deviation(space: &Space, at: usize, mean: &mut f64, mut deviation: f64) -> f64 {
    let step = space.integer_step(at, *mean);
    if step > 0.0 && deviation * MARGIN < step {
        let transform = BoundTransform::new(space, at);
        let position = transform.apply(*mean);
        let lower = space.snap(at, position) - 0.5 * step;
        let [below, above] =
            [position - lower, lower + step - position].map(|gap| (gap / deviation).clamp(0.0, MARGIN));
        if below.max(above) == MARGIN {
            deviation = step / (below + above);
            *mean = transform.inverse(lower + below * deviation);
        }
    }
    deviation.min((space.high[at] - space.low[at]) / 3.0)
}

/// Fills `normals` with standard normal numbers, by Marsaglia's polar method.
pub(super) fn fill_normal(rng: &mut Rng, normals: &mut [f64]) {
    for pair in normals.chunks_mut(2) {
        let (u, v, squares) = loop {
            let (u, v) = (rng.uniform(-1.0, 1.0), rng.uniform(-1.0, 1.0));
            let squares = u * u + v * v;
            if squares < 1.0 && squares > 0.0 {
                break (u, v, squares);
            }
        };
        let factor = (-2.0 * squares.ln() / squares).sqrt();
        pair.iter_mut().zip([u, v]).for_each(|(normal, part)| *normal = part * factor);
    }
}
