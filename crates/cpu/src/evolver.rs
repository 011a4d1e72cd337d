//! Evolves islands with one on each thread, and all the rows of a program in four vectors.

use evolute_core::Regressand;
use evolute_core::islands::{Action, Code, Evolution, Habitat, LARGEST_ANGLE, ROWS, Ranked, Source};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::level::{Isa, vectorized};
use crate::operators;

const LANES: usize = 16;
const VECTORS: usize = ROWS / LANES;

/// A value on each row.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Column([f32; ROWS]);

impl Column {
    fn of(values: &[f32]) -> Self {
        Self(values.try_into().expect("an evolution has a value for each row"))
    }

    #[inline(always)]
    fn vectors<S: Isa>(&self, simd: S) -> [f32x16<S>; VECTORS] {
        let mut vectors = [f32x16::splat(simd, 0.0); VECTORS];
        for (vector, values) in vectors.iter_mut().zip(self.0.chunks_exact(LANES)) {
            *vector = f32x16::from_slice(simd, values);
        }
        vectors
    }

    #[inline(always)]
    fn store<S: Isa>(&mut self, vectors: [f32x16<S>; VECTORS]) {
        for (vector, values) in vectors.into_iter().zip(self.0.chunks_exact_mut(LANES)) {
            vector.store_slice(values);
        }
    }
}

pub(crate) fn evolve<S: Isa>(simd: S, evolution: &Evolution<'_>) -> Vec<Ranked> {
    let island = |number| {
        let Habitat { regressand, .. } = evolution.habitat(number);
        let scorer = Scorer {
            simd,
            leaves: evolution.leaves.iter().copied().map(Column).collect(),
            multipliers: Column::of(&regressand.multipliers),
            basis: regressand.basis.iter().map(|vector| Column::of(vector)).collect(),
            residual: Column::of(&regressand.residual),
        };
        let zeros = Column([0.0; ROWS]);
        let mut scratch =
            Scratch { stack: [zeros; Code::DEPTH], argument: zeros, terms: [zeros; Code::TERMS] };
        evolution.island(number, |code| scorer.unexplained(code, &mut scratch))
    };
    (0..evolution.islands).into_par_iter().with_max_len(1).map(island).collect()
}

struct Scorer<S> {
    simd: S,
    leaves: Vec<Column>,
    multipliers: Column,
    basis: Vec<Column>,
    residual: Column,
}

struct Scratch {
    stack: [Column; Code::DEPTH],
    /// That of a function.
    argument: Column,
    terms: [Column; Code::TERMS],
}

#[inline(always)]
fn dot<S: Isa>(left: &[f32x16<S>; VECTORS], right: &[f32x16<S>; VECTORS]) -> f32 {
    (left[0].mul_add(right[0], left[1] * right[1]) + left[2].mul_add(right[2], left[3] * right[3]))
        .reduce_sum()
}

/// Subtracts a `multiple` of `other` from `values`.
#[inline(always)]
fn take_out<S: Isa>(simd: S, values: &mut [f32x16<S>; VECTORS], multiple: f32, other: &[f32x16<S>; VECTORS]) {
    for (value, other) in values.iter_mut().zip(other) {
        *value = other.mul_add(f32x16::splat(simd, -multiple), *value);
    }
}

impl<S: Isa> Scorer<S> {
    /// The share of the residual's squares that `code` leaves, unless it is refused.
    #[inline(never)]
    fn unexplained(&self, code: &Code, scratch: &mut Scratch) -> Option<f32> {
        let simd = self.simd;
        vectorized!(simd, {
            let count = self.run(code, scratch)?;
            let mut left = self.residual.vectors(simd);
            for term in 0..count {
                let mut column = scratch.terms[term].vectors(simd);
                for (value, multiplier) in column.iter_mut().zip(self.multipliers.vectors(simd)) {
                    *value *= multiplier;
                }
                let squares = dot(&column, &column);
                if !(Regressand::LEAST_SQUARES..f32::INFINITY).contains(&squares) {
                    return None;
                }
                let mut rest = column;
                for vector in self.basis.iter().chain(&scratch.terms[..term]) {
                    let vector = vector.vectors(simd);
                    take_out(simd, &mut rest, dot(&column, &vector), &vector);
                }
                let new = dot(&rest, &rest);
                if new <= Regressand::LEAST_NEW_SHARE * squares {
                    return None;
                }
                let scale = new.sqrt().recip();
                for value in &mut rest {
                    *value *= scale;
                }
                let along = dot(&rest, &left);
                take_out(simd, &mut left, along, &rest);
                scratch.terms[term].store(rest);
            }
            Some(dot(&left, &left))
        })
    }

    /// Leaves the values of the terms of `code` in `scratch` and gives their number, unless a function's argument is out
    /// of its range.
    #[inline(always)]
    fn run(&self, code: &Code, scratch: &mut Scratch) -> Option<usize> {
        let simd = self.simd;
        let Scratch { stack, argument, terms } = scratch;
        let (summands, mut count) = (code.summands(), 0);
        let mut own = [f32x16::splat(simd, 0.0); VECTORS];
        let mut depth = 0;
        for (position, word) in code.words().iter().enumerate() {
            let operand = match word.source() {
                Source::Nothing => own,
                Source::Leaf => self.leaves[word.payload() as usize].vectors(simd),
                Source::Constant => [f32x16::splat(simd, word.constant()); VECTORS],
                Source::Stack => {
                    depth -= 1;
                    stack[depth].vectors(simd)
                }
            };
            if summands >> position & 1 == 1 {
                terms[count].store(operand);
                count += 1;
                continue;
            }
            macro_rules! each {
                ($a:ident, $b:ident => $body:expr) => {
                    for (value, $b) in own.iter_mut().zip(operand) {
                        let $a = *value;
                        *value = $body;
                    }
                };
            }
            match word.action() {
                Action::Add => each!(a, b => a + b),
                Action::Sub => each!(a, b => a - b),
                Action::Mul | Action::Square => each!(a, b => a * b),
                Action::Div => each!(a, b => a / b),
                Action::SubFrom => each!(a, b => b - a),
                Action::DivInto => each!(a, b => b / a),
                Action::Load => {
                    stack[depth].store(own);
                    depth += 1;
                    own = operand;
                }
                function => {
                    if matches!(function, Action::Sqrt | Action::Log) {
                        each!(a, _b => a.abs());
                    }
                    let largest = if matches!(function, Action::Sin | Action::Cos) {
                        LARGEST_ANGLE
                    } else {
                        f32::INFINITY
                    };
                    let mut within = own[0].abs().simd_le(largest);
                    for value in &own[1..] {
                        within &= value.abs().simd_le(largest);
                    }
                    if !within.all_true() {
                        return None;
                    }
                    argument.store(own);
                    operators::unary(simd, function.op()?, &mut argument.0);
                    own = argument.vectors(simd);
                }
            }
        }
        terms[count].store(own);
        Some(count + 1)
    }
}
