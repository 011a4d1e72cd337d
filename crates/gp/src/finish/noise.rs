//! How rows scatter about a formula: by how much, whether more where the prediction is larger, and
//! in which shape.

use evolute_calibrate::{Growth, student};
use serde::{Deserialize, Serialize};

use crate::data::{NoiseShape, median};

/// The rows from which the growth of the scatter is chosen.
const MOST_ROWS: usize = 2000;
/// The chi-squared that speaks against one scatter for all rows, or against a normal shape.
const EVIDENCE: f64 = 12.0;
/// With fewer rows, the tails that they show are less use than those of Student's t.
const ROWS_FOR_TAILS: usize = 60;
/// With so many degrees of freedom, Student's t is normal to five digits.
const MOST_FREEDOM: usize = 100_000;
/// Quantiles are kept at log odds from minus this to this, a quarter apart.
const FURTHEST: f64 = 6.0;

/// At a prediction `p`, the standard deviation is `scale * (abs(p) + shift)**power`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    scale: f64,
    shift: f64,
    power: f64,
    degrees_of_freedom: usize,
    /// The quantiles of the residuals, in standard deviations. With none, the residuals are normal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    quantiles: Vec<f64>,
}

impl Noise {
    /// The noise of `residuals` in random order, to which so many `constants` were fitted under weights of this `shape`.
    /// A row must be to spare. Even weights may have been chosen though the scatter grows, so that is then looked for.
    pub(crate) fn of(residuals: &[f64], predictions: &[f64], constants: usize, shape: NoiseShape) -> Self {
        let count = residuals.len() as f64;
        let first = &predictions[..predictions.len().min(MOST_ROWS)];
        let degrees_of_freedom = residuals.len() - constants;
        let even = Self { scale: 1.0, shift: 0.0, power: 0.0, degrees_of_freedom, quantiles: Vec::new() };
        // Under Laplace's distribution, which an outlier sways less than the normal one.
        let deviance = |noise: &Self| {
            let deviations = first.iter().map(|&prediction| noise.deviation(prediction));
            let mean: f64 = deviations.clone().zip(residuals).map(|(deviation, r)| r.abs() / deviation).sum();
            2.0 * (first.len() as f64 * mean.ln() + deviations.map(f64::ln).sum::<f64>())
        };
        let typical = median(first.iter().map(|prediction| prediction.abs()).collect()).unwrap_or_default();
        let growing =
            [0.5, 1.0].into_iter().flat_map(|power| [1e-3, 0.1, 1.0].map(|share| (power, share * typical)));
        let growing = growing.map(|(power, shift)| Self { power, shift, ..even.clone() });
        let cutoff = deviance(&even) - EVIDENCE;
        let better =
            growing.map(|noise| (deviance(&noise), noise)).filter(|(deviance, _)| *deviance < cutoff);
        let mut noise = better.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(even.clone(), |(_, noise)| noise);
        if !shape.is_even() {
            noise = Self { power: shape.kind.power(), shift: shape.floor, ..even };
        }

        let mut scores: Vec<f64> =
            residuals.iter().zip(predictions).map(|(r, &p)| r / noise.deviation(p)).collect();
        let size = (scores.iter().map(|score| score * score).sum::<f64>() / count).sqrt();
        noise.scale = size * (count / degrees_of_freedom as f64).sqrt();
        scores.iter_mut().for_each(|score| *score /= size);
        // Jarque and Bera's test, about 0 and not the mean.
        let [mean, skew, kurtosis] =
            [1, 3, 4].map(|n| scores.iter().map(|score| score.powi(n)).sum::<f64>() / count);
        let departure = count * (mean * mean + skew * skew / 6.0 + (kurtosis - 3.0).powi(2) / 24.0);
        if departure > EVIDENCE && scores.len() >= ROWS_FOR_TAILS {
            scores.sort_unstable_by(f64::total_cmp);
            let odds = (0..=8 * FURTHEST as usize).map(|step| step as f64 / 4.0 - FURTHEST);
            noise.quantiles = odds.map(|odds| quantile(&scores, odds)).collect();
        }
        noise
    }

    /// Normal noise of this `scale` and `growth`, which rests on so many degrees of `freedom` unless it is known.
    pub fn normal(scale: f64, growth: Growth, freedom: Option<usize>) -> Self {
        let degrees_of_freedom = freedom.unwrap_or(MOST_FREEDOM);
        Self {
            scale,
            shift: growth.floor,
            power: growth.kind.power(),
            degrees_of_freedom,
            quantiles: Vec::new(),
        }
    }

    /// The bound within which an estimate lies with the probability `level`, in standard errors that come from it.
    pub fn student(&self, level: f64) -> f64 {
        student(level, Some(self.degrees_of_freedom).filter(|freedom| *freedom < MOST_FREEDOM))
    }

    /// Whether the scatter depends on the prediction.
    pub(crate) fn grows(&self) -> bool {
        self.power != 0.0
    }

    /// The standard deviation at this prediction.
    pub fn deviation(&self, prediction: f64) -> f64 {
        self.scale * (prediction.abs() + self.shift).powf(self.power)
    }

    /// The standard deviations from the prediction between which this share of new rows lie.
    pub fn limits(&self, share: f64) -> [f64; 2] {
        let odds = ((1.0 + share) / (1.0 - share)).ln();
        if self.quantiles.len() < 2 {
            let limit = self.student(share);
            return [-limit, limit];
        }
        let steps = (self.quantiles.len() - 1) as f64;
        [-odds, odds].map(|odds| interpolate(&self.quantiles, steps * (odds + FURTHEST) / (2.0 * FURTHEST)))
    }
}

/// Along the line through the two `values` nearest to `place`.
fn interpolate(values: &[f64], place: f64) -> f64 {
    let below = (place as usize).min(values.len() - 2);
    values[below] + (place - below as f64) * (values[below + 1] - values[below])
}

/// The value that a new one is below at these log `odds`. Past the `sorted` ones, tails are exponential.
fn quantile(sorted: &[f64], odds: f64) -> f64 {
    const TAIL: usize = 5;
    let count = sorted.len() as f64;
    let last = sorted.len() - 1;
    let beyond = (odds.abs() - count.ln()).max(0.0) / (1.0 + TAIL as f64).ln();
    let width = if odds < 0.0 { sorted[0] - sorted[TAIL] } else { sorted[last] - sorted[last - TAIL] };
    let place = (count + 1.0) / (1.0 + (-odds).exp()) - 1.0;
    interpolate(sorted, place.clamp(0.0, count - 1.0)) + beyond * width
}
