//! The last digits: Levenberg-Marquardt on every row, from the QR factor and the reference evaluator.

use evolute_core::{Data, Expr, dot};

use crate::model::Model;
use crate::qr::Factor;
use crate::svd::Svd;

/// The node-rows that the steps may cost, beyond the first few: a fraction of a second.
const WORK: usize = 4_000_000;
/// A step that promises less than this share of the loss is not taken.
const NEGLIGIBLE: f64 = 1e-19;

/// `expr` at the nearest optimum, and its factor there.
pub(crate) fn refine(model: &Model, mut expr: Expr, data: Data<'_>) -> (Expr, Factor) {
    let mut factor = Factor::of(model, &expr, data);
    let mut damping = 0.0;
    for _ in 0..(WORK / (expr.size() * data.target.len())).clamp(3, 300) {
        let moving = movable(model, &expr, &factor);
        let svd = Svd::of(&factor, &moving);
        let (mut step, mut promised) = (vec![0.0; moving.len()], 0.0);
        for direction in svd.directions.iter().filter(|direction| !direction.is_null()) {
            let slope = dot(&direction.image, factor.residuals());
            let distance = slope / (direction.squared_value() + damping);
            promised += slope * distance;
            step.iter_mut().zip(&direction.vector).for_each(|(step, share)| *step += distance * share);
        }
        // Rounding alone decides whether so small a step is accepted, so one refusal ends it.
        let least = if damping == 0.0 { NEGLIGIBLE } else { f64::EPSILON };
        if !promised.is_finite() || promised <= least * factor.rss() {
            break;
        }
        let mut trial = expr.clone();
        for ((&parameter, step), length) in moving.iter().zip(step).zip(&svd.lengths) {
            model.set(&mut trial, parameter, model.get(&expr, parameter) + step / length);
        }
        let next = Factor::of(model, &trial, data);
        if next.rss() < factor.rss() {
            (expr, factor, damping) = (trial, next, damping / 5.0);
        } else {
            let weakest = svd
                .directions
                .iter()
                .filter(|direction| !direction.is_null())
                .map(|direction| direction.squared_value());
            damping = (damping * 4.0).max(weakest.fold(1.0, f64::min));
        }
    }
    (expr, factor)
}

/// The parameters that the residuals do not press against a bound.
fn movable(model: &Model, expr: &Expr, factor: &Factor) -> Vec<usize> {
    let is_held = |parameter: usize| {
        let (value, bounds) = (model.get(expr, parameter), model.bounds[parameter]);
        let rising = dot(&factor.columns[parameter], factor.residuals()) > 0.0;
        value == if rising { bounds.high } else { bounds.low }
    };
    model.all().filter(|&parameter| !is_held(parameter)).collect()
}
