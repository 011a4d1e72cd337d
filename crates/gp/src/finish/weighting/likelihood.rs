//! Fits a kind of noise to the residuals of one formula.
//!
//! Formulas and noise models are compared by one Gaussian likelihood, which counts the log of each row's
//! scatter. An outlier is a row with a scatter of its own, for which it pays a price.

use evolute_core::OwnedData;

use super::Weighting;
use crate::config::{NoiseKind, TUNING};
use crate::data::{Magnitudes, NoiseShape, median, weight_of};
use crate::finish::choice::Shape;

/// A standardised residual counts as at least this share of its row's value, since rounding says nothing of noise.
const ROUNDING: f64 = 1e-14;
/// The median of the square of a standard normal variable.
const MEDIAN_SQUARE: f64 = 0.455;

/// One of the noise models that compete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Hypothesis {
    pub kind: NoiseKind,
    pub has_outliers: bool,
}

/// A hypothesis, fitted to one formula's residuals.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fitted {
    pub weighting: Weighting,
    /// The length of the description of the formula, the noise and the rows.
    pub length: f64,
    /// The share of the stabilised target's variance that is left, apart from the outliers.
    pub unexplained: f64,
}

/// The rows to which noise models are fitted.
pub(super) struct Likelihood<'a> {
    pub rows: &'a OwnedData,
    /// The floors that are tried. The first is only a guard, and there are none if the noise can only be even.
    floors: Vec<f64>,
    /// The floor of the scale on which a share of the variance is measured.
    first_decile: f64,
    /// Whether every target is a whole number from 0 up, with no weight from the user.
    may_be_counts: bool,
}

impl<'a> Likelihood<'a> {
    pub fn new(rows: &'a OwnedData) -> Self {
        let target = &rows.target;
        let may_be_counts = rows.weights.is_none() && target.iter().all(|y| *y >= 0.0 && y.fract() == 0.0);
        let Some(mut magnitudes) = Magnitudes::of(target) else {
            return Self { rows, floors: Vec::new(), first_decile: 0.0, may_be_counts };
        };
        let first_decile = magnitudes.floor_at(0.1);
        // A target of zero was rounded to it, and near a change of sign the constants' own errors show.
        let guard = if target.contains(&0.0) {
            magnitudes.floor_at(0.0) / 2.0
        } else if target.iter().any(|y| y.signum() != target[0].signum()) {
            first_decile / 30.0
        } else {
            magnitudes.floor_at(0.0) / 100.0
        };
        let floors =
            [guard].into_iter().chain(TUNING.noise.floor_quantiles.map(|share| magnitudes.floor_at(share)));
        Self { rows, floors: floors.collect(), first_decile, may_be_counts }
    }

    /// The `hypothesis` at its best floor, for a formula of this `shape` that has these finite `predictions`.
    pub fn fit(&self, hypothesis: Hypothesis, shape: Shape, predictions: &[f64]) -> Fitted {
        if hypothesis.kind == NoiseKind::Even || self.floors.is_empty() {
            return self.fit_with(Weighting::EVEN, hypothesis.has_outliers, shape, predictions);
        }
        let at_floor = |(place, &floor): (usize, &f64)| {
            let weighting = Weighting {
                shape: NoiseShape { kind: hypothesis.kind, floor },
                has_floor: place > 0,
                ..Weighting::EVEN
            };
            self.fit_with(weighting, hypothesis.has_outliers, shape, predictions)
        };
        let fits = self.floors.iter().enumerate().map(at_floor);
        fits.min_by(|a, b| a.length.total_cmp(&b.length)).expect("there is a floor")
    }

    /// `weighting` with every row that is somewhat far off as an outlier. A fit starts under it, since an outlier
    /// that has pulled the formula to itself hides from the stricter test.
    pub fn wary(&self, weighting: Weighting, predictions: &[f64]) -> Weighting {
        let squares = self.squares(weighting.shape, predictions);
        let scale = (median(squares).unwrap_or(1.0) / MEDIAN_SQUARE).sqrt();
        let outlier_limit = TUNING.noise.wary_limit * scale;
        Weighting { scale: outlier_limit, outlier_limit, ..weighting }
    }

    /// Each row's residual over its deviation.
    pub fn standardised(&self, shape: NoiseShape, predictions: &[f64]) -> Vec<f64> {
        let of_row = |(row, (&target, &prediction)): (usize, (&f64, &f64))| {
            let residual = target - prediction;
            let rounding = ROUNDING * (target.abs() + self.first_decile);
            residual.abs().max(rounding).copysign(residual) * weight_of(self.rows, row).sqrt()
                / shape.deviation(prediction)
        };
        self.rows.target.iter().zip(predictions).enumerate().map(of_row).collect()
    }

    /// The squares of those.
    pub fn squares(&self, shape: NoiseShape, predictions: &[f64]) -> Vec<f64> {
        self.standardised(shape, predictions).into_iter().map(|z| z * z).collect()
    }

    fn fit_with(
        &self,
        mut weighting: Weighting,
        has_outliers: bool,
        shape: Shape,
        predictions: &[f64],
    ) -> Fitted {
        let tuning = &TUNING.noise;
        let count = self.rows.count();
        let squares = self.squares(weighting.shape, predictions);
        let mut length = self.price(&weighting);
        if has_outliers {
            let (limit, price) = outliers(&squares, shape.constants);
            weighting.outlier_limit = limit.sqrt();
            length += price;
        }
        let is_inlier = |row: &usize| squares[*row].sqrt() <= weighting.outlier_limit;
        let inliers: Vec<usize> = (0..count).filter(is_inlier).collect();
        let variance = inliers.iter().map(|&row| squares[row]).sum::<f64>() / inliers.len() as f64;
        weighting.scale = variance.sqrt();

        let stabilising =
            NoiseShape { floor: weighting.shape.floor.max(self.first_decile), ..weighting.shape };
        let baseline = stabilising.stabilised_variance(inliers.iter().map(|&row| self.rows.target[row]))
            * crate::data::mean_weight(self.rows);
        let unexplained = variance / baseline;
        length += shape.estimated_length(unexplained, count) + count as f64 * baseline.ln();
        if !weighting.shape.is_even() {
            length += 2.0 * predictions.iter().map(|&p| weighting.shape.deviation(p).ln()).sum::<f64>();
        }
        length +=
            (0..count).filter(|row| !is_inlier(row)).map(|row| (squares[row] / variance).ln()).sum::<f64>();

        if weighting.shape.kind == NoiseKind::Counts && self.may_be_counts && !weighting.has_floor {
            // Poisson's variance needs no scale to be fitted, which is evidence for it if the scatter agrees.
            let spare_rows = inliers.len().saturating_sub(shape.constants).max(1) as f64;
            let reduced = variance * inliers.len() as f64 / spare_rows;
            let saving = tuning.poisson_bonus - spare_rows * (reduced - 1.0 - reduced.ln());
            weighting.is_absolute = saving > 0.0;
            length -= saving.max(0.0);
        }
        Fitted { weighting, length: if length.is_nan() { f64::INFINITY } else { length }, unexplained }
    }

    /// What the noise model costs before any row is seen.
    fn price(&self, weighting: &Weighting) -> f64 {
        let tuning = &TUNING.noise;
        let kind = match weighting.shape.kind {
            NoiseKind::Even => 0.0,
            NoiseKind::Counts if !self.may_be_counts => tuning.kind_price + tuning.fractional_counts_price,
            NoiseKind::Counts | NoiseKind::Proportional => tuning.kind_price,
        };
        kind + if weighting.has_floor { tuning.floor_price } else { 0.0 }
    }
}

/// The best square beyond which a standardised residual is an outlier's, and the price of naming those rows. Both are
/// infinite if no row is worth naming, or too many are.
fn outliers(squares: &[f64], constants: usize) -> (f64, f64) {
    let tuning = &TUNING.noise;
    let count = squares.len();
    let most = (tuning.most_outliers * count.saturating_sub(constants) as f64) as usize;
    let mut sorted = squares.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let sums: Vec<f64> = sorted
        .iter()
        .scan(0.0, |sum, square| {
            *sum += square;
            Some(*sum)
        })
        .collect();
    let inliers_deviance = |inliers: usize| inliers as f64 * (sums[inliers - 1] / inliers as f64).ln();

    let mut least_deviance = inliers_deviance(count);
    let mut best = (f64::INFINITY, f64::INFINITY);
    let mut price = 0.0;
    let mut own_scatters = 0.0;
    for outliers in 1..=2 * most {
        let inliers = count - outliers;
        price += 2.0 * ((inliers + 1) as f64 / outliers as f64).ln() + tuning.outlier_price;
        own_scatters += sorted[inliers].ln();
        let deviance = inliers_deviance(inliers) + own_scatters + price;
        if deviance < least_deviance {
            least_deviance = deviance;
            let limit = (sorted[inliers - 1].sqrt() * sorted[inliers].sqrt()).max(sorted[inliers - 1]);
            best = if outliers <= most { (limit, price) } else { (f64::INFINITY, f64::INFINITY) };
        }
    }
    (best.0, best.1 + tuning.outliers_price_per_row * count as f64)
}
