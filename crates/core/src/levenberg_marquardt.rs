//! Levenberg-Marquardt with variable projection (Golub and Pereyra, 1973; Kaufman, 1975).
//!
//! A point is judged by the loss that is left once the coefficients of its top-level terms are
//! solved for, which the normal equations give at no further cost. So a new term's starting
//! coefficient does not matter, and a formula that is linear in its constants takes one pass.

use crate::{Expr, Fit, NormalEquations, Parameters};

/// Rows on which a formula can be linearised.
pub trait LeastSquares {
    /// The normal equations of `expr` at its present constants.
    fn linearise(&mut self, expr: &Expr) -> NormalEquations;

    /// The loss of `expr`, and whether it has a pole in the sense of [`Fit::pole`].
    fn assess(&mut self, expr: &Expr) -> (f64, bool);
}

const FIRST_DAMPING: f64 = 1e-3;
const MOST_DAMPING: f64 = 1e6;
/// A difference of sums is not trusted once it is below this share of the larger sum.
const CANCELLATION: f64 = 1e-3;

/// Runs `fit` on `rows`.
pub fn levenberg_marquardt(rows: &mut impl LeastSquares, fit: &mut Fit) {
    let Fit { expr, parameters, .. } = fit;
    let (linear, count) = (parameters.linear(), parameters.count());
    let mut point = Point::at(rows, expr, parameters);
    let mut damping = FIRST_DAMPING;
    for _ in 0..fit.steps {
        if linear == count || !point.level.is_finite() || damping > MOST_DAMPING {
            break;
        }
        let factor = point.equations.damped(linear, damping);
        let promised = point.equations.loss() - factor.gain(count);
        if point.level - promised <= fit.tolerance * point.level || promised > fit.bar {
            break;
        }
        let mut trial = factor.step(count);
        for (index, change) in trial.iter_mut().enumerate() {
            // The column of an inner constant is in proportion to its term's coefficient.
            let owner = (index >= linear).then(|| parameters.owner(index)).flatten();
            *change = point.values[index]
                + *change * owner.map_or(1.0, |owner| point.values[owner] / point.solved[owner]);
        }
        let next = store(expr, parameters, &trial).then(|| Point::at(rows, expr, parameters));
        match next {
            Some(next) if next.level < point.level => (point, damping) = (next, damping / 10.0),
            _ => damping = (damping * 10.0).max(0.1),
        }
    }
    if !store(expr, parameters, &point.solved) {
        store(expr, parameters, &point.values);
    }
    (fit.loss, fit.pole) = if point.level > fit.bar || !point.level.is_finite() {
        (point.level, false)
    } else {
        rows.assess(expr)
    };
}

/// A set of constants, and what solving for the linear ones would make of it.
struct Point {
    values: Vec<f64>,
    equations: NormalEquations,
    solved: Vec<f64>,
    level: f64,
}

impl Point {
    fn at(rows: &mut impl LeastSquares, expr: &mut Expr, parameters: &Parameters) -> Self {
        let mut point = Self::as_it_stands(rows, expr, parameters);
        for _ in 0..3 {
            if point.level >= CANCELLATION * point.equations.loss() || !store(expr, parameters, &point.solved)
            {
                break;
            }
            point = Self::as_it_stands(rows, expr, parameters);
        }
        point
    }

    fn as_it_stands(rows: &mut impl LeastSquares, expr: &Expr, parameters: &Parameters) -> Self {
        let equations = rows.linearise(expr);
        let values: Vec<f64> =
            parameters.positions().iter().filter_map(|&position| expr.constant_at(position)).collect();
        let mut solved = values.clone();
        let mut level = equations.loss();
        if level.is_finite() {
            let factor = equations.leading(parameters.linear());
            level = (level - factor.gain(parameters.linear())).max(0.0);
            solved
                .iter_mut()
                .zip(factor.step(parameters.linear()))
                .for_each(|(value, change)| *value += change);
        }
        Self { values, equations, solved, level }
    }
}

/// Writes `values` into `expr`, unless one is not finite.
fn store(expr: &mut Expr, parameters: &Parameters, values: &[f64]) -> bool {
    let finite = values.iter().all(|value| value.is_finite());
    if finite {
        parameters
            .positions()
            .iter()
            .zip(values)
            .for_each(|(&position, &value)| expr.set_constant(position, value));
    }
    finite
}
