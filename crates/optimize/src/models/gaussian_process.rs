//! Gaussian process regression with a Matérn 5/2 kernel (Rasmussen and Williams, 2006, chapters 2 and 5).
//!
//! Each coordinate has a length of its own, with a prior that grows with their number (Hvarfner and others, 2024).
//! A noise term takes up jitter and rounding. These follow the likelihood by a few steps of Rprop at each fit,
//! from where the last fit left them. The mean and the variance have closed forms.

use serde::{Deserialize, Serialize};

use super::matrix::{Cholesky, Matrix, dot};
use super::warp::Warp;

/// These are the limits of the logarithms of a length, and of the noise's share of the variance.
const LOG_LENGTHS: [f64; 2] = [-4.5, 5.0];
const LOG_NOISES: [f64; 2] = [-20.0, 1.0];

/// A length is expected to be this times the root of the dimensions, give or take the next logarithm.
const USUAL_LENGTH: f64 = 0.5;
const LOG_LENGTH_SPREAD: f64 = 1.2;
/// The noise is expected to be small, but not firmly so.
const USUAL_LOG_NOISE: f64 = -11.0;
const LOG_NOISE_SPREAD: f64 = 4.0;

/// `Hyperparameters` are what a process learns of an output, and keeps from one fit to the next.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Hyperparameters {
    /// These are the logarithms of each length, and then of the noise.
    logs: Vec<f64>,
    /// This is the last move of each, whose size Rprop adapts.
    moves: Vec<f64>,
}

impl Hyperparameters {
    pub fn new(dimensions: usize) -> Self {
        let mut logs = vec![usual_log_length(dimensions); dimensions];
        logs.push(-8.0);
        Self { logs, moves: vec![0.4; dimensions + 1] }
    }

    pub fn length(&self, coordinate: usize) -> f64 {
        self.logs[coordinate].exp()
    }

    fn noise(&self) -> f64 {
        self.logs[self.logs.len() - 1].exp()
    }

    fn ascend(&mut self, gradient: &[f64]) {
        let n = gradient.len() - 1;
        for (at, &slope) in gradient.iter().enumerate() {
            let (usual, spread, [low, high]) = if at < n {
                (usual_log_length(n), LOG_LENGTH_SPREAD, LOG_LENGTHS)
            } else {
                (USUAL_LOG_NOISE, LOG_NOISE_SPREAD, LOG_NOISES)
            };
            let slope = slope - (self.logs[at] - usual) / (spread * spread);
            let factor = if slope * self.moves[at] > 0.0 { 1.3 } else { 0.5 };
            let longest = if at < n { 0.6 } else { 1.5 };
            self.moves[at] = (factor * self.moves[at].abs()).clamp(0.06, longest).copysign(slope);
            self.logs[at] = (self.logs[at] + self.moves[at]).clamp(low, high);
        }
    }
}

fn usual_log_length(dimensions: usize) -> f64 {
    (USUAL_LENGTH * (dimensions as f64).sqrt()).ln()
}

/// `Kernel` gives the correlation of two points. Unordered coordinates are either the same or 1 apart.
struct Kernel {
    /// This holds the inverse square of each length.
    weights: Vec<f64>,
    /// This holds the most that the square of each difference counts.
    caps: Vec<f64>,
}

impl Kernel {
    fn new(hyperparameters: &Hyperparameters, unordered: &[bool]) -> Self {
        Self {
            weights: (0..unordered.len()).map(|at| hyperparameters.length(at).powi(-2)).collect(),
            caps: unordered.iter().map(|&unordered| if unordered { 1.0 } else { f64::INFINITY }).collect(),
        }
    }

    fn squares(&self, a: &[f64], b: &[f64]) -> impl Iterator<Item = f64> {
        let squares = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b));
        squares
            .zip(&self.caps)
            .zip(&self.weights)
            .map(|((square, &cap), weight)| weight * if square < cap { square } else { cap })
    }

    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        (5.0 * self.squares(a, b).sum::<f64>()).sqrt()
    }

    fn correlation(&self, a: &[f64], b: &[f64]) -> f64 {
        let distance = self.distance(a, b);
        (1.0 + distance + distance * distance / 3.0) * (-distance).exp()
    }

    fn factor(&self, inputs: &Matrix, noise: f64) -> Option<Cholesky> {
        let mut matrix = Matrix::diagonal(&vec![1.0 + noise; inputs.height()]);
        for a in 0..inputs.height() {
            for b in 0..a {
                matrix[a][b] = self.correlation(&inputs[a], &inputs[b]);
                matrix[b][a] = matrix[a][b];
            }
        }
        matrix.cholesky()
    }
}

/// `Fit` is the best mean and variance for some values, and the weight of each in a prediction.
struct Fit {
    mean: f64,
    variance: f64,
    weights: Vec<f64>,
}

impl Fit {
    fn new(factor: &Cholesky, values: &[f64]) -> Self {
        let shares = factor.solve(&vec![1.0; values.len()]);
        let mean = dot(&shares, values) / shares.iter().sum::<f64>();
        let centred: Vec<f64> = values.iter().map(|value| value - mean).collect();
        let weights = factor.solve(&centred);
        Self { mean, variance: (dot(&centred, &weights) / values.len() as f64).max(1e-20), weights }
    }
}

/// `Process` is a fitted model of one output, after its warp.
pub(super) struct Process {
    pub warp: Warp,
    kernel: Kernel,
    noise: f64,
    inputs: Matrix,
    factor: Cholesky,
    fit: Fit,
}

impl Process {
    /// Fits the `values` at the rows of `inputs`, after so many `steps` of learning. The warp is around `origin`.
    pub fn fit(
        inputs: &Matrix,
        unordered: &[bool],
        (values, origin): (&[f64], f64),
        hyperparameters: &mut Hyperparameters,
        steps: usize,
    ) -> Option<Self> {
        let warps = Warp::candidates(origin, values);
        let with = |hyperparameters: &Hyperparameters| {
            let (kernel, noise) = (Kernel::new(hyperparameters, unordered), hyperparameters.noise());
            let factor = kernel.factor(inputs, noise)?;
            let fitted = |&warp: &Warp| {
                let fit = Fit::new(&factor, &Vec::from_iter(values.iter().map(|&value| warp.apply(value))));
                let slopes: f64 = values.iter().map(|&value| warp.log_slope(value)).sum();
                (slopes - 0.5 * values.len() as f64 * fit.variance.ln(), warp, fit)
            };
            let (_, warp, fit) = warps.iter().map(fitted).max_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(Self { warp, kernel, noise, inputs: inputs.clone(), factor, fit })
        };
        for _ in 0..steps {
            let gradient = with(hyperparameters)?.likelihood_gradient();
            hyperparameters.ascend(&gradient);
        }
        with(hyperparameters)
    }

    /// Returns the derivatives of the log likelihood by the logarithms of the lengths and the noise.
    fn likelihood_gradient(&self) -> Vec<f64> {
        let Self { kernel, inputs, fit, .. } = self;
        let inverse = self.factor.inverse();
        let surprise = |a: usize, b: usize| fit.weights[a] * fit.weights[b] / fit.variance - inverse[a][b];
        let mut gradient = vec![0.0; inputs.width()];
        for a in 0..inputs.height() {
            for b in 0..a {
                let distance = kernel.distance(&inputs[a], &inputs[b]);
                let factor = surprise(a, b) * 5.0 / 3.0 * (1.0 + distance) * (-distance).exp();
                gradient
                    .iter_mut()
                    .zip(kernel.squares(&inputs[a], &inputs[b]))
                    .for_each(|(slope, square)| *slope += factor * square);
            }
        }
        gradient.push(0.5 * self.noise * (0..inputs.height()).map(|at| surprise(at, at)).sum::<f64>());
        gradient
    }

    /// Takes the `points` as evaluated, at their predicted means (Ginsbourger and others, 2010). That leaves the
    /// mean as it is, and takes away the variance around them.
    pub fn believe(&mut self, points: &Matrix) {
        if points.height() == 0 {
            return;
        }
        let inputs = Matrix::from_rows(points.width(), self.inputs.rows().chain(points.rows()));
        if let Some(factor) = self.kernel.factor(&inputs, self.noise) {
            self.fit.weights.resize(inputs.height(), 0.0);
            (self.inputs, self.factor) = (inputs, factor);
        }
    }

    /// Returns the mean and the standard deviation of the warped output at each row of `points`.
    pub fn predict(&self, points: &Matrix) -> Vec<(f64, f64)> {
        let Self { kernel, inputs, fit, .. } = self;
        let mut correlations = Matrix::from_fn(points.height(), inputs.height(), |point, input| {
            kernel.correlation(&points[point], &inputs[input])
        });
        let changes = correlations.apply(&fit.weights);
        self.factor.whiten(&mut correlations);
        let deviation = |known: &[f64]| (fit.variance * (1.0 - dot(known, known)).max(1e-14)).sqrt();
        changes
            .iter()
            .zip(correlations.rows())
            .map(|(change, known)| (fit.mean + change, deviation(known)))
            .collect()
    }
}
