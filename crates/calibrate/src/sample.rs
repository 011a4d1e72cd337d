//! The rows on which the global search runs: all of a small table, and a sample of a large one.

use std::collections::HashSet;

use evolute_core::{Data, Loss, OwnedData, Rng};
use rayon::prelude::*;

pub(crate) const SAMPLE_SIZE: usize = 1024;

/// A sample holds some rows of a table, and what the search must know of the rest.
#[derive(Clone)]
pub(crate) struct Sample {
    pub data: OwnedData,
    /// These rows hold each column's least and greatest value.
    pub ends: Vec<[usize; 2]>,
    /// Each column has about this many different values in the whole table.
    pub levels: Vec<f64>,
    /// This is the number of each row in the whole table.
    numbers: Vec<usize>,
}

impl Sample {
    /// The sample is random, because an even stride would alias a wave. It also has each column's
    /// extremes, since that is where a formula leaves its domain.
    pub fn draw(data: Data<'_>, seed: u64) -> Self {
        let total = data.target.len();
        let mut numbers = Rng::stream(seed, &[]).sample(total, SAMPLE_SIZE.min(total));
        numbers
            .par_extend(data.columns.par_iter().chain([&data.target]).flat_map_iter(|column| ends(column)));
        Self::pick(data, numbers)
    }

    /// Returns these rows, and `more` of the same table.
    pub fn with(&self, data: Data<'_>, more: &[usize]) -> Self {
        Self::pick(data, [&self.numbers, more].concat())
    }

    fn pick(data: Data<'_>, mut numbers: Vec<usize>) -> Self {
        numbers.sort_unstable();
        numbers.dedup();
        let total = data.target.len();
        let data = OwnedData::from_data(data, &numbers);
        let ends = data.columns.iter().map(|column| ends(column)).collect();
        let levels = data.columns.iter().map(|column| levels(column, total)).collect();
        Self { data, ends, levels, numbers }
    }

    /// Returns `count` made-up rows within the ranges of these. They share no coincidence of a real table,
    /// such as few different values.
    pub fn scattered(&self, count: usize, rng: &mut Rng) -> Self {
        let mut scatter = |values: &[f64]| {
            let [least, greatest] = ends(values).map(|row| values[row]);
            (0..count).map(|_| rng.uniform(least, greatest)).collect::<Vec<f64>>()
        };
        let columns: Vec<Vec<f64>> = self.data.columns.iter().map(|column| scatter(column)).collect();
        let columns: Vec<&[f64]> = columns.iter().map(Vec::as_slice).collect();
        let data = Data {
            columns: &columns,
            target: &scatter(&self.data.target),
            weights: None,
            loss: &Loss::Squared,
        };
        Self::pick(data, (0..count).collect())
    }
}

/// Estimates how many different values a column has, exactly for a whole table. A sample with few repeats is
/// taken to show that the table has few.
fn levels(sample: &[f64], total: usize) -> f64 {
    let different = sample.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() as f64;
    different * total as f64 / sample.len() as f64
}

/// Returns the rows of the least and the greatest of `values`.
pub(crate) fn ends(values: &[f64]) -> [usize; 2] {
    let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
    [(0..values.len()).min_by(order), (0..values.len()).max_by(order)].map(|row| row.expect("there is a row"))
}
