//! The transpose of a matrix.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8};

/// `from` has rows of `columns` numbers.
pub(super) fn transpose(level: Level, from: &[f32], columns: usize, to: &mut [f32]) {
    let rows = from.len() / columns;
    let (tiled_rows, tiled_columns) = (rows / 8 * 8, columns / 8 * 8);
    dispatch!(level, simd => for row in (0..tiled_rows).step_by(8) {
        for column in (0..tiled_columns).step_by(8) {
            let mut tile = [f32x8::splat(simd, 0.0); 8];
            for (offset, line) in tile.iter_mut().enumerate() {
                *line = f32x8::from_slice(simd, &from[(row + offset) * columns + column..][..8]);
            }
            // Three perfect shuffles of 64 numbers swap the bits of the row with those of the column.
            for _ in 0..3 {
                let before = tile;
                for pair in 0..4 {
                    (tile[2 * pair], tile[2 * pair + 1]) = before[pair].interleave(before[pair + 4]);
                }
            }
            for (offset, line) in tile.iter().enumerate() {
                line.store_slice(&mut to[(column + offset) * rows + row..][..8]);
            }
        }
    });
    for row in 0..rows {
        for column in if row < tiled_rows { tiled_columns } else { 0 }..columns {
            to[column * rows + row] = from[row * columns + column];
        }
    }
}
