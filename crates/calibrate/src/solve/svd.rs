//! The singular value decomposition of a small Jacobian, whose columns are first scaled to length 1.
//!
//! Each right singular vector is a direction in which the scaled parameters can move together, and its singular
//! value says how much that changes the predictions.

use evolute_core::dot;
use faer::{Mat, MatRef};

use super::triangle::{Triangle, norm};

/// A singular value below this is rounding: the data say nothing about its direction.
const NULL: f64 = 1e-12;

/// This is `U S V'` for a Jacobian whose columns have been scaled.
pub(crate) struct Svd {
    /// Each column had this length before it was scaled.
    pub lengths: Vec<f64>,
    /// These are the singular values, from the greatest to the least.
    pub values: Vec<f64>,
    left: Mat<f64>,
    /// Each column is the direction that belongs to a singular value.
    pub right: Mat<f64>,
}

impl Svd {
    /// Decomposes the `columns` that belong to `parameters`.
    pub fn of(columns: &[Vec<f64>], parameters: &[usize]) -> Self {
        Self::of_columns(parameters, |at| columns[at].clone(), |at| norm(columns[at].iter().copied()))
    }

    /// Decomposes these `columns` of a `triangle`.
    pub fn of_triangle(triangle: &Triangle, columns: &[usize]) -> Self {
        Self::of_columns(columns, |at| triangle.column(at).collect(), |at| triangle.length(at))
    }

    /// Decomposes the `column` of each of the `chosen`, divided by its `length`. The units of the parameters then do
    /// not matter.
    pub fn of_columns(
        chosen: &[usize],
        column: impl Fn(usize) -> Vec<f64>,
        length: impl Fn(usize) -> f64,
    ) -> Self {
        let columns: Vec<Vec<f64>> = chosen.iter().map(|&at| column(at)).collect();
        let lengths: Vec<f64> = chosen.iter().map(|&at| length(at).max(f64::MIN_POSITIVE)).collect();
        let rows = columns.first().map_or(0, Vec::len);
        Self::of_scaled(
            Mat::from_fn(rows, chosen.len(), |row, at| columns[at][row] / lengths[at]).as_ref(),
            lengths,
        )
    }

    /// Decomposes a `matrix` that has been scaled by `lengths`. If it is not finite, every result is NaN.
    pub fn of_scaled(matrix: MatRef<'_, f64>, lengths: Vec<f64>) -> Self {
        let (rows, columns) = matrix.shape();
        let size = rows.min(columns);
        if size > 0
            && let Ok(svd) = matrix.thin_svd()
        {
            let values = svd.S().column_vector().iter().copied().collect();
            return Self { lengths, values, left: svd.U().to_owned(), right: svd.V().to_owned() };
        }
        let unknown = |height: usize| Mat::full(height, size, f64::NAN);
        Self { lengths, values: vec![f64::NAN; size], left: unknown(rows), right: unknown(columns) }
    }

    /// Returns the singular values that are more than rounding.
    pub fn determined(&self) -> &[f64] {
        &self.values[..self.rank(NULL)]
    }

    /// Returns the number of singular values that are not below the `resolution`.
    pub fn rank(&self, resolution: f64) -> usize {
        self.values.iter().position(|value| *value < resolution).unwrap_or(self.values.len())
    }

    /// Returns the least change in each parameter, in its own units, that best explains `residuals`.
    pub fn solve(&self, residuals: &[f64]) -> Vec<f64> {
        let mut changes = vec![0.0; self.lengths.len()];
        for (index, value) in self.determined().iter().enumerate() {
            let distance = dot(self.left.col_as_slice(index), residuals) / value;
            for (change, share) in changes.iter_mut().zip(self.right.col_as_slice(index)) {
                *change += distance * share;
            }
        }
        changes.iter_mut().zip(&self.lengths).for_each(|(change, length)| *change /= length);
        changes
    }

    /// Returns the part of `residuals` that no step explains.
    pub fn unexplained(&self, residuals: &[f64]) -> Vec<f64> {
        let mut rest = residuals.to_vec();
        for index in 0..self.determined().len() {
            let direction = self.left.col_as_slice(index);
            let distance = dot(direction, &rest);
            rest.iter_mut().zip(direction).for_each(|(rest, share)| *rest -= distance * share);
        }
        rest
    }
}
