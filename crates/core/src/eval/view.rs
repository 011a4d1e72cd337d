//! Borrowed arrays in the host's memory.

use std::ops::Range;

use rayon::prelude::*;

use crate::Precision;

/// These are numbers of either precision.
#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    /// They are float32.
    F32(&'a [f32]),
    /// They are float64.
    F64(&'a [f64]),
}

/// This is room for numbers of either precision.
#[derive(Debug)]
pub enum FloatsMut<'a> {
    /// It holds float32.
    F32(&'a mut [f32]),
    /// It holds float64.
    F64(&'a mut [f64]),
}

impl FloatsMut<'_> {
    /// Returns a part of it.
    pub fn rows(&mut self, rows: Range<usize>) -> FloatsMut<'_> {
        match self {
            FloatsMut::F32(values) => FloatsMut::F32(&mut values[rows]),
            FloatsMut::F64(values) => FloatsMut::F64(&mut values[rows]),
        }
    }
}

/// A view is an array whose row `i` is `values[i * stride]`, such as a column of a matrix stored by rows.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// This is the memory from the first row on.
    pub values: Floats<'a>,
    /// The stride is at least 1.
    pub stride: usize,
}

impl View<'_> {
    /// Returns the value on one row.
    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        match self.values {
            Floats::F32(values) => values[row * self.stride].into(),
            Floats::F64(values) => values[row * self.stride],
        }
    }

    /// Lends `rows` to `borrower`, side by side and in `precision`. They are copied only if they must be.
    pub fn packed<R>(
        &self,
        rows: Range<usize>,
        precision: Precision,
        borrower: impl FnOnce(Floats<'_>) -> R,
    ) -> R {
        let each = rows.clone().into_par_iter().with_min_len(1 << 14).map(|row| self.get(row));
        match (self.values, self.stride, precision) {
            (Floats::F32(values), 1, Precision::F32) => borrower(Floats::F32(&values[rows])),
            (Floats::F64(values), 1, Precision::F64) => borrower(Floats::F64(&values[rows])),
            (.., Precision::F32) => borrower(Floats::F32(&each.map(|x| x as f32).collect::<Vec<_>>())),
            (.., Precision::F64) => borrower(Floats::F64(&each.collect::<Vec<_>>())),
        }
    }
}
