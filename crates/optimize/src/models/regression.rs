//! Linear and quadratic models by weighted least squares, as rich as the number of points allows.
//!
//! It is the model of Hansen's (2019) lq-CMA-ES: linear at first, then with squares, and then with all products.

use super::matrix::{Matrix, dot};
use super::quadratic::Quadratic;

/// Past this many coefficients a fit would take more than a few milliseconds.
const MOST_TERMS: usize = 240;
/// A kind of model is taken once there are this many points for each coefficient.
const POINTS_PER_TERM: f64 = 1.1;

/// The best point counts this many times as much as the worst.
const BEST_WEIGHT: f64 = 10.0;

/// Returns the number of coefficients of the richest model in `n` dimensions.
pub(crate) fn most_terms(n: usize) -> usize {
    let full = (n + 1) * (n + 2) / 2;
    if full <= MOST_TERMS { full } else { 2 * n + 1 }
}

/// Fits each of the `outputs` over the rows of `points`, which are best first and count less and less. Each model
/// comes with its value at the origin.
pub(crate) fn fit(points: &Matrix, outputs: &[Vec<f64>]) -> Option<Vec<(f64, Quadratic)>> {
    let (count, n) = (points.height(), points.width());
    let supported = |terms: &usize| count as f64 >= POINTS_PER_TERM * *terms as f64;
    let terms = [most_terms(n), 2 * n + 1].into_iter().find(supported).unwrap_or(n + 1);
    let squares = (0..n).map(|at| (at, at));
    let products = (0..n).flat_map(|a| (0..a).map(move |b| (a, b)));
    let pairs: Vec<(usize, usize)> = squares.chain(products).take(terms - n - 1).collect();
    let weights: Vec<f64> =
        (0..count).map(|rank| BEST_WEIGHT - (BEST_WEIGHT - 1.0) * rank as f64 / count as f64).collect();
    let design = Matrix::from_fn(count, terms, |row, term| {
        let point = &points[row];
        weights[row]
            * match term {
                0 => 1.0,
                _ if term <= n => point[term - 1],
                _ => point[pairs[term - n - 1].0] * point[pairs[term - n - 1].1],
            }
    });
    let mut normal = design.transpose_times(&design);
    (0..terms).for_each(|at| normal[at][at] = normal[at][at] * (1.0 + 1e-12) + 1e-8);
    let factor = normal.cholesky()?;
    let model = |values: &Vec<f64>| {
        let weighted: Vec<f64> =
            values.iter().zip(&weights).map(|(value, weight)| (value - values[0]) * weight).collect();
        let coefficients = factor.solve(&design.combine(&weighted));
        let mut hessian = Matrix::zeros(n, n);
        for (&(a, b), coefficient) in pairs.iter().zip(&coefficients[n + 1..]) {
            hessian[a][b] += coefficient;
            hessian[b][a] += coefficient;
        }
        let quadratic = Quadratic { gradient: coefficients[1..=n].to_vec(), hessian };
        dot(&coefficients, &coefficients).is_finite().then_some((values[0] + coefficients[0], quadratic))
    };
    outputs.iter().map(model).collect()
}
