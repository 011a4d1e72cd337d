//! Storage that starts on a cache line, so that no vector load straddles two.

use std::ops::{Deref, DerefMut};

use crate::real::Real;

pub(crate) const CACHE_LINE: usize = 64;

#[derive(Default)]
pub(crate) struct Buffer<T> {
    storage: Vec<T>,
    start: usize,
}

impl<T: Real> Buffer<T> {
    pub fn zeros(length: usize) -> Self {
        let mut storage = vec![T::default(); length + CACHE_LINE / size_of::<T>()];
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        storage.truncate(start + length);
        Self { storage, start }
    }

    /// Makes room for `length` values. What it held may be lost.
    pub fn fit(&mut self, length: usize) {
        if self.len() < length {
            *self = Self::zeros(length + length / 2);
        }
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}

/// Fills `lanes` with `convert` of the start of `values`. Lanes past its end repeat its last
/// value, so padding is finite exactly where a real row is.
#[inline(always)]
pub(crate) fn pack<T: Real>(lanes: &mut [T], values: &[f64], convert: impl Fn(f64) -> f64) {
    let real = lanes.len().min(values.len());
    for (lane, &value) in lanes.iter_mut().zip(values) {
        *lane = T::of(convert(value));
    }
    let last = lanes[real - 1];
    lanes[real..].fill(last);
}

/// Fills `lanes` with `convert` of each row's weight from `first` on, and with 0 past the last row.
pub(crate) fn pack_weights<T: Real>(
    lanes: &mut [T],
    data: evolute_core::Data<'_>,
    first: usize,
    convert: impl Fn(f64) -> f64,
) {
    for (lane, row) in lanes.iter_mut().zip(first..data.target.len()) {
        *lane = T::of(convert(data.weights.map_or(1.0, |weights| weights[row])));
    }
}
