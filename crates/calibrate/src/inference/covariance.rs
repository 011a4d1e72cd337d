//! The covariance of the constants that a search has fitted.
//!
//! It is the pseudo-inverse of `J'J`, for the Jacobian `J`, times the variance of the residuals. A parameter that has
//! a part in the null space of `J` has no standard error, because the others can undo a change in it.
//!
//! A search has dozens of formulas to assess, and reduces their rows to normal equations, which its vectorised fitter
//! sums. Where those lose too many digits, it gives the Jacobian itself.

use evolute_core::NormalEquations;
use faer::Mat;

use crate::solve::svd::Svd;

/// A smaller entry of the projection on the null space is rounding.
const INVOLVED: f64 = 1e-10;
/// An eigenvalue of normal equations with a diagonal of ones is rounding if it is below this. For two constants
/// that is where the fitter's Cholesky factor drops one, so a slope that was fitted also has an error.
const NULL_EIGENVALUE: f64 = 4.0 * f64::EPSILON;

/// A covariance says how far each fitted parameter may be off, and how they move together.
#[derive(Clone, Debug)]
pub struct Covariance {
    /// These are the lengths of the Jacobian's columns.
    lengths: Vec<f64>,
    /// This is the covariance of the parameters times those lengths, which neither overflows nor underflows.
    scaled: Mat<f64>,
    /// This projects on the directions that the data leave open.
    null_space: Mat<f64>,
}

impl Covariance {
    /// Gives the pseudo-inverse of `J'J`, from the `columns` of `J`.
    pub fn of_columns(columns: &[Vec<f64>]) -> Self {
        let svd = Svd::of(columns, &Vec::from_iter(0..columns.len()));
        let eigenvalues: Vec<f64> = svd.determined().iter().map(|value| value * value).collect();
        Self::pseudo_inverse(svd, &eigenvalues)
    }

    /// Gives the pseudo-inverse of `J'J`, from the normal equations. A parameter whose sums overflowed or
    /// underflowed counts as undetermined.
    pub fn of_normal_equations(mut equations: NormalEquations) -> Self {
        let count = equations.parameters();
        let length = |index: usize| match *equations.entry(index, index) {
            square if square.is_normal() => square.sqrt(),
            _ => f64::INFINITY,
        };
        let lengths: Vec<f64> = (0..count).map(length).collect();
        let svd = Svd::of_scaled(scaled_sums(equations, &lengths).as_ref(), lengths);
        let is_null = |value: &f64| *value <= NULL_EIGENVALUE;
        let eigenvalues: Vec<f64> = svd.values.iter().copied().take_while(|value| !is_null(value)).collect();
        Self::pseudo_inverse(svd, &eigenvalues)
    }

    /// Inverts `J'J` along the first directions of `svd`, which have these `eigenvalues`. The rest are its null space.
    fn pseudo_inverse(Svd { lengths, right, .. }: Svd, eigenvalues: &[f64]) -> Self {
        let count = lengths.len();
        let rank = eigenvalues.len();
        let product = |a: usize, b: usize, direction: usize| right[(a, direction)] * right[(b, direction)];
        Self {
            lengths,
            scaled: Mat::from_fn(count, count, |a, b| {
                (0..rank).map(|at| product(a, b, at) / eigenvalues[at]).sum()
            }),
            null_space: Mat::from_fn(count, count, |a, b| (rank..count).map(|at| product(a, b, at)).sum()),
        }
    }

    /// Multiplies it by `factor`, such as the variance of the residuals.
    pub fn times(self, factor: f64) -> Self {
        Self { scaled: self.scaled * factor, ..self }
    }

    /// Gives Huber's sandwich: this matrix on both sides of the sums of the rows' squared `gradients`.
    pub fn sandwich(self, gradients: NormalEquations) -> Self {
        Self { scaled: &self.scaled * scaled_sums(gradients, &self.lengths) * &self.scaled, ..self }
    }

    /// Returns the covariance of two parameters.
    pub fn entry(&self, a: usize, b: usize) -> f64 {
        self.scaled[(a, b)] / self.lengths[a] / self.lengths[b]
    }

    /// Returns the standard error of a parameter, unless the data leave it open or the error is not finite.
    pub fn standard_error(&self, index: usize) -> Option<f64> {
        // Rounding may leave a sandwich's variance just below zero. A NaN stays one.
        let variance = self.scaled[(index, index)].clamp(0.0, f64::INFINITY);
        let error = variance.sqrt() / self.lengths[index];
        if error.is_finite() && self.null_space[(index, index)] <= INVOLVED { Some(error) } else { None }
    }
}

/// Returns `J'J` from `equations`, with each column of `J` divided by its length. One of infinite length is zero.
fn scaled_sums(mut equations: NormalEquations, lengths: &[f64]) -> Mat<f64> {
    Mat::from_fn(lengths.len(), lengths.len(), |a, b| {
        if lengths[a].is_finite() && lengths[b].is_finite() {
            *equations.entry(a.max(b), a.min(b)) / lengths[a] / lengths[b]
        } else {
            0.0
        }
    })
}

#[cfg(test)]
mod tests {
    use evolute_core::dot;

    use super::*;

    fn normal_equations(columns: &[Vec<f64>]) -> NormalEquations {
        let mut equations = NormalEquations::new(columns.len(), f64::EPSILON);
        for (a, column) in columns.iter().enumerate() {
            for (b, other) in columns[..=a].iter().enumerate() {
                *equations.entry(a, b) = dot(column, other);
            }
        }
        equations
    }

    fn by_both_routes(columns: &[Vec<f64>]) -> [Covariance; 2] {
        [Covariance::of_columns(columns), Covariance::of_normal_equations(normal_equations(columns))]
    }

    fn is_near(got: f64, expected: f64) -> bool {
        (got / expected - 1.0).abs() < 1e-12
    }

    #[test]
    fn a_line_has_the_textbook_errors() {
        // These five values of x have a mean of 2, and a sum of squares about it of 10.
        for covariance in by_both_routes(&[vec![1.0; 5], vec![0.0, 1.0, 2.0, 3.0, 4.0]]) {
            let covariance = covariance.times(4.0);
            assert!(is_near(covariance.standard_error(0).unwrap(), 2.0 * 0.6f64.sqrt()));
            assert!(is_near(covariance.standard_error(1).unwrap(), 2.0 * 0.1f64.sqrt()));
            assert!(is_near(covariance.entry(1, 0), -0.8));
        }
    }

    #[test]
    fn only_redundant_parameters_lose_their_errors() {
        let x = vec![0.0, 1.0, 2.0, 3.0, 4.0];
        let in_other_units = x.iter().map(|x| 3e40 * x).collect();
        for covariance in by_both_routes(&[x, vec![1.0; 5], in_other_units, vec![0.0; 5]]) {
            let errors = [0, 1, 2, 3].map(|index| covariance.standard_error(index));
            assert!(
                matches!(errors, [None, Some(error), None, None] if is_near(error, 0.6f64.sqrt())),
                "{errors:?}"
            );
        }
    }

    #[test]
    fn a_line_far_from_the_origin_keeps_its_errors_as_far_as_the_fitter_can_fit_it() {
        // Rows 8 seconds apart in Unix time leave an eigenvalue of about 15 times the rounding.
        let times = Vec::from_iter((0..60).map(|row| 1.7e9 + 8.0 * f64::from(row)));
        let [exact, rounded] =
            by_both_routes(&[vec![1.0; 60], times]).map(|both| both.standard_error(1).unwrap());
        assert!((rounded / exact - 1.0).abs() < 0.15, "{rounded} {exact}");
    }

    #[test]
    fn the_sandwich_of_a_mean_adds_the_variances_of_its_rows() {
        let deviations = vec![1.0, 2.0, 2.0, 4.0];
        let bread = Covariance::of_normal_equations(normal_equations(&[vec![1.0; 4]]));
        assert!(is_near(
            bread.sandwich(normal_equations(&[deviations])).standard_error(0).unwrap(),
            5.0 / 4.0
        ));
    }
}
