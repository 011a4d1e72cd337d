//! A formula's residuals and its slope by each constant, row by row, for what normal equations cannot say.

use evolute_core::{Expr, NormalEquations, OwnedData, Parameters, dot, reference};

use crate::data::{inputs, mean_weight, weight_of};
use crate::genome::Genome;

/// A formula, linearised at its constants. Every row is multiplied by the root of its weight over the mean weight.
pub(super) struct Jacobian {
    /// There is a column for each constant.
    pub columns: Vec<Vec<f64>>,
    pub residuals: Vec<f64>,
}

impl Jacobian {
    pub fn of(genotype: &Expr, constants: &Parameters, genome: &Genome, rows: &OwnedData) -> Self {
        let phenotype = genome.traced(genotype).inlined();
        let parameters = phenotype.parameters(constants);
        let read = inputs::read_by([&phenotype.expr]);
        let expr = inputs::narrowed(&phenotype.expr, &read);
        let mean_weight = mean_weight(rows);
        let mut columns = vec![vec![0.0; rows.count()]; parameters.count()];
        let mut residuals = Vec::with_capacity(rows.count());
        for (row, target) in rows.target.iter().enumerate() {
            let point: Vec<f64> = read.iter().map(|&input| rows.columns[input][row]).collect();
            let root = (weight_of(rows, row) / mean_weight).sqrt();
            let slopes = reference::derivatives(&expr, &point);
            for (position, index) in
                parameters.positions().iter().copied().zip(0..).chain(parameters.copies().iter().copied())
            {
                // One that is infinite at a zero base counts as 0, as it did in the fit.
                if slopes[position].is_finite() {
                    columns[index][row] += root * slopes[position];
                }
            }
            residuals.push(root * (target - reference::value(&expr, &point)));
        }
        Self { columns, residuals }
    }

    /// The same after a linear `map` of its rows.
    pub fn mapped(&self, map: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        Self {
            columns: self.columns.iter().map(|column| map(column)).collect(),
            residuals: map(&self.residuals),
        }
    }

    /// The sums of products over its rows.
    pub fn equations(&self) -> NormalEquations {
        let all: Vec<&Vec<f64>> = self.columns.iter().chain([&self.residuals]).collect();
        let mut equations =
            NormalEquations::new(self.columns.len(), f64::EPSILON * self.residuals.len() as f64);
        for (index, column) in all.iter().enumerate() {
            for (other_index, other) in all[..=index].iter().enumerate() {
                *equations.entry(index, other_index) = dot(column, other);
            }
        }
        equations
    }

    /// The residuals after the constants have moved by `step`.
    pub fn residuals_after(&self, step: &[f64]) -> Vec<f64> {
        let mut residuals = self.residuals.clone();
        for (column, change) in self.columns.iter().zip(step) {
            residuals.iter_mut().zip(column).for_each(|(residual, slope)| *residual -= change * slope);
        }
        residuals
    }

    /// The sum of squares that is left at the best constants.
    pub fn least_squares(&self) -> f64 {
        let residuals = self.residuals_after(&self.equations().factor().step(self.columns.len()));
        dot(&residuals, &residuals)
    }

    /// Each row's residual, had the constants been fitted without the rows of its fold.
    pub fn left_out(&self, folds: &[usize]) -> Vec<f64> {
        let count = folds.iter().max().map_or(0, |last| last + 1);
        let of_fold = |fold: usize| {
            self.mapped(|values| {
                values.iter().zip(folds).filter(|(_, own)| **own == fold).map(|(value, _)| *value).collect()
            })
        };
        let parts: Vec<Self> = (0..count).map(of_fold).collect();
        let sums: Vec<NormalEquations> = parts.iter().map(Self::equations).collect();
        let without = |(fold, part): (usize, &Self)| {
            let mut others = NormalEquations::new(self.columns.len(), f64::EPSILON * folds.len() as f64);
            sums.iter()
                .enumerate()
                .filter(|(other, _)| *other != fold)
                .for_each(|(_, sums)| others.add(sums));
            part.residuals_after(&others.factor().step(self.columns.len())).into_iter()
        };
        let mut residuals: Vec<_> = parts.iter().enumerate().map(without).collect();
        folds.iter().map(|&fold| residuals[fold].next().expect("a fold has each of its rows")).collect()
    }
}
