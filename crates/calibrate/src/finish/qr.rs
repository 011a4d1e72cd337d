//! The square factor of a model's Jacobian and residuals, by QR with column pivoting.
//!
//! Normal equations square the condition number, which costs a hard problem its last digits and
//! hides the difference between a poorly determined parameter and a redundant one.

use evolute_core::{Data, Expr, Halt, dot, reference};
use faer::Mat;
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
            (first == 0 || !halt.is_due()).then(|| square_factor(&slopes(expr, &model.places, data, chosen)))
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
            columns = square_factor(&columns);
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

/// Returns the columns of a square `R` for which `Q R` is the matrix of these `columns`.
///
/// They are in the matrix's own order, so `R` is triangular only up to a permutation. faer's QR without pivoting
/// drops what is left of a column below about 1e-11 of its length, which a polynomial in Unix time needs.
fn square_factor(columns: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let order = columns.len();
    let mut factor = vec![vec![0.0; order]; order];
    if columns.iter().flatten().all(|entry| *entry == 0.0) {
        return factor;
    }
    let (matrix, lengths) = unit_columns(&Vec::from_iter(columns));
    let qr = matrix.col_piv_qr();
    let (pivots, _) = qr.P().arrays();
    for (entries, &column) in qr.thin_R().col_iter().zip(pivots) {
        for (entry, scaled) in factor[column].iter_mut().zip(entries.iter()) {
            *entry = scaled * lengths[column];
        }
    }
    factor
}

/// Returns the matrix of these `columns` scaled to length 1, and their lengths. The units of the parameters then
/// do not matter.
pub(super) fn unit_columns(columns: &[&Vec<f64>]) -> (Mat<f64>, Vec<f64>) {
    let length = |column: &&Vec<f64>| match norm(column) {
        0.0 => f64::MIN_POSITIVE,
        length => length,
    };
    let lengths: Vec<f64> = columns.iter().map(length).collect();
    let rows = columns.first().map_or(0, |column| column.len());
    (Mat::from_fn(rows, columns.len(), |row, column| columns[column][row] / lengths[column]), lengths)
}

/// Returns the Euclidean length, even where its square would overflow.
pub(crate) fn norm(values: &[f64]) -> f64 {
    let largest = values.iter().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    largest * values.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt()
}
