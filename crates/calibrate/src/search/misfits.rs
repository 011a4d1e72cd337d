//! The stretches of a column along which the residuals are furthest from zero, at any width.
//!
//! That is where a peak, a dip or a step that the fit lacks must lie. A narrow one gives a local fit
//! no slope to follow, and may have no row in a sample.

use std::ops::Range;

use rayon::prelude::*;

/// A misfit is a stretch of rows, by their ranks in one column.
pub(crate) struct Misfit {
    ranks: Range<usize>,
    /// This is what a constant of its own would gain, in variances of one row's residual.
    pub gain: f64,
}

impl Misfit {
    pub fn width(&self) -> usize {
        self.ranks.len()
    }

    /// Returns its rows and as many again on either side, from the column's `order`.
    pub fn surroundings<'a>(&self, order: &'a [usize]) -> &'a [usize] {
        let margin = self.width().max(2);
        &order[self.ranks.start.saturating_sub(margin)..order.len().min(self.ranks.end + margin)]
    }
}

/// Returns the rows, from the least value of `column` to the greatest.
pub(crate) fn order(column: &[f64]) -> Vec<usize> {
    let mut pairs: Vec<(f64, usize)> = column.iter().copied().zip(0..).collect();
    pairs.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    pairs.into_iter().map(|(_, row)| row).collect()
}

/// Returns up to `count` stretches that do not overlap, worst first.
pub(crate) fn misfits(
    order: &[usize],
    residuals: &[f64],
    weights: Option<&[f64]>,
    count: usize,
) -> Vec<Misfit> {
    // Up to each rank, the sums of the weights and of the weighted residuals.
    let mut sums = Vec::with_capacity(order.len() + 1);
    let mut squares = 0.0;
    sums.push([0.0; 2]);
    for (rank, &row) in order.iter().enumerate() {
        let weight = weights.map_or(1.0, |weights| weights[row]);
        sums.push([sums[rank][0] + weight, sums[rank][1] + weight * residuals[row]]);
        squares += weight * residuals[row].powi(2);
    }
    let variance = squares / order.len() as f64;

    let mut found: Vec<Misfit> = Vec::new();
    while found.len() < count {
        let mut worst = Misfit { ranks: 0..0, gain: 0.0 };
        for width in (0..).map(|power| 1 << power).take_while(|width| 4 * width <= order.len()) {
            for start in (0..=order.len() - width).step_by(width.div_ceil(2)) {
                let end = start + width;
                let [weight, total] = [0, 1].map(|part| sums[end][part] - sums[start][part]);
                let gain = total * total / (weight * variance);
                let overlaps = |known: &Misfit| known.ranks.start < end && start < known.ranks.end;
                if gain > worst.gain && gain.is_finite() && !found.iter().any(overlaps) {
                    worst = Misfit { ranks: start..end, gain };
                }
            }
        }
        if worst.ranks.is_empty() {
            break;
        }
        found.push(worst);
    }
    found
}
