//! A network's outputs and loss in float64, a row at a time. This defines the right answer.

use crate::{Examples, LossFunction, Shape};

/// Returns the last layer's values for one row of `inputs`.
pub fn outputs(shape: &Shape, weights: &[f64], inputs: &[f64]) -> Vec<f64> {
    let mut values: Vec<f64> = inputs.iter().zip(weights).map(|(input, scale)| input * scale).collect();
    for (index, layer) in shape.layers().into_iter().enumerate() {
        let mut sums = weights[layer.biases].to_vec();
        for (&value, row) in values.iter().zip(weights[layer.matrix].chunks(layer.outputs)) {
            let value = if index == 0 { value } else { shape.activation.at(value).0 };
            sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
        }
        values = sums;
    }
    values
}

/// Returns the loss of one row's `outputs`.
pub fn row_loss(loss_function: LossFunction, outputs: &[f64], target: f64) -> f64 {
    match loss_function {
        LossFunction::Squared => 0.5 * (outputs[0] - target).powi(2),
        LossFunction::CrossEntropy { smoothing } => {
            let top = outputs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let total = top + outputs.iter().map(|output| (output - top).exp()).sum::<f64>().ln();
            let smoothing = f64::from(smoothing);
            let mean = outputs.iter().sum::<f64>() / outputs.len() as f64;
            total - smoothing * mean - (1.0 - smoothing) * outputs[target as usize]
        }
    }
}

/// Returns the loss of a batch of `rows`.
pub fn loss(shape: &Shape, weights: &[f64], examples: Examples<'_>, rows: &[u32]) -> f64 {
    let weighted = |&row: &u32| {
        let row = row as usize;
        let outputs =
            outputs(shape, weights, &widen(&examples.inputs[row * shape.inputs()..][..shape.inputs()]));
        f64::from(examples.weights[row])
            * row_loss(examples.loss_function, &outputs, examples.targets[row].into())
    };
    rows.iter().map(weighted).sum::<f64>() / rows.len() as f64
}

/// Returns the same numbers in float64.
pub fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}
