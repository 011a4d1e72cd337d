//! Functions of single columns that many programs hold, such as `sin(x)`. Each is computed once for all of them.
//!
//! A function's value on a row does not depend on where it is computed, so sharing changes no result.

use std::collections::HashMap;

use evolute_core::{Instr, Op, Operand, Program};

use crate::buffer::Buffer;
use crate::interpreter::tile_rows;
use crate::level::Isa;
use crate::operators;
use crate::real::Real;

/// A function is shared if the programs hold it so often.
const LEAST_USES: usize = 4;
/// With more, a block of their values would not stay in the second-level cache.
const MOST_FUNCTIONS: usize = 48;

/// Each shared function, and its column.
#[derive(Default)]
pub(crate) struct SharedFunctions(Vec<(Op, u32)>);

impl SharedFunctions {
    /// The commonest of those in `programs`.
    pub fn of(programs: &[Program]) -> Self {
        let mut uses: HashMap<(u32, u64), (usize, Op)> = HashMap::new();
        for pair in programs.iter().flat_map(|program| program.instructions().windows(2)) {
            if let [Instr::Load(Operand::Var(column)), Instr::Unary(op)] = *pair
                && !matches!(op, Op::Neg | Op::Abs)
            {
                uses.entry((column, op.key())).or_insert((0, op)).0 += 1;
            }
        }
        let mut common = Vec::from_iter(uses.into_iter().filter(|(_, (count, _))| *count >= LEAST_USES));
        common.sort_unstable_by_key(|&(key, (count, _))| (std::cmp::Reverse(count), key));
        Self(common.into_iter().take(MOST_FUNCTIONS).map(|((column, _), (_, op))| (op, column)).collect())
    }

    pub fn place(&self, op: Op, column: u32) -> Option<u32> {
        (0..).zip(&self.0).find(|(_, shared)| **shared == (op, column)).map(|(place, _)| place)
    }

    /// The number of their values on one tile.
    pub fn stride<S: Isa, T: Real>(&self) -> usize {
        self.0.len() * tile_rows::<S, T>()
    }

    /// Fills `values` with a tile of the functions for each of `tiles`.
    pub fn compute<'a, S: Isa, T: Real>(
        &self,
        simd: S,
        tiles: impl ExactSizeIterator<Item = &'a [T]>,
        values: &mut Buffer<T>,
    ) {
        let height = tile_rows::<S, T>();
        values.fit(tiles.len() * self.stride::<S, T>());
        let mut columns = values.chunks_exact_mut(height);
        for tile in tiles {
            for (&(op, column), values) in self.0.iter().zip(&mut columns) {
                values.copy_from_slice(&tile[column as usize * height..][..height]);
                operators::unary(simd, op, values);
            }
        }
    }
}
