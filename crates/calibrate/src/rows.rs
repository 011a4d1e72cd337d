//! The rows on which the global search runs: all of a small table, and a sample of a large one.

use std::collections::HashSet;

use evolute_core::{Data, Loss, Rng};

const SAMPLE: usize = 1024;

pub(crate) struct Rows {
    pub columns: Vec<Vec<f64>>,
    pub target: Vec<f64>,
    weights: Option<Vec<f64>>,
    /// For each column, the rows of its least and its greatest value.
    pub ends: Vec<[usize; 2]>,
    /// For each column, about how many different values it has in the whole table.
    pub levels: Vec<f64>,
}

impl Rows {
    /// The sample is random, because an even stride would alias a wave. It also has each column's
    /// extremes, since that is where a formula leaves its domain.
    pub fn sample(data: Data<'_>, seed: u64) -> Self {
        let total = data.target.len();
        let mut rows = Rng::stream(seed, &[]).sample(total, SAMPLE.min(total));
        rows.extend(data.columns.iter().chain([&data.target]).flat_map(|column| ends(column)));
        rows.sort_unstable();
        rows.dedup();
        let pick = |values: &[f64]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
        let columns: Vec<_> = data.columns.iter().map(|column| pick(column)).collect();
        let ends = columns.iter().map(|column| ends(column)).collect();
        let levels = columns.iter().map(|column| levels(column, total)).collect();
        Self { columns, target: pick(data.target), weights: data.weights.map(pick), ends, levels }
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
}

/// Exact for a whole table. A sample with few repeats is taken to show that the table has few.
fn levels(sample: &[f64], total: usize) -> f64 {
    let different = sample.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len() as f64;
    different * total as f64 / sample.len() as f64
}

fn ends(values: &[f64]) -> [usize; 2] {
    let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
    [(0..values.len()).min_by(order), (0..values.len()).max_by(order)].map(|row| row.expect("there is a row"))
}
