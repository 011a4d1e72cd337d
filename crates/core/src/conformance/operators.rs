//! Each operator alone, over its whole range and every special value, against its stated bound.

use super::{Effort, Suite, describe, row_of};
use crate::{Backend, Expr, MAX_POWER, Op, Precision, Rng, reference};

const SELF_TEST_POINTS: usize = 64;

pub(super) fn check(suite: &Suite<'_>) -> Result<(), String> {
    let points = match suite.effort {
        Effort::SelfTest | Effort::Light => SELF_TEST_POINTS,
        Effort::Full => 30_000,
    };
    let columns = arguments(suite.precision, points);
    let mut cases: Vec<(Expr, f64)> = Op::ELEMENTARY
        .iter()
        .filter(|op| **op != Op::Where)
        .map(|&op| (alone(op), suite.bound(op)))
        .collect();
    // Small powers are multiplied out, and each step may round.
    let step = 0.5 + suite.bound(Op::Div) + suite.bound(Op::Sqrt);
    for exponent in [2.0, 3.0, -1.0, -2.0, 0.5, -0.5, 1.5, 7.0, f64::from(MAX_POWER)] {
        cases.push((Expr::variable(0).pow(exponent), step * 2.0 * f64::abs(exponent)));
    }
    let exprs: Vec<Expr> = cases.iter().map(|(expr, _)| expr.clone()).collect();
    for ((expr, bound), values) in cases.iter().zip(suite.evaluate(&exprs, &columns, columns[0].len())?) {
        let (error, row) = worst_error(suite, expr, &columns, &values);
        if error > *bound {
            let at = row_of(&columns, row);
            let text = describe(expr);
            let expected = reference::value(expr, &at);
            return Err(format!(
                "{text} at {at:?} gave {:e}, not {expected:e}: {error} ulp against a bound of {bound}",
                values[row]
            ));
        }
    }
    Ok(())
}

/// Returns the operators that miss their stated bounds on the arguments of the self-test.
pub fn inexact_operators(backend: &dyn Backend, precision: Precision) -> Result<Vec<Op>, String> {
    let suite = Suite { backend, precision, effort: Effort::SelfTest };
    let columns = arguments(precision, SELF_TEST_POINTS);
    let exprs: Vec<Expr> = Op::ELEMENTARY.iter().map(|&op| alone(op)).collect();
    let values = suite
        .evaluate(&exprs, &columns, columns[0].len())
        .map_err(|fault| format!("{} in {precision:?}: {fault}", backend.name()))?;
    let mut inexact = Vec::new();
    for ((&op, expr), values) in Op::ELEMENTARY.iter().zip(&exprs).zip(&values) {
        if worst_error(&suite, expr, &columns, values).0 > suite.bound(op) {
            inexact.push(op);
        }
    }
    Ok(inexact)
}

/// Returns the largest error of `op` on `points` random arguments and the special values, in ulp.
pub fn measure_error(
    backend: &dyn Backend,
    op: Op,
    precision: Precision,
    points: usize,
) -> Result<f64, String> {
    let suite = Suite { backend, precision, effort: Effort::Full };
    let expr = alone(op);
    let columns = arguments(precision, points);
    let values = suite.evaluate(std::slice::from_ref(&expr), &columns, columns[0].len())?;
    Ok(worst_error(&suite, &expr, &columns, &values[0]).0)
}

fn alone(op: Op) -> Expr {
    let [a, b] = [0, 1].map(Expr::variable);
    match op {
        Op::Where => alone(Op::Less),
        _ if op.is_comparison() => a.apply(op, &[&b]).apply(Op::Where, &[&Expr::constant(1.0), &b]),
        _ if op.arity() == 2 => a.apply(op, &[&b]),
        _ => a.apply(op, &[]),
    }
}

/// Returns two columns: every pair of special values, then random points of every magnitude.
fn arguments(precision: Precision, points: usize) -> Vec<Vec<f64>> {
    let largest = precision.largest();
    let smallest = precision.smallest_normal();
    let magnitudes = [0.0, 0.5, 1.0, 2.0, 3.0, largest, smallest, smallest / 8.0, f64::INFINITY];
    let special: Vec<f64> = magnitudes.iter().flat_map(|&value| [value, -value]).chain([f64::NAN]).collect();
    let mut pairs: Vec<[f64; 2]> =
        special.iter().flat_map(|&a| special.iter().map(move |&b| [a, b])).collect();
    let mut rng = Rng::stream(1, &[]);
    let top = largest.log2();
    for _ in 0..points {
        let magnitude = match rng.below(6) {
            0 => rng.uniform(-top - 20.0, top).exp2(),
            1 => rng.uniform(-20.0, 34.0).exp2(),
            2 => rng.uniform(0.0, 0.75 * top + 10.0),
            3 => rng.uniform(0.0, 24.0).exp2().round() * std::f64::consts::FRAC_PI_2,
            4 => 1.0 + rng.sign() * rng.uniform(-24.0, -1.0).exp2(),
            _ => rng.uniform(0.0, 4.0),
        };
        let second = match rng.below(4) {
            0 => rng.uniform(-top, top).exp2(),
            1 => rng.uniform(0.0, 12.0).round(),
            // The exponents at which a power spans the whole range, where its error is largest.
            2 => rng.uniform(0.0, 1.2 * top) / magnitude.log2(),
            _ => rng.uniform(0.0, 4.0),
        };
        pairs.push([rng.sign() * magnitude, rng.sign() * second]);
    }
    (0..2).map(|side| pairs.iter().map(|pair| precision.round(pair[side])).collect()).collect()
}

/// Returns the largest error in ulp, and its row.
fn worst_error(suite: &Suite<'_>, expr: &Expr, columns: &[Vec<f64>], values: &[f64]) -> (f64, usize) {
    let error_at = |row: usize| {
        let got = values[row];
        let at = row_of(columns, row);
        if suite.backend.may_flush_subnormals() {
            error_with_flushing(got, expr, [at[0], at[1]], suite.precision)
        } else {
            error_in_ulp(got, reference::value(expr, &at), suite.precision)
        }
    };
    (0..values.len())
        .map(|row| (error_at(row), row))
        .fold((0.0, 0), |worst, next| if next.0 > worst.0 { next } else { worst })
}

/// Returns the least error among the results that OpenCL allows. A device may take any subnormal argument or
/// result for a zero of either sign, and may as well keep it, as one that only selects a value does.
fn error_with_flushing(got: f64, expr: &Expr, at: [f64; 2], precision: Precision) -> f64 {
    let is_tiny = |value: f64| value.abs() < precision.smallest_normal();
    let [firsts, seconds] =
        at.map(|value| if is_tiny(value) && value != 0.0 { vec![value, 0.0, -0.0] } else { vec![value] });
    let mut least = f64::INFINITY;
    for &first in &firsts {
        for &second in &seconds {
            let expected = reference::value(expr, &[first, second]);
            if is_tiny(got) && is_tiny(expected) {
                return 0.0;
            }
            // A result just above the least normal number may have been rounded to just below it.
            let unflushed = if got == 0.0 { precision.smallest_normal().copysign(expected) } else { got };
            least = least.min(error_in_ulp(unflushed, expected, precision));
        }
    }
    least
}

/// Measures an error in ulp. A wrong NaN or infinity is an infinite error.
fn error_in_ulp(got: f64, expected: f64, precision: Precision) -> f64 {
    let largest = precision.largest();
    let smallest = precision.smallest_normal();
    if got == precision.round(expected) || (got.is_nan() && expected.is_nan()) {
        return 0.0;
    }
    if got.is_nan() || !expected.is_finite() {
        return f64::INFINITY;
    }
    let last_place = expected.abs().clamp(smallest, largest).log2().floor().exp2() * precision.epsilon();
    // An overflow counts as the largest number, plus the step that tipped it over.
    (got.clamp(-largest, largest) - expected).abs() / last_place + f64::from(u8::from(got.is_infinite()))
}
