//! Rows in the form that kernels read, and the launches that run a batch of programs over them.
//!
//! A table is cut into segments of whole chunks. Those that fit stay on the device, and the rest are
//! streamed. However a batch is cut into launches, each program sees its chunks in order.

use std::ops::Range;
use std::sync::Arc;

use evolute_core::{BackendError, Program};
use rayon::prelude::*;

use crate::device::{Device, Launch, Segment, results_per_program};
use crate::driver::Driver;
use crate::encode::{Code, Output};
use crate::layout::{CHUNK_ROWS, Layout};
use crate::real::Real;

/// The most programs in a launch: several waves of groups on the largest card. Each such share of a
/// batch is a task, so some threads encode and add while another has the device.
const SHARE: usize = 8192;

/// CUDA allows 65,535 groups along y.
const MAX_SEGMENT_CHUNKS: usize = 1 << 15;

pub(crate) struct Table<D: Driver, T> {
    device: Arc<Device<D>>,
    layout: Layout,
    rows: usize,
    columns: usize,
    /// Each with the rows that it holds, padding included.
    segments: Vec<(Range<usize>, Segment<D, T>)>,
}

impl<D: Driver, T: Real> Table<D, T> {
    /// `value(column, row)` is also asked for the rows of padding, from `rows` up.
    pub fn new(
        device: &Arc<Device<D>>,
        rows: usize,
        columns: usize,
        value: impl Fn(usize, usize) -> f64 + Sync,
    ) -> Self {
        let layout = Layout::new(device.for_gpu, T::PRECISION, rows);
        let strip_rows = layout.strip_rows();
        let chunks = device.limits.segment / (CHUNK_ROWS * columns.max(1) * size_of::<T>());
        let segment = |rows: Range<usize>| {
            let mut values = vec![T::zeroed(); rows.len() * columns];
            values.par_chunks_mut(strip_rows).with_min_len(256).enumerate().for_each(|(index, run)| {
                let (first_row, column) = (rows.start + index / columns * strip_rows, index % columns);
                for (place, row) in run.iter_mut().zip(first_row..) {
                    *place = T::round(value(column, row));
                }
            });
            (rows, device.place(values))
        };
        let (padded, step) = (layout.padded(rows), chunks.clamp(1, MAX_SEGMENT_CHUNKS) * CHUNK_ROWS);
        let segments =
            (0..padded).step_by(step).map(|start| segment(start..padded.min(start + step))).collect();
        Self { device: Arc::clone(device), layout, rows, columns, segments }
    }

    /// Runs every program over every row. `totals` has the same number of items for each program, and
    /// `take(its totals, first row, results)` gets each launch's results for it, in the order of the rows.
    pub fn run<A: Send>(
        &self,
        programs: &[Program],
        output: Output,
        unit: f32,
        totals: &mut [A],
        take: impl Fn(&mut [A], usize, &[T]) + Sync,
    ) -> Result<(), BackendError> {
        if totals.is_empty() {
            return Ok(());
        }
        let width = totals.len() / programs.len();
        let share = programs.len().div_ceil(programs.len().div_ceil(SHARE));
        programs.par_chunks(share).zip(totals.par_chunks_mut(share * width)).try_for_each(
            |(programs, totals)| {
                let mut done = 0;
                while done < programs.len() {
                    let code = self.encode(&programs[done..], output);
                    self.sweep(&code, output, unit, |first_row, results| {
                        let results = results.chunks(results.len() / code.programs);
                        for (totals, results) in totals[done * width..].chunks_mut(width).zip(results) {
                            take(totals, first_row, results);
                        }
                    })?;
                    done += code.programs;
                }
                Ok(())
            },
        )
    }

    /// Encodes as many of `programs` as one launch can run over one chunk.
    fn encode(&self, programs: &[Program], output: Output) -> Code {
        let most = (self.device.limits.results / self.chunk_result_bytes(output)).clamp(1, programs.len());
        let max_cost = self.device.pace(T::PRECISION).allowance() / self.chunk_rows() as u64;
        Code::encode(&programs[..most], T::PRECISION, self.device.limits.code, max_cost)
    }

    /// Runs `code` over the whole table, in launches as large as time and memory allow.
    fn sweep(
        &self,
        code: &Code,
        output: Output,
        unit: f32,
        mut take: impl FnMut(usize, &[T]),
    ) -> Result<(), BackendError> {
        let (layout, columns, threads) = (self.layout, self.columns, self.layout.threads(self.rows));
        let by_memory = self.device.limits.results / (code.programs * self.chunk_result_bytes(output));
        let mut results = Vec::new();
        for (held, segment) in &self.segments {
            let mut first_row = 0;
            while first_row < held.len() {
                let by_time = self.device.pace(T::PRECISION).allowance() / (code.cost() * CHUNK_ROWS as u64);
                let chunks = by_time.min(by_memory as u64).max(1) as usize;
                let rows = (held.len() - first_row).min(chunks.saturating_mul(CHUNK_ROWS));
                let launch =
                    Launch { code, layout, threads, segment, columns, first_row, rows, output, unit };
                self.device.run(&launch, &mut results)?;
                take(held.start + first_row, &results);
                first_row += rows;
            }
        }
        Ok(())
    }

    fn chunk_rows(&self) -> usize {
        self.layout.padded(self.rows).min(CHUNK_ROWS)
    }

    fn chunk_result_bytes(&self, output: Output) -> usize {
        results_per_program(output, self.chunk_rows()) * size_of::<T>()
    }
}
