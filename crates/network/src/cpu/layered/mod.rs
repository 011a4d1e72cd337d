//! Training a convolutional network.
//!
//! Each [group](groups) of a batch's rows makes its [`passes`] on one thread, and gives a gradient of its own. Those are
//! added in their order, so no result depends on the number of threads.

mod aligned;
mod parts;
mod passes;
mod pointwise;
mod product;

use std::sync::{Mutex, PoisonError};

use evolute_core::BackendError;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::adam::adam;
use super::transpose::transpose;
use crate::{Adam, Architecture, Examples, Layer, LoadedNetwork, Parameters, Shifts, Step, groups};
use aligned::Aligned;
use passes::{Plan, Tape};
use product::SLACK;

/// One task updates this many weights.
const WEIGHTS_IN_A_TASK: usize = 1 << 14;

struct LayeredNetwork<'a> {
    plan: Plan,
    examples: Examples<'a>,
    shifts: Shifts,
    /// They have [`SLACK`] after them.
    weights: Aligned,
    means: Vec<f32>,
    squares: Vec<f32>,
    /// These are the matrices that take a gradient back, each in the place of its own.
    transposes: Aligned,
    learning_rates: Vec<f32>,
    decays: Vec<f32>,
    /// There is one for each group.
    gradients: Vec<Aligned>,
    /// There are as many as have been in use at once.
    tapes: Mutex<Vec<Tape>>,
}

pub(crate) fn load<'a>(
    level: Level,
    architecture: &Architecture,
    examples: Examples<'a>,
    adam: Adam<'_>,
) -> Box<dyn LoadedNetwork + 'a> {
    Box::new(LayeredNetwork {
        plan: Plan::new(level, architecture),
        examples,
        shifts: Shifts::default(),
        weights: Aligned::zeros(architecture.size() + SLACK),
        means: Vec::new(),
        squares: Vec::new(),
        transposes: Aligned::zeros(architecture.size() + SLACK),
        learning_rates: adam.learning_rates.to_vec(),
        decays: adam.decays.to_vec(),
        gradients: Vec::new(),
        tapes: Mutex::default(),
    })
}

impl LayeredNetwork<'_> {
    /// Gives `work` a tape that holds these `rows`.
    fn with_tape(&self, rows: &[u32], work: impl FnOnce(&mut Tape)) {
        let tapes = || self.tapes.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = tapes().pop();
        let mut tape = spare.unwrap_or_else(|| self.plan.tape());
        self.plan.gather(&mut tape, self.examples.inputs, rows, self.shifts);
        work(&mut tape);
        tapes().push(tape);
    }

    /// The gradient goes back through the kernel turned half round, with the channels of each of its pixels transposed.
    fn transpose(&mut self) {
        for stage in self.plan.stages[1..].iter().filter(|stage| !stage.matrix.is_empty()) {
            let size = stage.matrix.len() / stage.kernel_pixels();
            let pixels = self.weights[stage.matrix.clone()].chunks(size).rev();
            for (from, to) in pixels.zip(self.transposes[stage.matrix.clone()].chunks_mut(size)) {
                transpose(self.plan.level, from, stage.output.channels, to);
            }
        }
    }

    fn write_gradients(&self, batch: &[u32], gradients: &mut [Aligned]) {
        let groups = Vec::from_iter(groups(batch.len()));
        gradients.par_iter_mut().zip(groups).with_max_len(1).for_each(|(gradient, group)| {
            let rows = &batch[group];
            self.with_tape(rows, |tape| {
                self.plan.forward(tape, &self.weights, gradient);
                self.plan.differentiate(tape, self.examples, rows, batch.len());
                self.plan.backward(tape, &self.transposes, gradient);
            });
            let share = rows.len() as f32 / batch.len() as f32;
            for stage in &self.plan.stages {
                gradient[stage.biases.end..stage.weights.end]
                    .iter_mut()
                    .for_each(|statistic| *statistic *= share);
            }
        });
    }

    fn update(&mut self, gradients: &mut [Aligned], step: Step) {
        let (total, others) = gradients.split_first_mut().expect("a batch has a group");
        let parts = [&mut total[..], &mut self.weights, &mut self.means, &mut self.squares]
            .map(|all| all.par_chunks_mut(WEIGHTS_IN_A_TASK));
        let [total, weights, means, squares] = parts;
        total.zip(weights).zip(means).zip(squares).enumerate().for_each(|(task, (((total, weights), means), squares))| {
            let first = task * WEIGHTS_IN_A_TASK;
            dispatch!(self.plan.level, _ => {
                for other in &*others {
                    total.iter_mut().zip(&other[first..]).for_each(|(total, part)| *total += part);
                }
                adam(weights, means, squares, total, &self.learning_rates[first..], &self.decays[first..], step);
            });
        });
    }
}

impl LoadedNetwork for LayeredNetwork<'_> {
    fn write(&mut self, parameters: &Parameters) -> Result<(), BackendError> {
        self.weights[..self.decays.len()].copy_from_slice(&parameters.weights);
        self.means.clone_from(&parameters.means);
        self.squares.clone_from(&parameters.squares);
        Ok(())
    }

    fn read(&mut self) -> Result<Parameters, BackendError> {
        Ok(Parameters {
            weights: self.weights[..self.decays.len()].to_vec(),
            means: self.means.clone(),
            squares: self.squares.clone(),
        })
    }

    fn shift(&mut self, shifts: Shifts) {
        self.shifts = shifts;
    }

    fn train(&mut self, mut rows: &[u32], steps: &[Step]) -> Result<(), BackendError> {
        let mut gradients = std::mem::take(&mut self.gradients);
        for &step in steps {
            let batch;
            (batch, rows) = rows.split_at(step.rows);
            gradients.resize_with(groups(batch.len()).len(), || Aligned::zeros(self.decays.len()));
            self.transpose();
            self.write_gradients(batch, &mut gradients);
            self.update(&mut gradients, step);
        }
        self.gradients = gradients;
        Ok(())
    }

    fn outputs(&mut self, rows: &[u32]) -> Result<Vec<f32>, BackendError> {
        let width = self.plan.stages.last().map_or(1, |stage| stage.output.channels);
        let mut outputs = vec![0.0; rows.len() * width];
        let parts = outputs.par_chunks_mut(Layer::GROUP_ROWS * width).zip(rows.par_chunks(Layer::GROUP_ROWS));
        parts.for_each(|(outputs, rows)| {
            evolute_core::unwind_if_cancelled();
            self.with_tape(rows, |tape| {
                outputs.copy_from_slice(self.plan.forward(tape, &self.weights, &mut []))
            });
        });
        Ok(outputs)
    }
}
