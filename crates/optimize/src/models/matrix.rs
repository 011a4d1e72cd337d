//! Dense matrices that can be stored with an optimiser, with faer's products and decompositions.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, MatMut, MatRef, Par, Side};
use serde::{Deserialize, Serialize};

/// `Matrix` holds its cells row by row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Matrix {
    height: usize,
    width: usize,
    cells: Vec<f64>,
}

impl Matrix {
    pub fn zeros(height: usize, width: usize) -> Self {
        Self { height, width, cells: vec![0.0; height * width] }
    }

    pub fn from_fn(height: usize, width: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Self {
        let mut cells = Vec::with_capacity(height * width);
        for row in 0..height {
            cells.extend((0..width).map(|column| cell(row, column)));
        }
        Self { height, width, cells }
    }

    pub fn from_rows(width: usize, rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        let mut matrix = Self::zeros(0, width);
        rows.into_iter().for_each(|row| matrix.push(row.as_ref()));
        matrix
    }

    pub fn diagonal(entries: &[f64]) -> Self {
        let n = entries.len();
        Self::from_fn(n, n, |row, column| if row == column { entries[row] } else { 0.0 })
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn push(&mut self, row: &[f64]) {
        debug_assert_eq!(row.len(), self.width);
        self.cells.extend_from_slice(row);
        self.height += 1;
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> + Clone {
        (0..self.height).map(|row| &self[row])
    }

    pub fn is_finite(&self) -> bool {
        self.cells.iter().all(|cell| cell.is_finite())
    }

    pub fn add(&mut self, factor: f64, other: &Self) {
        add(&mut self.cells, factor, &other.cells);
    }

    /// Returns the matrix with each row multiplied by its own factor.
    pub fn with_rows_scaled(&self, factor: impl Fn(usize) -> f64) -> Self {
        let mut scaled = self.clone();
        for row in 0..self.height {
            let factor = factor(row);
            scaled[row].iter_mut().for_each(|cell| *cell *= factor);
        }
        scaled
    }

    /// Returns `self * vector`.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        self.rows().map(|row| dot(row, vector)).collect()
    }

    /// Returns the sum of the rows, each times its weight.
    pub fn combine(&self, weights: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.width];
        self.rows().zip(weights).for_each(|(row, &weight)| add(&mut sum, weight, row));
        sum
    }

    /// Returns `self * other`.
    pub fn times(&self, other: &Self) -> Self {
        product(self.view(), other.view())
    }

    /// Returns `self * other'`: the dot product of each row with each of the other's.
    pub fn times_transpose(&self, other: &Self) -> Self {
        product(self.view(), other.view().transpose())
    }

    /// Returns `self' * other`.
    pub fn transpose_times(&self, other: &Self) -> Self {
        product(self.view().transpose(), other.view())
    }

    /// Factors a symmetric matrix, if it is positive definite.
    pub fn cholesky(&self) -> Option<Cholesky> {
        if !self.is_finite() {
            return None;
        }
        self.view().transpose().llt(Side::Lower).ok().map(Cholesky)
    }

    /// Returns the eigenvalues of a symmetric matrix in rising order, and a row for each eigenvector.
    pub fn eigen(&self) -> Option<(Vec<f64>, Self)> {
        // faer squares the cells, so they are brought to an ordinary size.
        let size = self.cells.iter().fold(f64::MIN_POSITIVE, |size, cell| cell.abs().max(size));
        if !self.is_finite() {
            return None;
        }
        let eigen = self.with_rows_scaled(|_| size.recip()).view().self_adjoint_eigen(Side::Lower).ok()?;
        let values = (0..self.height).map(|at| size * eigen.S()[at]).collect();
        Some((values, Self::from_fn(self.height, self.width, |row, column| eigen.U()[(column, row)])))
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.cells, self.height, self.width)
    }

    /// Returns the transpose, whose columns faer works on.
    fn columns_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.cells, self.width, self.height)
    }
}

impl std::ops::Index<usize> for Matrix {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width..][..self.width]
    }
}

impl std::ops::IndexMut<usize> for Matrix {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.cells[row * self.width..][..self.width]
    }
}

fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Matrix {
    let mut product = Matrix::zeros(left.nrows(), right.ncols());
    matmul(product.columns_mut(), Accum::Replace, right.transpose(), left.transpose(), 1.0, Par::Seq);
    product
}

/// `Cholesky` is the factor `L` of a matrix `A = L L'`.
pub(crate) struct Cholesky(Llt<f64>);

impl Cholesky {
    /// Returns the `x` for which `A x = vector`.
    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solved = Matrix::from_rows(vector.len(), [vector]);
        self.0.solve_in_place(solved.columns_mut());
        solved.cells
    }

    /// Replaces each row `b` by the `x` for which `L x = b`.
    pub fn whiten(&self, rows: &mut Matrix) {
        solve_lower_triangular_in_place(self.0.L(), rows.columns_mut(), Par::Seq);
    }

    pub fn inverse(&self) -> Matrix {
        let inverse = self.0.inverse();
        Matrix::from_fn(inverse.nrows(), inverse.ncols(), |row, column| inverse[(column, row)])
    }
}

/// Returns the dot product over the length of `a`, in two chains of additions that the compiler can pair.
#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<2>(), b[..a.len()].as_chunks::<2>());
    let sums = a.iter().zip(b).fold([0.0; 2], |sums, (a, b)| [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1]]);
    a_rest.iter().zip(b_rest).fold(sums[0] + sums[1], |sum, (a, b)| sum + a * b)
}

pub(crate) fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// Adds `factor * vector` to `sum`.
#[inline]
pub(crate) fn add(sum: &mut [f64], factor: f64, vector: &[f64]) {
    sum.iter_mut().zip(vector).for_each(|(sum, part)| *sum += factor * part);
}
