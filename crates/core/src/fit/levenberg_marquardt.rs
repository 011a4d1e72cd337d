//! Levenberg-Marquardt with variable projection (Golub and Pereyra, 1973; Kaufman, 1975).
//!
//! A point is judged by the loss that is left once the coefficients of its top-projected_loss terms are
//! solved for, which the normal equations give at no further cost. So a new term's starting
//! coefficient does not matter, and a formula that is linear in its constants takes one pass.

use crate::{Expr, Fit, NormalEquations, Parameters};

/// A least-squares problem holds rows on which a formula can be linearised.
pub trait LeastSquares {
    /// Returns the normal equations of `expr` at its present constants.
    fn linearise(&mut self, expr: &Expr) -> NormalEquations;

    /// Returns the loss of `expr`, and whether it has a pole in the sense of [`Fit::pole`].
    fn assess(&mut self, expr: &Expr) -> (f64, bool);
}

const FIRST_DAMPING: f64 = 1e-3;
const MAX_DAMPING: f64 = 1e6;
/// A difference of sums is not trusted once it is below this share of the larger sum.
const CANCELLATION: f64 = 1e-3;

/// Runs `fit` on `rows`, under the squared loss.
pub fn levenberg_marquardt(rows: &mut impl LeastSquares, fit: &mut Fit) {
    let Fit { expr, parameters, .. } = fit;
    let linear = parameters.linear();
    let count = parameters.count();
    let mut point = Point::at(rows, expr, parameters);
    let mut damping = FIRST_DAMPING;
    for _ in 0..fit.steps {
        if linear == count || !point.projected_loss.is_finite() || damping > MAX_DAMPING {
            break;
        }
        let factor = point.equations.damped(linear, damping);
        let predicted_loss = point.equations.loss() - factor.gain(count);
        if point.projected_loss - predicted_loss <= fit.tolerance * point.projected_loss
            || predicted_loss > fit.cutoff
        {
            break;
        }
        let mut trial = factor.step(count);
        for (index, change) in trial.iter_mut().enumerate() {
            // The column of an inner constant is in proportion to its term's coefficient.
            let owner = (index >= linear).then(|| parameters.owner(index)).flatten();
            *change = point.values[index]
                + *change * owner.map_or(1.0, |owner| point.values[owner] / point.solved[owner]);
        }
        let next = parameters.store(expr, &trial).then(|| Point::at(rows, expr, parameters));
        match next {
            Some(next) if next.projected_loss < point.projected_loss => {
                point = next;
                damping /= 10.0;
            }
            _ => damping = (damping * 10.0).max(0.1),
        }
    }
    if !parameters.store(expr, &point.solved) {
        parameters.store(expr, &point.values);
    }
    (fit.loss, fit.pole) = if point.projected_loss > fit.cutoff || !point.projected_loss.is_finite() {
        (point.projected_loss, false)
    } else {
        rows.assess(expr)
    };
}

/// Runs `fit` on `rows`, under the log loss if `logistic` and else a given one. No solve for the linear
/// constants is exact there, so every point is judged by its own loss, and a fit has `NEWTON_STEPS` steps
/// more than it asks for.
pub fn newton(rows: &mut impl LeastSquares, fit: &mut Fit, logistic: bool) {
    const NEWTON_STEPS: usize = 4;
    // A loss flattens as a fit improves, so several steps give more than the first promises.
    let flattening = if logistic { 2.0 } else { 4.0 };
    let Fit { expr, parameters, .. } = fit;
    let linear = parameters.linear();
    let count = if fit.steps == 0 { linear } else { parameters.count() };
    let mut values = parameters.values(expr);
    let mut equations = rows.linearise(expr);
    // From a start that is worse than even odds the steps overshoot, and from even odds they do not.
    if logistic && equations.loss().is_finite() && equations.loss() > std::f64::consts::LN_2 {
        values[..linear].fill(0.0);
        parameters.store(expr, &values);
        equations = rows.linearise(expr);
    }
    let mut damping = FIRST_DAMPING;
    let mut step_length = 1.0;
    for _ in 0..fit.steps + NEWTON_STEPS {
        let loss = equations.loss();
        let factor = equations.damped(linear, damping);
        let gain = factor.gain(count);
        // The slopes by the constants of a term vanish with its coefficient, so the predicted gain is then too low.
        let has_zero_coefficient = linear < count && values[..linear].contains(&0.0);
        let finished =
            gain <= fit.tolerance * loss || (loss - flattening * gain > fit.cutoff && !has_zero_coefficient);
        if !loss.is_finite() || finished || damping > MAX_DAMPING {
            break;
        }
        let mut trial = values.clone();
        trial.iter_mut().zip(factor.step(count)).for_each(|(value, change)| *value += step_length * change);
        match parameters.store(expr, &trial).then(|| rows.linearise(expr)) {
            Some(next) if next.loss() < loss => {
                values = trial;
                equations = next;
                damping /= 10.0;
                step_length = 1.0;
            }
            _ => {
                damping = (damping * 10.0).max(0.1);
                step_length /= 3.0;
            }
        }
    }
    parameters.store(expr, &values);
    let loss = equations.loss();
    (fit.loss, fit.pole) =
        if loss > fit.cutoff || !loss.is_finite() { (loss, false) } else { rows.assess(expr) };
}

/// A point is a set of constants, and what solving for the linear ones would make of it.
struct Point {
    values: Vec<f64>,
    equations: NormalEquations,
    solved: Vec<f64>,
    projected_loss: f64,
}

impl Point {
    fn at(rows: &mut impl LeastSquares, expr: &mut Expr, parameters: &Parameters) -> Self {
        let mut point = Self::linearised(rows, expr, parameters);
        for _ in 0..3 {
            if point.projected_loss >= CANCELLATION * point.equations.loss()
                || !parameters.store(expr, &point.solved)
            {
                break;
            }
            point = Self::linearised(rows, expr, parameters);
        }
        point
    }

    fn linearised(rows: &mut impl LeastSquares, expr: &Expr, parameters: &Parameters) -> Self {
        let equations = rows.linearise(expr);
        let values = parameters.values(expr);
        let mut solved = values.clone();
        let mut projected_loss = equations.loss();
        if projected_loss.is_finite() {
            let factor = equations.leading(parameters.linear());
            projected_loss = (projected_loss - factor.gain(parameters.linear())).max(0.0);
            solved
                .iter_mut()
                .zip(factor.step(parameters.linear()))
                .for_each(|(value, change)| *value += change);
        }
        Self { values, equations, solved, projected_loss }
    }
}
