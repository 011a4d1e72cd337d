//! The gradient of each panel of a matrix, and its step of Adam.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::passes::Tape;
use super::{PANEL, Problem, each, stride};
use crate::cpu::adam::adam;
use crate::cpu::transpose::transpose;
use crate::product::{Matrix, multiply};
use crate::{Adam, DenseLayer, Parameters, Step};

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
    pub fn new(layers: &[DenseLayer], adam: Adam<'_>) -> Self {
        let room = |(index, layer): (usize, &DenseLayer)| vec![0.0; layer.matrix.len() * index.min(1)];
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
        let DenseLayer { inputs: width, outputs, .. } = problem.layers[layer];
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
