//! Rows in clusters, each of which may have an error of its own (random effects).
//!
//! The differences within clusters are as many observations as there are rows beyond the clusters. The clusters'
//! levels are only as many as the design effect leaves (Kish, 1965), and are judged with whole clusters left out.

use std::collections::HashMap;

use evolute_core::dot;

use super::Inquiry;
use crate::config::TUNING;
use crate::finish::choice::{Lengths, shortest};
use crate::finish::jacobian::Jacobian;
use crate::finish::leave_one_out::LeaveOneOut;

/// A column of which less than this share is left within the clusters is constant in each.
const ROUNDING: f64 = 1e-20;

pub(super) struct Clusters {
    /// The cluster of each row. They are numbered in the order of their first rows.
    pub of_row: Vec<usize>,
    sizes: Vec<usize>,
}

/// How well one formula does within and across the clusters.
struct Errors {
    /// Its mean square within the clusters, with an allowance for its constants.
    within: f64,
    /// The constants that change it within the clusters.
    within_constants: usize,
    /// Its mean square with whole clusters left out.
    left_out: f64,
    constants: usize,
    /// The correlation of two of its residuals in one cluster.
    correlation: f64,
}

impl Clusters {
    /// The clusters of rows that have the same key, unless there is only one or no row shares its key.
    pub fn of(keys: impl Iterator<Item = u64>) -> Option<Self> {
        let mut numbers = HashMap::new();
        let mut clusters = Self { of_row: Vec::new(), sizes: Vec::new() };
        for key in keys {
            let cluster = *numbers.entry(key).or_insert(clusters.count());
            clusters.sizes.resize(numbers.len(), 0);
            clusters.sizes[cluster] += 1;
            clusters.of_row.push(cluster);
        }
        (2..clusters.of_row.len()).contains(&clusters.count()).then_some(clusters)
    }

    pub fn count(&self) -> usize {
        self.sizes.len()
    }

    /// Whether the rows of each cluster stand together.
    pub fn are_runs(&self) -> bool {
        self.of_row.is_sorted()
    }

    /// The fold of each row.
    pub fn folds(&self) -> Vec<usize> {
        self.of_row.iter().map(|cluster| cluster % TUNING.dependence.most_folds).collect()
    }

    fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count()];
        self.of_row.iter().zip(values).for_each(|(&cluster, value)| sums[cluster] += value);
        sums
    }

    /// `values` less the means of their clusters.
    fn within(&self, values: &[f64]) -> Vec<f64> {
        let sums = self.sums(values);
        let less_mean =
            |(&cluster, value): (&usize, &f64)| value - sums[cluster] / self.sizes[cluster] as f64;
        let within: Vec<f64> = self.of_row.iter().zip(values).map(less_mean).collect();
        if dot(&within, &within) > ROUNDING * dot(values, values) { within } else { vec![0.0; values.len()] }
    }

    /// The size of the cluster of a random row.
    fn typical_size(&self) -> f64 {
        self.sizes.iter().map(|size| size * size).sum::<usize>() as f64 / self.of_row.len() as f64
    }

    /// The correlation of two `residuals` in one cluster, by the analysis of variance.
    pub fn correlation(&self, residuals: &[f64]) -> f64 {
        let rows = self.of_row.len() as f64;
        let count = self.count() as f64;
        let within = self.within(residuals);
        let within_squares = dot(&within, &within);
        let within_variance = within_squares / (rows - count);
        let between_variance = (dot(residuals, residuals) - within_squares) / (count - 1.0);
        let own_variance =
            (between_variance - within_variance) * (count - 1.0) / (rows - self.typical_size());
        (own_variance / (own_variance + within_variance)).max(0.0)
    }

    /// The factor by which this `correlation` raises the variance of a mean.
    fn design_effect(&self, correlation: f64) -> f64 {
        1.0 + (self.typical_size() - 1.0) * correlation
    }

    fn errors(&self, jacobian: &Jacobian, extrapolation: f64, inquiry: &Inquiry<'_>) -> Errors {
        let mut within = jacobian.mapped(|values| self.within(values));
        within.columns.retain(|column| column.iter().any(|slope| *slope != 0.0));
        let within_constants = within.columns.len();
        // The clusters' errors pull the constants a little, which refitting undoes. Without a constant of their own
        // to take up their mean they pull far, and that counts against the formula.
        let has_level = within_constants < jacobian.columns.len();
        let within_loss = inquiry.mean_square(if has_level {
            within.least_squares()
        } else {
            dot(&within.residuals, &within.residuals)
        });
        let left_out = jacobian.left_out(&self.folds());
        Errors {
            within: LeaveOneOut::generalised(within_loss, within_constants, self.of_row.len() - self.count())
                .loss,
            within_constants,
            left_out: extrapolation * inquiry.mean_square(dot(&left_out, &left_out)),
            constants: jacobian.columns.len(),
            correlation: self.correlation(&jacobian.residuals),
        }
    }

    /// The contenders' lengths, and whether the clusters clearly have errors of their own about the best of them.
    pub fn lengths(&self, inquiry: &Inquiry<'_>) -> (Lengths, bool) {
        let rows = self.of_row.len() as f64;
        let baseline = self.errors(&inquiry.baseline(), 1.0, inquiry);
        let all = inquiry
            .measure_all(|contender, jacobian| self.errors(jacobian, contender.extrapolation, inquiry));
        let with_levels = |levels: f64| {
            inquiry.lengths(all.iter().map(|errors| {
                let spare_within = rows - levels - errors.within_constants as f64;
                let within = if spare_within > 0.0 && baseline.within.is_finite() {
                    spare_within * (errors.within / baseline.within).ln()
                } else {
                    0.0
                };
                within
                    + (levels - errors.constants as f64).max(1.0) * (errors.left_out / baseline.left_out).ln()
            }))
        };
        // A formula that has followed the clusters' errors hides them, so they are measured about one that is
        // chosen as if they were large.
        let wary = shortest(&with_levels(self.count() as f64)).expect("there is a contender");
        let design_effect = self.design_effect(all[wary].correlation);
        let levels = rows / design_effect;
        let by_chance = 1.0 + TUNING.dependence.significance * (2.0 / (self.count() - 1) as f64).sqrt();
        (
            Lengths { lengths: with_levels(levels), effective_rows: rows },
            design_effect > by_chance.max(TUNING.dependence.least_design_effect),
        )
    }

    /// See [`DependentRows::correlated`](super::DependentRows::correlated). The table has so many `rows` in so many `clusters`.
    pub fn correlated(&self, jacobian: &Jacobian, rows: usize, clusters: usize) -> Jacobian {
        let correlation = self.correlation(&jacobian.residuals);
        // The residuals' mean is 0, so they show one cluster's error too few.
        let shared = correlation * self.count() as f64 / (self.count() - 1) as f64;
        let shared = (shared * self.count() as f64 / clusters as f64).sqrt();
        let own = ((1.0 - correlation).max(0.0) * self.of_row.len() as f64 / rows as f64).sqrt();
        jacobian.mapped(|values| {
            values
                .iter()
                .map(|value| own * value)
                .chain(self.sums(values).into_iter().map(|sum| shared * sum))
                .collect()
        })
    }
}
