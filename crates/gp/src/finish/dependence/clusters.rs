//! Rows in clusters, each of which may have an error of its own (random effects).
//!
//! The differences within clusters are as many observations as there are rows beyond the clusters. The clusters'
//! levels are only as many as the design effect leaves (Kish, 1965), and are judged with whole clusters left out.

pub(super) use evolute_calibrate::Clusters;
use evolute_core::dot;

use super::Inquiry;
use crate::config::TUNING;
use crate::finish::choice::{Lengths, shortest};
use crate::finish::jacobian::Jacobian;
use crate::finish::leave_one_out::LeaveOneOut;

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

/// The fold of each row.
pub(super) fn folds(clusters: &Clusters) -> Vec<usize> {
    clusters.of_row.iter().map(|cluster| cluster % TUNING.dependence.most_folds).collect()
}

fn errors(clusters: &Clusters, jacobian: &Jacobian, extrapolation: f64, inquiry: &Inquiry<'_>) -> Errors {
    let mut within = jacobian.mapped(|values| clusters.within(values));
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
    let left_out = jacobian.left_out(&folds(clusters));
    Errors {
        within: LeaveOneOut::generalised(
            within_loss,
            within_constants,
            clusters.of_row.len() - clusters.count(),
        )
        .loss,
        within_constants,
        left_out: extrapolation * inquiry.mean_square(dot(&left_out, &left_out)),
        constants: jacobian.columns.len(),
        correlation: clusters.correlation(&jacobian.residuals),
    }
}

/// The contenders' lengths, and whether the clusters clearly have errors of their own about the best of them.
pub(super) fn lengths(clusters: &Clusters, inquiry: &Inquiry<'_>) -> (Lengths, bool) {
    let rows = clusters.of_row.len() as f64;
    let baseline = errors(clusters, &inquiry.baseline(), 1.0, inquiry);
    let all = inquiry
        .measure_all(|contender, jacobian| errors(clusters, jacobian, contender.extrapolation, inquiry));
    let with_levels = |levels: f64| {
        inquiry.lengths(all.iter().map(|errors| {
            let spare_within = rows - levels - errors.within_constants as f64;
            let within = if spare_within > 0.0 && baseline.within.is_finite() {
                spare_within * (errors.within / baseline.within).ln()
            } else {
                0.0
            };
            within + (levels - errors.constants as f64).max(1.0) * (errors.left_out / baseline.left_out).ln()
        }))
    };
    // A formula that has followed the clusters' errors hides them, so they are measured about one that is
    // chosen as if they were large.
    let wary = shortest(&with_levels(clusters.count() as f64)).expect("there is a contender");
    // The correlation raises the variance of a mean by this factor.
    let design_effect = 1.0 + (clusters.typical_size() - 1.0) * all[wary].correlation;
    let levels = rows / design_effect;
    let by_chance = 1.0 + TUNING.dependence.significance * (2.0 / (clusters.count() - 1) as f64).sqrt();
    (
        Lengths { lengths: with_levels(levels), effective_rows: rows },
        design_effect > by_chance.max(TUNING.dependence.least_design_effect),
    )
}
