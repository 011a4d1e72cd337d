//! The triangular factor of a Jacobian and its residuals, to which rows can be added.
//!
//! Householder's reflections are written out here, since a fit may need a hundred thousand factors of twenty rows
//! each, and must stop after a block's own columns. No square of a column is formed, so a slope may be 1e200.

/// A matrix lies column by column.
#[derive(Clone, Default)]
pub(crate) struct Matrix {
    rows: usize,
    entries: Vec<f64>,
}

impl Matrix {
    pub fn of_columns(columns: &[Vec<f64>]) -> Self {
        Self { rows: columns.first().map_or(0, Vec::len), entries: columns.concat() }
    }

    /// Makes it zeros of this shape.
    pub fn reset(&mut self, rows: usize, columns: usize) {
        self.rows = rows;
        self.entries.clear();
        self.entries.resize(rows * columns, 0.0);
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.entries[column * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.entries[column * self.rows..][..self.rows]
    }
}

/// A triangle is the first rows of `R` in `[J r] = Q R`: one for each value that is solved for. Its last column
/// belongs to the residuals, and any between them to values that are held meanwhile.
#[derive(Clone, Default)]
pub(crate) struct Triangle {
    count: usize,
    width: usize,
    /// They lie row by row.
    entries: Vec<f64>,
}

impl Triangle {
    /// Makes it the factor of no rows, for `count` values among so many columns.
    pub fn reset(&mut self, count: usize, width: usize) {
        self.count = count;
        self.width = width;
        self.entries.clear();
        self.entries.resize(count * width, 0.0);
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.entries[row * self.width..][..self.width]
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.width + column]
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.count).map(move |row| self.at(row, column))
    }

    pub fn residuals(&self) -> impl Iterator<Item = f64> + Clone {
        self.column(self.width - 1)
    }

    /// Returns the length of a column of the Jacobian.
    pub fn length(&self, column: usize) -> f64 {
        norm(self.column(column))
    }

    /// Returns the number of values that were not dropped.
    pub fn rank(&self) -> usize {
        (0..self.count).filter(|&row| self.at(row, row) != 0.0).count()
    }

    pub fn scale(&mut self, factor: f64) {
        self.entries.iter_mut().for_each(|entry| *entry *= factor);
    }

    /// Adds the rows of `matrix`, whose columns from `first` on are this triangle's.
    pub fn absorb(&mut self, matrix: &mut Matrix, first: usize) {
        (0..self.count).for_each(|column| self.reflect(column, matrix, first, 0.0));
    }

    /// Adds the rows that `other` stands for.
    pub fn join(&mut self, other: &Self) {
        let entries = (0..other.width).flat_map(|column| other.column(column)).collect();
        self.absorb(&mut Matrix { rows: other.count, entries }, 0);
    }

    /// Makes it the factor of `matrix`, in whose later columns it leaves what the first `count` cannot explain.
    /// A column of which the earlier ones leave less than the share `resolution` is dropped: its row stays zero.
    pub fn factorise(&mut self, matrix: &mut Matrix, count: usize, width: usize, resolution: f64) {
        self.reset(count, width);
        for column in 0..count {
            let explained = (0..column).fold(0.0, |most: f64, row| most.max(self.at(row, column).abs()));
            self.reflect(column, matrix, 0, resolution * explained);
        }
    }

    /// Moves one column of `matrix` into the diagonal, if it is longer than `least`.
    fn reflect(&mut self, column: usize, matrix: &mut Matrix, first: usize, least: f64) {
        let rows = matrix.rows;
        let (vector, others) = matrix.entries[(first + column) * rows..].split_at_mut(rows);
        let below = match dot(vector, vector) {
            squares if (1e-280..1e280).contains(&squares) => squares.sqrt(),
            _ => norm(vector.iter().copied()),
        };
        if below <= least || !below.is_normal() {
            return;
        }
        let (diagonal, entries) = self.entries[column * self.width..][column..self.width].split_at_mut(1);
        let top = diagonal[0];
        diagonal[0] = if top == 0.0 { -below } else { -top.hypot(below).copysign(top) };
        let scale = (top - diagonal[0]).recip();
        vector.iter_mut().for_each(|entry| *entry *= scale);
        let weight = 1.0 - top / diagonal[0];
        for (entry, other) in entries.iter_mut().zip(others.chunks_exact_mut(rows)) {
            let share = weight * (*entry + dot(vector, other));
            *entry -= share;
            other.iter_mut().zip(&*vector).for_each(|(other, entry)| *other -= share * entry);
        }
    }

    /// Replaces `vector` by `R^-1 vector`, with 0 for each dropped value.
    pub fn solve(&self, vector: &mut [f64]) {
        for row in (0..self.count).rev() {
            let entries = &self.row(row)[..self.count];
            let known = evolute_core::dot(&entries[row + 1..], &vector[row + 1..]);
            vector[row] = if entries[row] == 0.0 { 0.0 } else { (vector[row] - known) / entries[row] };
        }
    }

    /// Returns the standard error, at a variance of 1, of a function of the values that has this `gradient`.
    pub fn error_of(&self, mut gradient: Vec<f64>) -> f64 {
        for row in 0..self.count {
            let known: f64 = (0..row).map(|earlier| self.at(earlier, row) * gradient[earlier]).sum();
            let diagonal = self.at(row, row);
            gradient[row] = if diagonal == 0.0 { 0.0 } else { (gradient[row] - known) / diagonal };
        }
        norm(gradient.into_iter())
    }
}

/// Returns the sum of products, in four parts that the processor can add at once.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b) {
        (0..4).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3]) + evolute_core::dot(a_rest, b_rest)
}

/// Returns the Euclidean length, even where its square would overflow or underflow.
pub(crate) fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let squares: f64 = values.clone().map(|value| value * value).sum();
    if (1e-280..1e280).contains(&squares) {
        return squares.sqrt();
    }
    let largest = values.clone().fold(f64::MIN_POSITIVE, |largest, value| value.abs().max(largest));
    largest * values.map(|value| (value / largest).powi(2)).sum::<f64>().abs().sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These are the columns of `y = 2 + 3*x` at `x` from 0 to 4, with `x` twice and in vast units.
    fn line() -> Vec<Vec<f64>> {
        let x = |unit: f64| Vec::from_iter((0..5).map(|x| unit * f64::from(x)));
        vec![vec![1.0; 5], x(1e200), x(7.0), x(3.0).into_iter().map(|y| y + 2.0).collect()]
    }

    #[test]
    fn a_redundant_column_is_dropped_and_the_rest_are_solved_for() {
        let mut triangle = Triangle::default();
        triangle.factorise(&mut Matrix::of_columns(&line()), 3, 4, 1e-12);
        let mut values: Vec<f64> = triangle.residuals().collect();
        triangle.solve(&mut values);
        assert_eq!((triangle.rank(), values[2]), (2, 0.0));
        assert!((values[0] - 2.0).abs() < 1e-14 && (values[1] / 3e-200 - 1.0).abs() < 1e-14, "{values:?}");
    }

    #[test]
    fn rows_may_come_in_parts() {
        let part = |rows: std::ops::Range<usize>| {
            let columns = [0, 2, 3].map(|column| line()[column][rows.clone()].to_vec());
            let mut triangle = Triangle::default();
            triangle.reset(2, 3);
            triangle.absorb(&mut Matrix::of_columns(&columns), 0);
            triangle
        };
        let mut joined = part(0..2);
        joined.join(&part(2..5));
        // The five values of x have a sum of squares of 10 about their mean.
        assert!((joined.error_of(vec![0.0, 7.0]) - 0.1_f64.sqrt()).abs() < 1e-14);
    }
}
