//! What is done to an example before the first layer.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::LogMel;
use crate::TensorShape;

/// The scales are measured on about this many values, and on at least so many examples.
const MEASURED_VALUES: usize = 1 << 23;
const LEAST_MEASURED: usize = 64;
/// A mean signal that holds this share of the variance is subtracted, as the baseline that spectra have in common.
const COMMON_SHARE: f64 = 0.5;
/// A signal of fewer samples is not taken for a waveform.
const SHORTEST_WAVEFORM: usize = 2048;

/// A front end may make a spectrogram. It then makes each value `x` into `(x - centre)*factor`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrontEnd {
    /// An example has this shape.
    pub input: TensorShape,
    /// With this, the network reads a signal of frames, with a channel for each band.
    pub log_mel: Option<LogMel>,
    /// There is one for each channel, or one for each value.
    pub centres: Vec<f32>,
    /// There is one for each channel.
    pub factors: Vec<f32>,
}

impl FrontEnd {
    /// Measures some of the `examples`, which are in random order. With a `sample_rate` it makes a spectrogram.
    pub(super) fn new(input: TensorShape, examples: &[&[f32]], sample_rate: Option<u32>) -> Self {
        let examples = &examples[..examples.len().min((MEASURED_VALUES / input.size()).max(LEAST_MEASURED))];
        let all = || examples.iter().flat_map(|example| example.iter().copied());
        if let Some(rate) = sample_rate {
            let log_mel = LogMel::new(input.width, rate, moments(all()));
            // Bands share one scale, so that one which holds only faint noise is not magnified.
            let (mean, deviation) = moments(log_mel.apply(examples).iter().copied());
            let (centres, factors) =
                (vec![mean as f32; log_mel.bands], vec![factor(deviation); log_mel.bands]);
            return Self { input, log_mel: Some(log_mel), centres, factors };
        }
        let means = |period: usize| {
            let mut sums = vec![0.0; period];
            for part in examples.iter().flat_map(|example| example.chunks(period)) {
                sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += f64::from(*value));
            }
            Vec::from_iter(
                sums.iter().map(|sum| (sum / (examples.len() * input.size() / period) as f64) as f32),
            )
        };
        let variances = |centres: &[f32]| {
            let mut sums = vec![0.0; input.channels];
            for ((value, centre), channel) in
                all().zip(centres.iter().cycle()).zip((0..input.channels).cycle())
            {
                sums[channel] += (f64::from(value) - f64::from(*centre)).powi(2)
                    / (examples.len() * input.pixels()) as f64;
            }
            sums
        };
        let mut centres = means(input.channels);
        let mut spreads = variances(&centres);
        if input.height == 1 {
            let baseline = means(input.size());
            let rest = variances(&baseline);
            if rest.iter().zip(&spreads).any(|(rest, whole)| *rest < (1.0 - COMMON_SHARE) * whole) {
                (centres, spreads) = (baseline, rest);
            }
        }
        Self {
            input,
            log_mel: None,
            centres,
            factors: spreads.iter().map(|variance| factor(variance.sqrt())).collect(),
        }
    }

    /// Returns whether the `examples` are waveforms. Those are long, swing evenly about 0, and do so quickly.
    /// A spectrum is smooth, or has peaks on one side of its baseline.
    pub fn are_waveforms(input: TensorShape, examples: &[&[f32]]) -> bool {
        const MOST_SLOW_SHARE: f64 = 0.1;
        const MOST_LOPSIDEDNESS: f64 = 0.7;
        const STRETCHES: usize = 32;
        let swings = |signal: &&&[f32]| {
            let (mean, deviation) = moments(signal.iter().copied());
            let standard = |value: &f32| (f64::from(*value) - mean) / deviation;
            let cubes = || signal.iter().map(|value| standard(value).powi(3));
            // Unlike the skewness, this does not grow with the silence around a sound.
            let lopsidedness = cubes().sum::<f64>().abs() / cubes().map(f64::abs).sum::<f64>();
            let level = |stretch: &[f32]| stretch.iter().map(standard).sum::<f64>() / stretch.len() as f64;
            let slow: f64 =
                signal.chunks_exact(signal.len() / STRETCHES).map(|stretch| level(stretch).powi(2)).sum();
            slow < MOST_SLOW_SHARE * STRETCHES as f64
                && lopsidedness < MOST_LOPSIDEDNESS
                && mean.abs() < deviation
        };
        let examples = &examples[..examples.len().min(LEAST_MEASURED)];
        input.size() == input.width
            && input.width >= SHORTEST_WAVEFORM
            && 2 * examples.iter().filter(swings).count() > examples.len()
    }

    /// Returns whether its parts fit together.
    pub fn is_sound(&self) -> bool {
        let is_signal = self.input.size() == self.input.width;
        self.log_mel.as_ref().is_none_or(|log_mel| is_signal && log_mel.suits(self.input.width))
            && self.factors.len() == self.output().channels
            && [self.output().channels, self.output().size()].contains(&self.centres.len())
    }

    /// Returns the shape that the first layer reads.
    pub fn output(&self) -> TensorShape {
        match &self.log_mel {
            Some(log_mel) => {
                TensorShape { height: 1, width: log_mel.frames(self.input.width), channels: log_mel.bands }
            }
            None => self.input,
        }
    }

    /// Returns what the first layer reads of each of the `examples` in turn. There is at least one.
    pub fn apply(&self, examples: &[&[f32]]) -> Vec<f32> {
        let mut values =
            self.log_mel.as_ref().map_or_else(|| examples.concat(), |log_mel| log_mel.apply(examples));
        let size = self.output().size();
        let [centres, factors] = [&self.centres, &self.factors].map(|each| each.repeat(size / each.len()));
        values.par_chunks_mut(size).for_each(|values| {
            for ((value, centre), factor) in values.iter_mut().zip(&centres).zip(&factors) {
                *value = (*value - centre) * factor;
            }
        });
        values
    }
}

/// Returns the factor that makes a standard `deviation` 1, or 0 for a constant.
pub(super) fn factor(deviation: f64) -> f32 {
    if deviation > 0.0 { (deviation.recip() as f32).min(f32::MAX) } else { 0.0 }
}

/// Returns the mean and the standard deviation.
fn moments(values: impl Iterator<Item = f32> + Clone) -> (f64, f64) {
    let (sum, count) =
        values.clone().fold((0.0, 0.0), |(sum, count), value| (sum + f64::from(value), count + 1.0));
    let mean = sum / count;
    (mean, (values.map(|value| (f64::from(value) - mean).powi(2)).sum::<f64>() / count).sqrt())
}
