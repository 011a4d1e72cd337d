//! The network with no hidden layer, fitted in float64: least squares, or logistic regression.
//!
//! Both take Newton steps with one fixed matrix, which for classes is Böhning's (1992) bound on the
//! curvature. Least squares is then done in one step, and for classes Nesterov's momentum makes up for the
//! slack in the bound. Where that matrix would take too long to make, its largest eigenvalue stands in for
//! it, and both take many steps.

use evolute_core::{
    BackendError, Feature, NormalEquations, Observations, Rng, Search, TargetSummary, dot, row_major,
};
use rayon::prelude::*;

use crate::Scaling;

/// The rows in one term of a sum, whose order is fixed.
const BLOCK: usize = 2048;
/// The cells in one term, if the rows are long.
const BLOCK_CELLS: usize = 1 << 19;
/// A step that promises less than this, for each row and of the target's variance, is the last.
const SETTLED: f64 = 1e-10;
const MOST_STEPS: u32 = 2000;
/// The most columns, and rows times squared columns, for which the matrix is made.
const MOST_FOR_MATRIX: (usize, usize) = (600, 2_000_000_000);
/// The rounds of the power method, and the factor that covers what they fall short by.
const POWER_METHOD: (usize, f64) = (6, 1.4);

/// What turns a gradient into a step.
enum Preconditioner {
    /// The inverse of the fixed matrix.
    Inverse(Vec<f64>),
    /// One over a bound on its eigenvalues.
    Scalar(f64),
}

/// A linear model of the standardised inputs, while it is fitted and after.
pub struct Linear {
    scaling: Scaling,
    /// The rows, each followed by a 1.
    inputs: Vec<f64>,
    targets: Vec<f64>,
    /// Their mean is 1.
    row_weights: Vec<f64>,
    classes: usize,
    /// On the squared slopes. For classes it is 1, as is usual, since separable ones have no optimum without.
    penalty: f64,
    preconditioner: Preconditioner,
    /// For each output, the slopes and then the intercept.
    coefficients: Vec<f64>,
    previous: Vec<f64>,
    steps: u32,
    /// The steps since momentum last led uphill.
    streak: f64,
    /// A step that promises less is the last.
    negligible: f64,
    settled: bool,
}

impl Linear {
    /// With `classes`, the target holds their positions.
    pub fn new(data: Observations<'_>, classes: usize) -> Self {
        let (scaling, rows, width) =
            (Scaling::standard(data.columns), data.target.len(), data.columns.len() + 1);
        let inputs = extended(&scaling, data.columns, &Vec::from_iter(0..rows));
        let mean =
            data.weights.map_or(1.0, |weights| weights.iter().map(|weight| weight / rows as f64).sum());
        let row_weights: Vec<f64> =
            (0..rows).map(|row| data.weights.map_or(1.0, |all| all[row] / mean)).collect();
        let (bound, penalty) = if classes == 0 { (1.0, 1e-6) } else { (0.5, 1.0) };
        let curvatures: Vec<f64> = row_weights.iter().map(|weight| bound * weight).collect();
        let preconditioner = if width <= MOST_FOR_MATRIX.0 && rows * width * width <= MOST_FOR_MATRIX.1 {
            Preconditioner::Inverse(inverse(&inputs, &curvatures, penalty))
        } else {
            Preconditioner::Scalar((eigenvalue_bound(&inputs, &curvatures) + penalty).recip())
        };
        let variance = if classes == 0 { TargetSummary::of(data.without_columns()).variance() } else { 1.0 };
        let coefficients = vec![0.0; width * classes.max(1)];
        Self {
            scaling,
            inputs,
            targets: data.target.to_vec(),
            row_weights,
            classes,
            penalty,
            preconditioner,
            previous: coefficients.clone(),
            coefficients,
            steps: 0,
            streak: 0.0,
            negligible: SETTLED * rows as f64 * variance,
            settled: false,
        }
    }

    /// The number of coefficients.
    pub fn size(&self) -> usize {
        self.coefficients.len()
    }

    /// Whether it has come to its optimum, and not just to the end of its steps.
    pub fn has_converged(&self) -> bool {
        self.settled
    }

    /// The prediction, or the score of each class, on these `rows` of `columns`.
    pub fn outputs(&self, columns: &[Feature<'_>], rows: &[usize]) -> Vec<f64> {
        let inputs = extended(&self.scaling, columns, rows);
        inputs.par_chunks(columns.len() + 1).flat_map_iter(|row| scores(&self.coefficients, row)).collect()
    }

    fn gradient(&self, at: &[f64], width: usize) -> Vec<f64> {
        let mut gradient = sum(&self.inputs, width, at.len(), |row, inputs, sums| {
            let mut errors: Vec<f64> = scores(at, inputs).collect();
            if self.classes == 0 {
                errors[0] -= self.targets[row];
            } else {
                let top = errors.iter().copied().fold(f64::MIN, f64::max);
                errors.iter_mut().for_each(|score| *score = (*score - top).exp());
                let total: f64 = errors.iter().sum();
                errors.iter_mut().for_each(|odds| *odds /= total);
                errors[self.targets[row] as usize] -= 1.0;
            }
            for (sums, error) in sums.chunks_mut(width).zip(errors) {
                let factor = self.row_weights[row] * error;
                sums.iter_mut().zip(inputs).for_each(|(sum, input)| *sum += factor * input);
            }
        });
        let slopes = gradient.iter_mut().zip(at).enumerate().filter(|(index, _)| (index + 1) % width != 0);
        slopes.for_each(|(_, (sum, slope))| *sum += self.penalty * slope);
        gradient
    }
}

impl Search for Linear {
    fn step(&mut self) -> Result<(), BackendError> {
        let (width, momentum) = (self.scaling.centres.len() + 1, self.streak / (self.streak + 3.0));
        let ahead = |(now, before): (&f64, &f64)| now + momentum * (now - before);
        let mut next: Vec<f64> = self.coefficients.iter().zip(&self.previous).map(ahead).collect();
        let (gradient, mut promise) = (self.gradient(&next, width), 0.0);
        for (next, gradient) in next.chunks_mut(width).zip(gradient.chunks(width)) {
            for (at, (next, slope)) in next.iter_mut().zip(gradient).enumerate() {
                let change = match &self.preconditioner {
                    Preconditioner::Inverse(inverse) => dot(&inverse[at * width..], gradient),
                    Preconditioner::Scalar(factor) => factor * slope,
                };
                *next -= change;
                promise += change * slope;
            }
        }
        let uphill = dot(&gradient, &next) > dot(&gradient, &self.coefficients);
        self.streak = if uphill { 0.0 } else { self.streak + 1.0 };
        self.previous = std::mem::replace(&mut self.coefficients, next);
        self.steps += 1;
        let is_exact = self.classes == 0 && matches!(self.preconditioner, Preconditioner::Inverse(_));
        self.settled = is_exact || promise < self.negligible;
        Ok(())
    }

    fn solved(&self) -> bool {
        self.settled || self.steps == MOST_STEPS
    }
}

/// The inverse of the fixed matrix, to which each row of `inputs` adds with its curvature.
fn inverse(inputs: &[f64], curvatures: &[f64], penalty: f64) -> Vec<f64> {
    let width = inputs.len() / curvatures.len();
    let gram = sum(inputs, width, width * width, |row, inputs, sums| {
        for (line, (sums, input)) in sums.chunks_mut(width).zip(inputs).enumerate() {
            let factor = curvatures[row] * input;
            sums[..=line].iter_mut().zip(inputs).for_each(|(sum, other)| *sum += factor * other);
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

/// A number above the largest eigenvalue of that matrix, by the power method.
fn eigenvalue_bound(inputs: &[f64], curvatures: &[f64]) -> f64 {
    let (width, mut rng) = (inputs.len() / curvatures.len(), Rng::stream(0, &[]));
    let mut vector: Vec<f64> = (0..width).map(|_| rng.normal()).collect();
    for _ in 0..POWER_METHOD.0 {
        let length = dot(&vector, &vector).sqrt();
        vector = sum(inputs, width, width, |row, inputs, sums| {
            let factor = curvatures[row] * dot(inputs, &vector) / length;
            sums.iter_mut().zip(inputs).for_each(|(sum, input)| *sum += factor * input);
        });
    }
    POWER_METHOD.1 * dot(&vector, &vector).sqrt()
}

/// These `rows`, scaled, and each followed by a 1.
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

/// `count` sums over rows of `width` inputs, to which `add` adds one row.
fn sum(
    inputs: &[f64],
    width: usize,
    count: usize,
    add: impl Fn(usize, &[f64], &mut [f64]) + Sync,
) -> Vec<f64> {
    // At most 64 terms are held at once.
    let rows = BLOCK.min(BLOCK_CELLS.div_ceil(width)).max((inputs.len() / width).div_ceil(64));
    let term = |(block, inputs): (usize, &[f64])| {
        let mut sums = vec![0.0; count];
        inputs.chunks(width).zip(block * rows..).for_each(|(inputs, row)| add(row, inputs, &mut sums));
        sums
    };
    let terms: Vec<Vec<f64>> = inputs.par_chunks(rows * width).enumerate().map(term).collect();
    (0..count).map(|index| terms.iter().map(|term| term[index]).sum()).collect()
}
