//! The product of two matrices whose rows lie wherever tables of offsets say. It is all three products of a
//! convolution: its output, the gradient by its input, and the gradient by its matrix.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// The right factor is read in whole vectors, so it must go on for this many values after its last row.
pub(super) const SLACK: usize = 16;
/// A block of the right factor has about this many values, and stays in the nearest cache while every row passes.
const BLOCK: usize = 6144;

/// `Offsets` is a table in rising order, so its last entry bounds all.
#[derive(Clone, Debug, Default)]
pub(super) struct Offsets(Vec<u32>);

/// `Indices` is the first entries of such a table.
#[derive(Clone, Copy)]
pub(super) struct Indices<'a>(&'a [u32]);

impl Offsets {
    pub fn new(offsets: Vec<u32>) -> Self {
        assert!(offsets.is_sorted());
        Self(offsets)
    }

    pub fn first(&self, count: usize) -> Indices<'_> {
        Indices(&self.0[..count])
    }

    pub fn all(&self) -> Indices<'_> {
        Indices(&self.0)
    }
}

impl<'a> Indices<'a> {
    pub fn count(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn at(self, index: usize) -> usize {
        self.0[index] as usize
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = usize> + 'a {
        self.0.iter().map(|&offset| offset as usize)
    }

    fn last(self) -> usize {
        self.0[self.0.len() - 1] as usize
    }
}

/// This is `out[out_rows[i] + j] = bias[j] + sum(left[left_rows[i] + left_columns[k]]*right[right_rows[k] + j])`.
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    pub left: &'a [f32],
    pub left_rows: Indices<'a>,
    pub left_columns: Indices<'a>,
    pub right: &'a [f32],
    pub right_rows: Indices<'a>,
    pub columns: usize,
    /// They are read in whole vectors too.
    pub biases: Option<&'a [f32]>,
    pub relu: bool,
}

impl Product<'_> {
    pub fn write(&self, level: Level, out: &mut [f32], out_rows: Indices<'_>) {
        assert!(
            self.left_rows.0.len() == out_rows.0.len()
                && self.left_columns.0.len() == self.right_rows.0.len()
        );
        assert!(self.left_rows.last() + self.left_columns.last() < self.left.len());
        assert!(self.right_rows.last() + self.columns.next_multiple_of(SLACK) <= self.right.len());
        dispatch!(level, simd => self.panels(simd, out, out_rows.0));
    }

    /// Takes the columns in panels as wide as the registers allow.
    #[inline(always)]
    fn panels<S: Simd>(&self, simd: S, out: &mut [f32], out_rows: &[u32]) {
        let mut first = 0;
        while first < self.columns {
            let left = self.columns - first;
            first += if const { S::f32s::LEN < 16 } {
                self.panel::<S, 6, 2>(simd, first, out, out_rows)
            } else if left >= 64 {
                self.panel::<S, 6, 4>(simd, first, out, out_rows)
            } else if left >= 32 {
                self.panel::<S, 8, 2>(simd, first, out, out_rows)
            } else {
                self.panel::<S, 8, 1>(simd, first, out, out_rows)
            };
        }
    }

    /// Works out `VECTORS` vectors of columns from the `first` on, `ROWS` rows at a time. Returns how many columns those are.
    #[inline(always)]
    fn panel<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        first: usize,
        out: &mut [f32],
        out_rows: &[u32],
    ) -> usize {
        let lanes = S::f32s::LEN;
        let width = (VECTORS * lanes).min(self.columns - first);
        let zero = S::f32s::splat(simd, 0.0);
        let mut biases = [zero; VECTORS];
        if let Some(all) = self.biases {
            for (vector, bias) in biases.iter_mut().enumerate() {
                *bias = S::f32s::from_slice(simd, &all[first + vector * lanes..][..lanes]);
            }
        }
        let depth = self.right_rows.0.len();
        let block_depth = depth.div_ceil(depth.div_ceil(BLOCK / (VECTORS * lanes)));
        for done in (0..depth).step_by(block_depth) {
            let block = done..depth.min(done + block_depth);
            let has_relu = self.relu && block.end == depth;
            for (left_rows, out_rows) in self.left_rows.0.chunks(ROWS).zip(out_rows.chunks(ROWS)) {
                // A last tile that is short repeats its last row.
                let starts: [u32; ROWS] = std::array::from_fn(|row| left_rows[row.min(left_rows.len() - 1)]);
                let sums: [[S::f32s; VECTORS]; ROWS] = self.tile(simd, starts, block.clone(), first);
                #[expect(
                    clippy::needless_range_loop,
                    reason = "a fixed count unrolls, so the sums stay in registers"
                )]
                for row in 0..ROWS {
                    let Some(&start) = out_rows.get(row) else { break };
                    let out = &mut out[start as usize + first..][..width];
                    if width == VECTORS * lanes {
                        for vector in 0..VECTORS {
                            let out = &mut out[vector * lanes..][..lanes];
                            let before =
                                if done == 0 { biases[vector] } else { S::f32s::from_slice(simd, out) };
                            let sum = before + sums[row][vector];
                            if has_relu { sum.simd_le(zero).select(zero, sum) } else { sum }.store_slice(out);
                        }
                    } else {
                        let mut whole = [0.0; 4 * SLACK];
                        for vector in 0..VECTORS {
                            let bias = if done == 0 { biases[vector] } else { zero };
                            (bias + sums[row][vector]).store_slice(&mut whole[vector * lanes..][..lanes]);
                        }
                        add_part(out, &whole, done == 0, has_relu);
                    }
                }
            }
        }
        width
    }

    /// Returns the sums over a `block` of the depth, for the rows of the left factor that have these `starts`.
    #[inline(always)]
    #[allow(unsafe_code)]
    fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        starts: [u32; ROWS],
        block: std::ops::Range<usize>,
        first: usize,
    ) -> [[S::f32s; VECTORS]; ROWS] {
        let lanes = S::f32s::LEN;
        let zero = S::f32s::splat(simd, 0.0);
        let mut sums = [[zero; VECTORS]; ROWS];
        let mut rows = [self.left; ROWS];
        for row in 0..ROWS {
            rows[row] = &self.left[starts[row] as usize..];
        }
        for (&column, &right_row) in self.left_columns.0[block.clone()].iter().zip(&self.right_rows.0[block])
        {
            let mut right = [zero; VECTORS];
            for (vector, right) in right.iter_mut().enumerate() {
                let start = right_row as usize + first + vector * lanes;
                // SAFETY: `write` saw that the last row has room for the columns, rounded up to `SLACK`, and the rows rise.
                // A panel that is wider than `SLACK` is taken only where it lies within the columns.
                *right = S::f32s::from_slice(simd, unsafe { self.right.get_unchecked(start..start + lanes) });
            }
            for row in 0..ROWS {
                // SAFETY: `write` saw that the last column of the last row is within the left factor, and both tables rise.
                let left = S::f32s::splat(simd, unsafe { *rows[row].get_unchecked(column as usize) });
                for vector in 0..VECTORS {
                    sums[row][vector] = left.mul_add(right[vector], sums[row][vector]);
                }
            }
        }
        sums
    }
}

/// Ends a row whose columns do not fill a panel.
fn add_part(out: &mut [f32], sums: &[f32], is_first: bool, has_relu: bool) {
    for (out, &sum) in out.iter_mut().zip(sums) {
        let sum = if is_first { sum } else { *out + sum };
        *out = if has_relu && sum <= 0.0 { 0.0 } else { sum };
    }
}
