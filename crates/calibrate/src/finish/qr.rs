//! The triangular factor of a model's Jacobian and residuals, by Householder reflections.
//!
//! Normal equations square the condition number, which costs a hard problem its last digits and
//! hides the difference between a poorly determined parameter and a redundant one.

use evolute_core::{Data, Expr, Halt, reference};
use rayon::prelude::*;

use crate::model::Model;

const BLOCK: usize = 1024;
/// The factors of at most this many blocks are held at once.
const BATCH: usize = 64;

/// A factor is `R` of `[J r] = Q R`, by columns. The last column belongs to the weighted residuals.
pub(crate) struct Factor {
    pub columns: Vec<Vec<f64>>,
    /// This says whether it covers every row. If not, it is that of a part of them, scaled up to stand for
    /// all.
    pub is_whole: bool,
}

impl Factor {
    /// Blocks of rows are factored apart, and then their factors together. Each block is spread over
    /// the whole table, so those that are done before `halt` are a fair sample. The first always is.
    pub fn of(model: &Model, expr: &Expr, data: Data<'_>, halt: &Halt) -> Self {
        let rows = data.target.len();
        let order = model.places.len() + 1;
        let count = rows.div_ceil(BLOCK);
        let block = |first: usize| {
            let chosen = (first..rows).step_by(count);
            (first == 0 || !halt.is_due()).then(|| triangular(slopes(expr, &model.places, data, chosen)))
        };
        let mut columns = vec![Vec::new(); order];
        let mut done = 0;
        for first in (0..count).step_by(BATCH) {
            let blocks: Vec<_> =
                (first..count.min(first + BATCH)).into_par_iter().filter_map(block).collect();
            if blocks.is_empty() {
                break;
            }
            for (index, column) in columns.iter_mut().enumerate() {
                column.extend(blocks.iter().flat_map(|block| &block[index]));
            }
            columns = triangular(columns);
            done += blocks.len();
        }
        let scale = (count as f64 / done as f64).sqrt();
        columns.iter_mut().flatten().for_each(|entry| *entry *= scale);
        Self { columns, is_whole: done == count }
    }

    pub fn residuals(&self) -> &[f64] {
        &self.columns[self.columns.len() - 1]
    }

    pub fn rss(&self) -> f64 {
        dot(self.residuals(), self.residuals())
    }
}

/// Returns, on the `rows` of `data`, a weighted column for the slope of `expr` by each constant that stands
/// at some `places`, and a last one for its residuals.
pub(crate) fn slopes(
    expr: &Expr,
    places: &[Vec<usize>],
    data: Data<'_>,
    rows: impl Iterator<Item = usize>,
) -> Vec<Vec<f64>> {
    let mut columns = vec![Vec::new(); places.len() + 1];
    let mut inputs = Vec::new();
    for row in rows {
        inputs.clear();
        inputs.extend(data.columns.iter().map(|column| column[row]));
        let root = data.weights.map_or(1.0, |weights| weights[row].sqrt());
        let derivatives = reference::derivatives(expr, &inputs);
        for (column, places) in columns.iter_mut().zip(places) {
            let slope: f64 = places.iter().map(|&place| derivatives[place]).sum();
            // As in the fitter, a row such as x = 0 in (x/c)**0.5 leaves the others to fit c.
            column.push(if slope.is_finite() { root * slope } else { 0.0 });
        }
        columns[places.len()].push(root * (data.target[row] - reference::value(expr, &inputs)));
    }
    columns
}

/// Returns the sum of products of two slices of one length, in eight chains of additions that run side by
/// side.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, a_rest) = a.as_chunks::<8>();
    let (b, b_rest) = b.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + evolute_core::dot(a_rest, b_rest)
}

/// Returns the square factor of a matrix that is given by its columns.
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

/// Returns the Euclidean length, even where its square would overflow.
pub(crate) fn norm(values: &[f64]) -> f64 {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    largest * values.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt()
}
