//! A table as a network trains on it: scaled, in float32, and split into training rows and validation rows.
//!
//! Rows are put in the order of a hash of their values, and equal ones become one row of their total
//! weight. So the table's order does not matter, a weight of 2 is a repeated row, and no row is validated
//! by its own copy.

use evolute_core::{Feature, Interval, Observations, mix, row_major};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::scaling::moments;
use crate::{Examples, LossFunction, Scaling, TargetScaling, reference};

/// This is the share of a label that is spread over all the classes.
const LABEL_SMOOTHING: f32 = 0.1;
/// One task takes this many rows.
const BLOCK: usize = 256;
/// The quartiles are taken from at most this many rows.
const MOST_MEASURED: usize = 1 << 16;
/// An epoch is evaluated on at most this many rows.
const MOST_VALIDATION_ROWS: usize = 10_000;
/// This many rows are held out by default, if they are from a twentieth to a fifth of all.
const USUAL_VALIDATION_ROWS: f64 = 1000.0;
/// Fewer held-out rows than this could not tell one epoch from another.
const LEAST_VALIDATION_ROWS: usize = 4;
/// Where rows are repeated this often on average, new rows will be repeats too, so none are merged.
const MOST_REPEATS: usize = 4;

/// `Quality` says how well some rows are predicted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    /// This is the weighted mean squared error, or the log loss.
    pub loss: f64,
    /// With classes, this is the weighted share that is right.
    pub accuracy: f64,
}

/// A dataset holds the training rows first, and then the validation rows.
pub struct Dataset {
    pub(crate) inputs: Vec<f32>,
    pub(crate) targets: Vec<f32>,
    /// Their mean is 1.
    pub(crate) weights: Vec<f32>,
    pub(crate) scaling: Scaling,
    /// These are the centre and the spread of a regression's target.
    pub(crate) target: TargetScaling,
    /// There are 0 classes in a regression.
    pub(crate) classes: usize,
    held_out: usize,
}

impl Dataset {
    /// `data` has a row or more, all finite and of a weight above 0. With `classes`, its target holds their
    /// positions. `share` is how much of each class to hold out.
    pub fn new(data: Observations<'_>, classes: usize, share: Option<f64>, seed: u64) -> Self {
        let distinct = distinct(data, seed);
        let count = distinct.len() as f64;
        let usual = (USUAL_VALIDATION_ROWS / count).clamp(0.05, 0.2);
        let share = share.unwrap_or(usual.min(MOST_VALIDATION_ROWS as f64 / count));
        let (mut dataset, rows) = Self::split(&distinct, data.target, classes, share);
        dataset.scaling = Scaling::robust(data.columns, &rows[..rows.len().min(MOST_MEASURED)]);
        dataset.inputs = scaled_rows(data, &rows, &dataset.scaling);
        dataset
    }

    /// Returns a dataset that lacks only its inputs, and which of the `distinct` rows it has, in its order.
    pub(crate) fn split(
        distinct: &[(u32, f64)],
        all_targets: &[f64],
        classes: usize,
        share: f64,
    ) -> (Self, Vec<u32>) {
        let count = distinct.len() as f64;
        let mut seen = vec![0.0; classes.max(1)];
        let (mut validation, mut training): (Vec<_>, Vec<_>) = distinct.iter().partition(|&&(row, _)| {
            let seen = &mut seen[if classes == 0 { 0 } else { all_targets[row as usize] as usize }];
            *seen += 1.0;
            (*seen * share).floor() > ((*seen - 1.0) * share).floor()
        });
        let held_out = if validation.len() < LEAST_VALIDATION_ROWS { 0 } else { validation.len() };
        training.append(&mut validation);
        let (rows, weights): (Vec<u32>, Vec<f64>) = training.into_iter().unzip();

        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        let mean = weights.iter().map(|weight| weight / heaviest).sum::<f64>() / count;
        let weights: Vec<f64> = weights.iter().map(|weight| weight / heaviest / mean).collect();
        let targets = rows.iter().map(|&row| all_targets[row as usize]);
        let (centre, spread) = if classes > 0 {
            (0.0, 1.0)
        } else {
            moments(
                Interval::around(all_targets.iter().copied()),
                targets.clone().zip(weights.iter().copied()),
            )
        };
        let dataset = Self {
            inputs: Vec::new(),
            targets: targets
                .map(|value| if spread > 0.0 { ((value - centre) / spread) as f32 } else { 0.0 })
                .collect(),
            weights: weights.iter().map(|&weight| (weight as f32).max(f32::MIN_POSITIVE)).collect(),
            scaling: Scaling::default(),
            target: TargetScaling { centre, spread },
            classes,
            held_out,
        };
        (dataset, rows)
    }

    /// Returns the number of rows, once equal ones are merged.
    pub fn rows(&self) -> usize {
        self.targets.len()
    }

    /// Returns how many of those are held out.
    pub fn held_out(&self) -> usize {
        self.held_out
    }

    /// Returns the held-out rows, or some of the others if there are none.
    pub(crate) fn validation_rows(&self) -> Vec<u32> {
        let rows = self.rows() as u32;
        match self.held_out as u32 {
            0 => (0..rows.min(MOST_VALIDATION_ROWS as u32)).collect(),
            held_out => (rows - held_out..rows).collect(),
        }
    }

    /// Returns the quality of the `outputs` on `rows`, in the units of the scaled target.
    pub(crate) fn quality(&self, rows: &[u32], outputs: &[f32]) -> Quality {
        let (mut loss, mut right, mut total) = (0.0, 0.0, 0.0);
        for (&row, outputs) in rows.iter().zip(reference::widen(outputs).chunks(outputs.len() / rows.len())) {
            let [target, weight] = [&self.targets, &self.weights].map(|all| f64::from(all[row as usize]));
            if self.classes == 0 {
                loss += weight * (outputs[0] - target).powi(2);
            } else {
                loss += weight
                    * reference::row_loss(LossFunction::CrossEntropy { smoothing: 0.0 }, outputs, target);
                let best = (0..outputs.len()).rev().max_by(|&a, &b| outputs[a].total_cmp(&outputs[b]));
                right += if best == Some(target as usize) { weight } else { 0.0 };
            }
            total += weight;
        }
        Quality { loss: loss / total, accuracy: right / total }
    }

    /// Returns the outputs that are best without a look at the inputs.
    pub(crate) fn best_constant(&self) -> Vec<f32> {
        if self.classes == 0 {
            return vec![0.0];
        }
        let mut shares = vec![0.0; self.classes];
        for (&class, &weight) in self.targets.iter().zip(&self.weights) {
            shares[class as usize] += f64::from(weight) / self.rows() as f64;
        }
        shares.iter().map(|share| share.max(1e-9).ln() as f32).collect()
    }

    pub(crate) fn examples(&self) -> Examples<'_> {
        let loss_function = if self.classes == 0 {
            LossFunction::Squared
        } else {
            LossFunction::CrossEntropy { smoothing: LABEL_SMOOTHING }
        };
        Examples { inputs: &self.inputs, targets: &self.targets, weights: &self.weights, loss_function }
    }
}

/// Returns the inputs on one of `rows` and then on the next, as a network reads them.
fn scaled_rows(data: Observations<'_>, rows: &[u32], scaling: &Scaling) -> Vec<f32> {
    let width = data.columns.len();
    let mut inputs = vec![0.0; rows.len() * width];
    // The table is read in its own order, which misses the cache once for a row and not for every cell.
    let mut lines: Vec<Option<&mut [f32]>> = std::iter::repeat_with(|| None).take(data.rows()).collect();
    for (line, &row) in inputs.chunks_mut(width).zip(rows) {
        lines[row as usize] = Some(line);
    }
    lines.par_chunks_mut(BLOCK).enumerate().for_each(|(block, lines)| {
        let mut values = row_major(data.columns, &Vec::from_iter((block * BLOCK..).take(lines.len())));
        scaling.apply_clipped(&mut values);
        for (line, values) in lines.iter_mut().zip(values.chunks(width)) {
            let cells = line.iter_mut().flat_map(|line| line.iter_mut());
            cells.zip(values).for_each(|(to, from)| *to = *from as f32);
        }
    });
    inputs
}

/// Returns, for each row, a hash of `seed` and its values in `columns`.
pub fn row_hashes(columns: &[Feature<'_>], seed: u64) -> Vec<u64> {
    let mut hashes = vec![seed; columns[0].rows()];
    hashes.par_chunks_mut(BLOCK).enumerate().for_each(|(block, hashes)| {
        for column in columns {
            for (hash, row) in hashes.iter_mut().zip(block * BLOCK..) {
                *hash = mix(*hash, (column.at(row) + 0.0).to_bits());
            }
        }
    });
    hashes
}

/// Returns the different rows, in an order that `seed` and their values decide, each with its total weight.
fn distinct(data: Observations<'_>, seed: u64) -> Vec<(u32, f64)> {
    let columns = [data.columns, &[Feature::new(data.target, None)]].concat();
    let values = |row: usize| columns.iter().map(move |column| column.at(row));
    merged(row_hashes(&columns, seed), |a, b| values(a).eq(values(b)), data.weights, Some(seed))
}

/// Does the same for rows of any kind, which have these `hashes`. With a `seed`, rows that are mostly repeats are only shuffled.
pub(crate) fn merged(
    hashes: Vec<u64>,
    are_equal: impl Fn(usize, usize) -> bool,
    weights: Option<&[f64]>,
    seed: Option<u64>,
) -> Vec<(u32, f64)> {
    let mut order: Vec<(u64, u32)> = hashes.into_iter().zip(0..).collect();
    order.par_sort_unstable();
    // A power of two keeps the sums exact, and finite.
    let heaviest = weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
    let unit = if heaviest > 1e280 { 0.5_f64.powi(64) } else { 1.0 };
    let weight = |row: u32| weights.map_or(1.0, |weights| unit * weights[row as usize]);
    let runs = order.chunk_by(|&(hash, row), &(next_hash, next)| {
        hash == next_hash && are_equal(row as usize, next as usize)
    });
    let merge = |run: &[(u64, u32)]| {
        let (_, first) = run[0];
        (first, run.iter().map(|&(_, row)| weight(row)).sum())
    };
    let merged: Vec<_> = runs.map(merge).collect();
    let Some(seed) = seed.filter(|_| merged.len() * MOST_REPEATS <= order.len()) else { return merged };
    order.iter_mut().enumerate().for_each(|(place, (hash, _))| *hash = mix(seed, place as u64));
    order.par_sort_unstable();
    order.iter().map(|&(_, row)| (row, weight(row))).collect()
}
