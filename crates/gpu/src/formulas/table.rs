//! Rows in the form that kernels read: `[strip][column][row]`.
//!
//! A table is cut into segments of whole chunks. Those that fit stay on the device, and the rest are
//! streamed.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use crate::drivers::{DeviceError, Driver};
use crate::runtime::device::Device;
use crate::runtime::layout::{CHUNK_ROWS, Layout, MOST_CHUNKS};
use crate::runtime::memory::{Limits, Memory, Segment};
use crate::runtime::real::Real;

pub(crate) struct Table<D: Driver, T> {
    pub device: Arc<Device<D>>,
    pub layout: Layout,
    pub rows: usize,
    pub columns: usize,
    segment_rows: usize,
    segments: Vec<Arc<Segment<D>>>,
    real: PhantomData<T>,
}

/// `Window` is some rows of a table, on the device.
pub(crate) struct Window<D: Driver> {
    pub buffer: Arc<D::Buffer>,
    /// This says where the rows start in the buffer.
    pub first_strip: usize,
    pub rows: Range<usize>,
}

impl<D: Driver, T: Real> Table<D, T> {
    /// `value(column, row)` is also asked for the rows of padding, from `rows` up.
    pub fn new(
        device: &Arc<Device<D>>,
        layout: Layout,
        rows: usize,
        columns: usize,
        value: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Self {
        let strip_rows = layout.strip_rows();
        let limits = device.limits();
        let chunks = limits.segment / (CHUNK_ROWS * columns.max(1) * size_of::<T>());
        let padded = layout.padded(rows);
        let segment_rows = chunks.clamp(1, MOST_CHUNKS) * CHUNK_ROWS;
        let segment = |start: usize| {
            let mut bytes = vec![0; segment_rows.min(padded - start) * columns * size_of::<T>()];
            let runs = bytes.par_chunks_mut(strip_rows * size_of::<T>());
            runs.with_min_len(256).enumerate().for_each(|(index, run)| {
                let (first_row, column) = (start + index / columns * strip_rows, index % columns);
                for (place, row) in run.chunks_exact_mut(size_of::<T>()).zip(first_row..) {
                    place.copy_from_slice(bytemuck::bytes_of(&T::round(value(column, row))));
                }
            });
            device.place(bytes, limits)
        };
        let segments = (0..padded).step_by(segment_rows).map(segment).collect();
        Self { device: Arc::clone(device), layout, rows, columns, segment_rows, segments, real: PhantomData }
    }

    /// Returns the rows with their padding.
    pub fn padded(&self) -> usize {
        self.layout.padded(self.rows)
    }

    /// Returns the rows from `first` on that one launch can read: as many chunks of `chunk_rows` as memory
    /// allows, but at least one and at most `most`.
    pub fn window(
        &self,
        memory: &mut Memory<D>,
        limits: Limits,
        first: usize,
        chunk_rows: usize,
        most: usize,
    ) -> Result<Window<D>, DeviceError> {
        let (segment, start) = (&self.segments[first / self.segment_rows], first % self.segment_rows);
        let row_bytes = self.columns * size_of::<T>();
        let room =
            if segment.is_resident() { most } else { limits.segment / (chunk_rows * row_bytes).max(1) };
        let wanted = most.min(room).clamp(1, MOST_CHUNKS) * chunk_rows;
        let rows = wanted.min(self.segment_rows - start).min(self.padded() - first);
        let (buffer, offset) =
            memory.rows(&self.device.driver, segment, start * row_bytes..(start + rows) * row_bytes)?;
        let first_strip = offset.checked_div(self.layout.strip_rows() * row_bytes).unwrap_or(0);
        Ok(Window { buffer, first_strip, rows: first..first + rows })
    }
}
