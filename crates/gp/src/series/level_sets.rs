//! The rows on which an invariant is sought: those of each run lie on one level set of it.

use std::ops::Range;

use evolute_core::Rng;

use crate::data::{mean, variance};

/// A run that is thinned keeps so many rows.
const LEAST_KEPT: usize = 8;

/// Complete rows, run after run.
#[derive(Clone, Debug)]
pub struct LevelSets {
    /// There is one for each variable.
    pub columns: Vec<Vec<f64>>,
    /// Each run has at least two rows.
    pub runs: Vec<Range<usize>>,
}

impl LevelSets {
    pub(crate) fn rows(&self) -> usize {
        self.columns[0].len()
    }

    /// The standard deviation of each variable within a run. It is 0 for one that only differs between runs.
    pub fn spreads(&self) -> Vec<f64> {
        let spread = |column: &Vec<f64>| {
            let own = self.runs.iter().map(|run| &column[run.clone()]);
            let varying = own.filter(|own| own.iter().any(|value| *value != own[0]));
            (varying.map(|own| variance(own) * own.len() as f64).sum::<f64>() / self.rows() as f64)
                .sqrt()
                .abs()
        };
        self.columns.iter().map(spread).collect()
    }

    /// Takes from `values`, one for each row, the mean of each run.
    pub(crate) fn centre(&self, values: &mut [f64]) {
        for run in &self.runs {
            let level = mean(&values[run.clone()]);
            values[run.clone()].iter_mut().for_each(|value| *value -= level);
        }
    }

    /// At most about so many rows, in a random order within each run.
    pub(crate) fn sample(&self, most: usize, rng: &mut Rng) -> Self {
        let quota = (most / self.runs.len()).max(LEAST_KEPT);
        let mut rows = Vec::new();
        let mut runs = Vec::new();
        for run in self.runs.iter().step_by((self.runs.len() * quota).div_ceil(most)) {
            let count = quota.min(run.len());
            runs.push(rows.len()..rows.len() + count);
            rows.extend(permutation(run.len(), count, rng).into_iter().map(|row| run.start + row));
        }
        let columns = self.columns.iter().map(|column| rows.iter().map(|&row| column[row]).collect());
        Self { columns: columns.collect(), runs }
    }

    /// Each column, shuffled by itself within each run. Nothing but an identity is constant on those rows.
    pub(crate) fn shuffled(&self, rng: &mut Rng) -> Vec<Vec<f64>> {
        let shuffled = |column: &Vec<f64>| {
            let rows = self.runs.iter().flat_map(|run| {
                permutation(run.len(), run.len(), rng).into_iter().map(|row| run.start + row)
            });
            rows.map(|row| column[row]).collect()
        };
        self.columns.iter().map(shuffled).collect()
    }
}

/// So many different numbers below `all`, in a random order.
fn permutation(all: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut chosen = rng.sample(all, count);
    (1..count).for_each(|last| chosen.swap(last, rng.below(last + 1)));
    chosen
}
