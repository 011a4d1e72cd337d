//! The forward and backward passes over a shard of a batch's rows.

use fearless_simd::dispatch;

use super::{PANEL, Problem, SHARD, stride};
use crate::elementary::{single, specialized};
use crate::product::{Matrix, multiply};
use crate::{Activation, DenseLayer, LossFunction};

/// `Tape` holds what the passes leave of each row. Rows are [`stride`] apart.
pub(super) struct Tape {
    /// This holds what each layer reads, with a 1 after it, and lastly the outputs. After the backward pass
    /// the inputs are without their scales.
    pub values: Vec<Vec<f32>>,
    /// This is the gradient of the loss by each layer's sums.
    pub deltas: Vec<Vec<f32>>,
    /// This is one buffer, as wide as the widest.
    scratch: Vec<Vec<f32>>,
    batch: usize,
}

/// `Shard` is some rows' part of the tape.
pub(super) struct Shard<'a> {
    rows: &'a [u32],
    values: Vec<&'a mut [f32]>,
    deltas: Vec<&'a mut [f32]>,
    scratch: Vec<&'a mut [f32]>,
}

impl Tape {
    pub fn new(layers: &[DenseLayer], batch: usize) -> Self {
        let room = |width: usize| vec![0.0; batch * stride(width)];
        let widths = || layers.iter().map(|layer| layer.outputs);
        Self {
            values: [layers[0].inputs].into_iter().chain(widths()).map(room).collect(),
            deltas: widths().map(room).collect(),
            scratch: widths().max().into_iter().map(room).collect(),
            batch,
        }
    }

    /// Returns shards of nearly equal size, at most [`SHARD`].
    pub fn shards<'a>(&'a mut self, rows: &'a [u32]) -> Vec<Shard<'a>> {
        let (size, batch) = (rows.len().div_ceil(rows.len().div_ceil(SHARD)), self.batch);
        let mut parts = [&mut self.values, &mut self.deltas, &mut self.scratch].map(|buffers| {
            let chunks = |buffer: &'a mut Vec<f32>| {
                let stride = buffer.len() / batch;
                buffer[..rows.len() * stride].chunks_mut(size * stride)
            };
            buffers.iter_mut().map(chunks).collect::<Vec<_>>()
        });
        let shard = |rows| {
            let [values, deltas, scratch] =
                parts.each_mut().map(|buffers| buffers.iter_mut().filter_map(Iterator::next).collect());
            Shard { rows, values, deltas, scratch }
        };
        rows.chunks(size).map(shard).collect()
    }

    /// Returns each row's outputs, and the padding after them.
    pub fn outputs(&self) -> impl Iterator<Item = &[f32]> {
        let last = &self.values[self.deltas.len()];
        last.chunks(last.len() / self.batch)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pass<'a> {
    pub problem: &'a Problem<'a>,
    pub weights: &'a [f32],
}

impl Pass<'_> {
    /// Leaves the slope of each activation in `deltas`.
    pub fn forward(self, shard: &mut Shard<'_>) {
        let Problem { layers, .. } = self.problem;
        self.gather(shard);
        for row in shard.values[0].chunks_mut(stride(layers[0].inputs)) {
            row.iter_mut().zip(&self.weights[..layers[0].inputs]).for_each(|(value, scale)| *value *= scale);
        }
        for (index, layer) in layers.iter().enumerate() {
            let (read, written) = shard.values.split_at_mut(index + 1);
            let sums = &mut *written[0];
            let step = stride(layer.outputs);
            let a = Matrix::rows(read[index], stride(layer.inputs));
            let b = Matrix::rows(&self.weights[layer.matrix.start..], layer.outputs);
            multiply(sums, step, a, b, [shard.rows.len(), layer.inputs + 1, layer.outputs]);
            if index + 1 < layers.len() {
                self.activate(sums, shard.deltas[index]);
                sums.chunks_mut(step).for_each(|row| row[layer.outputs] = 1.0);
            }
        }
    }

    fn gather(self, shard: &mut Shard<'_>) {
        let width = self.problem.layers[0].inputs;
        for (to, &row) in shard.values[0].chunks_mut(stride(width)).zip(shard.rows) {
            to[..width].copy_from_slice(&self.problem.inputs[row as usize * width..][..width]);
            to[width] = 1.0;
        }
    }

    fn activate(self, sums: &mut [f32], slopes: &mut [f32]) {
        dispatch!(self.problem.level, _ => specialized!(self.problem.activation, |activation| {
            for (sum, slope) in sums.iter_mut().zip(slopes) {
                (*sum, *slope) = single::activate(activation, *sum);
            }
        }));
    }

    /// `transposes` has each layer's panels, and the shard is part of `batch` rows.
    pub fn backward(self, shard: &mut Shard<'_>, transposes: &[Vec<f32>], batch: usize) {
        let Problem { layers, level, .. } = self.problem;
        self.differentiate(shard, batch);
        for (index, layer) in layers.iter().enumerate().skip(1).rev() {
            let (earlier, later) = shard.deltas.split_at_mut(index);
            let scratch = &mut *shard.scratch[0];
            let a = Matrix::rows(later[0], stride(layer.outputs));
            for (first, panel) in (0..).step_by(PANEL).zip(transposes[index].chunks(PANEL * layer.outputs)) {
                let width = panel.len() / layer.outputs;
                let sizes = [shard.rows.len(), layer.outputs, width];
                multiply(&mut scratch[first..], stride(layer.inputs), a, Matrix::rows(panel, width), sizes);
            }
            // The padding is multiplied too, and is never read.
            dispatch!(*level, _ => for (delta, back) in earlier[index - 1].iter_mut().zip(&*scratch) {
                *delta *= back;
            });
        }
        self.gather(shard);
    }

    /// Writes the gradient of the loss by the outputs.
    fn differentiate(self, shard: &mut Shard<'_>, batch: usize) {
        let Problem { layers, targets, row_weights, loss_function, level, .. } = self.problem;
        let last = layers.len() - 1;
        let width = layers[last].outputs;
        let outputs = &*shard.values[last + 1];
        let deltas = &mut *shard.deltas[last];
        let step = stride(width);
        if let LossFunction::CrossEntropy { .. } = loss_function {
            for (odds, outputs) in deltas.chunks_mut(step).zip(outputs.chunks(step)) {
                let top = outputs[..width].iter().copied().fold(f32::NEG_INFINITY, f32::max);
                odds.iter_mut().zip(outputs).for_each(|(odds, output)| *odds = output - top);
            }
            dispatch!(*level, _ => for odds in deltas.iter_mut() {
                *odds = single::exp(*odds);
            });
        }
        for ((deltas, outputs), &row) in deltas.chunks_mut(step).zip(outputs.chunks(step)).zip(shard.rows) {
            let (target, share) = (targets[row as usize], row_weights[row as usize] / batch as f32);
            match *loss_function {
                LossFunction::Squared => deltas[0] = share * (outputs[0] - target),
                LossFunction::CrossEntropy { smoothing } => {
                    let scale = share / deltas[..width].iter().sum::<f32>();
                    let spread = share * smoothing / width as f32;
                    deltas.iter_mut().for_each(|delta| *delta = *delta * scale - spread);
                    deltas[target as usize] -= share * (1.0 - smoothing);
                }
            }
        }
    }
}
