//! Signals or images as a network trains on them.

use evolute_core::mix;
use rayon::prelude::*;

use super::FrontEnd;
use crate::TensorShape;
use crate::dataset::{Dataset, merged};

/// This share of the examples is held out by default, unless that is more than the most.
const USUAL_SHARE: f64 = 0.1;
const MOST_HELD_OUT: f64 = 2000.0;

/// These are examples with their targets, as they were given. All their numbers are finite.
#[derive(Clone, Copy, Debug)]
pub struct Labelled<'a> {
    /// Every example has this shape.
    pub shape: TensorShape,
    /// There is at least one.
    pub examples: &'a [&'a [f32]],
    /// Each example has a value, or the position of its class.
    pub targets: &'a [f64],
    /// Each is above 0.
    pub weights: Option<&'a [f64]>,
    /// A regression has 0.
    pub classes: usize,
}

/// A signal set is a dataset that a front end has prepared.
pub struct SignalSet {
    pub(super) dataset: Dataset,
    pub(super) front_end: FrontEnd,
    /// These are the positions of its rows among the examples that were given.
    rows: Vec<u32>,
}

impl SignalSet {
    /// `sample_rate` is given the examples in random order, and returns the rate for a spectrogram if one is wanted. `share` is how
    /// much of each class to hold out.
    pub fn new(
        data: Labelled<'_>,
        sample_rate: impl FnOnce(&[&[f32]]) -> Option<u32>,
        share: Option<f64>,
        seed: u64,
    ) -> Self {
        let hash = |(example, target): (&&[f32], &f64)| {
            example
                .iter()
                .fold(mix(seed, target.to_bits()), |hash, value| mix(hash, (value + 0.0).to_bits().into()))
        };
        let hashes = data.examples.par_iter().zip(data.targets).map(hash).collect();
        let are_equal =
            |a: usize, b: usize| data.examples[a] == data.examples[b] && data.targets[a] == data.targets[b];
        let distinct = merged(hashes, are_equal, data.weights, None);
        let share = share.unwrap_or(USUAL_SHARE.min(MOST_HELD_OUT / distinct.len() as f64));
        let (mut dataset, rows) = Dataset::split(&distinct, data.targets, data.classes, share);
        let examples = Vec::from_iter(rows.iter().map(|&row| data.examples[row as usize]));
        let front_end = FrontEnd::new(data.shape, &examples, sample_rate(&examples));
        dataset.inputs = front_end.apply(&examples);
        Self { dataset, front_end, rows }
    }

    /// Returns what prepared the examples.
    pub fn front_end(&self) -> &FrontEnd {
        &self.front_end
    }

    /// Returns whether these are signals with features at fixed places, as spectra are, and not stretches of a recording.
    pub(super) fn is_aligned(&self) -> bool {
        const LEAST_SHARE: f64 = 0.03;
        let shape = self.front_end.output();
        if shape.height > 1 || self.front_end.log_mel.is_some() {
            return false;
        }
        let rows = self.dataset.rows() as f64;
        let mut means = vec![0.0; shape.size()];
        for example in self.dataset.inputs.chunks(shape.size()) {
            means.iter_mut().zip(example).for_each(|(mean, value)| *mean += f64::from(*value) / rows);
        }
        // The values have a variance of 1, and chance gives their means one of 1 over the rows.
        let share = means.iter().map(|mean| mean * mean).sum::<f64>() / means.len() as f64;
        self.front_end.centres.len() > shape.channels || share > LEAST_SHARE + 2.0 / rows
    }

    /// Returns the number of different examples that are trained on.
    pub fn training_rows(&self) -> usize {
        self.dataset.rows() - self.dataset.held_out()
    }

    /// Returns the positions of those that are held out, among the examples that were given.
    pub fn held_out(&self) -> &[u32] {
        &self.rows[self.training_rows()..]
    }
}
