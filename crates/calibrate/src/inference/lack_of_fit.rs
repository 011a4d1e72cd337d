//! The F test of lack of fit: whether rows scatter more about the curve than replicates do about each other.

use evolute_core::mix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::distributions::variance_ratio_tail;
use crate::scatter::Fitted;
use crate::solve::partition::{Cell, cells};

/// This is the result of a test of lack of fit. Replicates are rows with the same inputs, in the same groups.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LackOfFit {
    /// This is the variance of the replicates' means about the curve, over that of the replicates about their means.
    pub f: f64,
    /// These are the degrees of freedom of those two variances.
    pub degrees_of_freedom: [usize; 2],
    /// A right curve would give a greater ratio with this probability.
    pub p_value: f64,
}

/// Tests a fit that leaves so many degrees of `freedom`, if it has replicates that differ and means to spare.
pub(super) fn test(fitted: &Fitted<'_>, freedom: usize) -> Option<LackOfFit> {
    let of_cell = |cell: &Cell| {
        let inputs = fitted.objective.outputs[cell.output].inputs();
        if inputs.iter().any(|input| input[cell.rows.clone()].is_sorted_by(|a, b| a < b)) {
            return (0.0, 0);
        }
        // Hashes bring replicates together sooner than comparisons that look up each input.
        let hash = |row: usize| inputs.iter().map(|input| (input[row] + 0.0).to_bits()).fold(0, mix);
        let mut rows = Vec::from_iter(cell.rows.clone().map(|row| (hash(row), row)));
        rows.par_sort_unstable();
        let are_replicates = |a: &(u64, usize), b: &(u64, usize)| {
            a.0 == b.0 && inputs.iter().all(|input| input[a.1] == input[b.1])
        };
        let mut pure = (0.0, 0);
        for replicates in rows.chunk_by(are_replicates) {
            let replicates = || replicates.iter().map(|&(_, row)| fitted.rows[cell.output][row]);
            let weight: f64 = replicates().map(|row| row.root * row.root).sum();
            let mean = replicates().map(|row| row.root * row.residual).sum::<f64>() / weight;
            if replicates().len() > 1 {
                pure.0 += replicates().map(|row| (row.residual - row.root * mean).powi(2)).sum::<f64>();
                pure.1 += replicates().len() - 1;
            }
        }
        pure
    };
    let parts: Vec<(f64, usize)> =
        cells(fitted.objective.outputs, usize::MAX).par_iter().with_min_len(256).map(of_cell).collect();
    let (pure, repeats) = parts.into_iter().fold((0.0, 0), |all, part| (all.0 + part.0, all.1 + part.1));
    let total: f64 = fitted.rows.iter().flatten().map(|row| row.residual * row.residual).sum();
    if repeats == 0 || freedom <= repeats || pure <= 1e-20 * total {
        return None;
    }
    let degrees_of_freedom = [freedom - repeats, repeats];
    let f = (total - pure).max(0.0) / (freedom - repeats) as f64 / (pure / repeats as f64);
    Some(LackOfFit { f, degrees_of_freedom, p_value: variance_ratio_tail(f, degrees_of_freedom) })
}
