//! Rows of numbers in the caller's memory.

use std::ops::Range;

use evolute_core::Floats;
use rayon::prelude::*;

use crate::{Error, Metric, Side};

/// One task checks this many numbers.
const TASK: usize = 1 << 16;

/// `Points` holds borrowed rows of equal length, one after another.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a> {
    pub(crate) values: Floats<'a>,
    rows: usize,
    dimensions: usize,
    /// This is the number that errors give the first row.
    first: usize,
}

/// Evaluates the body with the slice of either type.
macro_rules! either {
    ($floats:expr, |$values:ident| $body:expr) => {
        match $floats {
            evolute_core::Floats::F32($values) => $body,
            evolute_core::Floats::F64($values) => $body,
        }
    };
}
pub(crate) use either;

impl<'a> Points<'a> {
    /// Reads `values` as rows of `dimensions` numbers.
    pub fn new(values: Floats<'a>, dimensions: usize) -> Result<Self, Error> {
        let count = either!(values, |values| values.len());
        if dimensions == 0 || !count.is_multiple_of(dimensions) {
            return Err(Error::Shape { values: count, dimensions });
        }
        Ok(Self { values, rows: count / dimensions, dimensions, first: 0 })
    }

    /// Returns the number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns the length of each row.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Returns some of the rows. Errors still name them by their place in the whole.
    pub fn part(&self, rows: Range<usize>) -> Self {
        Self { values: self.span(rows.clone()), rows: rows.len(), first: self.first + rows.start, ..*self }
    }

    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> Floats<'a> {
        self.span(row..row + 1)
    }

    #[inline(always)]
    fn span(&self, rows: Range<usize>) -> Floats<'a> {
        let span = rows.start * self.dimensions..rows.end * self.dimensions;
        match self.values {
            Floats::F32(values) => Floats::F32(&values[span]),
            Floats::F64(values) => Floats::F64(&values[span]),
        }
    }

    /// Returns a copy of one row in float64.
    pub(crate) fn widened(&self, row: usize) -> Vec<f64> {
        either!(self.row(row), |values| values.iter().map(|&x| wide(x)).collect())
    }

    /// Refuses the first row that has no distance.
    pub(crate) fn check(&self, metric: Metric, side: Side) -> Result<(), Error> {
        let fault = |row: usize| {
            either!(self.row(row), |values| {
                let row = self.first + row;
                // A fold is vectorised, and a search is not.
                if !values.iter().fold(true, |finite, x| finite & x.is_finite()) {
                    let column = values.iter().position(|x| !x.is_finite())?;
                    return Some(Error::NotFinite { side, row, column });
                }
                if metric == Metric::Cosine && values.iter().all(|&x| x == 0.0) {
                    return Some(Error::ZeroVector { side, row });
                }
                None
            })
        };
        let task = TASK.div_ceil(self.dimensions);
        let starts = (0..self.rows).into_par_iter().step_by(task);
        starts
            .find_map_first(|start| (start..self.rows.min(start + task)).find_map(fault))
            .map_or(Ok(()), Err)
    }
}

/// Converts a number of either type to float64.
#[inline(always)]
pub(crate) fn wide(value: impl Into<f64>) -> f64 {
    value.into()
}
