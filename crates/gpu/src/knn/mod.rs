//! The filter of a search for neighbours, which leaves each query a shortlist for the host to refine.
//!
//! Points are filtered in rounds, each up to three times as long as all before it. A round has two launches:
//!
//! 1. The filter kernel, `kernels/sieve.h`, lists the points that are within each query's limit.
//! 2. The selection kernel, `kernels/selection.h`, tightens that limit from the list, and drops what is past
//!    it.
//!
//! The points are shuffled, so a round adds about `3k` to a list however long it is, and no distance of any
//! other point is stored. A true neighbour is never dropped.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::conformance::Effort;
use evolute_core::{BackendError, Precision};
use evolute_neighbours::{Bounds, Filter, Metric, NormalizedRows, Shortlist, check_neighbours};
use rayon::prelude::*;

use crate::Options;
use crate::drivers::fault_injection::FaultInjector;
use crate::drivers::{DeviceError, Driver, Grid};
use crate::runtime::device::{Device, Workload};
use crate::runtime::layout::MOST_CHUNKS;
use crate::runtime::memory::{BufferRole, Limits, Segment};
use crate::runtime::source::{define, tiled};
use crate::runtime::variant::Variant;

/// A group compares this many queries with this many points.
const TILE: usize = 128;
/// This many dimensions are in local memory at once. Rows are padded to a multiple.
const STRIDE: usize = 8;
const THREADS: usize = 256;
/// Small groups spread the queries over a card, since each has one thread.
const SELECTION_THREADS: usize = 32;
/// The points that have been filtered grow by up to this factor in a round.
const GROWTH: usize = 4;
/// This is the room in a list for chance and for ties, beyond `6k`.
const SPARE: usize = 384;
/// With more neighbours one thread selects too slowly, and measuring them is most of the work anyway.
const MOST_NEIGHBOURS: usize = 2048;

pub(crate) fn open<D: Driver>(
    device: Arc<Device<FaultInjector<D>>>,
    options: Options,
) -> Result<Box<dyn evolute_neighbours::Accelerator>, BackendError> {
    let gpu = GpuNeighbours { device };
    if !options.without_self_test {
        gpu.device.self_test(|| check_neighbours(&gpu, Effort::SelfTest))?;
    }
    Ok(Box::new(gpu))
}

/// Returns the source of the filter kernel, for Manhattan distances or for products.
pub(crate) fn filter_source(manhattan: bool) -> String {
    let numbers = define(&[("TILE", TILE), ("STRIDE", STRIDE), ("MANHATTAN", manhattan.into())]);
    tiled(THREADS, &numbers, include_str!("kernels/sieve.h"))
}

/// Returns the source of the selection kernel.
pub(crate) fn selection_source() -> String {
    let numbers = define(&[("MINUS_INFINITY_BITS", format!("{}u", f32::NEG_INFINITY.to_bits()))]);
    tiled(SELECTION_THREADS, &numbers, include_str!("kernels/selection.h"))
}

struct GpuNeighbours<D: Driver> {
    device: Arc<Device<D>>,
}

impl<D: Driver> evolute_neighbours::Accelerator for GpuNeighbours<D> {
    fn name(&self) -> String {
        self.device.info.to_string()
    }

    fn load(&self, points: NormalizedRows<'_>) -> Result<Box<dyn Filter>, BackendError> {
        let device = Arc::clone(&self.device);
        let depth = points.dimensions().next_multiple_of(STRIDE);
        // The kernel counts the points, and the numbers of a tile, in 32 bits.
        if points.rows().max(depth * TILE) > i32::MAX as usize {
            return Err(BackendError::Unavailable(format!(
                "{} points of {} dimensions are too many for {}; use the device `cpu`",
                points.rows(),
                points.dimensions(),
                device.info
            )));
        }
        let limits = device.limits();
        let tile_size = (depth + 2) * TILE;
        let tiles = points.rows().div_ceil(TILE);
        let most = (limits.segment / (tile_size * size_of::<f32>())).max(1);
        let segment = |first: usize| {
            let tiles = first..tiles.min(first + most);
            let mut bytes = vec![0; tiles.len() * tile_size * size_of::<f32>()];
            bytes.par_chunks_mut(tile_size * size_of::<f32>()).zip(tiles.clone()).for_each(
                |(bytes, tile)| {
                    let mut numbers = vec![0.0; tile_size];
                    // No limit lets a key of NaN pass.
                    numbers[depth * TILE..].fill(f32::NAN);
                    for (lane, bounds) in
                        transpose(points, tile * TILE..points.rows(), 1.0, &mut numbers).iter().enumerate()
                    {
                        numbers[depth * TILE + lane] = bounds.offset;
                        numbers[(depth + 1) * TILE + lane] = bounds.slack;
                    }
                    bytes.copy_from_slice(cast_slice(&numbers));
                },
            );
            (tiles, device.place(bytes, limits))
        };
        let segments = (0..tiles).step_by(most).map(segment).collect();
        Ok(Box::new(GpuFilter { device, depth, segments }))
    }
}

/// Writes the first of `rows` to `tile`, as many as it has lanes, times `factor`. Gives their bounds.
fn transpose(
    normalized: NormalizedRows<'_>,
    rows: Range<usize>,
    factor: f32,
    tile: &mut [f32],
) -> Vec<Bounds> {
    let mut numbers = vec![0.0; normalized.dimensions()];
    let put = |(lane, row): (usize, usize)| {
        let bounds = normalized.write(row, &mut numbers);
        tile.chunks_exact_mut(TILE).zip(&numbers).for_each(|(line, number)| line[lane] = factor * number);
        bounds
    };
    rows.take(TILE).enumerate().map(put).collect()
}

struct GpuFilter<D: Driver> {
    device: Arc<Device<D>>,
    /// These are the dimensions, with their padding.
    depth: usize,
    /// Each segment comes with the tiles that it holds.
    segments: Vec<(Range<usize>, Arc<Segment<D>>)>,
}

/// `QueryBatch` holds queries as the kernels take them.
struct QueryBatch {
    count: usize,
    manhattan: bool,
    tiles: Vec<f32>,
    /// This holds a count for each lane of the tiles, then a limit for each, and then a slack for each.
    state: Vec<f32>,
}

impl QueryBatch {
    fn new(queries: NormalizedRows<'_>, rows: Range<usize>, depth: usize) -> Self {
        let (count, lanes) = (rows.len(), rows.len().next_multiple_of(TILE));
        let manhattan = queries.metric() == Metric::Manhattan;
        let (mut tiles, mut state) = (vec![0.0; lanes * depth], vec![0.0; 3 * lanes]);
        state[lanes..][..count].fill(f32::INFINITY);
        state[lanes + count..2 * lanes].fill(f32::NEG_INFINITY);
        let outputs = tiles.par_chunks_mut(depth * TILE).zip(state[2 * lanes..].par_chunks_mut(TILE));
        outputs.enumerate().for_each(|(index, (tile, slacks))| {
            let factor = if manhattan { 1.0 } else { -2.0 };
            let bounds = transpose(queries, rows.start + index * TILE..rows.end, factor, tile);
            slacks.iter_mut().zip(bounds).for_each(|(slack, bounds)| *slack = bounds.slack);
        });
        Self { count, manhattan, tiles, state }
    }
}

impl<D: Driver> Filter for GpuFilter<D> {
    fn shortlists(&self, queries: NormalizedRows<'_>, k: usize) -> Result<Vec<Shortlist>, BackendError> {
        assert_eq!(queries.dimensions().next_multiple_of(STRIDE), self.depth);
        if k > MOST_NEIGHBOURS {
            return Ok(vec![None; queries.rows()]);
        }
        let capacity = 6 * k + SPARE;
        let mut lists = Vec::with_capacity(queries.rows());
        while lists.len() < queries.rows() {
            let first = lists.len();
            let (counts, places) = self.device.within_memory(|limits| {
                let most = limits.segment / ((3 * capacity).max(self.depth) * size_of::<f32>());
                let batch =
                    QueryBatch::new(queries, first..queries.rows().min(first + most.max(1)), self.depth);
                self.filter_batch(&batch, k, capacity, limits)
            })?;
            let list = |(query, &count): (usize, &u32)| {
                let entries = (0..count as usize).map(|entry| places[entry * counts.len() + query]);
                (count as usize <= capacity).then(|| entries.collect())
            };
            lists.par_extend(counts.par_iter().enumerate().with_min_len(1024).map(list));
        }
        Ok(lists)
    }
}

impl<D: Driver> GpuFilter<D> {
    /// Returns the length of each query's list, then the first entry of each, the second of each, and so on.
    fn filter_batch(
        &self,
        batch: &QueryBatch,
        k: usize,
        capacity: usize,
        limits: Limits,
    ) -> Result<(Vec<u32>, Vec<u32>), DeviceError> {
        let (device, driver) = (&*self.device, &self.device.driver);
        let filter = device.kernel(Variant::KnnFilter { manhattan: batch.manhattan })?;
        let selection = device.kernel(Variant::KnnSelection)?;
        let (count, lanes) = (batch.count, batch.count.next_multiple_of(TILE));
        let budget = device.launch_budget(Workload::Neighbours, Precision::F32);
        let tile_work = (lanes * self.depth * TILE) as u64;
        let tile_bytes = (self.depth + 2) * TILE * size_of::<f32>();

        let mut memory = device.memory();
        let queries = memory.fill(driver, BufferRole::Code, cast_slice(&batch.tiles))?;
        let state = memory.fill(driver, BufferRole::Fits, cast_slice(&batch.state))?;
        let places = memory.reserve(driver, BufferRole::Results, count * capacity * size_of::<u32>())?;
        let keys = memory.reserve(driver, BufferRole::Work, 2 * count * capacity * size_of::<f32>())?;
        for (tiles, segment) in &self.segments {
            let mut first = tiles.start;
            while first < tiles.end {
                let by_memory = if segment.is_resident() { MOST_CHUNKS } else { limits.segment / tile_bytes };
                let most = ((budget.most_work() / tile_work) as usize).min(by_memory).clamp(1, MOST_CHUNKS);
                let end = (GROWTH * first).max((2 * k).div_ceil(TILE)).min(first + most).min(tiles.end);
                let span = (first - tiles.start) * tile_bytes..(end - tiles.start) * tile_bytes;
                let (points, start) = memory.rows(driver, segment, span)?;

                let started = Instant::now();
                let filter_grid =
                    Grid { groups: [lanes / TILE, end - first], threads: THREADS, local_bytes: 0 };
                let filter_numbers =
                    [count, capacity, self.depth, start / tile_bytes, first * TILE].map(|n| n as u32);
                let groups = [count.div_ceil(SELECTION_THREADS), 1];
                let selection_grid = Grid { groups, threads: SELECTION_THREADS, local_bytes: 0 };
                let selection_numbers = [count, capacity, lanes, k].map(|n| n as u32);
                // SAFETY: these are the arguments of `kernels/sieve.h` and `kernels/selection.h`, in order. The
                // buffers hold a whole tile for each group, and neither goes past a list's capacity.
                #[allow(unsafe_code)]
                unsafe {
                    driver.launch(
                        &filter,
                        filter_grid,
                        &[&queries, &points, &state, &places, &keys],
                        &filter_numbers,
                    )?;
                    budget.record(tile_work * (end - first) as u64, started.elapsed());
                    driver.launch(
                        &selection,
                        selection_grid,
                        &[&state, &places, &keys],
                        &selection_numbers,
                    )?;
                }
                first = end;
            }
        }
        let mut counts = vec![0u32; count];
        driver.read(&state, cast_slice_mut(&mut counts))?;
        let longest = counts.iter().map(|&count| count as usize).filter(|&count| count <= capacity).max();
        let mut entries = vec![0; longest.unwrap_or(0).max(1) * count];
        driver.read(&places, cast_slice_mut(&mut entries))?;
        Ok((counts, entries))
    }
}
