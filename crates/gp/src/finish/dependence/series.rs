//! Rows in a series whose errors persist from one to the next.
//!
//! Two series that each wander often seem related (Granger and Newbold, 1974). So a formula earns the greater of two
//! credits: for the steps from row to row, by the likelihood of first-order autoregressive errors, or for the
//! levels, on the few rows that Bartlett's formula leaves.

use evolute_calibrate::{autocorrelation, series_filling};
use evolute_core::dot;

use super::Inquiry;
use crate::config::TUNING;
use crate::data::weight_of;
use crate::finish::choice::{Lengths, shortest};
use crate::finish::jacobian::Jacobian;
use crate::finish::leave_one_out::LeaveOneOut;

/// The correlations of successive errors that are tried.
const CORRELATIONS: [f64; 8] = [0.0, 0.35, 0.6, 0.78, 0.88, 0.94, 0.98, 0.998];

/// How well one formula does on the series.
struct Errors {
    /// Its mean squared innovation at the likeliest correlation, with allowances for that and for its constants.
    innovations: f64,
    /// Its mean square with whole blocks left out.
    left_out: f64,
    constants: usize,
    persistence: Persistence,
}

/// How far one formula's residuals are from independent.
#[derive(Clone, Copy)]
struct Persistence {
    /// The correlation of successive residuals.
    correlation: f64,
    /// That times the same of the predictions. Errors that persist mislead only about inputs that do too.
    joint: f64,
}

impl Persistence {
    fn of(jacobian: &Jacobian, inquiry: &Inquiry<'_>) -> Self {
        let rows = &inquiry.rows;
        let mean_weight = crate::data::mean_weight(rows);
        let prediction = |(row, residual): (usize, &f64)| {
            rows.target[row] - residual / (weight_of(rows, row) / mean_weight).sqrt()
        };
        let predictions = jacobian.residuals.iter().enumerate().map(prediction);
        let shape = inquiry.polisher.stabilising();
        let stabilised: Vec<f64> = predictions.map(|value| shape.stabilised(value)).collect();
        let correlation = autocorrelation(&jacobian.residuals);
        let is_flat = crate::data::variance(&stabilised) <= inquiry.polisher.exact_loss;
        Self { correlation, joint: correlation * if is_flat { 1.0 } else { autocorrelation(&stabilised) } }
    }

    /// The independent rows that so many `rows` are worth.
    fn effective(self, rows: f64) -> f64 {
        rows * ((1.0 - self.joint) / (1.0 + self.joint)).min(1.0)
    }
}

/// The block of each of so many `rows`.
fn folds(rows: usize) -> Vec<usize> {
    (0..rows).map(|row| row * TUNING.dependence.blocks / rows).collect()
}

/// Each row's residual at the size to expect on new rows, if the errors persist as these `errors` do.
///
/// It is the lesser of two estimates, each of which can be far too high. Leaving out whole stretches asks too much if
/// one stretch holds all that decides a constant, such as the only peak. The covariance penalty (Efron, 2004) does if
/// the residuals are smooth, since they then seem to be worth a single row.
pub(super) fn expected_residuals(jacobian: &Jacobian, errors: &[f64]) -> Vec<f64> {
    let rows = jacobian.residuals.len();
    let freedom = degrees_of_freedom(jacobian, errors);
    let penalty = (rows as f64 + freedom) / (rows as f64 - freedom).max(1.0);
    let penalised = Vec::from_iter(jacobian.residuals.iter().map(|residual| residual * penalty.sqrt()));
    let left_out = jacobian.left_out(&folds(rows));
    if dot(&left_out, &left_out) <= dot(&penalised, &penalised) { left_out } else { penalised }
}

/// The trace of the hat matrix times the correlation matrix of `errors`. On independent rows it counts the constants.
fn degrees_of_freedom(jacobian: &Jacobian, errors: &[f64]) -> f64 {
    let factor = jacobian.equations().factor();
    let correlated = jacobian.mapped(series_filling(errors));
    let leverage = |row: usize| {
        let mut slopes = Vec::from_iter(correlated.columns.iter().map(|column| column[row]));
        factor.forward(&mut slopes);
        dot(&slopes, &slopes)
    };
    (0..errors.len()).map(leverage).sum()
}

/// The innovations of `values` whose errors have this `correlation` (Prais and Winsten, 1954).
fn whitened(values: &[f64], correlation: f64) -> Vec<f64> {
    let first = values[0] * (1.0 - correlation * correlation).sqrt();
    [first].into_iter().chain(values.windows(2).map(|pair| pair[1] - correlation * pair[0])).collect()
}

fn errors(jacobian: &Jacobian, extrapolation: f64, optimism: f64, inquiry: &Inquiry<'_>) -> Errors {
    let rows = jacobian.residuals.len();
    let constants = jacobian.columns.len();
    let at = |correlation: f64| {
        let loss =
            inquiry.mean_square(jacobian.mapped(|values| whitened(values, correlation)).least_squares());
        loss * (1.0 - correlation * correlation).powf(-1.0 / rows as f64)
    };
    let innovations = CORRELATIONS.map(at).into_iter().fold(f64::INFINITY, f64::min);
    let left_out = jacobian.left_out(&folds(rows));
    Errors {
        innovations: extrapolation * optimism * innovations,
        left_out: extrapolation * inquiry.mean_square(dot(&left_out, &left_out)),
        constants,
        persistence: Persistence::of(jacobian, inquiry),
    }
}

/// The contenders' lengths and the correlation of the winner's residuals, if those of the contender at the place
/// `best` clearly persist.
pub(super) fn lengths(inquiry: &Inquiry<'_>, mut best: usize) -> Option<(Lengths, f64)> {
    let tuning = &TUNING.dependence;
    let rows = inquiry.rows.count() as f64;
    let persistence = Persistence::of(&inquiry.jacobian(best), inquiry);
    let is_clear = persistence.correlation > tuning.significance / rows.sqrt()
        && persistence.effective(rows) < rows / tuning.least_design_effect;
    // A table that is sorted by its target and by no input says nothing of when its rows were taken.
    let is_sorted = |values: &Vec<f64>| values.is_sorted() || values.iter().rev().is_sorted();
    let has_order =
        inquiry.is_ordered || !is_sorted(&inquiry.rows.target) || inquiry.rows.inputs().iter().any(is_sorted);
    if !is_clear || !has_order {
        return None;
    }
    let baseline = errors(
        &inquiry.baseline(),
        1.0,
        LeaveOneOut::generalised(1.0, 1, inquiry.rows.count()).loss,
        inquiry,
    );
    let all = inquiry.measure_all(|contender, jacobian| {
        errors(jacobian, contender.extrapolation, contender.optimism, inquiry)
    });
    // A formula that has followed the errors hides how they persist, so each simpler winner is asked again.
    let mut levels = f64::INFINITY;
    let mut lengths = Vec::new();
    while all[best].persistence.effective(rows) < levels {
        levels = all[best].persistence.effective(rows);
        lengths = inquiry.lengths(all.iter().zip(inquiry.contenders).map(|(errors, contender)| {
            let constants = errors.constants as f64;
            let steps = (rows - constants) * (errors.innovations / baseline.innovations).ln();
            let spare_levels = (levels - tuning.spurious_levels - constants).max(0.0);
            steps.min(spare_levels * (errors.left_out / baseline.left_out).ln().min(0.0))
                + if contender.shape.is_constant { 0.0 } else { tuning.serial_price }
        }));
        best = shortest(&lengths)?;
    }
    Some((Lengths { lengths, effective_rows: levels }, all[best].persistence.correlation))
}
