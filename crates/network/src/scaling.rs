//! Brings columns of any unit to about the same size.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Each input `x` becomes `z = (x - centre)*factor`. A constant column has a factor of 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// One for each column.
    pub centres: Vec<f64>,
    /// One for each column.
    pub factors: Vec<f64>,
}

impl Scaling {
    /// No `z` is further than this from 0, so that its square is finite.
    pub const FURTHEST: f64 = 1e100;
    /// A network reads `z/sqrt(1 + (z/CLIP)**2)`, which no outlier takes beyond this.
    pub const CLIP: f64 = 3.0;

    /// By the median and the quartiles of `rows`, or by half the range where the quartiles are equal.
    pub(crate) fn robust(columns: &[&[f64]], rows: &[u32]) -> Self {
        Self::of(columns, |column| {
            let mut values: Vec<f64> = rows.iter().map(|&row| column[row as usize]).collect();
            values.sort_unstable_by(f64::total_cmp);
            let quartile = |which: usize| values[((values.len() - 1) * which + 2) / 4];
            let spread = quartile(3) - quartile(1);
            let (low, high) = ends(column);
            (quartile(2), if spread > 0.0 { spread } else { 0.5 * high - 0.5 * low })
        })
    }

    /// By the mean and the standard deviation.
    pub fn standard(columns: &[&[f64]]) -> Self {
        Self::of(columns, |column| moments(column, column.iter().map(|&value| (value, 1.0))))
    }

    fn of(columns: &[&[f64]], measure: impl Fn(&[f64]) -> (f64, f64) + Sync) -> Self {
        let factor = |spread: f64| if spread > 0.0 { spread.recip().min(f64::MAX) } else { 0.0 };
        let measured = columns.par_iter().map(|column| measure(column));
        let (centres, factors) = measured.map(|(centre, spread)| (centre, factor(spread))).unzip();
        Self { centres, factors }
    }

    /// Whether it suits rows of `width` numbers.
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

fn ends(column: &[f64]) -> (f64, f64) {
    column.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
}

/// The mean and the standard deviation of weighted values from `column`, whatever their magnitude. The
/// mean of a constant is that constant.
pub(crate) fn moments(column: &[f64], weighted: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, f64) {
    let (low, high) = ends(column);
    let (middle, reach) = (0.5 * low + 0.5 * high, 0.5 * high - 0.5 * low);
    if reach <= 0.0 {
        return (low, 0.0);
    }
    let total: f64 = weighted.clone().map(|(_, weight)| weight).sum();
    let mean = |of: &dyn Fn(f64) -> f64| {
        weighted.clone().map(|(value, weight)| weight * of((value - middle) / reach)).sum::<f64>() / total
    };
    let centre = mean(&|z| z);
    (middle + reach * centre, reach * mean(&|z| (z - centre).powi(2)).sqrt())
}

/// The first row of `columns`, then the next.
pub fn rows_of(columns: &[&[f64]]) -> Vec<f64> {
    const BLOCK: usize = 256;
    let mut values = vec![0.0; columns.len() * columns[0].len()];
    values.par_chunks_mut(BLOCK * columns.len()).enumerate().with_min_len(16).for_each(|(block, rows)| {
        for (place, column) in columns.iter().enumerate() {
            let cells = rows[place..].iter_mut().step_by(columns.len());
            cells.zip(&column[block * BLOCK..]).for_each(|(cell, value)| *cell = *value);
        }
    });
    values
}
