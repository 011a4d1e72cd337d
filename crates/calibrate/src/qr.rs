//! The triangular factor of a model's Jacobian and residuals, by Householder reflections.
//!
//! Normal equations square the condition number, which costs a hard problem its last digits and
//! hides the difference between a poorly determined parameter and a redundant one.

use evolute_core::{Data, Expr, dot, reference};
use rayon::prelude::*;

use crate::model::Model;

const BLOCK: usize = 1024;

/// `R` of `[J r] = Q R`, by columns. The last column belongs to the weighted residuals.
pub(crate) struct Factor {
    pub columns: Vec<Vec<f64>>,
}

impl Factor {
    /// Blocks of rows are factored apart, and then their factors together.
    pub fn of(model: &Model, expr: &Expr, data: Data<'_>) -> Self {
        let (rows, order) = (data.target.len(), model.places.len() + 1);
        let block = |first: usize| {
            let mut columns = vec![Vec::with_capacity(BLOCK); order];
            for row in first..rows.min(first + BLOCK) {
                let inputs: Vec<f64> = data.columns.iter().map(|column| column[row]).collect();
                let root = data.weights.map_or(1.0, |weights| weights[row].sqrt());
                let derivatives = reference::derivatives(expr, &inputs);
                for (column, places) in columns.iter_mut().zip(&model.places) {
                    let slope: f64 = places.iter().map(|&place| derivatives[place]).sum();
                    // As in the fitter, a row such as x = 0 in (x/c)**0.5 leaves the others to fit c.
                    column.push(if slope.is_finite() { root * slope } else { 0.0 });
                }
                columns[order - 1].push(root * (data.target[row] - reference::value(expr, &inputs)));
            }
            triangular(columns)
        };
        let blocks: Vec<_> = (0..rows).into_par_iter().step_by(BLOCK).map(block).collect();
        let stacked =
            (0..order).map(|column| blocks.iter().flat_map(|block| &block[column]).copied().collect());
        Self { columns: triangular(stacked.collect()) }
    }

    pub fn residuals(&self) -> &[f64] {
        &self.columns[self.columns.len() - 1]
    }

    pub fn rss(&self) -> f64 {
        dot(self.residuals(), self.residuals())
    }
}

/// The square factor of a matrix that is given by its columns.
fn triangular(mut columns: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let order = columns.len();
    columns.iter_mut().for_each(|column| column.resize(column.len().max(order), 0.0));
    for index in 0..order {
        let (done, later) = columns.split_at_mut(index + 1);
        let mirror = &mut done[index][index..];
        let length = norm(mirror).copysign(mirror[0]);
        if length != 0.0 {
            mirror.iter_mut().for_each(|entry| *entry /= length);
            mirror[0] += 1.0;
            for column in later {
                let share = dot(mirror, &column[index..]) / mirror[0];
                column[index..].iter_mut().zip(&*mirror).for_each(|(entry, mirror)| *entry -= share * mirror);
            }
            mirror.fill(0.0);
            mirror[0] = -length;
        }
        done[index].truncate(order);
    }
    columns
}

/// The Euclidean length, even where its square would overflow.
pub(crate) fn norm(values: &[f64]) -> f64 {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    largest * values.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt()
}
