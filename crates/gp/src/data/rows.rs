//! Rows copied out of a table.

use std::ops::Range;

use evolute_core::{Data, Feature, Loss, Observations};
use rayon::prelude::*;

/// Some rows of a table.
pub(crate) struct Rows {
    /// The inputs, and then the columns of the loss.
    pub columns: Vec<Vec<f64>>,
    pub target: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    pub loss: Loss,
}

impl Rows {
    pub fn gather(data: Data<'_>, rows: &[usize]) -> Self {
        Observations::of(data, |data| Self::among(data, rows))
    }

    pub fn among(data: Observations<'_>, rows: &[usize]) -> Self {
        let gather = |values: &[f64]| rows.iter().map(|&row| values[row]).collect();
        Self {
            columns: data.columns.par_iter().with_min_len(16).map(|column| column.gather(rows)).collect(),
            target: gather(data.target),
            weights: data.weights.map(gather),
            loss: data.loss.clone(),
        }
    }

    pub fn count(&self) -> usize {
        self.target.len()
    }

    pub fn inputs(&self) -> &[Vec<f64>] {
        &self.columns[..self.columns.len() - self.loss.columns()]
    }

    /// The first `count` rows, or all if there are fewer. Of two classes it takes as nearly equal
    /// numbers as it can, so that a rare one is seen, and weights them back to their shares.
    pub fn sample(&self, count: usize) -> Self {
        let take = |rows: &[usize]| self.all(|data| Self::gather(data, rows));
        if self.loss != Loss::Logistic || count >= self.count() {
            return take(&Vec::from_iter(0..count.min(self.count())));
        }
        let (mut rare, mut common): (Vec<usize>, Vec<usize>) =
            (0..self.count()).partition(|&row| self.target[row] > 0.0);
        if rare.len() > common.len() {
            std::mem::swap(&mut rare, &mut common);
        }
        let few = rare.len().min(count / 2);
        let mut sample = take(&[&rare[..few], &common[..count - few]].concat());
        for (row, weight) in sample.weights.get_or_insert_with(|| vec![1.0; count]).iter_mut().enumerate() {
            *weight *= if row < few {
                rare.len() as f64 / few as f64
            } else {
                common.len() as f64 / (count - few) as f64
            };
        }
        sample
    }

    pub fn all<R>(&self, work: impl FnOnce(Data<'_>) -> R) -> R {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        work(Data {
            columns: &columns,
            target: &self.target,
            weights: self.weights.as_deref(),
            loss: &self.loss,
        })
    }

    /// Calls `work` with a run of the rows.
    pub fn part<R>(&self, rows: Range<usize>, work: impl FnOnce(Observations<'_>) -> R) -> R {
        let feature = |column| Feature::new(&Vec::as_slice(column)[rows.clone()], None);
        let columns: Vec<Feature<'_>> = self.columns.iter().map(feature).collect();
        let weights = self.weights.as_ref().map(|weights| &weights[rows.clone()]);
        work(Observations { columns: &columns, target: &self.target[rows], weights, loss: &self.loss })
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }
}
