//! Chooses among values that fit equally well: a wave and its aliases, a width and its negative, a
//! phase and that phase a turn later.

use std::f64::consts::PI;

use evolute_core::{Expr, Fit, Fitter};

use crate::chains::Tolerance;
use crate::model::Model;
use crate::starts::Starts;

/// Less is plainer. The fields count in their order.
#[derive(PartialEq, PartialOrd)]
pub(crate) struct Plainness {
    turns: u64,
    negative: usize,
    /// How far the values are from 1, so that `a*b` is not shown as 1e-30 times 1e30.
    extremity: f64,
}

impl Plainness {
    pub fn of(model: &Model, starts: &Starts<'_>, expr: &Expr) -> Self {
        let values = model.values(expr);
        Self {
            // The shift keeps a whole number of turns away from the step.
            turns: (starts.waves(expr).map(|(turns, _)| turns).sum::<f64>() + 0.37) as u64,
            negative: values.iter().filter(|value| **value < 0.0).count(),
            extremity: values.iter().map(|value| value.abs().ln().powi(2)).sum(),
        }
    }
}

/// `expr` with each parameter made positive, or moved by half turns to near zero, where that costs
/// nothing and makes nothing else negative.
pub(crate) fn tidy(model: &Model, expr: Expr, fitter: &dyn Fitter, tolerance: Tolerance) -> Fit {
    let solved = |expr: Expr| {
        let mut fit = model.fit(expr, 0);
        model.descend(fitter, std::slice::from_mut(&mut fit));
        fit
    };
    let mut fit = solved(expr);
    let negative = |expr: &Expr| {
        model
            .all()
            .filter(|&parameter| model.is_linear(parameter) && model.get(expr, parameter) < 0.0)
            .count()
    };
    let changes: [fn(f64) -> f64; 3] = [
        f64::abs,
        |value| value - 2.0 * PI * (value / (2.0 * PI)).round(),
        |value| value - PI.copysign(value),
    ];
    for parameter in model.nonlinear() {
        for (index, change) in changes.iter().enumerate() {
            let mut changed = fit.expr.clone();
            model.set(&mut changed, parameter, change(model.get(&fit.expr, parameter)));
            let trial = solved(changed);
            // Half a turn is worth taking only for the sign of the amplitude.
            let allowed = negative(&fit.expr) + usize::from(index < 2);
            if tolerance.is_same(trial.loss, fit.loss) && negative(&trial.expr) < allowed {
                fit = trial;
            }
        }
    }
    fit
}
