//! Whole programs, row by row. A value's tolerance is the stated bound of each operator carried
//! through the formula's exact derivatives, so it is tight and holds for any formula.

use super::trees::{balanced, nested_where, reusing};
use super::{Effort, Suite, describe, random_columns, random_expr, row_of};
use crate::{Expr, Node, Op, Rng, reference, small_power};

pub(super) fn check(suite: &Suite<'_>) -> Result<(), String> {
    for &(rows, count) in suite.shapes() {
        let mut rng = Rng::stream(2, &[rows as u64]);
        let mut columns = random_columns(&mut rng, 4, rows);
        if rows > 4 {
            for (column, value) in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0].into_iter().enumerate() {
                columns[column][rows - 1 - column] = value;
            }
        }
        let mut exprs = batch(&mut rng, count);
        if rows == 65 {
            // The parser's size limit admits 13 levels of the first and 8 of the second.
            let (sum_levels, where_levels) = if suite.effort == Effort::Full { (13, 8) } else { (7, 4) };
            exprs.extend([balanced(&mut rng, sum_levels), nested_where(&mut rng, where_levels)]);
            exprs.extend((1..=where_levels).map(|values| reusing(&mut rng, values)));
        }
        let mut checked = 0;
        for (expr, values) in exprs.iter().zip(suite.evaluate(&exprs, &columns, rows)?) {
            for (row, &got) in values.iter().enumerate() {
                let at = row_of(&columns, row);
                let Some((expected, tolerance)) = expectation(suite, expr, &at) else { continue };
                checked += 1;
                if !(got == expected
                    || (got - expected).abs() <= tolerance
                    || (got.is_nan() && expected.is_nan()))
                {
                    let text = describe(expr);
                    return Err(format!(
                        "{text} at {at:?} (row {row} of {rows}) gave {got:e}, not {expected:e} within {tolerance:e}"
                    ));
                }
            }
        }
        if checked * 4 < exprs.len() * rows * 3 {
            return Err(format!(
                "only {checked} values on {rows} rows were conditioned well enough to check"
            ));
        }
    }
    Ok(())
}

/// Returns random formulas: a third arithmetic, a third with the usual functions, a third with everything.
pub(super) fn batch(rng: &mut Rng, count: usize) -> Vec<Expr> {
    const USUAL: &[Op] =
        &[Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Sin, Op::Cos, Op::Exp, Op::Log, Op::Pow, Op::Tanh];
    let formula = |index: usize| {
        let size = 1 + rng.below(40);
        random_expr(rng, size, [&USUAL[..4], USUAL, Op::ELEMENTARY][index % 3], 4)
    };
    (0..count).map(formula).collect()
}

/// Returns the reference value and its tolerance, or nothing where rounding could change the outcome
/// entirely: near a pole, a jump or the edge of a domain or of the precision's range.
fn expectation(suite: &Suite<'_>, expr: &Expr, row: &[f64]) -> Option<(f64, f64)> {
    let largest = suite.precision.largest();
    let smallest = suite.precision.smallest_normal();
    let values = reference::node_values(expr, row);
    let mut errors = vec![0.0f64; expr.size()];
    for (position, arguments) in expr.arguments().into_iter().enumerate() {
        let Node::Op(op) = expr.nodes()[position] else { continue };
        let value = values[position];
        let inputs = arguments.map(|argument| values[argument]);
        let ulps = match (op, expr.constant_at(arguments[1]).and_then(small_power)) {
            (Op::Pow, Some((n, _))) => {
                f64::from(n.abs()) * (0.5 + suite.bound(Op::Div) + suite.bound(Op::Sqrt))
            }
            _ => suite.bound(op),
        };
        if value.is_finite() && value != 0.0 && !(smallest * 4.0..largest / 4.0).contains(&value.abs()) {
            return None;
        }
        // A negative base has a power only where the exponent happens to round to a whole number.
        if op == Op::Pow && inputs[0] < 0.0 && errors[arguments[1]] > 0.0 {
            return None;
        }
        let mut error =
            if value.is_finite() { 2.0 * ulps * suite.precision.epsilon() * value.abs() } else { 0.0 };
        let partials = op.partials(inputs, value);
        for (index, &argument) in
            arguments[..op.arity()].iter().enumerate().filter(|(_, argument)| errors[**argument] > 0.0)
        {
            let carried = partials[index].abs() * errors[argument];
            for direction in [-2.0, 2.0] {
                let mut moved = inputs;
                moved[index] += direction * errors[argument];
                let other = op.value(moved);
                let linear =
                    (other - value).abs() <= 2.5 * carried + error + 4.0 * f64::EPSILON * value.abs();
                if !(linear || other == value || (other.is_nan() && value.is_nan())) {
                    return None;
                }
            }
            error += if value.is_finite() && carried.is_finite() { 1.25 * carried } else { 0.0 };
        }
        if error > 1e-2 * value.abs() {
            return None;
        }
        errors[position] = error;
    }
    Some((values[expr.root()], errors[expr.root()]))
}
