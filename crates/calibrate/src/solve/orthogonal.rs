//! Errors in the inputs: the point of the curve that is nearest to each row, in units of the row's error bars.
//!
//! This is orthogonal distance regression (Boggs, Byrd and Schnabel, 1987). Once each row's shift is solved for, the
//! fit is weighted least squares at the shifted inputs, with the inputs' variances added through the slopes.

use std::ops::Range;

use crate::{Evaluator, Output, Variable};

const MAX_STEPS: usize = 60;
/// A shift is final once its step is below this share of its sigma.
const TOLERANCE: f64 = 1e-8;

/// This is one row's part in the fit.
#[derive(Clone, Copy)]
pub(super) struct Distance {
    /// This is the sum of the squared errors of the target and the inputs, each over its variance.
    pub squares: f64,
    /// The target lies this far above the tangent at the nearest point, and has the next field's variance about it.
    pub residual: f64,
    pub variance: f64,
}

/// Returns the inputs of the nearest points to these `rows`, and their distances.
pub(super) fn nearest_points(
    evaluator: &mut Evaluator<'_>,
    output: &Output,
    rows: Range<usize>,
    parameters: &[f64],
) -> (Vec<Vec<f64>>, Vec<Distance>) {
    let count = rows.len();
    let mut points: Vec<Vec<f64>> =
        output.inputs().iter().map(|input| input[rows.clone()].to_vec()).collect();
    let wanted: Vec<Variable> = output.input_sigmas.iter().map(|(input, _)| Variable::new(*input)).collect();
    let mut distances = vec![Distance { squares: f64::INFINITY, residual: 0.0, variance: 1.0 }; count];
    // Each row has a shift and a step for each uncertain input, in units of its sigma.
    let mut shifts = vec![0.0_f64; count * wanted.len()];
    let mut steps = shifts.clone();
    let place = |points: &mut [Vec<f64>], shifts: &[f64], steps: &[f64]| {
        for (index, (input, sigmas)) in output.input_sigmas.iter().enumerate() {
            for (at, row) in rows.clone().enumerate() {
                let shift = shifts[at * wanted.len() + index] + steps[at * wanted.len() + index];
                points[*input][at] = output.inputs()[*input][row] + sigmas[row] * shift;
            }
        }
    };
    for _ in 0..MAX_STEPS {
        evaluator.run(&points, 0..count, parameters, &wanted);
        let each = shifts.chunks_mut(wanted.len()).zip(steps.chunks_mut(wanted.len()));
        for ((at, row), (shifts, steps)) in rows.clone().enumerate().zip(each) {
            let vertical = output.data.target[row] - evaluator.values[at];
            let moved = shifts.iter().zip(&*steps).map(|(shift, step)| (shift + step).powi(2));
            let squares = output.weight(row) * vertical * vertical + moved.sum::<f64>();
            if squares.is_nan() || squares > distances[at].squares {
                steps.iter_mut().for_each(|step| *step /= 4.0);
                continue;
            }
            let slope = |index: usize| evaluator.slopes(index)[at] * output.input_sigmas[index].1[row];
            let mut distance = Distance { squares, residual: vertical, variance: output.weight(row).recip() };
            for (index, shift) in shifts.iter_mut().enumerate() {
                *shift += steps[index];
                distance.residual += slope(index) * *shift;
                distance.variance += slope(index).powi(2);
            }
            for (index, step) in steps.iter_mut().enumerate() {
                *step = slope(index) * distance.residual / distance.variance - shifts[index];
            }
            distances[at] = distance;
        }
        if !steps.iter().any(|step| step.abs() > TOLERANCE) {
            break;
        }
        place(&mut points, &shifts, &steps);
    }
    steps.fill(0.0);
    place(&mut points, &shifts, &steps);
    (points, distances)
}
