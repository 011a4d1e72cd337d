//! A trained network, with the scaling of its inputs and of its target.

use rayon::prelude::*;

use crate::forward::{BLOCK, TASK, forward_pass};
use crate::{DenseShape, Scaling};

/// A trained network scales and clips its inputs, and then applies its layers.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// The shape gives the widths of the layers, and their activation.
    pub shape: DenseShape,
    /// The inputs are scaled by this before the first layer.
    pub scaling: Scaling,
    /// This holds each layer's matrix and biases. The learned scales of the inputs are part of the first
    /// matrix.
    pub weights: Vec<f64>,
    /// This takes the last layer's values to the target's units.
    pub target: TargetScaling,
}

/// A prediction is `centre + spread*value`, for a value of the last layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TargetScaling {
    /// This is the target's mean in a regression, and 0 with classes.
    pub centre: f64,
    /// This is the target's standard deviation in a regression, and 1 with classes.
    pub spread: f64,
}

impl Network {
    /// Returns the prediction, or the score of each class, on each row of `inputs`.
    pub fn outputs(&self, inputs: &[f64]) -> Vec<f64> {
        let Self { shape, scaling, weights, target: TargetScaling { centre, spread } } = self;
        let mut outputs = vec![0.0; inputs.len() / shape.inputs() * shape.outputs()];
        let blocks =
            outputs.par_chunks_mut(BLOCK * shape.outputs()).zip(inputs.par_chunks(BLOCK * shape.inputs()));
        blocks.with_min_len(TASK.div_ceil(BLOCK * weights.len())).for_each(|(outputs, inputs)| {
            let mut values = inputs.to_vec();
            scaling.apply_clipped(&mut values);
            let values = forward_pass(shape, weights, values);
            outputs.iter_mut().zip(values).for_each(|(output, value)| *output = centre + spread * value);
        });
        outputs
    }

    /// Returns the matrix and the biases of each layer. A matrix has a row for each input.
    pub fn layers(&self) -> impl Iterator<Item = (&[f64], &[f64])> {
        self.shape.layers().into_iter().map(|layer| {
            let weights = &self.weights[layer.matrix.start - self.shape.inputs()..];
            weights[..layer.matrix.len() + layer.outputs].split_at(layer.matrix.len())
        })
    }
}
