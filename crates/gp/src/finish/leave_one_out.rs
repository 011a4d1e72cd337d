//! The error if each row in turn were left out of the fit of the constants (Allen's PRESS).

use evolute_core::{Data, Influence, TargetSummary};

use crate::data::mean;

/// An ordinary row that is left out is predicted at most so many of the target's standard deviations off.
const MOST_DEVIATIONS: f64 = 3.0;
/// A row whose leverage is nearer to 1 than this decides a constant alone.
const LEAST_FREEDOM: f64 = 1e-7;

#[derive(Clone, Copy, Debug)]
pub(super) struct LeaveOneOut {
    /// The mean of the squared errors.
    pub loss: f64,
    /// Their kurtosis: 3 for Gaussian errors, and more when a few rows make most of the loss.
    pub kurtosis: f64,
}

impl LeaveOneOut {
    /// The error as if every row had the same leverage (generalised cross-validation), which suits any loss.
    pub fn generalised(loss: f64, constants: usize, rows: usize) -> Self {
        Self { loss: loss * (rows as f64 / rows.saturating_sub(constants) as f64).powi(2), kurtosis: 3.0 }
    }

    /// The error from each row's own leverage, for a target that has this `spread`.
    pub fn of(rows: &[Influence], spread: &Spread) -> Self {
        let squares = Vec::from_iter(spread.left_out(rows).into_iter().map(|residual| residual.powi(2)));
        let loss = mean(&squares);
        let kurtosis = squares.iter().map(|square| (square / loss).powi(2)).sum::<f64>() / rows.len() as f64;
        Self { loss, kurtosis }
    }
}

/// How far the rows' targets lie from their mean, on the scale of an [`Influence`]'s residual.
pub(super) struct Spread {
    deviations: Vec<f64>,
    variance: f64,
}

impl Spread {
    /// The spread of the rows of `data`, which are some or all of those that `target` describes.
    pub fn of(data: Data<'_>, target: &TargetSummary) -> Self {
        let mean_weight = data.weights.map_or(1.0, mean);
        let deviation = |(row, y): (usize, &f64)| {
            (y - target.mean()).abs()
                * data.weights.map_or(1.0, |weights| (weights[row] / mean_weight).sqrt())
        };
        Self {
            deviations: data.target.iter().enumerate().map(deviation).collect(),
            variance: target.variance(),
        }
    }

    /// The residual of each of `rows` had it been left out.
    ///
    /// A row that alone decides a constant could be anywhere in the target's range, and nothing says that it is further.
    /// If it lies beyond that range itself, it is missed by as much, unless the other rows fit closely enough to place it.
    pub fn left_out(&self, rows: &[Influence]) -> Vec<f64> {
        let mean_square = rows.iter().map(|row| row.residual.powi(2)).sum::<f64>() / rows.len() as f64;
        let placed_within = (mean_square / LEAST_FREEDOM).sqrt();
        let residual = |(row, deviation): (&Influence, &f64)| {
            let furthest = (MOST_DEVIATIONS * self.variance.sqrt())
                .max(row.residual.abs())
                .max(deviation.min(placed_within));
            let left_out = row.residual / (1.0 - row.leverage);
            if row.leverage < 1.0 - LEAST_FREEDOM && left_out.abs() < furthest { left_out } else { furthest }
        };
        rows.iter().zip(&self.deviations).map(residual).collect()
    }
}

#[cfg(test)]
mod tests {
    use evolute_core::{Differentiator, Loss, Precision, Rng};
    use evolute_cpu::Cpu;

    use super::*;
    use crate::genome::Genome;
    use crate::testing::formula;

    #[test]
    fn a_term_that_only_fits_one_huge_row_predicts_no_better_than_a_constant() {
        let mut rng = Rng::stream(1, &[]);
        let x = Vec::from_iter((0..200).map(|row| f64::from(row == 0)));
        let target = Vec::from_iter(x.iter().map(|x| 100.0 * x + rng.normal()));
        let data = Data { columns: &[&x], target: &target, weights: None, loss: &Loss::Squared };
        let summary = TargetSummary::of(data);
        let spike = formula("100.1*x + 0.01");
        let fitter = Cpu::best().fitter(data, Precision::F64);
        let rows = fitter.influence(&spike, &Genome::Tree.searched_constants(&spike));
        assert!(LeaveOneOut::of(&rows, &Spread::of(data, &summary)).loss > 0.98 * summary.variance());
    }
}
