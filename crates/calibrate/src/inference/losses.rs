//! The covariance of a fit under a loss of the user's (Huber, 1981).
//!
//! The loss itself says how each row scatters: a row's scale is the error at which it would cost what a typical row
//! does. In those units all rows are alike, and the covariance is that of least squares, times the mean squared slope
//! of the loss over the square of its mean curvature. That curvature is a difference of slopes across the scatter
//! (Powell, 1991), since the absolute loss has none at a point.

use std::sync::Arc;

use evolute_core::{Expr, Loss, median, reference};
use rayon::prelude::*;

use crate::scatter::Fitted;
use crate::solve::objective::Objective;

/// Returns an objective of weighted least squares with the same covariance, and the sum of squares that gives its
/// variance. There is none if the fit is one of least squares already.
pub(super) fn as_least_squares<'a>(fitted: &Fitted<'a>) -> Option<(Objective<'a>, f64)> {
    if fitted.objective.weightings.iter().all(|weighting| weighting.is_squared) {
        return None;
    }
    let mut objective = fitted.objective.clone();
    let mut total = 0.0;
    for (index, (output, rows)) in objective.outputs.iter().zip(&fitted.rows).enumerate() {
        let Loss::Given(given) = &output.data.loss else { continue };
        let at = |expr: &Expr, row: usize, prediction: f64| {
            let own = output.data.columns[output.inputs().len()..].iter().map(|column| column[row]);
            let variables: Vec<f64> = [prediction, output.data.target[row]].into_iter().chain(own).collect();
            fitted.objective.weight(index, row) * reference::value(expr, &variables)
        };
        // A loss with a corner puts the curve through a row for each value.
        let mut losses: Vec<f64> = rows.iter().map(|row| row.loss).collect();
        let exact = (rows.len() - fitted.spare_rows(index) as usize).min(rows.len() - 1);
        losses.select_nth_unstable_by(exact, f64::total_cmp);
        let typical = median(losses.split_off(exact)).unwrap_or_default();

        let scale = |row: usize| {
            let target = output.data.target[row];
            let mut scale = given.spread.min(if target == 0.0 { f64::INFINITY } else { target.abs() }) / 10.0;
            for _ in 0..24 {
                let costs = [-scale, scale].map(|error| at(&given.value, row, target + error));
                let finite = costs.iter().filter(|cost| cost.is_finite());
                let ratio = typical * finite.clone().count() as f64 / finite.sum::<f64>();
                if !ratio.is_normal() || (ratio - 1.0).abs() < 1e-4 {
                    break;
                }
                scale *= ratio.powf(0.6);
            }
            scale
        };
        let scales: Vec<f64> = (0..rows.len()).into_par_iter().map(scale).collect();
        let bandwidth = 2.0 * (rows.len() as f64).powf(-0.2);
        let mut curvatures = 0.0;
        let mut squared_slopes = 0.0;
        for (row, (fitted, &scale)) in rows.iter().zip(&scales).enumerate() {
            let slope = |shift: f64| scale * at(&given.slope, row, fitted.prediction + shift * scale);
            // Near the edge of its domain a loss is smooth and steep.
            let is_inside = at(&given.value, row, fitted.prediction - 4.0 * bandwidth * scale).is_finite();
            let width = if is_inside { bandwidth } else { 1e-3 * bandwidth };
            let parts = [(slope(width) - slope(-width)) / (2.0 * width), slope(0.0).powi(2)];
            if parts.iter().all(|part| part.is_finite()) {
                curvatures += parts[0];
                squared_slopes += parts[1];
            }
        }
        // Each output's rows get the variance 1, so that several can be weighed together.
        let variance = squared_slopes / rows.len() as f64 / (curvatures / rows.len() as f64).powi(2);
        let variance = if variance.is_normal() { variance } else { 1.0 };
        let factor = |(row, scale): (usize, &f64)| {
            (scale * scale * variance * fitted.objective.weight(index, row)).recip()
        };
        objective.weightings[index].factors = Some(Arc::new(scales.iter().enumerate().map(factor).collect()));
        objective.weightings[index].is_squared = true;
        total += if typical > 0.0 { rows.len() as f64 } else { 0.0 };
    }
    Some((objective, total))
}
