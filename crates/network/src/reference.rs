//! A network's outputs and loss in float64, by plain loops. This defines the right answer.

use crate::{Architecture, Examples, Layer, LossFunction, Shifts, Stage, TensorShape, groups};

/// `Pass` is what a forward pass over a group of rows gives.
pub struct Pass {
    /// These are the last layer's values on each row.
    pub outputs: Vec<Vec<f64>>,
    /// This is laid out as the weights are, with the means and the variances of each normalisation, and 0 elsewhere.
    pub statistics: Vec<f64>,
}

/// Takes a group of `rows` through every layer.
pub fn forward(architecture: &Architecture, weights: &[f64], rows: Vec<Vec<f64>>) -> Pass {
    let mut statistics = vec![0.0; weights.len()];
    let mut tensors = vec![rows];
    for (index, stage) in architecture.stages().iter().enumerate() {
        let rows = &tensors[index];
        let each = |of: &dyn Fn(usize, &[f64]) -> Vec<f64>| {
            rows.iter().enumerate().map(|(row, values)| of(row, values)).collect()
        };
        let pairwise = |a: &[f64], b: &[f64], of: fn(f64, f64) -> f64| {
            a.iter().zip(b).map(|(a, b)| of(*a, *b)).collect()
        };
        let next = match stage.layer {
            Layer::Scale => {
                each(&|_, values| pairwise(values, &weights[stage.weights.clone()], |a, b| a * b))
            }
            Layer::Dense { activation, .. } => each(&|_, values| {
                let sums = weighted_sums(stage, weights, values).into_iter();
                sums.map(|sum| activation.map_or(sum, |activation| activation.at(sum).0)).collect()
            }),
            Layer::Convolution { kernel, stride, relu, .. } => each(&|_, values| {
                let sums = pixels(stage.output).flat_map(|[y, x]| {
                    weighted_sums(
                        stage,
                        weights,
                        &patch(stage.input, values, [y * stride[0], x * stride[1]], kernel),
                    )
                });
                sums.map(|sum| if relu { sum.max(0.0) } else { sum }).collect()
            }),
            Layer::MaxPool { size } => each(&|_, values| max_pool(stage, values, size)),
            Layer::GlobalAverage => {
                each(&|_, values| channel_means(values.iter().copied(), stage.input.channels))
            }
            Layer::Normalisation => normalise(stage, weights, rows, &mut statistics),
            Layer::Residual { span } => {
                each(&|row, values| pairwise(values, &tensors[index - span][row], |a, b| a + b))
            }
        };
        tensors.push(next);
    }
    Pass { outputs: tensors.swap_remove(architecture.layers.len()), statistics }
}

fn pixels(shape: TensorShape) -> impl Iterator<Item = [usize; 2]> {
    (0..shape.height).flat_map(move |y| (0..shape.width).map(move |x| [y, x]))
}

fn weighted_sums(stage: &Stage, weights: &[f64], values: &[f64]) -> Vec<f64> {
    let mut sums = weights[stage.biases.clone()].to_vec();
    sums.resize(stage.output.channels, 0.0);
    for (value, row) in values.iter().zip(weights[stage.matrix.clone()].chunks(stage.output.channels)) {
        sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
    }
    sums
}

/// Returns the values under a `kernel` that has this `centre`.
fn patch(shape: TensorShape, values: &[f64], centre: [usize; 2], kernel: [usize; 2]) -> Vec<f64> {
    let mut patch = Vec::new();
    for under in pixels(TensorShape { height: kernel[0], width: kernel[1], channels: 1 }) {
        let [y, x] = [0, 1].map(|axis| (centre[axis] + under[axis]).wrapping_sub(kernel[axis] / 2));
        if y < shape.height && x < shape.width {
            patch.extend(&values[(y * shape.width + x) * shape.channels..][..shape.channels]);
        } else {
            patch.resize(patch.len() + shape.channels, 0.0);
        }
    }
    patch
}

fn max_pool(stage: &Stage, values: &[f64], size: [usize; 2]) -> Vec<f64> {
    let channels = stage.input.channels;
    let mut pooled = vec![f64::NEG_INFINITY; stage.output.size()];
    for ([y, x], pixel) in pixels(stage.input).zip(values.chunks(channels)) {
        let window = &mut pooled[(y / size[0] * stage.output.width + x / size[1]) * channels..];
        window.iter_mut().zip(pixel).for_each(|(most, value)| *most = most.max(*value));
    }
    pooled
}

fn channel_means(values: impl Iterator<Item = f64>, channels: usize) -> Vec<f64> {
    let values = Vec::from_iter(values);
    let count = (values.len() / channels) as f64;
    (0..channels).map(|channel| values[channel..].iter().step_by(channels).sum::<f64>() / count).collect()
}

fn normalise(stage: &Stage, weights: &[f64], rows: &[Vec<f64>], statistics: &mut [f64]) -> Vec<Vec<f64>> {
    let channels = stage.input.channels;
    let all = || rows.iter().flatten().copied();
    let means = channel_means(all(), channels);
    let variances =
        channel_means(all().zip(means.iter().cycle()).map(|(value, mean)| (value - mean).powi(2)), channels);
    statistics[stage.biases.end..stage.weights.end].copy_from_slice(&[&means[..], &variances].concat());
    let normalised = |(at, value): (usize, &f64)| {
        let channel = at % channels;
        let deviation = (variances[channel] + f64::from(Layer::VARIANCE_FLOOR)).sqrt();
        ((value - means[channel]) / deviation + weights[stage.biases.start + channel]).max(0.0)
    };
    rows.iter().map(|values| values.iter().enumerate().map(normalised).collect()).collect()
}

/// Returns one `row` of the `inputs`, with its shift.
pub fn shifted(shape: TensorShape, inputs: &[f32], row: u32, shifts: Shifts) -> Vec<f64> {
    let [down, across] = shifts.of(row);
    let pixel = |[y, x]: [usize; 2]| {
        let y = y.saturating_add_signed(down).min(shape.height - 1);
        let x = x.saturating_add_signed(across).min(shape.width - 1);
        widen(
            &inputs[row as usize * shape.size() + (y * shape.width + x) * shape.channels..][..shape.channels],
        )
    };
    pixels(shape).flat_map(pixel).collect()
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

/// Returns the loss of a batch of `rows`, and the mean over them of each [statistic](Pass::statistics).
pub fn loss(
    architecture: &Architecture,
    weights: &[f64],
    examples: Examples<'_>,
    rows: &[u32],
    shifts: Shifts,
) -> (f64, Vec<f64>) {
    let (mut loss, mut statistics) = (0.0, vec![0.0; weights.len()]);
    for group in groups(rows.len()).map(|group| &rows[group]) {
        let inputs = group.iter().map(|&row| shifted(architecture.input, examples.inputs, row, shifts));
        let pass = forward(architecture, weights, inputs.collect());
        for (&row, outputs) in group.iter().zip(&pass.outputs) {
            let [target, weight] =
                [examples.targets, examples.weights].map(|all| f64::from(all[row as usize]));
            loss += weight * row_loss(examples.loss_function, outputs, target) / rows.len() as f64;
        }
        let share = group.len() as f64 / rows.len() as f64;
        statistics.iter_mut().zip(pass.statistics).for_each(|(mean, statistic)| *mean += share * statistic);
    }
    (loss, statistics)
}

/// Returns the same numbers in float64.
pub fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}
