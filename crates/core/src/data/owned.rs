//! Rows that have been copied out of a table.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Data, Feature, Loss, Observations};

/// This is [`Data`] that owns its rows. Every vector has the target's length.
#[derive(Clone, Debug)]
pub struct OwnedData {
    /// These are the inputs, and then the columns of the loss.
    pub columns: Vec<Vec<f64>>,
    /// These are the finite values to predict.
    pub target: Vec<f64>,
    /// Each row has a positive, finite weight, if the rows do not count alike.
    pub weights: Option<Vec<f64>>,
    /// This says what a wrong prediction costs.
    pub loss: Loss,
}

impl OwnedData {
    /// Copies these `rows` of `data`, in their order.
    pub fn from_data(data: Data<'_>, rows: &[usize]) -> Self {
        Observations::of(data, |data| Self::from_observations(data, rows))
    }

    /// Copies these `rows` of `data`, in their order.
    pub fn from_observations(data: Observations<'_>, rows: &[usize]) -> Self {
        let gather = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        Self {
            columns: data.columns.par_iter().with_min_len(16).map(|column| column.gather(rows)).collect(),
            target: gather(data.target),
            weights: data.weights.map(gather),
            loss: data.loss.clone(),
        }
    }

    /// Returns the number of rows.
    pub fn count(&self) -> usize {
        self.target.len()
    }

    /// Returns the columns, without those that only the loss reads.
    pub fn inputs(&self) -> &[Vec<f64>] {
        &self.columns[..self.columns.len() - self.loss.columns()]
    }

    /// Returns each column's value on one row.
    pub fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }

    /// Lends all the rows to `work`.
    pub fn with_data<R>(&self, work: impl FnOnce(Data<'_>) -> R) -> R {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        work(Data {
            columns: &columns,
            target: &self.target,
            weights: self.weights.as_deref(),
            loss: &self.loss,
        })
    }

    /// Lends a run of the rows to `work`.
    pub fn with_part<R>(&self, rows: Range<usize>, work: impl FnOnce(Observations<'_>) -> R) -> R {
        let feature = |column| Feature::new(&Vec::as_slice(column)[rows.clone()], None);
        let columns: Vec<Feature<'_>> = self.columns.iter().map(feature).collect();
        let weights = self.weights.as_ref().map(|weights| &weights[rows.clone()]);
        work(Observations { columns: &columns, target: &self.target[rows], weights, loss: &self.loss })
    }
}
