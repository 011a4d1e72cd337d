//! Runs batches of programs over tiled data, summing the loss in the same pass.
//!
//! A block of rows stays in cache while a group of programs runs over it. Sums are kept in vectors
//! within a block and in float64 between blocks, whose bounds and order are fixed.

use evolute_core::{BackendError, Data, Loss, Moments, Program, Scaling, Scorer, TargetSummary};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::buffer::{Buffer, pack, pack_weights};
use crate::interpreter::{Accumulator, Routine, VECTORS, load, scratch, store, tile_rows, unrolled};
use crate::level::{Isa, vectorized};
use crate::log_loss;
use crate::real::{Real, Vector};
use crate::shared::SharedFunctions;

const BLOCK_TILES: usize = 64;
/// Blocks in one task, so that a few programs on many rows still use every core.
const TASK_BLOCKS: usize = 32;
/// The fewest and the most programs in one task. The more there are, the more functions they share.
const GROUP: [usize; 2] = [32, 512];

/// After the inputs, each tile has three more columns.
const SCALED_TARGET: usize = 0;
const CENTRED_TARGET: usize = 1;
const WEIGHT: usize = 2;

pub(crate) struct Tiles<S, T> {
    simd: S,
    values: Buffer<T>,
    columns: usize,
    /// Tiles before this one are full and unweighted, and skip the weights.
    first_weighted: usize,
    target: TargetSummary,
    loss: Loss,
}

impl<S: Isa, T: Real> Tiles<S, T> {
    pub fn new(simd: S, data: Data<'_>) -> Self {
        let (height, columns, rows) = (tile_rows::<S, T>(), data.columns.len(), data.target.len());
        let target = TargetSummary::of(data);
        let stride = (columns + 3) * height;
        let mut values = Buffer::zeros(rows.div_ceil(height) * stride);
        values.par_chunks_mut(stride).enumerate().with_min_len(BLOCK_TILES).for_each(|(index, tile)| {
            let first = index * height;
            for (column, lanes) in tile.chunks_mut(height).enumerate() {
                match column.checked_sub(columns) {
                    None => pack(lanes, &data.columns[column][first..], |x| x),
                    Some(SCALED_TARGET) => pack(lanes, &data.target[first..], |y| y * target.unit),
                    Some(CENTRED_TARGET) => pack(lanes, &data.target[first..], |y| target.centred(y)),
                    Some(_) => pack_weights(lanes, data, first, |weight| target.weight(weight)),
                }
            }
        });
        let first_weighted = if data.weights.is_some() { 0 } else { rows / height };
        Self { simd, values, columns, first_weighted, target, loss: data.loss.clone() }
    }

    fn stride(&self) -> usize {
        (self.columns + 3) * tile_rows::<S, T>()
    }

    #[inline(always)]
    fn extra(&self, tile: &[T], column: usize) -> Accumulator<S, T> {
        load(self.simd, tile, ((self.columns + column) * tile_rows::<S, T>()) as u32)
    }

    /// Each program's [`Moments`] if `SCALING`. Otherwise `squares` alone, which is the sum of the losses.
    fn sums<const SCALING: bool>(&self, programs: &[Program]) -> Vec<Moments> {
        assert!(
            programs.iter().all(|program| program.columns() <= self.columns),
            "a program reads past the last column"
        );
        let blocks = self.values.len().div_ceil(self.stride() * BLOCK_TILES);
        let group = |programs: &[Program]| {
            let charged: Vec<Program>;
            let programs = match &self.loss {
                Loss::Given(loss) if !SCALING => {
                    charged = programs.iter().map(|program| program.under(loss, self.columns)).collect();
                    &charged
                }
                _ => programs,
            };
            let is_plain = SCALING || self.loss == Loss::Squared;
            let shared = if is_plain { SharedFunctions::of(programs) } else { SharedFunctions::default() };
            let routines: Vec<_> =
                programs.iter().map(|program| Routine::sharing::<S>(program, &shared)).collect();
            let task = |task: usize| {
                let mut scratch = scratch::<S, T>(programs);
                let mut sums = vec![Moments::default(); programs.len()];
                for (program, sums) in programs.iter().zip(&mut sums).filter(|_| SCALING) {
                    sums.shift = self.shift(&Routine::new::<S>(program), &mut scratch);
                }
                let mut functions = Buffer::default();
                for block in task * TASK_BLOCKS..blocks.min((task + 1) * TASK_BLOCKS) {
                    shared.compute(self.simd, self.tiles(block), &mut functions);
                    let functions = (&functions[..], shared.stride::<S, T>());
                    // One value that is not finite settles a program's loss.
                    for (routine, sums) in
                        routines.iter().zip(&mut sums).filter(|(_, sums)| sums.squares.is_finite())
                    {
                        if is_plain {
                            add(
                                sums,
                                self.block::<SCALING>(routine, block, functions, sums.shift, &mut scratch),
                            );
                        } else {
                            sums.squares += self.other_loss(routine, block, &mut scratch);
                        }
                    }
                }
                sums
            };
            let tasks: Vec<_> = (0..blocks.div_ceil(TASK_BLOCKS)).into_par_iter().map(task).collect();
            let total = tasks.into_iter().reduce(|mut total, task| {
                total.iter_mut().zip(task).for_each(|(total, more)| add(total, more));
                total
            });
            total.expect("the data has a row")
        };
        let size = (programs.len() / (8 * rayon::current_num_threads())).clamp(GROUP[0], GROUP[1]);
        programs.par_chunks(size).with_max_len(1).flat_map_iter(group).collect()
    }

    /// The weighted mean prediction on the first tile.
    #[inline(never)]
    fn shift(&self, routine: &Routine<'_, T>, scratch: &mut [T]) -> f64 {
        let tile = &self.values[..self.stride()];
        let height = tile_rows::<S, T>();
        run_to_scratch(self.simd, routine, tile, scratch);
        let weights = &tile[(self.columns + WEIGHT) * height..];
        vectorized!(self.simd, {
            let (values, weights) = (load(self.simd, scratch, 0), load(self.simd, weights, 0));
            let (mut sum, mut total) = (values[0] * weights[0], weights[0]);
            for index in 1..VECTORS {
                sum = values[index].mul_add(weights[index], sum);
                total += weights[index];
            }
            let total = total.reduce_sum().wide();
            if total > 0.0 { T::of(sum.reduce_sum().wide() * self.target.unit / total).wide() } else { 0.0 }
        })
    }

    /// The weighted sum over one block of the log loss, or of a given loss that is part of `routine`.
    fn other_loss(&self, routine: &Routine<'_, T>, block: usize, scratch: &mut [T]) -> f64 {
        let (simd, height) = (self.simd, tile_rows::<S, T>());
        let (mut odds, mut losses) = (Buffer::<T>::zeros(height), Buffer::<T>::zeros(height));
        let tile_loss = |tile: &[T]| {
            run_to_scratch(simd, routine, tile, scratch);
            let targets = &tile[(self.columns + SCALED_TARGET) * height..];
            let losses = if matches!(self.loss, Loss::Logistic) {
                log_loss::losses(simd, scratch, targets, &mut odds[..height], &mut losses[..height]);
                &losses[..]
            } else {
                &scratch[..]
            };
            vectorized!(simd, {
                let (losses, weights) = (load::<S, T>(simd, losses, 0), self.extra(tile, WEIGHT));
                let mut sum = Vector::<S, T>::splat(simd, T::default());
                unrolled!(at => sum = losses[at].mul_add(weights[at], sum));
                sum.reduce_sum().wide()
            })
        };
        self.tiles(block).map(tile_loss).sum()
    }

    #[inline(always)]
    fn tiles(&self, block: usize) -> impl ExactSizeIterator<Item = &[T]> {
        self.values[block * BLOCK_TILES * self.stride()..].chunks_exact(self.stride()).take(BLOCK_TILES)
    }

    #[inline(never)]
    fn block<const SCALING: bool>(
        &self,
        routine: &Routine<'_, T>,
        block: usize,
        (functions, stride): (&[T], usize),
        shift: f64,
        scratch: &mut [T],
    ) -> Moments {
        let (simd, tiles) = (self.simd, self.tiles(block));
        vectorized!(simd, {
            let unit = Vector::<S, T>::splat(simd, T::of(self.target.unit));
            let [mut sum, mut squares, mut products] = [Vector::<S, T>::splat(simd, T::default()); 3];
            for (index, tile) in tiles.enumerate() {
                let values = routine.run_beside(simd, tile, &functions[index * stride..], scratch);
                let target = self.extra(tile, if SCALING { CENTRED_TARGET } else { SCALED_TARGET });
                let shift = Vector::<S, T>::splat(simd, T::of(shift));
                let deviations =
                    unrolled!(at => values[at].mul_sub(unit, if SCALING { shift } else { target[at] }));
                let mut weighted = deviations;
                if block * BLOCK_TILES + index >= self.first_weighted {
                    let weights = self.extra(tile, WEIGHT);
                    weighted = unrolled!(at => deviations[at] * weights[at]);
                }
                // Each tile's own sums first, which keeps the chains of additions short.
                let zero = Vector::<S, T>::splat(simd, T::default());
                let [mut more_sum, mut more_squares, mut more_products] = [zero, zero, zero];
                unrolled!(at => {
                    more_squares = weighted[at].mul_add(deviations[at], more_squares);
                    more_sum += weighted[at];
                    more_products = weighted[at].mul_add(target[at], more_products);
                });
                squares += more_squares;
                if SCALING {
                    sum += more_sum;
                    products += more_products;
                }
            }
            Moments {
                shift,
                sum: sum.reduce_sum().wide(),
                squares: squares.reduce_sum().wide(),
                products: products.reduce_sum().wide(),
            }
        })
    }
}

fn add(total: &mut Moments, more: Moments) {
    total.sum += more.sum;
    total.squares += more.squares;
    total.products += more.products;
}

impl<S: Isa, T: Real> Scorer for Tiles<S, T> {
    fn losses(&self, programs: &[Program]) -> Result<Vec<f64>, BackendError> {
        Ok(self.sums::<false>(programs).into_iter().map(|sums| self.target.loss(sums.squares)).collect())
    }

    fn scalings(&self, programs: &[Program]) -> Result<Vec<Scaling>, BackendError> {
        Ok(self
            .sums::<true>(programs)
            .into_iter()
            .map(|sums| self.target.scaling(sums, T::PRECISION))
            .collect())
    }
}

/// Leaves the program's values at the start of `scratch`.
#[inline(never)]
fn run_to_scratch<S: Isa, T: Real>(simd: S, routine: &Routine<'_, T>, tile: &[T], scratch: &mut [T]) {
    vectorized!(simd, store::<S, T>(routine.run(simd, tile, scratch), scratch, 0))
}

/// Every value of every program. Only the columns that a program reads are copied, a tile at a time.
pub(crate) fn evaluate<S: Isa, T: Real>(
    simd: S,
    programs: &[Program],
    columns: &[&[f64]],
    rows: usize,
) -> Vec<f64> {
    let height = tile_rows::<S, T>();
    let task_rows = 4 * BLOCK_TILES * height;
    let mut values = vec![0.0; programs.len() * rows];
    values.par_chunks_mut(rows.max(1)).zip(programs).for_each(|(values, program)| {
        let routine = Routine::new::<S>(program);
        let read = program.columns_read();
        values.par_chunks_mut(task_rows).enumerate().for_each(|(task, values)| {
            let mut scratch = scratch::<S, T>(std::slice::from_ref(program));
            let mut tile = Buffer::<T>::zeros(program.columns() * height);
            for (values, first) in values.chunks_mut(height).zip((task * task_rows..).step_by(height)) {
                for &column in &read {
                    pack(&mut tile[column * height..][..height], &columns[column][first..], |x| x);
                }
                run_to_scratch(simd, &routine, &tile, &mut scratch);
                values.iter_mut().zip(scratch.iter()).for_each(|(value, computed)| *value = computed.wide());
            }
        });
    });
    values
}
