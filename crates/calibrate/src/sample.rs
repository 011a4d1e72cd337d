//! The rows on which the global search runs: all of a small table, and a sample of a large one.

use std::collections::HashSet;

use evolute_core::{Data, Loss, Rng};
use rayon::prelude::*;

pub(crate) const SAMPLE: usize = 1024;

#[derive(Clone)]
pub(crate) struct Rows {
    pub columns: Vec<Vec<f64>>,
    pub target: Vec<f64>,
    pub weights: Option<Vec<f64>>,
    /// For each column, the rows of its least and its greatest value.
    pub ends: Vec<[usize; 2]>,
    /// For each column, about how many different values it has in the whole table.
    pub levels: Vec<f64>,
    /// The number of each row in the whole table.
    numbers: Vec<usize>,
}

impl Rows {
    /// The sample is random, because an even stride would alias a wave. It also has each column's
    /// extremes, since that is where a formula leaves its domain.
    pub fn sample(data: Data<'_>, seed: u64) -> Self {
        let total = data.target.len();
        let mut numbers = Rng::stream(seed, &[]).sample(total, SAMPLE.min(total));
        numbers
            .par_extend(data.columns.par_iter().chain([&data.target]).flat_map_iter(|column| ends(column)));
        Self::pick(data, numbers)
    }

    /// These rows, and `more` of the same table.
    pub fn with(&self, data: Data<'_>, more: &[usize]) -> Self {
        Self::pick(data, [&self.numbers, more].concat())
    }

    fn pick(data: Data<'_>, mut numbers: Vec<usize>) -> Self {
        numbers.sort_unstable();
        numbers.dedup();
        let pick = |values: &[f64]| numbers.iter().map(|&row| values[row]).collect::<Vec<_>>();
        let columns: Vec<_> = data.columns.iter().map(|column| pick(column)).collect();
        let ends = columns.iter().map(|column| ends(column)).collect();
        let levels = columns.iter().map(|column| levels(column, data.target.len())).collect();
        Self { columns, target: pick(data.target), weights: data.weights.map(pick), ends, levels, numbers }
    }

    /// `count` made-up rows within the ranges of these. They share no coincidence of a real table,
    /// such as few different values.
    pub fn scattered(&self, count: usize, rng: &mut Rng) -> Self {
        let mut scatter = |values: &[f64]| {
            let [least, greatest] = ends(values).map(|row| values[row]);
            (0..count).map(|_| rng.uniform(least, greatest)).collect::<Vec<f64>>()
        };
        let columns: Vec<Vec<f64>> = self.columns.iter().map(|column| scatter(column)).collect();
        let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
        let data =
            Data { columns: &columns, target: &scatter(&self.target), weights: None, loss: &Loss::Squared };
        Self::pick(data, (0..count).collect())
    }

    pub fn with_data<R>(&self, work: impl FnOnce(Data<'_>) -> R) -> R {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        work(Data {
            columns: &columns,
            target: &self.target,
            weights: self.weights.as_deref(),
            loss: &Loss::Squared,
        })
    }

    pub fn count(&self) -> usize {
        self.target.len()
    }

    pub fn inputs(&self, row: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[row]).collect()
    }
}

/// Exact for a whole table. A sample with few repeats is taken to show that the table has few.
fn levels(sample: &[f64], total: usize) -> f64 {
    let different = sample.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() as f64;
    different * total as f64 / sample.len() as f64
}

/// The rows of the least and the greatest of `values`.
pub(crate) fn ends(values: &[f64]) -> [usize; 2] {
    let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
    [(0..values.len()).min_by(order), (0..values.len()).max_by(order)].map(|row| row.expect("there is a row"))
}
