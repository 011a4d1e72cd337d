//! The error if each row in turn were left out of the fit of the constants (Allen's PRESS).

use evolute_core::Influence;

/// A row that is left out is predicted at most so many of the target's standard deviations off.
const MOST_DEVIATIONS: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct LeaveOneOut {
    /// The mean of the squared errors.
    pub loss: f64,
    /// Their kurtosis: 3 for Gaussian errors, and more when a few rows make most of the loss.
    pub kurtosis: f64,
}

impl LeaveOneOut {
    /// The error as if every row had the same leverage (generalised cross-validation), which suits any loss.
    pub fn generalised(loss: f64, constants: usize, rows: usize) -> Self {
        Self { loss: loss * (rows as f64 / rows.saturating_sub(constants) as f64).powi(2), kurtosis: 3.0 }
    }

    /// The error from each row's own leverage, for a target that has this `variance`.
    pub fn of(rows: &[Influence], variance: f64) -> Self {
        let squares = rows.iter().map(|row| residual(row, variance).powi(2));
        let loss = squares.clone().sum::<f64>() / rows.len() as f64;
        let kurtosis = squares.map(|square| (square / loss).powi(2)).sum::<f64>() / rows.len() as f64;
        Self { loss, kurtosis }
    }
}

/// The residual of `row` had it been left out, for a target that has this `variance`.
pub(super) fn residual(row: &Influence, variance: f64) -> f64 {
    // A row that alone decides a constant could be anywhere in the target's range, and nothing says that it is further.
    let furthest = (MOST_DEVIATIONS * variance.sqrt()).max(row.residual.abs());
    let left_out = row.residual / (1.0 - row.leverage);
    if row.leverage < 1.0 - 1e-7 && left_out.abs() < furthest { left_out } else { furthest }
}
