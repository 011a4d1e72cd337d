//! Carries the values of a fit from origins among the rows back to the formula as it was given.
//!
//! It is numerical continuation (Allgower and Georg, 1990). The origins move toward zero, the tangent
//! predicts how the parameters must follow for the curve to stay the same, and Gauss-Newton steps
//! correct them. Most formulas get there in one stride, since an offset follows in a straight line and
//! a factor by a constant ratio. Where no stride is short enough, float64 cannot hold the values.

use evolute_core::{Expr, Halt, dot, reference};

use super::slopes::slopes;
use crate::model::waves::Phase;
use crate::origins::Centred;
use crate::sample::Sample;
use crate::solve::svd::Svd;

const MAX_STRIDES: usize = 60;
const CORRECTIONS: usize = 6;
/// The curve has stayed the same if it is within this many times the rounding of its evaluation.
const ROUNDINGS: f64 = 10.0;

/// Returns the parameters' values with every origin at zero, for the curve that `fitted` has on `rows`.
pub(crate) fn carry_back(centred: &Centred, fitted: &Expr, rows: Sample, halt: &Halt) -> Option<Vec<f64>> {
    let mut curve = rows;
    curve.data.target =
        (0..curve.data.count()).map(|row| reference::value(fitted, &curve.data.row(row))).collect();
    curve.data.weights = None;
    let path = Path { centred, curve };
    let mut expr = fitted.clone();
    let mut share = 1.0;
    let mut stride = 1.0_f64;
    for _ in 0..MAX_STRIDES {
        stride = stride.min(share);
        let tangent = path.tangent(&expr, share);
        let follow = |by_ratio| path.corrected(path.predicted(&expr, &tangent, share, stride, by_ratio));
        match follow(false).or_else(|| follow(true)) {
            Some(next) if stride == share => return Some(centred.model.values(&next)),
            Some(next) => {
                expr = next;
                share -= stride;
                stride *= 2.0;
            }
            None => stride /= 8.0,
        }
        if halt.is_due() {
            break;
        }
    }
    None
}

struct Path<'a> {
    centred: &'a Centred,
    /// The target of these rows is the curve to keep.
    curve: Sample,
}

impl Path<'_> {
    fn slopes(&self, expr: &Expr, places: &[Vec<usize>]) -> Vec<Vec<f64>> {
        self.curve.data.with_data(|data| slopes(expr, places, data))
    }

    /// Returns the change in each moved parameter as the share of the origins falls by 1.
    fn tangent(&self, expr: &Expr, share: f64) -> Vec<f64> {
        let Centred { model, origins, moved } = self.centred;
        let places: Vec<Vec<usize>> = origins.iter().map(|origin| vec![origin.place]).collect();
        let by_origin = self.slopes(expr, &places);
        let by_share = |row: usize| {
            origins.iter().zip(&by_origin).map(|(origin, slopes)| origin.rate(share) * slopes[row]).sum()
        };
        let by_share: Vec<f64> = (0..self.curve.data.count()).map(by_share).collect();
        Svd::of(&self.slopes(expr, &model.places), moved).solve(&by_share)
    }

    /// Returns `expr` a `stride` further on. All but phases may go `by_ratio`, and else go in a straight
    /// line.
    fn predicted(&self, expr: &Expr, tangent: &[f64], share: f64, stride: f64, by_ratio: bool) -> Expr {
        let Centred { model, origins, moved } = self.centred;
        let mut next = expr.clone();
        let phases = Phase::all(model, expr, &self.curve);
        origins.iter().for_each(|origin| next.set_constant(origin.place, origin.at(share - stride)));
        for (&parameter, rate) in moved.iter().zip(tangent) {
            let value = model.get(expr, parameter);
            let predicted = if model.is_linear(parameter) {
                0.0
            } else if by_ratio && phases.iter().all(|phase| phase.parameter != parameter) {
                value * (stride * rate / value).exp()
            } else {
                value + stride * rate
            };
            model.set(&mut next, parameter, predicted);
        }
        next
    }

    /// Returns `expr` with the moved parameters fitted to the curve, if they can be to within rounding.
    fn corrected(&self, expr: Expr) -> Option<Expr> {
        let Centred { model, moved, .. } = self.centred;
        let linear: Vec<usize> =
            moved.iter().copied().filter(|&parameter| model.is_linear(parameter)).collect();
        let mut expr = self.stepped(expr, &linear);
        let mut squares = self.squares(&expr);
        for _ in 0..CORRECTIONS {
            let next = self.stepped(self.stepped(expr.clone(), moved), &linear);
            let next_squares = self.squares(&next);
            if next_squares.is_nan() || next_squares >= squares {
                break;
            }
            expr = next;
            squares = next_squares;
        }
        let allowed = ROUNDINGS.powi(2) * self.rounding(&expr);
        (squares <= allowed && allowed.is_finite()).then_some(expr)
    }

    /// Returns `expr` after one Gauss-Newton step in `parameters`.
    fn stepped(&self, mut expr: Expr, parameters: &[usize]) -> Expr {
        let model = &self.centred.model;
        let columns = self.slopes(&expr, &model.places);
        let changes = Svd::of(&columns, parameters).solve(&columns[model.places.len()]);
        for (&parameter, change) in parameters.iter().zip(changes) {
            let value = model.get(&expr, parameter) + change;
            model.set(&mut expr, parameter, value);
        }
        expr
    }

    fn squares(&self, expr: &Expr) -> f64 {
        let residual =
            |row: usize| self.curve.data.target[row] - reference::value(expr, &self.curve.data.row(row));
        let residuals: Vec<f64> = (0..self.curve.data.count()).map(residual).collect();
        dot(&residuals, &residuals)
    }

    /// Returns the sum of squares that a rounding of each node's value could make.
    fn rounding(&self, expr: &Expr) -> f64 {
        let error = |row: usize| {
            let inputs = self.curve.data.row(row);
            let nodes =
                reference::node_values(expr, &inputs).into_iter().zip(reference::derivatives(expr, &inputs));
            let effects =
                nodes.map(|(value, slope)| (value * slope).abs()).filter(|effect| effect.is_finite());
            f64::EPSILON * effects.sum::<f64>()
        };
        (0..self.curve.data.count()).map(|row| error(row).powi(2)).sum()
    }
}
