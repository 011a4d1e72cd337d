//! A fitted formula with round numbers where its fit cannot tell them from its own.
//!
//! The search frees every constant, so a parent has `cos(1.0003*x + 0.0002)` where the law has `cos(x)`.

use evolute_core::{Expr, reference};

use super::Sample;
use super::projection::dot;
use crate::data::Magnitudes;

/// The rows on which a change is judged.
const ROWS: usize = 24;
/// A constant within this share of a multiple of a half may be that.
const NEAR: f64 = 0.03;
/// A change must be below this share of the residual, both on a typical row and on all together.
const HARMLESS: f64 = 0.5;

/// `formula` with each constant that may be 0 or a small multiple of a half as that.
pub(crate) fn with_round_constants(formula: &Expr, sample: &Sample<'_>) -> Expr {
    let points = Vec::from_iter((0..ROWS.min(sample.rows())).map(|row| sample.point(row)));
    let values = |formula: &Expr| Vec::from_iter(points.iter().map(|point| reference::value(formula, point)));
    let fitted = values(formula);
    let sizes = |others: &[f64]| {
        let differences = Vec::from_iter(fitted.iter().zip(others).map(|(own, other)| own - other));
        let typical = Magnitudes::of(&differences).map_or(0.0, |mut magnitudes| magnitudes.floor_at(0.5));
        [typical, dot(&differences, &differences).sqrt()]
    };
    let allowed = sizes(&sample.target).map(|size| HARMLESS * size);

    let mut rounded = formula.clone();
    for position in 0..formula.size() {
        let Some(value) = formula.constant_at(position) else { continue };
        let half = (2.0 * value).round() / 2.0;
        if half != value && half.abs() <= 4.0 && (half == 0.0 || (value / half - 1.0).abs() < NEAR) {
            rounded.set_constant(position, half);
            let [typical, total] = sizes(&values(&rounded));
            // Rounding a frequency or a ratio moves the values more than the next fit will.
            let slack = if half == 0.0 { 1.0 } else { 4.0 };
            let is_harmless = typical <= slack * allowed[0] && total <= slack * allowed[1];
            if !is_harmless {
                rounded.set_constant(position, value);
            }
        }
    }
    rounded
}
