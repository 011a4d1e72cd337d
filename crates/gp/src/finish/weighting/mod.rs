//! The noise model of a regression, and the weights that follow from it.
//!
//! 1. `likelihood` fits one kind of noise to one formula's residuals, with or without outliers.
//! 2. `pilot` refits the most promising finalists under each kind, and takes the pair with the shortest description.
//! 3. That formula's predictions give every row its weight, under which all formulas are then finished.
//!
//! Weights follow predictions, since weights from the observed target would bias a fit low. This is
//! quasi-likelihood (Wedderburn, 1974), so the formula still predicts the mean.

mod likelihood;
mod pilot;
mod shortfall;

use evolute_core::{BackendError, Expr, Observations, OwnedData, Precision, Program};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::config::NoiseKind;
use crate::data::{NoiseShape, inputs, weight_of};
use crate::job::Host;
pub(crate) use pilot::{Pilot, matches_every_row};
pub(crate) use shortfall::handicap;

/// A row's scatter is at least that at this share of its target, so that a stray prediction of zero cannot make
/// one row the whole loss.
const LEAST_SHARE_OF_TARGET: f64 = 0.1;
/// The rows whose weights are worked out at a time.
const BLOCK: usize = 1 << 16;

/// The noise under which the formulas were fitted. A row of weight 1 has, at the prediction `p`, the standard
/// deviation `scale * (abs(p) + floor)**power`, where the power is that of the kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NoiseModel {
    /// How the scatter grows with the prediction.
    pub kind: NoiseKind,
    /// Its size. Under proportional noise this is the relative error.
    pub scale: f64,
    /// The prediction below which the scatter stops falling. It is 0 where the data show none.
    pub floor: f64,
    /// The number of rows that lie far off, and so counted for little.
    pub outliers: usize,
    /// Whether the recommended formula fits to rounding, so that there is no noise to speak of.
    pub is_exact: bool,
}

/// A noise model as the finish uses it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Weighting {
    pub shape: NoiseShape,
    /// Whether the data asked for the floor, which is otherwise only a guard.
    pub has_floor: bool,
    /// The root mean square of the standardised residuals, apart from the outliers.
    pub scale: f64,
    /// A standardised residual beyond this is an outlier's.
    pub outlier_limit: f64,
    /// Whether the weights are 1 over the variances: error bars, or counts that scatter as Poisson's do.
    pub is_absolute: bool,
}

impl Weighting {
    /// Plain least squares.
    pub const EVEN: Self = Self {
        shape: NoiseShape::EVEN,
        has_floor: false,
        scale: 1.0,
        outlier_limit: f64::INFINITY,
        is_absolute: false,
    };

    /// Whether it leaves the user's weights as they are.
    pub fn changes_nothing(&self) -> bool {
        self.shape.is_even() && self.outlier_limit.is_infinite()
    }

    fn deviation(&self, prediction: f64, target: f64) -> f64 {
        self.shape.deviation(prediction.abs().max(LEAST_SHARE_OF_TARGET * target.abs()))
    }

    fn standardised(&self, prediction: f64, target: f64, weight: f64) -> f64 {
        (target - prediction) * weight.sqrt() / self.deviation(prediction, target)
    }

    /// The weight of a row that has this `weight` from the user. An outlier's scatter is its own residual.
    fn weight(&self, prediction: f64, target: f64, weight: f64) -> f64 {
        let standardised = self.standardised(prediction, target, weight).abs();
        let widening = if standardised > self.outlier_limit { standardised / self.scale } else { 1.0 };
        (weight / (widening * self.deviation(prediction, target)).powi(2)).clamp(f64::MIN_POSITIVE, f64::MAX)
    }

    /// The weight of each of `rows`, which have these `predictions`.
    pub fn weights(&self, rows: &OwnedData, predictions: &[f64]) -> Vec<f64> {
        (0..rows.count())
            .map(|row| self.weight(predictions[row], rows.target[row], weight_of(rows, row)))
            .collect()
    }

    /// The weight of each row of a whole table, by the predictions of `phenotype`.
    pub fn all_weights(
        &self,
        data: Observations<'_>,
        phenotype: &Expr,
        cpu: &dyn Host,
    ) -> Result<Vec<f64>, BackendError> {
        let read = inputs::read_by([phenotype]);
        let program = [Program::compile(&inputs::narrowed(phenotype, &read))];
        let mut weights = data.weights.map_or_else(|| vec![1.0; data.rows()], <[f64]>::to_vec);
        weights.par_chunks_mut(BLOCK).enumerate().try_for_each(|(block, weights)| {
            let rows = block * BLOCK..block * BLOCK + weights.len();
            let cells: Vec<_> = read.iter().map(|&input| data.columns[input].part(rows.clone())).collect();
            let columns: Vec<&[f64]> = cells.iter().map(AsRef::as_ref).collect();
            let predictions = cpu.evaluate(&program, &columns, rows.len(), Precision::F64)?;
            for ((weight, prediction), &target) in weights.iter_mut().zip(predictions).zip(&data.target[rows])
            {
                *weight = self.weight(prediction, target, *weight);
            }
            Ok(())
        })?;
        Ok(weights)
    }

    /// The noise about a formula of so many `constants`, which has these `predictions` on `rows`. Those are a
    /// sample of so many `table_rows`.
    pub fn model(
        &self,
        rows: &OwnedData,
        predictions: &[f64],
        constants: usize,
        table_rows: usize,
    ) -> NoiseModel {
        let standardised =
            |row: usize| self.standardised(predictions[row], rows.target[row], weight_of(rows, row));
        let inliers: Vec<f64> =
            (0..rows.count()).map(standardised).filter(|z| z.abs() <= self.outlier_limit).collect();
        let spare_rows = inliers.len().saturating_sub(constants).max(1);
        let length = inliers.iter().copied().fold(0.0, f64::hypot);
        NoiseModel {
            kind: self.shape.kind,
            scale: length / (spare_rows as f64).sqrt(),
            floor: if self.has_floor { self.shape.floor } else { 0.0 },
            outliers: (rows.count() - inliers.len()) * table_rows / rows.count(),
            is_exact: false,
        }
    }
}
