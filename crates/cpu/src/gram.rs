//! Sums of products between two sets of columns, three by three so that each load serves three.

use fearless_simd::prelude::*;

use crate::buffer::Buffer;
use crate::level::{Isa, vectorized};
use crate::real::{Real, Vector};
use crate::tape::{CHUNK, Lanes};

const SIDE: usize = 3;

/// A vector of partial sums for each pair of a row's column and a column's column.
#[derive(Default)]
pub(crate) struct Gram<T> {
    sums: Buffer<T>,
    columns: usize,
    triangle: bool,
    fresh: bool,
}

impl<T: Real> Gram<T> {
    /// Starts again. With `triangle`, only pairs on or below the diagonal are wanted.
    pub fn reset<S: Isa>(&mut self, rows: usize, columns: usize, triangle: bool) {
        (self.columns, self.triangle, self.fresh) = (columns.next_multiple_of(SIDE), triangle, true);
        self.sums.fit(rows.next_multiple_of(SIDE) * self.columns * Vector::<S, T>::LEN);
    }

    /// Adds one chunk of rows.
    #[inline(never)]
    pub fn add<S: Isa>(&mut self, simd: S, rows: &[&Lanes<T>], columns: &[&Lanes<T>]) {
        let width = Vector::<S, T>::LEN;
        let fresh = std::mem::take(&mut self.fresh);
        let (stored, stride, triangle) = (&mut self.sums[..], self.columns, self.triangle);
        vectorized!(simd, move {
            for top in (0..rows.len()).step_by(SIDE) {
                let a = three(rows, top);
                for left in (0..if triangle { top + 1 } else { columns.len() }).step_by(SIDE) {
                    let b = three(columns, left);
                    let mut sums = [[Vector::<S, T>::splat(simd, T::default()); SIDE]; SIDE];
                    for at in 0..CHUNK / width {
                        let at = at * width..(at + 1) * width;
                        for (sums, a) in sums.iter_mut().zip(a) {
                            let a = Vector::<S, T>::from_slice(simd, &a[at.clone()]);
                            for (sum, b) in sums.iter_mut().zip(b) {
                                *sum = a.mul_add(Vector::<S, T>::from_slice(simd, &b[at.clone()]), *sum);
                            }
                        }
                    }
                    for (row, sums) in sums.into_iter().enumerate() {
                        let stored =
                            &mut stored[((top + row) * stride + left) * width..][..SIDE * width];
                        for (sum, stored) in sums.into_iter().zip(stored.chunks_exact_mut(width)) {
                            (if fresh { sum } else { sum + Vector::<S, T>::from_slice(simd, stored) })
                                .store_slice(stored);
                        }
                    }
                }
            }
        })
    }

    /// The sum for one pair.
    #[inline(always)]
    pub fn sum<S: Isa>(&self, simd: S, row: usize, column: usize) -> f64 {
        let width = Vector::<S, T>::LEN;
        Vector::<S, T>::from_slice(simd, &self.sums[(row * self.columns + column) * width..][..width])
            .reduce_sum()
            .wide()
    }
}

/// Three columns from `first` on, repeating the last one if there are too few.
#[inline(always)]
fn three<'a, T>(columns: &[&'a Lanes<T>], first: usize) -> [&'a Lanes<T>; SIDE] {
    let last = columns.len() - 1;
    [columns[first], columns[last.min(first + 1)], columns[last.min(first + 2)]]
}
