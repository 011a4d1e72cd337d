//! Starts the first filters for an image from whitened patches.
//!
//! Neighbouring values are much alike, so a random filter sees little but the brightness. One that is random
//! among whitened patches sees edges as strongly, and the network need not first learn to look for them. This is for images alone:
//! in a spectrum it would magnify the noise.

use evolute_core::{NormalEquations, Rng};

use super::SignalSet;
use crate::{Layer, Stage};

/// A larger patch is left as it is.
const LARGEST_PATCH: usize = 512;
/// The covariance is measured on this many patches.
const PATCHES: usize = 8192;
/// This is added to each variance, so that what hardly varies in training is not magnified without bound.
const RIDGE: f64 = 0.03;

/// Multiplies the `matrix` of the first `stage` by an inverse root of the covariance of its patches.
pub(super) fn whiten(matrix: &mut [f32], stage: &Stage, set: &SignalSet, rng: &mut Rng) {
    let (Layer::Convolution { kernel: [tall, wide], .. }, size @ ..=LARGEST_PATCH) =
        (stage.layer, stage.fan_in())
    else {
        return;
    };
    let shape = stage.input;
    let mut covariance = NormalEquations::new(size, f64::EPSILON);
    let mut patch = Vec::new();
    for _ in 0..PATCHES {
        let example = &set.dataset.inputs[rng.below(set.training_rows()) * shape.size()..];
        let [top, left] = [(shape.height, tall), (shape.width, wide)]
            .map(|(side, reach)| rng.below(side.saturating_sub(reach) + 1));
        patch.clear();
        for y in top..top + tall {
            for x in left..left + wide {
                let pixel = y.min(shape.height - 1) * shape.width + x.min(shape.width - 1);
                let values = &example[pixel * shape.channels..][..shape.channels];
                patch.extend(values.iter().map(|&value| f64::from(value) / (PATCHES as f64).sqrt()));
            }
        }
        covariance.add_row(&patch);
    }
    (0..size).for_each(|index| *covariance.entry(index, index) += RIDGE);
    let factor = covariance.factor();
    let filters = stage.output.channels;
    for filter in 0..filters {
        let mut weights =
            Vec::from_iter(matrix[filter..].iter().step_by(filters).map(|&weight| f64::from(weight)));
        factor.backward(&mut weights);
        matrix[filter..].iter_mut().step_by(filters).zip(weights).for_each(|(to, from)| *to = from as f32);
    }
}
