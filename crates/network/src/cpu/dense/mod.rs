//! Training a stack of dense layers.
//!
//! A step has two halves, and threads meet only between them. First each [shard](passes) of the
//! batch's rows goes forward and back through every layer. Then each [panel](update) of a matrix
//! takes its gradient over the whole batch and, while that is in cache, its step. Shards and panels
//! depend on sizes alone, so no result depends on the number of threads.

mod passes;
mod update;

use evolute_core::BackendError;
use fearless_simd::Level;
use rayon::prelude::*;

use crate::{
    Activation, Adam, DenseLayer, DenseShape, Examples, LoadedNetwork, LossFunction, Parameters, Step,
};
use passes::{Pass, Tape};
use update::Updater;

/// A shard has at most this many rows.
const SHARD: usize = 64;
/// A panel has this many rows of a matrix: as many as the product's kernel takes at once with AVX-512.
const PANEL: usize = 64;
/// Under this many weights times rows, waking another thread takes longer than the work.
const WORTH_THREADS: usize = 1 << 19;

pub(super) fn load<'a>(
    shape: &DenseShape,
    examples: Examples<'a>,
    adam: Adam<'_>,
) -> Box<dyn LoadedNetwork + 'a> {
    let problem = Problem {
        level: Level::new(),
        layers: shape.layers(),
        activation: shape.activation,
        inputs: examples.inputs,
        targets: examples.targets,
        row_weights: examples.weights,
        loss_function: examples.loss_function,
    };
    Box::new(CpuNetwork {
        tape: Tape::new(&problem.layers, adam.batch),
        updater: Updater::new(&problem.layers, adam),
        parameters: Parameters::default(),
        problem,
    })
}

/// `Problem` holds what no step changes.
struct Problem<'a> {
    level: Level,
    layers: Vec<DenseLayer>,
    activation: Activation,
    inputs: &'a [f32],
    targets: &'a [f32],
    row_weights: &'a [f32],
    loss_function: LossFunction,
}

struct CpuNetwork<'a> {
    problem: Problem<'a>,
    parameters: Parameters,
    tape: Tape,
    updater: Updater,
}

impl LoadedNetwork for CpuNetwork<'_> {
    fn write(&mut self, parameters: &Parameters) -> Result<(), BackendError> {
        self.parameters.clone_from(parameters);
        self.updater.transpose(&self.problem, &parameters.weights);
        Ok(())
    }

    fn read(&mut self) -> Result<Parameters, BackendError> {
        Ok(self.parameters.clone())
    }

    fn train(&mut self, mut rows: &[u32], steps: &[Step]) -> Result<(), BackendError> {
        let Self { problem, parameters, tape, updater } = self;
        for &step in steps {
            let batch;
            (batch, rows) = rows.split_at(step.rows);
            let threaded = batch.len() * parameters.weights.len() >= WORTH_THREADS;
            let pass = Pass { problem, weights: &parameters.weights };
            each(tape.shards(batch), threaded, |mut shard| {
                pass.forward(&mut shard);
                pass.backward(&mut shard, &updater.transposes, batch.len());
            });
            updater.step(problem, tape, parameters, step, threaded);
        }
        Ok(())
    }

    fn outputs(&mut self, rows: &[u32]) -> Result<Vec<f32>, BackendError> {
        let pass = Pass { problem: &self.problem, weights: &self.parameters.weights };
        let width = self.problem.layers.last().map_or(1, |layer| layer.outputs);
        let mut outputs = vec![0.0; rows.len() * width];
        let least = (WORTH_THREADS / (SHARD * pass.weights.len())).max(2);
        outputs.par_chunks_mut(SHARD * width).zip(rows.par_chunks(SHARD)).with_min_len(least).for_each_init(
            || Tape::new(&pass.problem.layers, SHARD),
            |tape, (outputs, rows)| {
                tape.shards(rows).iter_mut().for_each(|shard| pass.forward(shard));
                outputs.chunks_mut(width).zip(tape.outputs()).for_each(|(to, from)| {
                    to.copy_from_slice(&from[..width]);
                });
            },
        );
        Ok(outputs)
    }
}

fn each<T: Send>(jobs: Vec<T>, threaded: bool, work: impl Fn(T) + Send + Sync) {
    if threaded { jobs.into_par_iter().for_each(work) } else { jobs.into_iter().for_each(work) }
}

/// Returns the room for a row of `width` values and the 1 that the biases multiply, in whole vectors.
fn stride(width: usize) -> usize {
    (width + 1).next_multiple_of(16)
}
