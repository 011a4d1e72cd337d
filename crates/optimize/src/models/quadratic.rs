//! Quadratic models from the points around a centre, by the least change of their Hessians.
//!
//! As in Powell's (2004, 2009) NEWUOA and BOBYQA, the points need not determine a quadratic: of those that fit,
//! the one is taken whose Hessian is nearest to the last in the Frobenius norm. That is the mean of a Gaussian
//! process with a quadratic kernel, which gives two things more. A point may miss the model by a cubic term, so
//! far points count less and need not be removed. And the variance of the gradient says where a point is lacking,
//! in place of Lagrange polynomials.
//!
//! Steps are in units of the trust region's radius.

use super::matrix::{Cholesky, Matrix, add, dot};

/// The prior variance of the gradient is this many times that of a change in the Hessian.
const GRADIENT_VARIANCE: f64 = 1e5;

/// A point one radius away may miss the model by this share of such a change.
const CUBIC: f64 = 0.01;

/// `Quadratic` is `gradient'step + step'hessian step / 2`, which is 0 at the centre.
#[derive(Clone, Debug)]
pub(crate) struct Quadratic {
    pub gradient: Vec<f64>,
    pub hessian: Matrix,
}

impl Quadratic {
    pub fn value(&self, step: &[f64]) -> f64 {
        dot(&self.gradient, step) + 0.5 * dot(step, &self.hessian.apply(step))
    }

    pub fn slope(&self, step: &[f64]) -> Vec<f64> {
        let mut slope = self.hessian.apply(step);
        add(&mut slope, 1.0, &self.gradient);
        slope
    }
}

/// `Interpolation` is the factored kernel matrix of some steps from the centre. It serves every output.
pub(crate) struct Interpolation {
    steps: Matrix,
    factor: Cholesky,
}

impl Interpolation {
    pub fn new(steps: Matrix) -> Option<Self> {
        let products = steps.times_transpose(&steps);
        let cubic = CUBIC.powi(2);
        let kernel = Matrix::from_fn(steps.height(), steps.height(), |a, b| {
            let product = products[a][b];
            let covariance = GRADIENT_VARIANCE * product + 0.25 * product * product;
            if a == b { covariance * (1.0 + 1e-13) + cubic * product.powi(3) + 1e-12 } else { covariance }
        });
        Some(Self { factor: kernel.cholesky()?, steps })
    }

    /// Fits the `changes` of an output over the steps, from the `hessian` that it had before.
    pub fn fit(&self, changes: &[f64], mut hessian: Matrix) -> Quadratic {
        let curved = self.steps.times(&hessian);
        let residual = |row: usize| changes[row] - 0.5 * dot(&self.steps[row], &curved[row]);
        let weights = self.factor.solve(&Vec::from_iter((0..changes.len()).map(residual)));
        hessian.add(0.5, &self.steps.transpose_times(&self.steps.with_rows_scaled(|row| weights[row])));
        let gradient = self.steps.combine(&weights).iter().map(|part| GRADIENT_VARIANCE * part).collect();
        Quadratic { gradient, hessian }
    }

    /// Returns the largest standard deviation of the gradient along any direction, and that direction. Points
    /// one radius along each axis give about 0.5.
    pub fn least_known(&self) -> Option<(f64, Vec<f64>)> {
        let n = self.steps.width();
        let mut whitened =
            Matrix::from_fn(n, self.steps.height(), |axis, row| GRADIENT_VARIANCE * self.steps[row][axis]);
        self.factor.whiten(&mut whitened);
        let (explained, directions) = whitened.times_transpose(&whitened).eigen()?;
        Some(((GRADIENT_VARIANCE - explained[0]).max(0.0).sqrt(), directions[0].to_vec()))
    }
}
