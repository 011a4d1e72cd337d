//! The network with no hidden layer, fitted in float64: least squares, or a [`Multinomial`] regression.
//!
//! A table may have too many columns and classes for a Hessian of all their coefficients. So both take Newton
//! steps with one fixed matrix, which for classes is Böhning's (1992) bound on the Hessian. Least squares is
//! then done in one step, and for classes Nesterov's momentum makes up for the slack in the bound. Where that
//! matrix would take too long to make, its largest eigenvalue stands in for it, and both take many steps.

use evolute_core::{
    BackendError, Design, Feature, Multinomial, NormalEquations, Observations, Rng, Search, TargetSummary,
    axpy, dot, row_major,
};
use rayon::prelude::*;

use crate::Scaling;

/// One term of a sum has this many rows. The order of the terms is fixed.
const BLOCK: usize = 2048;
/// One term has only this many cells, if the rows are long.
const BLOCK_CELLS: usize = 1 << 19;
/// A step that promises less than this, for each row and of the target's variance, is the last.
const TOLERANCE: f64 = 1e-10;
const MOST_STEPS: u32 = 2000;
/// The matrix is made for up to this many columns.
const MOST_MATRIX_COLUMNS: usize = 600;
/// The matrix is made for up to this many rows times squared columns.
const MOST_MATRIX_WORK: usize = 2_000_000_000;
const POWER_METHOD_ROUNDS: usize = 6;
/// This factor covers what those rounds fall short of the eigenvalue by.
const POWER_METHOD_MARGIN: f64 = 1.4;

/// A preconditioner turns a gradient into a step.
enum Preconditioner {
    /// It multiplies by the inverse of the fixed matrix.
    Inverse(Vec<f64>),
    /// It multiplies by one over a bound on that matrix's eigenvalues.
    Scalar(f64),
}

/// A target is a number or a class for each row.
enum Target {
    Values(Vec<f64>),
    Classes { labels: Vec<usize>, classes: usize },
}

/// `Linear` is a linear model of the standardised inputs, while it is fitted and after.
pub struct Linear {
    scaling: Scaling,
    /// Each row is followed by a 1.
    inputs: Vec<f64>,
    target: Target,
    /// Their mean is 1.
    row_weights: Vec<f64>,
    /// This multiplies the squared slopes. For classes it is 1, as is usual, since separable ones have no
    /// optimum without.
    penalty: f64,
    preconditioner: Preconditioner,
    /// Each output has its slopes, and then its intercept.
    coefficients: Vec<f64>,
    previous: Vec<f64>,
    steps: u32,
    /// There have been this many steps since momentum last led uphill.
    momentum_steps: f64,
    /// A step that promises less is the last.
    negligible: f64,
    converged: bool,
}

impl Linear {
    /// Returns a model that has taken no step. With `classes`, the target holds their positions.
    pub fn new(data: Observations<'_>, classes: usize) -> Self {
        let scaling = Scaling::standard(data.columns);
        let rows = data.target.len();
        let width = data.columns.len() + 1;
        let inputs = extended(&scaling, data.columns, &Vec::from_iter(0..rows));
        let mean =
            data.weights.map_or(1.0, |weights| weights.iter().map(|weight| weight / rows as f64).sum());
        let row_weights: Vec<f64> =
            (0..rows).map(|row| data.weights.map_or(1.0, |all| all[row] / mean)).collect();
        let (bound, penalty) = if classes == 0 { (1.0, 1e-6) } else { (0.5, 1.0) };
        let curvatures: Vec<f64> = row_weights.iter().map(|weight| bound * weight).collect();
        let preconditioner = if width <= MOST_MATRIX_COLUMNS && rows * width * width <= MOST_MATRIX_WORK {
            Preconditioner::Inverse(inverse(&inputs, &curvatures, penalty))
        } else {
            Preconditioner::Scalar((eigenvalue_bound(&inputs, &curvatures) + penalty).recip())
        };
        let variance = if classes == 0 { TargetSummary::of(data.without_columns()).variance() } else { 1.0 };
        let coefficients = vec![0.0; width * classes.max(1)];
        let target = match classes {
            0 => Target::Values(data.target.to_vec()),
            _ => {
                Target::Classes { labels: data.target.iter().map(|&label| label as usize).collect(), classes }
            }
        };
        Self {
            scaling,
            inputs,
            target,
            row_weights,
            penalty,
            preconditioner,
            previous: coefficients.clone(),
            coefficients,
            steps: 0,
            momentum_steps: 0.0,
            negligible: TOLERANCE * rows as f64 * variance,
            converged: false,
        }
    }

    /// Returns the number of coefficients.
    pub fn size(&self) -> usize {
        self.coefficients.len()
    }

    /// Returns whether it has come to its optimum, and not just to the end of its steps.
    pub fn has_converged(&self) -> bool {
        self.converged
    }

    /// Returns the prediction, or the score of each class, on these `rows` of `columns`.
    pub fn outputs(&self, columns: &[Feature<'_>], rows: &[usize]) -> Vec<f64> {
        let inputs = extended(&self.scaling, columns, rows);
        inputs.par_chunks(columns.len() + 1).flat_map_iter(|row| scores(&self.coefficients, row)).collect()
    }

    /// Returns the gradient of the penalised loss at `coefficients`, of which each output has `width`.
    fn gradient(&self, coefficients: &[f64], width: usize) -> Vec<f64> {
        let is_intercept = |index: usize| index % width == width - 1;
        let penalties =
            (0..coefficients.len()).map(|index| if is_intercept(index) { 0.0 } else { self.penalty });
        match &self.target {
            Target::Values(values) => {
                let mut gradient = sum(&self.inputs, width, width, |row, inputs, sums| {
                    axpy(sums, self.row_weights[row] * (dot(coefficients, inputs) - values[row]), inputs);
                });
                for ((sum, penalty), value) in gradient.iter_mut().zip(penalties).zip(coefficients) {
                    *sum += penalty * value;
                }
                gradient
            }
            Target::Classes { labels, classes } => {
                let regression = Multinomial {
                    design: Design::Shared { rows: &self.inputs, width },
                    classes: *classes,
                    labels,
                    weights: &self.row_weights,
                    penalties: penalties.collect(),
                    block_rows: block_rows(labels.len(), width),
                    is_cut: Box::new(|| false),
                };
                regression.gradient(coefficients).expect("nothing cuts it short")
            }
        }
    }
}

impl Search for Linear {
    fn step(&mut self) -> Result<(), BackendError> {
        let width = self.scaling.centres.len() + 1;
        let momentum = self.momentum_steps / (self.momentum_steps + 3.0);
        let ahead = |(now, before): (&f64, &f64)| now + momentum * (now - before);
        let mut next: Vec<f64> = self.coefficients.iter().zip(&self.previous).map(ahead).collect();
        let gradient = self.gradient(&next, width);
        let mut predicted_gain = 0.0;
        for (next, gradient) in next.chunks_mut(width).zip(gradient.chunks(width)) {
            for (at, (next, slope)) in next.iter_mut().zip(gradient).enumerate() {
                let change = match &self.preconditioner {
                    Preconditioner::Inverse(inverse) => dot(&inverse[at * width..], gradient),
                    Preconditioner::Scalar(factor) => factor * slope,
                };
                *next -= change;
                predicted_gain += change * slope;
            }
        }
        let uphill = dot(&gradient, &next) > dot(&gradient, &self.coefficients);
        self.momentum_steps = if uphill { 0.0 } else { self.momentum_steps + 1.0 };
        self.previous = std::mem::replace(&mut self.coefficients, next);
        self.steps += 1;
        let is_exact = matches!(self.target, Target::Values(_))
            && matches!(self.preconditioner, Preconditioner::Inverse(_));
        self.converged = is_exact || predicted_gain < self.negligible;
        Ok(())
    }

    fn solved(&self) -> bool {
        self.converged || self.steps == MOST_STEPS
    }
}

/// Returns the inverse of the fixed matrix, to which each row of `inputs` adds with its curvature.
fn inverse(inputs: &[f64], curvatures: &[f64], penalty: f64) -> Vec<f64> {
    let width = inputs.len() / curvatures.len();
    let gram = sum(inputs, width, width * width, |row, inputs, sums| {
        for (line, (sums, input)) in sums.chunks_mut(width).zip(inputs).enumerate() {
            let factor = curvatures[row] * input;
            axpy(&mut sums[..=line], factor, inputs);
        }
    });
    let mut equations = NormalEquations::new(width, f64::EPSILON);
    for line in 0..width {
        (0..=line).for_each(|column| *equations.entry(line, column) = gram[line * width + column]);
        *equations.entry(line, line) += if line + 1 < width { penalty } else { 0.0 };
    }
    let factor = equations.factor();
    (0..width).into_par_iter().flat_map_iter(|line| factor.covariance(line)).collect()
}

/// Returns a number above the largest eigenvalue of that matrix, by the power method.
fn eigenvalue_bound(inputs: &[f64], curvatures: &[f64]) -> f64 {
    let width = inputs.len() / curvatures.len();
    let mut rng = Rng::stream(0, &[]);
    let mut vector: Vec<f64> = (0..width).map(|_| rng.normal()).collect();
    for _ in 0..POWER_METHOD_ROUNDS {
        let length = dot(&vector, &vector).sqrt();
        vector = sum(inputs, width, width, |row, inputs, sums| {
            let factor = curvatures[row] * dot(inputs, &vector) / length;
            axpy(sums, factor, inputs);
        });
    }
    POWER_METHOD_MARGIN * dot(&vector, &vector).sqrt()
}

/// Returns these `rows`, scaled, and each followed by a 1.
fn extended(scaling: &Scaling, columns: &[Feature<'_>], rows: &[usize]) -> Vec<f64> {
    // The last feature only makes room.
    let mut values = row_major(&[columns, &columns[..1]].concat(), rows);
    values.par_chunks_mut(columns.len() + 1).with_min_len(256).for_each(|row| {
        scaling.apply(&mut row[..columns.len()]);
        row[columns.len()] = 1.0;
    });
    values
}

fn scores<'a>(coefficients: &'a [f64], row: &'a [f64]) -> impl Iterator<Item = f64> {
    coefficients.chunks(row.len()).map(|slopes| dot(slopes, row))
}

/// Returns the rows in one term of a sum over `rows` rows of `width` inputs. At most 64 terms are held at once.
fn block_rows(rows: usize, width: usize) -> usize {
    BLOCK.min(BLOCK_CELLS.div_ceil(width)).max(rows.div_ceil(64))
}

/// Returns `count` sums over rows of `width` inputs, to which `add` adds one row.
fn sum(
    inputs: &[f64],
    width: usize,
    count: usize,
    add: impl Fn(usize, &[f64], &mut [f64]) + Sync,
) -> Vec<f64> {
    let rows = block_rows(inputs.len() / width, width);
    let term = |(block, inputs): (usize, &[f64])| {
        let mut sums = vec![0.0; count];
        inputs.chunks(width).zip(block * rows..).for_each(|(inputs, row)| add(row, inputs, &mut sums));
        sums
    };
    let terms: Vec<Vec<f64>> = inputs.par_chunks(rows * width).enumerate().map(term).collect();
    (0..count).map(|index| terms.iter().map(|term| term[index]).sum()).collect()
}
