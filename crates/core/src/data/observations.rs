//! All the rows of a job, read where the table holds them.
//!
//! Leaving out rows copies nothing, and an indicator is only a test on its column of labels. So a job needs
//! little more memory than its table. What runs on a backend is copied out as [`Data`], a part at a time.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use crate::{Data, Interval, Loss};

/// A feature reads the values of one input in place.
#[derive(Clone, Copy, Debug)]
pub struct Feature<'a> {
    cells: &'a [f64],
    /// Only these cells count, if any are left out.
    rows: Option<&'a [usize]>,
    /// An indicator tests for the label with this code.
    code: Option<f64>,
}

/// These are the first rows on which a feature is least, greatest and nearest to zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extremes {
    /// This is the row of its least value.
    pub least: usize,
    /// This is the row of its greatest value.
    pub greatest: usize,
    /// This is the row of its least magnitude.
    pub nearest_zero: usize,
}

impl<'a> Feature<'a> {
    /// Reads the `cells` of a column on these `rows`, or on all.
    pub fn new(cells: &'a [f64], rows: Option<&'a [usize]>) -> Self {
        Self { cells, rows, code: None }
    }

    /// Returns the feature that is 1 where this one is `code`, NaN where it is NaN, and else 0.
    pub fn indicating(self, code: f64) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.rows.map_or(self.cells.len(), <[usize]>::len)
    }

    /// Returns its value on one row.
    #[inline]
    pub fn at(&self, row: usize) -> f64 {
        let cell = self.cells[self.rows.map_or(row, |rows| rows[row])];
        match self.code {
            Some(code) if !cell.is_nan() => f64::from(cell == code),
            _ => cell,
        }
    }

    /// Returns its value on each row.
    pub fn values(self) -> impl ExactSizeIterator<Item = f64> + Clone + 'a {
        (0..self.rows()).map(move |row| self.at(row))
    }

    /// Returns its values on a run of rows, which are copied only if the table does not hold them so.
    pub fn part(&self, rows: Range<usize>) -> Cow<'a, [f64]> {
        match (self.rows, self.code) {
            (None, None) => self.cells[rows].into(),
            _ => rows.map(|row| self.at(row)).collect(),
        }
    }

    /// Returns its values on these rows.
    pub fn gather(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.at(row)).collect()
    }

    /// Finds where its extremes are. It must have a row, and no NaN.
    pub fn extremes(&self) -> Extremes {
        if self.code.is_some() {
            let first = |wanted: f64| self.values().position(|value| value == wanted).unwrap_or(0);
            return Extremes { least: first(0.0), greatest: first(1.0), nearest_zero: first(0.0) };
        }
        let mut found = Extremes::default();
        let mut least = f64::INFINITY;
        let mut greatest = f64::NEG_INFINITY;
        let mut nearest_zero = f64::INFINITY;
        for (row, value) in self.values().enumerate() {
            if value < least {
                found.least = row;
                least = value;
            }
            if value > greatest {
                found.greatest = row;
                greatest = value;
            }
            if value.abs() < nearest_zero {
                found.nearest_zero = row;
                nearest_zero = value.abs();
            }
        }
        found
    }

    /// Returns the interval from its least value to its greatest.
    pub fn range(&self) -> Interval {
        let Extremes { least, greatest, .. } = self.extremes();
        Interval { low: self.at(least), high: self.at(greatest) }
    }

    /// Says whether it is only ever 0 or 1.
    pub fn is_binary(&self) -> bool {
        self.code.is_some() || self.values().all(|value| value == 0.0 || value == 1.0)
    }
}

/// Returns the values of `features` on one of `rows`, and then on the next.
pub fn row_major(features: &[Feature<'_>], rows: &[usize]) -> Vec<f64> {
    /// So many rows of every feature stay in cache while they are turned.
    const BLOCK: usize = 256;
    let width = features.len().max(1);
    let mut values = vec![0.0; features.len() * rows.len()];
    values.par_chunks_mut(BLOCK * width).zip(rows.par_chunks(BLOCK)).for_each(|(values, rows)| {
        for (place, feature) in features.iter().enumerate() {
            let cells = values[place..].iter_mut().step_by(width);
            cells.zip(rows).for_each(|(cell, &row)| *cell = feature.at(row));
        }
    });
    values
}

/// Observations are like [`Data`], but read their columns through features.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a> {
    /// These are each input, and then each column of the loss.
    pub columns: &'a [Feature<'a>],
    /// These are the finite values to predict.
    pub target: &'a [f64],
    /// Each row has a positive, finite weight, if the rows do not count alike.
    pub weights: Option<&'a [f64]>,
    /// This says what a wrong prediction costs.
    pub loss: &'a Loss,
}

impl<'a> Observations<'a> {
    /// Calls `work` with the observations that `data` holds.
    pub fn of<R>(data: Data<'_>, work: impl FnOnce(Observations<'_>) -> R) -> R {
        let columns: Vec<Feature<'_>> = data.columns.iter().map(|cells| Feature::new(cells, None)).collect();
        work(Observations { columns: &columns, target: data.target, weights: data.weights, loss: data.loss })
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.target.len()
    }

    /// Returns the columns, without those that only the loss reads.
    pub fn inputs(&self) -> &'a [Feature<'a>] {
        &self.columns[..self.columns.len() - self.loss.columns()]
    }

    /// Returns the target and its weights, for what reads no column.
    pub fn without_columns(&self) -> Data<'a> {
        Data { columns: &[], target: self.target, weights: self.weights, loss: self.loss }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rng;

    #[test]
    fn a_feature_behaves_as_its_copy() {
        let rng = &mut Rng::stream(0, &[]);
        for _ in 0..200 {
            let cells: Vec<f64> = (0..1 + rng.below(600)).map(|_| rng.below(7) as f64 - 2.0).collect();
            let count = 1 + rng.below(cells.len());
            let rows = rng.sample(cells.len(), count);
            let all = Vec::from_iter(0..count);
            let numbers: Vec<f64> = rows.iter().map(|&row| cells[row]).collect();
            let ones: Vec<f64> = numbers.iter().map(|&cell| f64::from(cell == 3.0)).collect();
            let lazy = Feature::new(&cells, Some(&rows));
            for (feature, copy) in [(lazy, &numbers), (lazy.indicating(3.0), &ones)] {
                assert_eq!((&*feature.part(0..count), &feature.gather(&all)), (&copy[..], copy));
                assert_eq!(feature.extremes(), Feature::new(copy, None).extremes());
                assert_eq!(feature.range(), Interval::around(copy.iter().copied()));
            }
            let turned: Vec<f64> = numbers.iter().zip(&ones).flat_map(|(a, b)| [*a, *b]).collect();
            assert_eq!(row_major(&[lazy, lazy.indicating(3.0)], &all), turned);
        }
    }
}
