//! The log-mel spectrogram, which turns a long waveform into a few bands of power for each short frame.

use std::f64::consts::PI;

use rayon::prelude::*;
use realfft::RealFftPlanner;
use serde::{Deserialize, Serialize};

/// A frame lasts about this long, in seconds, unless that would give too many.
const FRAME_SECONDS: f64 = 0.03;
const MOST_FRAMES: usize = 256;
const SHORTEST_FRAME: usize = 128;
const LONGEST_FRAME: usize = 1 << 15;
const BANDS: usize = 40;

/// These are the settings of a spectrogram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogMel {
    /// The bands are placed for this many samples a second.
    pub sample_rate: u32,
    /// A frame has this many samples, which is a power of two.
    pub frame: usize,
    /// Frames start this far apart.
    pub hop: usize,
    /// A frame gives this many values.
    pub bands: usize,
    /// This is first taken from each sample.
    pub centre: f32,
    /// Each sample is then multiplied by this.
    pub factor: f32,
}

/// A band is a weighted mean of the power in some neighbouring frequencies.
#[derive(Clone, Debug)]
pub struct MelBand {
    /// This is its lowest frequency, as a position in the spectrum.
    pub first: usize,
    /// Their sum is 1.
    pub weights: Vec<f32>,
}

impl LogMel {
    /// This is added to a band before its logarithm is taken. It is 60 dB under the mean power in training.
    pub const FLOOR: f32 = 1e-6;
    /// A signal needs this many samples.
    pub const LEAST_SAMPLES: usize = 2 * SHORTEST_FRAME;

    /// Returns the settings for signals of so many `samples`, which have this mean and standard deviation.
    pub(super) fn new(samples: usize, sample_rate: u32, (mean, deviation): (f64, f64)) -> Self {
        let usual = (FRAME_SECONDS * f64::from(sample_rate)).log2().round().exp2() as usize;
        let least = (2 * samples / MOST_FRAMES).next_power_of_two();
        let most = LONGEST_FRAME.min(1 << (samples / 2).ilog2());
        let frame = usual.max(least).clamp(SHORTEST_FRAME, most);
        let factor = super::front_end::factor(deviation);
        Self { sample_rate, frame, hop: frame / 2, bands: BANDS, centre: mean as f32, factor }
    }

    /// Returns whether it can be applied to so many `samples`.
    pub fn suits(&self, samples: usize) -> bool {
        self.frame.is_power_of_two()
            && (SHORTEST_FRAME..=samples.min(LONGEST_FRAME)).contains(&self.frame)
            && (self.frame / 8..=self.frame).contains(&self.hop)
            && (1..=self.frame).contains(&self.bands)
            && self.sample_rate > 0
    }

    /// Returns the number of whole frames in so many `samples`.
    pub fn frames(&self, samples: usize) -> usize {
        1 + (samples - self.frame) / self.hop
    }

    /// Returns Hann's window, scaled so that white noise keeps its power.
    pub fn window(&self) -> Vec<f32> {
        let scale = (8.0 / 3.0 / self.frame as f64).sqrt();
        (0..self.frame)
            .map(|at| (scale * (PI * at as f64 / self.frame as f64).sin().powi(2)) as f32)
            .collect()
    }

    /// Returns triangles that are evenly spaced in mels, up to half the sample rate. None is narrower than a step of the spectrum.
    pub fn mel_bands(&self) -> Vec<MelBand> {
        let rate = f64::from(self.sample_rate);
        let top = (0.5 * rate / 700.0).ln_1p();
        let edge = |index: usize| {
            700.0 * (top * index as f64 / (self.bands + 1) as f64).exp_m1() * self.frame as f64 / rate
        };
        let band = |index: usize| {
            let peak = edge(index + 1);
            let (low, high) = (edge(index).min(peak - 1.0), edge(index + 2).max(peak + 1.0));
            let first = (low.floor() + 1.0) as usize;
            let height =
                |at: usize| ((at as f64 - low) / (peak - low)).min((high - at as f64) / (high - peak));
            let heights =
                Vec::from_iter((first..=self.frame / 2).map(height).take_while(|height| *height > 0.0));
            let total: f64 = heights.iter().sum();
            MelBand { first, weights: heights.iter().map(|height| (height / total) as f32).collect() }
        };
        (0..self.bands).map(band).collect()
    }

    /// Returns the bands of each frame in turn, for each of the `signals`.
    pub fn apply(&self, signals: &[&[f32]]) -> Vec<f32> {
        let size = self.frames(signals[0].len()) * self.bands;
        let (window, bands) = (self.window(), self.mel_bands());
        let transform = RealFftPlanner::<f32>::new().plan_fft_forward(self.frame);
        let mut values = vec![0.0; signals.len() * size];
        values.par_chunks_mut(size).zip(signals).for_each(|(values, signal)| {
            let (mut frame, mut spectrum) = (transform.make_input_vec(), transform.make_output_vec());
            for (values, samples) in
                values.chunks_mut(self.bands).zip(signal.windows(self.frame).step_by(self.hop))
            {
                for ((to, sample), weight) in frame.iter_mut().zip(samples).zip(&window) {
                    *to = (sample - self.centre) * self.factor * weight;
                }
                transform.process(&mut frame, &mut spectrum).expect("the transform made the buffers");
                for (value, MelBand { first, weights }) in values.iter_mut().zip(&bands) {
                    let power: f32 = weights
                        .iter()
                        .zip(&spectrum[*first..])
                        .map(|(weight, at)| weight * at.norm_sqr())
                        .sum();
                    *value = (power + Self::FLOOR).ln();
                }
            }
        });
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_is_loudest_in_the_band_around_it_and_no_band_is_empty() {
        for (samples, rate) in [(256, 44_100), (8000, 8000), (50_000, 44_100), (3000, 100)] {
            let log_mel = LogMel::new(samples, rate, (0.0, 1.0));
            let bands = log_mel.mel_bands();
            assert!(log_mel.suits(samples) && bands.iter().all(|band| !band.weights.is_empty()));
            let tone = Vec::from_iter((0..samples).map(|at| (at as f64 * PI / 4.0).sin() as f32));
            let values = log_mel.apply(&[&tone]);
            let loudest = &bands[(0..BANDS).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap()];
            assert!((loudest.first..loudest.first + loudest.weights.len()).contains(&(log_mel.frame / 8)));
        }
    }
}
