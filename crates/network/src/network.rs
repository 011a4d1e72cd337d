//! A trained network, with the scaling of its inputs and of its target.

use rayon::prelude::*;

use crate::forward::{BLOCK, TASK, through};
use crate::{Scaling, Shape};

/// It scales and clips its inputs, and applies its layers.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// Its layers.
    pub shape: Shape,
    /// What is done to the inputs.
    pub scaling: Scaling,
    /// Each layer's matrix and biases. The learned scales of the inputs are part of the first matrix.
    pub weights: Vec<f64>,
    /// The last layer's values are multiplied by the second of these, and added to the first.
    pub target: (f64, f64),
}

impl Network {
    /// The prediction, or the score of each class, on each row of `inputs`.
    pub fn outputs(&self, inputs: &[f64]) -> Vec<f64> {
        let Self { shape, scaling, weights, target: (centre, spread) } = self;
        let mut outputs = vec![0.0; inputs.len() / shape.inputs() * shape.outputs()];
        let blocks =
            outputs.par_chunks_mut(BLOCK * shape.outputs()).zip(inputs.par_chunks(BLOCK * shape.inputs()));
        blocks.with_min_len(TASK.div_ceil(BLOCK * weights.len())).for_each(|(outputs, inputs)| {
            let mut values = inputs.to_vec();
            scaling.apply_clipped(&mut values);
            let values = through(shape, weights, values);
            outputs.iter_mut().zip(values).for_each(|(output, value)| *output = centre + spread * value);
        });
        outputs
    }

    /// The matrix and the biases of each layer. A matrix has a row for each input.
    pub fn layers(&self) -> impl Iterator<Item = (&[f64], &[f64])> {
        self.shape.layers().into_iter().map(|layer| {
            let weights = &self.weights[layer.matrix.start - self.shape.inputs()..];
            weights[..layer.matrix.len() + layer.outputs].split_at(layer.matrix.len())
        })
    }
}
