//! The normal equations of a least-squares problem, and their Cholesky factor.
//!
//! Evolved formulas often have redundant constants. So a constant whose column is, to rounding, a
//! combination of earlier ones is dropped from the factor: it keeps its value, and no solve fails.

/// The normal equations are `[J r]' [J r]` over the total weight, for a Jacobian `J` and residuals `r`. Under
/// any loss but the squared one, these are as in [`crate::Expansion`], and the loss stands for `r'r`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NormalEquations {
    order: usize,
    /// The sums lie row by row. Only the lower triangle is used.
    sums: Vec<f64>,
    epsilon: f64,
}

impl NormalEquations {
    /// Makes zeros for `parameters` constants, to be filled from products rounded at `epsilon`.
    pub fn new(parameters: usize, epsilon: f64) -> Self {
        let order = parameters + 1;
        Self { order, sums: vec![0.0; order * order], epsilon }
    }

    /// Returns the number of constants. It is also the index of the residual's row.
    #[inline]
    pub fn parameters(&self) -> usize {
        self.order - 1
    }

    /// Returns the entry for two columns, where `row >= column`.
    #[inline]
    pub fn entry(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.sums[row * self.order + column]
    }

    /// Adds one row, which has a slope for each constant and then the residual.
    pub fn add_row(&mut self, row: &[f64]) {
        for (index, (sums, &value)) in self.sums.chunks_exact_mut(self.order).zip(row).enumerate() {
            crate::axpy(&mut sums[..=index], value, row);
        }
    }

    /// Adds the sums over other rows.
    pub fn add(&mut self, other: &Self) {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += more);
    }

    /// Adds the mean over other rows, which have this `share` of the total weight.
    pub fn add_share(&mut self, share: f64, other: &Self) {
        self.sums.iter_mut().zip(&other.sums).for_each(|(sum, more)| *sum += share * more);
    }

    /// Makes the loss infinite, so that no fit takes a step by sums that lack some rows.
    pub fn mark_incomplete(&mut self) {
        let residual = self.parameters();
        *self.entry(residual, residual) = f64::INFINITY;
    }

    /// Returns the loss, or infinity if it is not finite.
    #[inline]
    pub fn loss(&self) -> f64 {
        let loss = self.sums[self.sums.len() - 1];
        if loss.is_finite() { loss } else { f64::INFINITY }
    }

    /// Returns the undamped factor.
    pub fn factor(&self) -> Cholesky {
        self.damped(0, 0.0)
    }

    /// Returns the factor for the first `count` constants, with the others held where they are.
    pub fn leading(&self, count: usize) -> Cholesky {
        self.decompose(count, count, 0.0)
    }

    /// Returns the factor with Marquardt's `damping` on every constant but the first `linear`. It is in
    /// proportion to what the linear ones leave of each column, which is variable projection.
    pub fn damped(&self, linear: usize, damping: f64) -> Cholesky {
        self.decompose(self.parameters(), linear, damping)
    }

    fn decompose(&self, count: usize, linear: usize, damping: f64) -> Cholesky {
        let order = self.order;
        let mut lower = vec![0.0; order * order];
        let mut inverse_pivots = vec![0.0; order - 1];
        for row in (0..count).chain([order - 1]) {
            let (done, rest) = lower.split_at_mut(row * order);
            for column in 0..row.min(count) {
                let inverse_pivot = inverse_pivots[column];
                if inverse_pivot != 0.0 {
                    let known = dot(&rest[..column], &done[column * order..]);
                    rest[column] = (self.sums[row * order + column] - known) * inverse_pivot;
                }
            }
            if row + 1 < order {
                let diagonal = self.sums[row * order + row];
                let mut pivot = diagonal - dot(&rest[..row], rest);
                if row >= linear {
                    pivot += damping * (diagonal - dot(&rest[..linear], rest));
                }
                // Also false for a column that is not finite.
                if pivot > 8.0 * self.epsilon * diagonal && diagonal > 0.0 {
                    inverse_pivots[row] = pivot.sqrt().recip();
                } else {
                    rest[..row].fill(0.0);
                }
            }
        }
        Cholesky { order, lower, inverse_pivots }
    }
}

/// This is a factor `L` with `L L' = J'J`, and `L^-1 J'r` beside it.
#[derive(Clone, Debug)]
pub struct Cholesky {
    order: usize,
    /// The entries below the diagonal lie row by row. The last row is `L^-1 J'r`.
    lower: Vec<f64>,
    /// The entry is 0 for a dropped constant.
    inverse_pivots: Vec<f64>,
}

impl Cholesky {
    /// Returns the residual in the orthonormal basis of the Jacobian's columns.
    #[inline]
    pub fn projected_residual(&self) -> &[f64] {
        &self.lower[(self.order - 1) * self.order..][..self.order - 1]
    }

    /// Returns the fall in the loss that solving for the first `count` constants alone promises.
    pub fn gain(&self, count: usize) -> f64 {
        let projected = &self.projected_residual()[..count];
        dot(projected, projected)
    }

    /// Returns the change in the first `count` constants that solving for them alone gives.
    pub fn step(&self, count: usize) -> Vec<f64> {
        let mut step = self.projected_residual()[..count].to_vec();
        self.backward(&mut step);
        step
    }

    /// Replaces `vector` by `L^-1 vector`.
    #[inline]
    pub fn forward(&self, vector: &mut [f64]) {
        for (row, &inverse_pivot) in self.inverse_pivots.iter().enumerate() {
            let rest = vector[row] - dot(&vector[..row], &self.lower[row * self.order..]);
            vector[row] = if inverse_pivot == 0.0 { 0.0 } else { rest * inverse_pivot };
        }
    }

    /// Replaces `vector` by `(J'J)^-1 vector`.
    pub fn solve(&self, vector: &mut [f64]) {
        self.forward(vector);
        self.backward(vector);
    }

    /// Returns the squared length that the earlier columns leave of each, which is 0 for a dropped constant.
    pub fn pivots(&self) -> impl Iterator<Item = f64> {
        self.inverse_pivots.iter().map(|&inverse| if inverse == 0.0 { 0.0 } else { inverse.powi(-2) })
    }

    /// Replaces `vector` by `L'^-1 vector`.
    pub fn backward(&self, vector: &mut [f64]) {
        for row in (0..vector.len()).rev() {
            vector[row] *= self.inverse_pivots[row];
            for column in 0..row {
                vector[column] -= self.lower[row * self.order + column] * vector[row];
            }
        }
    }

    /// Returns column `index` of `(J'J)^-1`, which says how the constants move together. It is all zeros for
    /// a dropped one.
    pub fn covariance(&self, index: usize) -> Vec<f64> {
        let mut column = vec![0.0; self.order - 1];
        column[index] = 1.0;
        self.solve(&mut column);
        column
    }
}

/// Returns the sum of products, in order, as far as the shorter goes.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sum = 0.0;
    for index in 0..a.len().min(b.len()) {
        sum += a[index] * b[index];
    }
    sum
}
