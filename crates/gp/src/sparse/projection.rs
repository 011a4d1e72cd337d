//! Least squares by Gram-Schmidt, to which columns are added one by one.
//!
//! Terms such as `x**2` and `x**3` are nearly parallel, and normal equations would lose the digits that tell a law from
//! an imitation.

/// A column is redundant if the others leave less than this share of its squares.
const REDUNDANT: f64 = 1e-22;

/// A target, and its part in the span of some columns.
#[derive(Clone)]
pub(crate) struct Projection {
    /// Orthonormal vectors, of which the first so many span as many columns.
    basis: Vec<Vec<f64>>,
    /// Each column in that basis.
    columns: Vec<Vec<f64>>,
    /// The target in that basis.
    target: Vec<f64>,
    residual: Vec<f64>,
}

impl Projection {
    pub fn new(target: Vec<f64>) -> Self {
        Self { basis: Vec::new(), columns: Vec::new(), target: Vec::new(), residual: target }
    }

    pub fn basis(&self) -> &[Vec<f64>] {
        &self.basis
    }

    pub fn residual(&self) -> &[f64] {
        &self.residual
    }

    /// The residual's sum of squares.
    pub fn squares(&self) -> f64 {
        dot(&self.residual, &self.residual)
    }

    /// What the basis leaves of `column`, and the rest of it in that basis.
    pub fn split(&self, column: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let mut rest = column.to_vec();
        let take_out = |vector: &Vec<f64>| {
            let overlap = dot(vector, &rest);
            subtract(&mut rest, overlap, vector);
            overlap
        };
        let overlaps = self.basis.iter().map(take_out).collect();
        (rest, overlaps)
    }

    /// The sum of squares of what the basis leaves of `column`.
    pub fn squares_beyond(&self, column: &[f64]) -> f64 {
        let (rest, _) = self.split(column);
        dot(&rest, &rest)
    }

    /// The sum of squares that would be left with `column` too, unless it is redundant or not finite.
    pub fn squares_with(&self, column: &[f64]) -> Option<f64> {
        let (mut rest, _) = self.split(column);
        let squares = dot(&rest, &rest);
        if !is_new(squares, column) {
            return None;
        }
        let coefficient = dot(&rest, &self.residual) / squares;
        rest.iter_mut()
            .zip(&self.residual)
            .for_each(|(value, residual)| *value = residual - coefficient * *value);
        Some(dot(&rest, &rest))
    }

    /// Adds `column` unless it is redundant or not finite, and says whether it did.
    pub fn push(&mut self, column: &[f64]) -> bool {
        let (rest, mut overlaps) = self.split(column);
        // A second pass takes out what rounding left in the first.
        let (mut rest, corrections) = self.split(&rest);
        let squares = dot(&rest, &rest);
        if !is_new(squares, column) {
            return false;
        }
        subtract(&mut overlaps, -1.0, &corrections);
        let length = squares.sqrt();
        overlaps.push(length);
        rest.iter_mut().for_each(|value| *value /= length);
        let along = dot(&rest, &self.residual);
        subtract(&mut self.residual, along, &rest);
        self.target.push(along);
        self.columns.push(overlaps);
        self.basis.push(rest);
        true
    }

    /// Keeps only the first `count` columns.
    pub fn truncate(&mut self, count: usize) {
        for (vector, along) in self.basis.drain(count..).zip(self.target.drain(count..)) {
            subtract(&mut self.residual, -along, &vector);
        }
        self.columns.truncate(count);
    }

    /// The coefficient of each column.
    pub fn coefficients(&self) -> Vec<f64> {
        self.solve(self.target.clone())
    }

    /// For each column, how far the sum of squares would rise without it.
    pub fn worths(&self) -> Vec<f64> {
        let mut variances = vec![0.0; self.columns.len()];
        for last in 0..self.columns.len() {
            let mut unit = vec![0.0; last + 1];
            unit[last] = 1.0;
            variances
                .iter_mut()
                .zip(self.solve(unit))
                .for_each(|(variance, entry)| *variance += entry * entry);
        }
        self.coefficients().iter().zip(variances).map(|(value, variance)| value * value / variance).collect()
    }

    /// The combination of the first columns that is `vector` in the basis.
    fn solve(&self, mut vector: Vec<f64>) -> Vec<f64> {
        for (index, column) in self.columns[..vector.len()].iter().enumerate().rev() {
            let coefficient = vector[index] / column[index];
            vector[index] = coefficient;
            subtract(&mut vector[..index], coefficient, column);
        }
        vector
    }
}

/// Whether a rest with these `squares` is more than the rounding of `column`. It is not if either is not finite.
fn is_new(squares: f64, column: &[f64]) -> bool {
    squares > REDUNDANT * dot(column, column)
}

/// The sum of products, in eight interleaved parts so that it runs on vectors.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.iter().sum::<f64>() + evolute_core::dot(a_rest, b_rest)
}

fn subtract(values: &mut [f64], multiple: f64, vector: &[f64]) {
    values.iter_mut().zip(vector).for_each(|(value, other)| *value -= multiple * other);
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;

    fn projection(target: &[f64], columns: &[Vec<f64>]) -> Projection {
        let mut projection = Projection::new(target.to_vec());
        assert!(columns.iter().all(|column| projection.push(column)));
        projection
    }

    #[test]
    fn a_column_is_worth_what_the_fit_without_it_loses() {
        for seed in 0..20 {
            let rng = &mut Rng::stream(seed, &[]);
            let mut columns =
                Vec::from_iter((0..5).map(|_| Vec::from_iter((0..21).map(|_| rng.uniform(1.0, 2.0)))));
            let target = columns.remove(0);
            let all = projection(&target, &columns);
            for (place, worth) in all.worths().into_iter().enumerate() {
                let mut others = columns.clone();
                let column = others.remove(place);
                let without = projection(&target, &others);
                assert!((without.squares() - all.squares() - worth).abs() < 1e-12);
                assert!((without.squares_with(&column).unwrap() - all.squares()).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn nearly_parallel_powers_keep_their_coefficients_and_a_copy_is_refused() {
        let x = Vec::from_iter((0..50).map(|row| 1.0 + f64::from(row) / 50.0));
        let powers = Vec::from_iter((0..7).map(|power| Vec::from_iter(x.iter().map(|x| x.powi(power)))));
        let mut fit = projection(&Vec::from_iter(x.iter().map(|x| 3.0 * x.powi(5) - x)), &powers);
        let expected = [0.0, -1.0, 0.0, 0.0, 0.0, 3.0, 0.0];
        assert!(
            fit.coefficients().iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-7)
        );
        assert!(!fit.push(&powers[3]) && !fit.push(&[f64::NAN; 50]));
    }
}
