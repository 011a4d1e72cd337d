//! The gradient of each panel of a matrix, and its step of Adam.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

use super::passes::Tape;
use super::{PANEL, Problem, each, stride};
use crate::product::{Matrix, multiply};
use crate::{Adam, Layer, Parameters, Step};

/// A moment below this is 0. That of a dead unit would otherwise decay through the subnormal numbers.
const NEGLIGIBLE: f32 = 1e-30;

pub(super) struct Updater {
    /// For each layer but the first, this holds the transpose of each panel, which the backward pass reads.
    pub transposes: Vec<Vec<f32>>,
    gradient: Vec<f32>,
    learning_rates: Vec<f32>,
    decays: Vec<f32>,
}

/// `WeightSlice` is a run of weights, with all that belongs to them.
struct WeightSlice<'a> {
    weights: &'a mut [f32],
    means: &'a mut [f32],
    squares: &'a mut [f32],
    gradient: &'a mut [f32],
    learning_rates: &'a [f32],
    decays: &'a [f32],
}

struct Panel<'a> {
    layer: usize,
    /// These are the rows of the matrix.
    inputs: Range<usize>,
    /// These are those rows, and in a layer's last panel the biases.
    slice: WeightSlice<'a>,
    /// Only the first layer has scales for its inputs.
    scales: WeightSlice<'a>,
    /// The first layer keeps no transpose.
    transpose: &'a mut [f32],
}

impl Updater {
    pub fn new(layers: &[Layer], adam: Adam<'_>) -> Self {
        let room = |(index, layer): (usize, &Layer)| vec![0.0; layer.matrix.len() * index.min(1)];
        Self {
            transposes: layers.iter().enumerate().map(room).collect(),
            gradient: vec![0.0; adam.learning_rates.len()],
            learning_rates: adam.learning_rates.to_vec(),
            decays: adam.decays.to_vec(),
        }
    }

    /// Catches up with weights that no step gave.
    pub fn transpose(&mut self, problem: &Problem<'_>, weights: &[f32]) {
        for (layer, panels) in problem.layers.iter().zip(&mut self.transposes) {
            let size = PANEL * layer.outputs;
            for (to, from) in panels.chunks_mut(size).zip(weights[layer.matrix.clone()].chunks(size)) {
                transpose(problem.level, from, layer.outputs, to);
            }
        }
    }

    pub fn step(
        &mut self,
        problem: &Problem<'_>,
        tape: &Tape,
        now: &mut Parameters,
        step: Step,
        threaded: bool,
    ) {
        let Self { transposes, gradient, learning_rates, decays } = self;
        let Parameters { weights, means, squares } = now;
        let mut rest = WeightSlice { weights, means, squares, gradient, learning_rates, decays };
        let mut scales = rest.take(problem.layers[0].inputs);
        let mut panels = Vec::new();
        for (index, (layer, transposes)) in problem.layers.iter().zip(transposes).enumerate() {
            let mut transposes = transposes.chunks_mut(PANEL * layer.outputs);
            for first in (0..layer.inputs).step_by(PANEL) {
                let inputs = first..layer.inputs.min(first + PANEL);
                panels.push(Panel {
                    layer: index,
                    slice: rest
                        .take((inputs.len() + usize::from(inputs.end == layer.inputs)) * layer.outputs),
                    scales: scales.take(if index == 0 { inputs.len() } else { 0 }),
                    transpose: transposes.next().unwrap_or_default(),
                    inputs,
                });
            }
        }
        each(panels, threaded, |panel| panel.step(problem, tape, step));
    }
}

impl Panel<'_> {
    fn step(self, problem: &Problem<'_>, tape: &Tape, step: Step) {
        let Self { layer, inputs, mut slice, mut scales, transpose: transposed } = self;
        let Layer { inputs: width, outputs, .. } = problem.layers[layer];
        let a = Matrix::rows(&tape.values[layer][inputs.start..], stride(width)).transposed();
        let b = Matrix::rows(&tape.deltas[layer], stride(outputs));
        let sizes = [slice.weights.len() / outputs, step.rows, outputs];
        multiply(slice.gradient, outputs, a, b, sizes);
        // The inputs came without their scales, so one product gives the gradients of both.
        let rows = slice.gradient.chunks_mut(outputs).zip(slice.weights.chunks(outputs));
        dispatch!(problem.level, _ => {
            for (index, (gradient, weights)) in (0..scales.weights.len()).zip(rows) {
                let scale = scales.weights[index];
                scales.gradient[index] = dot(gradient, weights);
                gradient.iter_mut().for_each(|partial| *partial *= scale);
            }
        });
        scales.step(problem.level, step);
        slice.step(problem.level, step);
        transpose(problem.level, &slice.weights[..transposed.len()], outputs, transposed);
    }
}

impl WeightSlice<'_> {
    /// Splits off the first `count` weights.
    fn take(&mut self, count: usize) -> Self {
        const WITHIN: &str = "the panels lie within the weights";
        Self {
            weights: self.weights.split_off_mut(..count).expect(WITHIN),
            means: self.means.split_off_mut(..count).expect(WITHIN),
            squares: self.squares.split_off_mut(..count).expect(WITHIN),
            gradient: self.gradient.split_off_mut(..count).expect(WITHIN),
            learning_rates: self.learning_rates.split_off(..count).expect(WITHIN),
            decays: self.decays.split_off(..count).expect(WITHIN),
        }
    }

    fn step(&mut self, level: Level, step: Step) {
        let Self { weights, means, squares, gradient, learning_rates, decays } = self;
        dispatch!(level, _ => adam(weights, means, squares, gradient, learning_rates, decays, step));
    }
}

/// Its arguments are apart so that the compiler knows that they do not overlap.
#[inline(always)]
fn adam(
    weights: &mut [f32],
    means: &mut [f32],
    squares: &mut [f32],
    gradient: &[f32],
    learning_rates: &[f32],
    decays: &[f32],
    step: Step,
) {
    let flushed = |moment: f32| if moment.abs() < NEGLIGIBLE { 0.0 } else { moment };
    let changed = weights.iter_mut().zip(means).zip(squares);
    for (((weight, mean), square), ((partial, learning_rate), decay)) in
        changed.zip(gradient.iter().zip(learning_rates).zip(decays))
    {
        *mean = flushed(Adam::BETA_1 * *mean + (1.0 - Adam::BETA_1) * partial);
        *square = flushed(Adam::BETA_2 * *square + (1.0 - Adam::BETA_2) * partial * partial);
        *weight -= step.step_size * learning_rate * *mean / (square.sqrt() + Adam::EPSILON)
            + step.decay * decay * *weight;
    }
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// `from` has rows of `columns` numbers.
fn transpose(level: Level, from: &[f32], columns: usize, to: &mut [f32]) {
    let rows = from.len() / columns;
    let (tiled_rows, tiled_columns) = (rows / 8 * 8, columns / 8 * 8);
    dispatch!(level, simd => for row in (0..tiled_rows).step_by(8) {
        for column in (0..tiled_columns).step_by(8) {
            let mut tile = [f32x8::splat(simd, 0.0); 8];
            for (offset, line) in tile.iter_mut().enumerate() {
                *line = f32x8::from_slice(simd, &from[(row + offset) * columns + column..][..8]);
            }
            // Three perfect shuffles of 64 numbers swap the bits of the row with those of the column.
            for _ in 0..3 {
                let before = tile;
                for pair in 0..4 {
                    (tile[2 * pair], tile[2 * pair + 1]) = before[pair].interleave(before[pair + 4]);
                }
            }
            for (offset, line) in tile.iter().enumerate() {
                line.store_slice(&mut to[(column + offset) * rows + row..][..8]);
            }
        }
    });
    for row in 0..rows {
        for column in if row < tiled_rows { tiled_columns } else { 0 }..columns {
            to[column * rows + row] = from[row * columns + column];
        }
    }
}
