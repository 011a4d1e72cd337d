//! Screens enumerations with a formula in each lane, so that no sum runs across a vector.

use std::ops::{Add, Range};

use evolute_core::{Enumeration, Op, Operands, Outer, Regressand, Screened};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::buffer::Buffer;
use crate::level::{Isa, vectorized};
use crate::operators;
use crate::real::Vector;

const LANES: usize = Operands::LANES;
/// The left operands in one task, which stay in the first-level cache while the right ones pass.
const TASK_LEFTS: usize = 32;
/// The values of right operands in one task.
const TASK_VALUES: usize = 1 << 16;
/// Where the basis leaves less than this share of a column's squares, their difference has too few digits.
const CANCELLATION: f32 = 1e-3;
/// Sums start from here, since one that passes through subnormal numbers is slow.
const START: f32 = 1e-15;

type Row = [f32; LANES];

pub(crate) fn screen<S: Isa>(
    simd: S,
    enumeration: &Enumeration<'_>,
    regressand: &Regressand,
    count: usize,
) -> Vec<Screened> {
    // One pass over a column keeps eight registers of sums, which hides the latency of each.
    if Vector::<S, f32>::LEN == LANES {
        screen_by::<S, 8>(simd, enumeration, regressand, count)
    } else {
        screen_by::<S, 4>(simd, enumeration, regressand, count)
    }
}

fn screen_by<S: Isa, const SUMS: usize>(
    simd: S,
    enumeration: &Enumeration<'_>,
    regressand: &Regressand,
    count: usize,
) -> Vec<Screened> {
    let rows = enumeration.right.rows();
    assert_eq!([enumeration.left.rows(), regressand.multipliers.len(), regressand.residual.len()], [rows; 3]);
    let runs =
        |total: usize, step: usize| (0..total).step_by(step).map(move |first| first..total.min(first + step));
    let blocks = enumeration.right.count().div_ceil(LANES);
    let tasks: Vec<(Range<usize>, Range<usize>)> = runs(enumeration.left.count(), TASK_LEFTS)
        .flat_map(|lefts| {
            runs(blocks, TASK_VALUES.div_ceil(LANES * rows)).map(move |blocks| (lefts.clone(), blocks))
        })
        .collect();
    let vectors = interleaved(regressand);
    let fresh = || Screen {
        simd,
        enumeration,
        regressand,
        overlaps: vec![[0.0; LANES]; vectors.len() / rows * SUMS],
        vectors: &vectors,
        columns: Buffer::zeros(rows * LANES),
        best: Vec::new(),
        cutoff: f32::MAX,
        count,
    };
    let run = |mut screen: Screen<'_, S, SUMS>, (lefts, blocks)| {
        screen.run(lefts, blocks);
        screen.best
    };
    let mut best: Vec<Screened> = tasks.into_par_iter().flat_map_iter(|task| run(fresh(), task)).collect();
    Screened::keep_best(&mut best, count);
    best
}

/// The residual and then the basis, in groups of `SUMS` vectors. A group lies row by row, and zeros fill the last.
fn interleaved<const SUMS: usize>(regressand: &Regressand) -> Vec<[f32; SUMS]> {
    let rows = regressand.residual.len();
    let mut groups = vec![[0.0; SUMS]; (1 + regressand.basis.len()).div_ceil(SUMS) * rows];
    for (index, vector) in [&regressand.residual].into_iter().chain(&regressand.basis).enumerate() {
        for (group, value) in groups[index / SUMS * rows..][..rows].iter_mut().zip(vector) {
            group[index % SUMS] = *value;
        }
    }
    groups
}

/// Subtracts from some `rows` of columns, from the `first` on, their `overlaps` with the `basis`.
#[inline(always)]
fn take_out<S: Isa, const COUNT: usize>(
    simd: S,
    rows: &mut [Row; COUNT],
    first: usize,
    basis: &[Vec<f32>],
    overlaps: &[Row],
) {
    let mut rests = [f32x16::splat(simd, 0.0); COUNT];
    for (rest, row) in rests.iter_mut().zip(rows.iter()) {
        *rest = f32x16::from_slice(simd, row);
    }
    for (vector, overlap) in basis.iter().zip(overlaps) {
        let overlap = -f32x16::from_slice(simd, overlap);
        for (rest, &entry) in rests.iter_mut().zip(&vector[first..first + COUNT]) {
            *rest = overlap.mul_add(f32x16::splat(simd, entry), *rest);
        }
    }
    for (rest, row) in rests.into_iter().zip(rows) {
        rest.store_slice(row);
    }
}

/// One task's work.
struct Screen<'a, S, const SUMS: usize> {
    simd: S,
    enumeration: &'a Enumeration<'a>,
    regressand: &'a Regressand,
    vectors: &'a [[f32; SUMS]],
    /// The columns of one left operand's formulas with one block.
    columns: Buffer<f32>,
    /// Their sums of products with the residual, and then with each vector of the basis.
    overlaps: Vec<Row>,
    best: Vec<Screened>,
    /// No formula with a higher score can be among the best.
    cutoff: f32,
    count: usize,
}

impl<S: Isa, const SUMS: usize> Screen<'_, S, SUMS> {
    fn run(&mut self, lefts: Range<usize>, blocks: Range<usize>) {
        let Enumeration { left, right, .. } = *self.enumeration;
        let left_values: Vec<f32> = lefts.clone().flat_map(|operand| left.values(operand)).collect();
        for block in blocks {
            let (right_values, penalties) = right.block(block);
            for (operand, values) in lefts.clone().zip(left_values.chunks_exact(left.rows())) {
                self.join(values, right_values);
                let Some(scores) = self.scores(left.penalty(operand), penalties) else { continue };
                for (other, score) in (block * LANES..).zip(scores) {
                    if score <= self.cutoff {
                        self.keep(Screened { score, left: operand, right: other });
                    }
                }
            }
        }
    }

    /// Computes the formulas of one `left` operand with a block of `right` ones.
    #[inline(never)]
    fn join(&mut self, left: &[f32], right: &[Row]) {
        let simd = self.simd;
        let columns = self.columns.as_chunks_mut::<LANES>().0;
        macro_rules! each {
            ($a:ident, $b:ident => $body:expr) => {
                vectorized!(simd, {
                    for ((out, &a), b) in columns.iter_mut().zip(left).zip(right) {
                        let ($a, $b) = (f32x16::splat(simd, a), f32x16::from_slice(simd, b));
                        $body.store_slice(out);
                    }
                })
            };
        }
        match self.enumeration.join {
            Op::Add => each!(a, b => a + b),
            Op::Sub => each!(a, b => a - b),
            Op::Mul => each!(a, b => a * b),
            Op::Div => each!(a, b => a / b),
            other => panic!("{other:?} joins no operands"),
        }
        match self.enumeration.outer {
            Outer::Plain => {}
            Outer::Reciprocal => operators::power(simd, -1, false, &mut self.columns),
            Outer::Function(op) => operators::unary(simd, op, &mut self.columns),
        }
        if let Some(offset) = self.enumeration.log_offset {
            vectorized!(simd, {
                for row in self.columns.as_chunks_mut::<LANES>().0 {
                    (f32x16::from_slice(simd, row) + offset).abs().add(f32::MIN_POSITIVE).store_slice(row);
                }
            });
            operators::unary(simd, Op::Log, &mut self.columns);
        }
    }

    /// The scores of those formulas, if any is within the cutoff.
    #[inline(never)]
    fn scores(&mut self, left_penalty: f32, right_penalties: &Row) -> Option<Row> {
        let (simd, cutoff, regressand) = (self.simd, self.cutoff, self.regressand);
        let columns = self.columns.as_chunks_mut::<LANES>().0;
        let (groups, overlaps) = (self.vectors.chunks_exact(columns.len()), &mut self.overlaps);
        vectorized!(simd, {
            let mut squares = f32x16::splat(simd, START * START);
            for (index, (group, overlaps)) in groups.zip(overlaps.chunks_exact_mut(SUMS)).enumerate() {
                let mut sums = [f32x16::splat(simd, START); SUMS];
                macro_rules! add {
                    ($values:expr, $entries:expr) => {
                        for (sum, &entry) in sums.iter_mut().zip($entries) {
                            *sum = $values.mul_add(f32x16::splat(simd, entry), *sum);
                        }
                    };
                }
                if index == 0 {
                    for ((row, &multiplier), entries) in
                        columns.iter_mut().zip(&regressand.multipliers).zip(group)
                    {
                        let values = f32x16::from_slice(simd, row) * multiplier;
                        values.store_slice(row);
                        squares = values.mul_add(values, squares);
                        add!(values, entries);
                    }
                } else {
                    for (row, entries) in columns.iter().zip(group) {
                        let values = f32x16::from_slice(simd, row);
                        add!(values, entries);
                    }
                }
                for (sum, overlap) in sums.into_iter().zip(overlaps) {
                    sum.store_slice(overlap);
                }
            }
            let mut with_residual = f32x16::from_slice(simd, &overlaps[0]);
            let overlaps = &overlaps[1..=regressand.basis.len()];
            let mut new = squares;
            for overlap in overlaps {
                let overlap = f32x16::from_slice(simd, overlap);
                new -= overlap * overlap;
            }
            let is_large = squares.simd_gt(Regressand::LEAST_SQUARES);
            if (is_large & new.simd_lt(squares * CANCELLATION)).any_true() {
                // Several rows at a time stay in registers while every vector is taken out of them.
                let (blocks, last_rows) = columns.as_chunks_mut::<SUMS>();
                for (block, rows) in blocks.iter_mut().enumerate() {
                    take_out(simd, rows, block * SUMS, &regressand.basis, overlaps);
                }
                for (place, row) in last_rows.iter_mut().enumerate() {
                    take_out(
                        simd,
                        std::array::from_mut(row),
                        blocks.len() * SUMS + place,
                        &regressand.basis,
                        overlaps,
                    );
                }
                (new, with_residual) = (f32x16::splat(simd, START * START), f32x16::splat(simd, START));
                for (row, &entry) in columns.iter().zip(&regressand.residual) {
                    let rest = f32x16::from_slice(simd, row);
                    new = rest.mul_add(rest, new);
                    with_residual = rest.mul_add(f32x16::splat(simd, entry), with_residual);
                }
            }
            let unexplained = f32x16::splat(simd, 1.0) - with_residual * with_residual / new;
            let penalties = f32x16::from_slice(simd, right_penalties) * left_penalty;
            let scores = unexplained.max(f32x16::splat(simd, Regressand::LEAST_UNEXPLAINED)) * penalties;
            // This is also false where the squares are not finite.
            let is_new = is_large & new.simd_gt(squares * Regressand::LEAST_NEW_SHARE);
            let scores = is_new.select(scores, f32x16::splat(simd, f32::INFINITY));
            let mut lanes = [0.0; LANES];
            scores.store_slice(&mut lanes);
            if scores.simd_le(cutoff).any_true() { Some(lanes) } else { None }
        })
    }

    fn keep(&mut self, formula: Screened) {
        self.best.push(formula);
        if self.best.len() > 2 * self.count {
            Screened::keep_best(&mut self.best, self.count);
            self.cutoff = self.best.last().map_or(0.0, |last| last.score);
        }
    }
}
