//! Forward passes in float64. A row's outputs do not depend on which rows it comes with.
//!
//! The weights here are each layer's matrix and biases, without the scales of the inputs.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use crate::elementary::{double, specialized};
use crate::{Activation, DenseShape};

/// This many rows go through the layers together.
pub(crate) const BLOCK: usize = 32;
/// This many weights times rows are worth a task.
pub(crate) const TASK: usize = 1 << 17;

/// Returns the outputs of several networks of one shape. Each has an equal part of `weights`, and reads an
/// equal part of the rows of `inputs`.
pub fn population(shape: &DenseShape, weights: &[f64], inputs: &[f64]) -> Vec<f64> {
    let size = shape.size() - shape.inputs();
    let (members, all_rows) = (weights.len() / size, inputs.len() / shape.inputs());
    let mut outputs = vec![0.0; all_rows * shape.outputs()];
    if all_rows == 0 {
        return outputs;
    }
    let rows = all_rows / members;
    if is_single_threaded(shape, all_rows) {
        let members = weights.chunks(size).zip(inputs.chunks(rows * shape.inputs()));
        return members.flat_map(|(weights, inputs)| forward_pass(shape, weights, inputs.to_vec())).collect();
    }
    let member = |((outputs, inputs), weights): ((&mut [f64], &[f64]), &[f64])| {
        let blocks =
            outputs.par_chunks_mut(BLOCK * shape.outputs()).zip(inputs.par_chunks(BLOCK * shape.inputs()));
        blocks.with_min_len(TASK.div_ceil(BLOCK * size)).for_each(|(outputs, inputs)| {
            outputs.copy_from_slice(&forward_pass(shape, weights, inputs.to_vec()));
        });
    };
    let parts = outputs.par_chunks_mut(rows * shape.outputs()).zip(inputs.par_chunks(rows * shape.inputs()));
    parts.zip(weights.par_chunks(size)).with_min_len(TASK.div_ceil(rows * size)).for_each(member);
    outputs
}

/// Returns whether [`population`] does so many rows in all on the caller's thread, and touches no pool.
pub fn is_single_threaded(shape: &DenseShape, rows: usize) -> bool {
    rows.saturating_mul(shape.size()) <= 4 * TASK
}

/// Returns the last layer's values on a few rows.
pub(crate) fn forward_pass(shape: &DenseShape, mut weights: &[f64], mut values: Vec<f64>) -> Vec<f64> {
    evolute_core::unwind_if_cancelled();
    let (level, rows) = (Level::new(), values.len() / shape.inputs());
    for pair in shape.widths.windows(2) {
        let (layer, mut sums) = (&weights[..(pair[0] + 1) * pair[1]], vec![0.0; rows * pair[1]]);
        weights = &weights[layer.len()..];
        dispatch!(level, simd => {
            let whole = rows / 4 * 4;
            for row in (0..whole).step_by(4) {
                strip::<_, 4>(simd, layer, pair, &values[row * pair[0]..], &mut sums[row * pair[1]..]);
            }
            for row in whole..rows {
                strip::<_, 1>(simd, layer, pair, &values[row * pair[0]..], &mut sums[row * pair[1]..]);
            }
            if !weights.is_empty() {
                specialized!(shape.activation, |activation| for sum in &mut sums {
                    *sum = double::activate(activation, *sum).0;
                });
            }
        });
        values = sums;
    }
    values
}

/// Applies one layer, of `widths`, to the first `ROWS` rows of `values`.
#[inline(always)]
fn strip<S: Simd, const ROWS: usize>(
    simd: S,
    layer: &[f64],
    widths: &[usize],
    values: &[f64],
    sums: &mut [f64],
) {
    let (inputs, outputs, lanes) = (widths[0], widths[1], S::f64s::LEN);
    let (matrix, biases) = layer.split_at(inputs * outputs);
    let rows: [&[f64]; ROWS] = std::array::from_fn(|row| &values[row * inputs..][..inputs]);
    let whole = outputs / (2 * lanes) * (2 * lanes);
    for first in (0..whole).step_by(2 * lanes) {
        let low = S::f64s::from_slice(simd, &biases[first..][..lanes]);
        let mut tile = [[low, S::f64s::from_slice(simd, &biases[first + lanes..][..lanes])]; ROWS];
        for (input, line) in (0..inputs).zip(matrix.chunks_exact(outputs)) {
            let (low, high) = line[first..][..2 * lanes].split_at(lanes);
            let (low, high) = (S::f64s::from_slice(simd, low), S::f64s::from_slice(simd, high));
            for row in 0..ROWS {
                let value = S::f64s::splat(simd, rows[row][input]);
                tile[row] = [low.mul_add(value, tile[row][0]), high.mul_add(value, tile[row][1])];
            }
        }
        for row in 0..ROWS {
            tile[row][0].store_slice(&mut sums[row * outputs + first..][..lanes]);
            tile[row][1].store_slice(&mut sums[row * outputs + first + lanes..][..lanes]);
        }
    }
    for output in whole..outputs {
        let mut tile = [biases[output]; ROWS];
        for (input, line) in (0..inputs).zip(matrix.chunks_exact(outputs)) {
            for row in 0..ROWS {
                tile[row] += rows[row][input] * line[output];
            }
        }
        for row in 0..ROWS {
            sums[row * outputs + output] = tile[row];
        }
    }
}
