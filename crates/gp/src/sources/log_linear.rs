//! Linear fits to the logarithm of the target, from which power laws and exponentials start.

use evolute_core::{NormalEquations, OwnedData};

use crate::config::TUNING;
use crate::data::weight_of;
use crate::problem::Problem;

/// The passes of reweighting that take a fit near to least absolute errors.
const ROBUST_PASSES: usize = 12;

/// `log(|y|)` as an offset plus a multiple of one feature of each of some variables.
pub(super) struct LogLinear {
    pub offset: f64,
    pub slopes: Vec<f64>,
}

impl LogLinear {
    /// As many of `variables` as one fit takes.
    pub fn affordable(variables: &[usize]) -> &[usize] {
        &variables[..variables.len().min(TUNING.sources.most_log_linear_variables)]
    }

    /// The fit to `feature` of each of `variables`. Unless the problem is one of least squares it is reweighted
    /// towards least absolute errors, since its loss may be there for outliers.
    pub fn fit(
        problem: &Problem<'_>,
        rows: &OwnedData,
        variables: &[usize],
        feature: impl Fn(f64) -> f64,
    ) -> Self {
        let passes = if problem.objective.loss_traits().is_least_squares { 1 } else { ROBUST_PASSES };
        let targets = rows.target.iter().enumerate().take(TUNING.sources.log_linear_rows);
        let mut solution: Vec<f64> = Vec::new();
        for pass in 0..passes {
            let mut equations = NormalEquations::new(variables.len() + 1, f64::EPSILON);
            for (row, y) in targets.clone().filter(|(_, y)| **y != 0.0) {
                let features = variables.iter().map(|&column| feature(rows.columns[column][row]));
                let values: Vec<f64> = [1.0].into_iter().chain(features).chain([y.abs().ln()]).collect();
                let error = y.abs().ln() - values.iter().zip(&solution).map(|(a, b)| a * b).sum::<f64>();
                // Noise of a fixed size is large in the logarithm of a small value.
                let own = weight_of(rows, row);
                let weight = if pass == 0 { y.abs() * own.sqrt() } else { own / error.abs().max(1e-3) };
                for (index, a) in values.iter().enumerate() {
                    for (other, b) in values[..=index].iter().enumerate() {
                        *equations.entry(index, other) += weight * a * b;
                    }
                }
            }
            solution = equations.factor().step(variables.len() + 1);
        }
        Self { offset: solution[0], slopes: solution[1..].to_vec() }
    }
}
