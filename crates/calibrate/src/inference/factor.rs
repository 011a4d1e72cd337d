//! A covariance as a square root, in memory that grows in proportion to the number of groups.
//!
//! Each value's error is a sum of independent standard normal variables, with a loading on each. Some of those
//! variables are shared by all values, and the rest by the values of one block. A root also keeps an error of
//! 1e-200, whose square float64 lacks, and loses half as many digits where the errors nearly cancel.

use evolute_core::dot;
use serde::{Deserialize, Serialize};

use crate::solve::triangle::{Triangle, norm};

/// A covariance factor says how far each value may be off, and how they move together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CovarianceFactor {
    /// There are so many shared variables, and the next field's number in each block.
    shared: usize,
    own: usize,
    /// Each value belongs to one block. A value of the border has no loadings there.
    blocks: Vec<usize>,
    /// They lie value by value, the shared ones first.
    loadings: Vec<f64>,
    /// The data say nothing of a move along some directions. Each entry is a value's place, the number of a direction,
    /// and the value's part in that. They are in the order of the places.
    open: Vec<(usize, usize, f64)>,
}

impl CovarianceFactor {
    /// Makes a factor of zeros for values in these `blocks`.
    pub(crate) fn zeros(blocks: Vec<usize>, shared: usize, own: usize) -> Self {
        Self { loadings: vec![0.0; blocks.len() * (shared + own)], blocks, shared, own, open: Vec::new() }
    }

    /// Factors a covariance that is given row by row, each as far as the diagonal, by Cholesky's method.
    pub fn of_lower_triangle(covariance: &[Vec<f64>]) -> Self {
        let count = covariance.len();
        let mut factor = Self::zeros(vec![0; count], count, 0);
        for (row, entries) in covariance.iter().enumerate() {
            for (column, entry) in entries.iter().enumerate() {
                let rest = entry - dot(&factor.of(row)[..column], factor.of(column));
                let pivot = factor.of(column)[column];
                factor.of_mut(row)[column] = match column == row {
                    true if rest > 4.0 * f64::EPSILON * entry => rest.sqrt(),
                    false if pivot > 0.0 => rest / pivot,
                    _ => 0.0,
                };
            }
        }
        factor
    }

    /// Says whether it is a finite factor for so many `values`.
    pub fn suits(&self, values: usize) -> bool {
        let size = self.shared.checked_add(self.own).and_then(|width| width.checked_mul(values));
        self.blocks.len() == values
            && Some(self.loadings.len()) == size
            && self.loadings.iter().all(|x| x.is_finite())
    }

    pub(crate) fn of(&self, place: usize) -> &[f64] {
        &self.loadings[place * (self.shared + self.own)..][..self.shared + self.own]
    }

    pub(crate) fn of_mut(&mut self, place: usize) -> &mut [f64] {
        &mut self.loadings[place * (self.shared + self.own)..][..self.shared + self.own]
    }

    /// Sets the `directions` that the data leave open, each as the changes in the values at some places.
    pub(crate) fn leave_open(&mut self, directions: &[Vec<(usize, f64)>]) {
        for (number, direction) in directions.iter().enumerate() {
            let largest = direction.iter().fold(0.0, |largest: f64, (_, change)| largest.max(change.abs()));
            let share = |change: f64| if (change / largest).is_finite() { change / largest } else { 1.0 };
            self.open.extend(direction.iter().map(|&(place, change)| (place, number, share(change))));
        }
        self.open.sort_by_key(|(place, ..)| *place);
    }

    /// Returns the entries of `open` for one value.
    fn open_at(&self, place: usize) -> &[(usize, usize, f64)] {
        let rest = &self.open[self.open.partition_point(|entry| entry.0 < place)..];
        &rest[..rest.partition_point(|entry| entry.0 == place)]
    }

    /// Says whether a value has a part in an open direction.
    pub fn is_open(&self, place: usize) -> bool {
        !self.open_at(place).is_empty()
    }

    /// Says whether a function that has this `gradient` changes along an open direction.
    fn changes_freely(&self, gradient: &[(usize, f64)]) -> bool {
        let parts = || {
            gradient.iter().flat_map(|&(place, slope)| {
                self.open_at(place).iter().map(move |&(_, number, change)| (number, slope * change))
            })
        };
        parts().any(|(direction, _)| {
            let along = || parts().filter(move |(number, _)| *number == direction).map(|(_, part)| part);
            along().sum::<f64>().abs() > 1e-4 * along().map(f64::abs).sum::<f64>()
        })
    }

    pub(crate) fn scale(&mut self, factor: f64) {
        self.loadings.iter_mut().for_each(|loading| *loading *= factor);
    }

    /// Makes it Huber's sandwich, which has itself on both sides of the square of `filling`. It has no blocks.
    pub(crate) fn sandwich(&mut self, filling: &Triangle) {
        let places = 0..self.blocks.len();
        let along = |row: usize| {
            let sum = |variable: usize| {
                places.clone().map(|place| filling.at(row, place) * self.of(place)[variable]).sum()
            };
            Vec::from_iter((0..self.shared).map(sum))
        };
        let inner: Vec<Vec<f64>> = (0..filling.count()).map(along).collect();
        self.loadings = places
            .flat_map(|place| inner.iter().map(|row| dot(self.of(place), row)).collect::<Vec<_>>())
            .collect();
        self.shared = inner.len();
    }

    /// Returns the standard error of one value.
    pub fn error(&self, place: usize) -> f64 {
        norm(self.of(place).iter().copied())
    }

    /// Returns the standard error of a function that has these slopes by the values at some places (the delta method).
    /// It is infinite if the data leave the function open.
    pub fn propagate(&self, gradient: &[(usize, f64)]) -> f64 {
        if !self.open.is_empty() && self.changes_freely(gradient) {
            return f64::INFINITY;
        }
        let sum = |variable: usize, block: Option<usize>| {
            let parts =
                gradient.iter().filter(|(place, _)| block.is_none_or(|block| self.blocks[*place] == block));
            parts.map(|&(place, slope)| slope * self.of(place)[variable]).sum::<f64>()
        };
        let mut sums: Vec<f64> = (0..self.shared).map(|variable| sum(variable, None)).collect();
        for (index, &(place, _)) in gradient.iter().enumerate() {
            let block = self.blocks[place];
            if gradient[..index].iter().all(|(earlier, _)| self.blocks[*earlier] != block) {
                sums.extend((0..self.own).map(|variable| sum(self.shared + variable, Some(block))));
            }
        }
        norm(sums.into_iter())
    }

    /// Returns the correlation of two values, which is NaN if either has no error.
    pub fn correlation(&self, a: usize, b: usize) -> f64 {
        let common = self.shared + if self.blocks[a] == self.blocks[b] { self.own } else { 0 };
        let [first, second] = [self.error(a), self.error(b)];
        let products = self.of(a)[..common].iter().zip(self.of(b)).map(|(a, b)| (a / first) * (b / second));
        if first > 0.0 && second > 0.0 { products.sum::<f64>().clamp(-1.0, 1.0) } else { f64::NAN }
    }

    /// Returns the covariance of two values.
    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        let common = self.shared + if self.blocks[a] == self.blocks[b] { self.own } else { 0 };
        dot(&self.of(a)[..common], self.of(b))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_singular_covariance_keeps_its_entries() {
        let covariance = [vec![4.0], vec![-6.0, 9.0], vec![1.0, -1.5, 2.0]];
        let factor = super::CovarianceFactor::of_lower_triangle(&covariance);
        for (row, entries) in covariance.iter().enumerate() {
            assert!(
                entries
                    .iter()
                    .enumerate()
                    .all(|(column, entry)| (factor.covariance(row, column) - entry).abs() < 1e-14)
            );
        }
        assert!(factor.propagate(&[(0, 3.0), (1, 2.0)]) < 1e-14);
    }
}
