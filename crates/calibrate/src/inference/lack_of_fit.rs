//! The F test of lack of fit: whether rows scatter more about the curve than replicates do about each other.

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
        let order = |a: &usize, b: &usize| {
            inputs.iter().map(|input| input[*a]).partial_cmp(inputs.iter().map(|input| input[*b]))
        };
        let mut rows = Vec::from_iter(cell.rows.clone());
        rows.par_sort_by(|a, b| order(a, b).expect("inputs are finite"));
        let mut pure = (0.0, 0);
        for replicates in rows.chunk_by(|a, b| order(a, b).is_some_and(|order| order.is_eq())) {
            let replicates = || replicates.iter().map(|&row| fitted.rows[cell.output][row]);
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
