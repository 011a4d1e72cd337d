//! Brings columns of any unit to about the same size.

use evolute_core::{Feature, Interval};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Each input `x` becomes `z = (x - centre)*factor`. A constant column has a factor of 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// Each column has its centre subtracted.
    pub centres: Vec<f64>,
    /// Each column is then multiplied by its factor.
    pub factors: Vec<f64>,
}

impl Scaling {
    /// No `z` is further than this from 0, so that its square is finite.
    pub const FURTHEST: f64 = 1e100;
    /// A network reads `z/sqrt(1 + (z/CLIP)**2)`, which no outlier takes beyond this.
    pub const CLIP: f64 = 3.0;

    /// Scales by the median and the quartiles of `rows`, or by half the range where the quartiles are equal.
    pub(crate) fn robust(columns: &[Feature<'_>], rows: &[u32]) -> Self {
        Self::of(columns, |column| {
            let mut values: Vec<f64> = rows.iter().map(|&row| column.at(row as usize)).collect();
            let last = values.len() - 1;
            let mut quartile =
                |which: usize| *values.select_nth_unstable_by((last * which + 2) / 4, f64::total_cmp).1;
            let spread = quartile(3) - quartile(1);
            let half_range = |Interval { low, high }| 0.5 * high - 0.5 * low;
            (quartile(2), if spread > 0.0 { spread } else { half_range(column.range()) })
        })
    }

    /// Scales by the mean and the standard deviation.
    pub fn standard(columns: &[Feature<'_>]) -> Self {
        Self::of(columns, |column| moments(column.range(), column.values().map(|value| (value, 1.0))))
    }

    fn of(columns: &[Feature<'_>], measure: impl Fn(&Feature<'_>) -> (f64, f64) + Sync) -> Self {
        let factor = |spread: f64| if spread > 0.0 { spread.recip().min(f64::MAX) } else { 0.0 };
        let measured = columns.par_iter().map(&measure);
        let (centres, factors) = measured.map(|(centre, spread)| (centre, factor(spread))).unzip();
        Self { centres, factors }
    }

    /// Returns whether it suits rows of `width` numbers.
    pub fn suits(&self, width: usize) -> bool {
        self.centres.len() == width && self.factors.len() == width
    }

    /// Scales each row of `values`.
    pub fn apply(&self, values: &mut [f64]) {
        for row in values.chunks_mut(self.centres.len()) {
            for ((value, centre), factor) in row.iter_mut().zip(&self.centres).zip(&self.factors) {
                *value = ((*value - centre).clamp(f64::MIN, f64::MAX) * factor)
                    .clamp(-Self::FURTHEST, Self::FURTHEST);
            }
        }
    }

    /// Scales and clips each row of `values`.
    pub(crate) fn apply_clipped(&self, values: &mut [f64]) {
        self.apply(values);
        values.iter_mut().for_each(|z| *z /= (1.0 + *z * *z / (Self::CLIP * Self::CLIP)).sqrt());
    }
}

/// Returns the mean and the standard deviation of weighted values within `range`, whatever their magnitude.
/// The mean of a constant is that constant.
pub(crate) fn moments(range: Interval, weighted: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, f64) {
    let (middle, reach) = (0.5 * range.low + 0.5 * range.high, 0.5 * range.high - 0.5 * range.low);
    if reach <= 0.0 {
        return (range.low, 0.0);
    }
    let scaled = weighted.map(|(value, weight)| ((value - middle) / reach, weight));
    let (sum, total) =
        scaled.clone().fold((0.0, 0.0), |(sum, total), (z, weight)| (sum + weight * z, total + weight));
    let centre = sum / total;
    let variance = scaled.map(|(z, weight)| weight * (z - centre).powi(2)).sum::<f64>() / total;
    (middle + reach * centre, reach * variance.sqrt())
}
