//! The last digits: Levenberg-Marquardt on every row, from the QR factor and the reference evaluator.

use evolute_core::{Data, Expr, Halt, dot};

use crate::finish::qr::Factor;
use crate::finish::svd::{Step, Svd};
use crate::model::Model;

/// Beyond the first few, the steps may cost this many nodes times rows, which is a fraction of a second.
const WORK: usize = 4_000_000;
/// A step that promises less than this share of the loss is not taken.
const NEGLIGIBLE: f64 = 1e-19;

/// Returns `expr` at the nearest optimum, or as near as `halt` allows, and its factor there.
pub(crate) fn refine(model: &Model, mut expr: Expr, data: Data<'_>, halt: &Halt) -> (Expr, Factor) {
    let mut factor = Factor::of(model, &expr, data, halt);
    let mut damping = 0.0;
    for _ in 0..(WORK / (expr.size() * data.target.len())).clamp(3, 300) {
        if halt.is_due() {
            break;
        }
        let moving = movable(model, &expr, &factor);
        let svd = Svd::of(&factor.columns, &moving);
        let Step { changes, predicted_gain } = svd.solve(factor.residuals(), damping);
        // Rounding alone decides whether so small a step is accepted, so one refusal ends it.
        let least = if damping == 0.0 { NEGLIGIBLE } else { f64::EPSILON };
        if !predicted_gain.is_finite() || predicted_gain <= least * factor.rss() {
            break;
        }
        let mut trial = expr.clone();
        for (&parameter, change) in moving.iter().zip(changes) {
            model.set(&mut trial, parameter, model.get(&expr, parameter) + change);
        }
        let next = Factor::of(model, &trial, data, halt);
        if next.is_whole && next.rss() < factor.rss() {
            expr = trial;
            factor = next;
            damping /= 5.0;
        } else {
            let weakest = svd.determined().iter().map(|value| value * value);
            damping = (damping * 4.0).max(weakest.fold(1.0, f64::min));
        }
    }
    (expr, factor)
}

/// Returns the fall in the sum of squares that the formula's slopes at `expr` still promise. At an optimum it
/// is 0.
pub(crate) fn remaining_gain(model: &Model, expr: &Expr, factor: &Factor) -> f64 {
    Svd::of(&factor.columns, &movable(model, expr, factor)).solve(factor.residuals(), 0.0).predicted_gain
}

/// Returns the parameters that the residuals do not press against a bound.
fn movable(model: &Model, expr: &Expr, factor: &Factor) -> Vec<usize> {
    let is_held = |parameter: usize| {
        let value = model.get(expr, parameter);
        let bounds = model.bounds[parameter];
        let rising = dot(&factor.columns[parameter], factor.residuals()) > 0.0;
        value == if rising { bounds.high } else { bounds.low }
    };
    model.all().filter(|&parameter| !is_held(parameter)).collect()
}
