//! The filter on the CPU, for one block of queries.
//!
//! Queries lie across the lanes, in panels, and each number of a point is broadcast to them. So a
//! query's limit is compared in a register, and no distance is stored. Points are prepared a tile at
//! a time as they stream past, and so the search needs no copy of them.
//!
//! Products are taken in 16-bit integers, which is twice as many to an instruction as in float32.
//! Each row has a scale of its own, so an outlier blurs only itself.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use evolute_core::Floats;
use fearless_simd::prelude::*;
use fearless_simd::{SimdCvtFloat, dispatch};

use crate::nearest::{KnnSearch, Nearest};
use crate::normalizer::{Normalizer, float32_tolerance};
use crate::shuffle::Shuffle;
use crate::{Metric, Points};

/// A panel has at most this many queries.
pub(crate) const PANEL: usize = 64;
/// This many points are compared with a panel at once.
const STRIP: usize = 6;
/// This many points are prepared at once.
const TILE: usize = 16 * STRIP;
/// This is the length of a row as integers. No product of two rows can overflow.
const LENGTH: f32 = 32_000.0;
/// Adding this leaves the nearest integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// Runs the body for each number. A loop might not be unrolled, and the sums would then be in memory.
macro_rules! unrolled {
    ($index:ident in [$($value:literal),*] $body:block) => {$({
        let $index: usize = $value;
        $body
    })*};
}

/// Returns the nearest of `rows` to each of `queries`.
pub(crate) fn search(search: &KnnSearch<'_>, queries: Points<'_>, rows: Range<usize>) -> Vec<Nearest> {
    let mut block = Block::new(search, queries, dispatch!(search.level, simd => panel_width(simd)));
    let mut tile = PackedRows::new(TILE, block.words);
    let tiles = rows.len().div_ceil(TILE);
    let order = Shuffle::new(tiles);
    for first in (0..tiles).map(|place| rows.start + order.at(place) * TILE) {
        evolute_core::unwind_if_cancelled();
        let rows = first..rows.end.min(first + TILE);
        tile.fill(search, &block.normalizer, search.points.part(rows.clone()));
        if search.metric == Metric::Manhattan {
            dispatch!(search.level, simd => block.filter_tile::<_, false>(simd, &tile, rows));
        } else {
            dispatch!(search.level, simd => block.filter_tile::<_, true>(simd, &tile, rows));
        }
    }
    block.nearest
}

/// Returns as many vectors as leave a strip's sums in registers.
#[inline(always)]
fn panel_vectors<S: Simd>() -> usize {
    if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 }
}

#[inline(always)]
fn panel_width<S: Simd>(_: S) -> usize {
    panel_vectors::<S>() * S::f32s::LEN
}

/// `PackedRows` holds prepared rows. A word is a float32 for Manhattan, and else two integers.
struct PackedRows {
    words: Vec<u32>,
    offsets: Vec<f32>,
    /// This says what a row's integers count.
    units: Vec<f32>,
    normalized: Vec<f32>,
}

impl PackedRows {
    fn new(rows: usize, words: usize) -> Self {
        let normalized = vec![0.0; 2 * words * STRIP];
        Self { words: vec![0; rows * words], offsets: vec![0.0; rows], units: vec![0.0; rows], normalized }
    }

    #[inline(never)]
    fn fill(&mut self, search: &KnnSearch<'_>, normalizer: &Normalizer, points: Points<'_>) {
        let words = self.words.len() / self.offsets.len();
        dispatch!(search.level, _ => for row in 0..points.rows() {
            self.put(normalizer, row, words, points.row(row), points.dimensions());
        });
    }

    #[inline(always)]
    fn put(
        &mut self,
        normalizer: &Normalizer,
        row: usize,
        words: usize,
        values: Floats<'_>,
        dimensions: usize,
    ) {
        let (words, normalized) =
            (&mut self.words[row * words..][..words], &mut self.normalized[..dimensions]);
        let (bounds, size) = normalizer.normalize(values, normalized);
        self.offsets[row] = bounds.offset;
        if normalizer.metric == Metric::Manhattan {
            words.copy_from_slice(cast_slice(normalized));
            return;
        }
        self.units[row] = size.sqrt() / LENGTH;
        let factor = self.units[row].recip();
        for (integer, x) in cast_slice_mut::<u32, u16>(words).iter_mut().zip(normalized) {
            *integer = (*x * factor + ROUNDER).to_bits() as u16;
        }
    }
}

/// Returns the tolerance of a product of two rows of integers.
fn integer_tolerance(dimensions: usize) -> f64 {
    // Rounding moves each number by half a unit, and so a row by this share of its length.
    let moved = (dimensions as f64).sqrt() / 2.0 / f64::from(LENGTH) + 4.0 * f64::from(f32::EPSILON);
    // Past this the integers' sum could wrap, so nothing may be ruled out.
    if moved < 0.4 { moved * (2.0 + moved) } else { 1e6 }
}

struct Block<'a> {
    search: &'a KnnSearch<'a>,
    normalizer: Normalizer,
    words: usize,
    /// For each panel and word, this holds that word of each query, from `start` on.
    panels: Vec<u32>,
    /// This says where `panels` is aligned with a cache line.
    start: usize,
    offsets: Vec<f32>,
    /// The units are multiplied by -2, as the term has it.
    units: Vec<f32>,
    /// A point is ruled out if its offset and the term come to more.
    limits: Vec<f32>,
    queries: Vec<Vec<f64>>,
    nearest: Vec<Nearest>,
}

impl<'a> Block<'a> {
    fn new(search: &'a KnnSearch<'a>, queries: Points<'_>, width: usize) -> Self {
        let (count, dimensions) = (queries.rows(), queries.dimensions());
        let (words, tolerance) = match search.metric {
            Metric::Manhattan => (dimensions, float32_tolerance(dimensions)),
            _ => (dimensions.div_ceil(2), integer_tolerance(dimensions)),
        };
        // A point that matters is near its query, so sizes are least around the queries.
        let normalizer = Normalizer::new(search.metric, queries, search.points, tolerance);
        let lanes = count.next_multiple_of(width);
        let mut rows = PackedRows::new(lanes, words);
        rows.fill(search, &normalizer, queries);
        let mut panels = vec![0; lanes * words + 16];
        let start = panels.as_ptr().align_offset(64).min(16);
        for (query, row) in rows.words.chunks_exact(words).enumerate() {
            let lane = panels[start + query / width * width * words + query % width..].iter_mut();
            lane.step_by(width).zip(row).for_each(|(cell, &word)| *cell = word);
        }
        Self {
            search,
            normalizer,
            words,
            panels,
            start,
            offsets: rows.offsets,
            units: rows.units.iter().map(|unit| -2.0 * unit).collect(),
            limits: (0..lanes).map(|lane| if lane < count { f32::INFINITY } else { f32::NAN }).collect(),
            queries: (0..count).map(|query| queries.widened(query)).collect(),
            nearest: (0..count).map(|_| Nearest::default()).collect(),
        }
    }

    /// Compares every query with `tile`, which holds `rows`.
    #[inline(always)]
    fn filter_tile<S: Simd, const PRODUCTS: bool>(&mut self, simd: S, tile: &PackedRows, rows: Range<usize>) {
        for lane in (0..self.limits.len()).step_by(panel_width(simd)) {
            for strip in (0..rows.len()).step_by(STRIP) {
                let passed = self.filter_strip::<S, PRODUCTS>(simd, lane, tile, strip);
                if let Some(passed) = passed {
                    self.refine(lane, &passed, rows.start + strip..rows.end);
                }
            }
        }
    }

    /// Returns, for each point of a strip, a bit for each query of a panel that cannot rule it out, if there
    /// is any.
    #[inline(always)]
    fn filter_strip<S: Simd, const PRODUCTS: bool>(
        &self,
        simd: S,
        lane: usize,
        tile: &PackedRows,
        strip: usize,
    ) -> Option<[u64; STRIP]> {
        let words = self.words;
        let lanes = S::f32s::LEN;
        let vectors = panel_vectors::<S>();
        let width = panel_width(simd);
        let panel = &self.panels[self.start + lane * words..][..words * width];
        let mut points = [&tile.words[..0]; STRIP];
        unrolled!(p in [0, 1, 2, 3, 4, 5] { points[p] = &tile.words[(strip + p) * words..][..words] });
        let zero = S::u32s::splat(simd, 0);
        let mut sums = [[zero; 4]; STRIP];
        for (word, queries) in (0..words).zip(panel.chunks_exact(width)) {
            let mut a = [zero; 4];
            unrolled!(v in [0, 1, 2, 3] {
                if v < vectors {
                    a[v] = S::u32s::from_slice(simd, &queries[v * lanes..][..lanes]);
                }
            });
            unrolled!(p in [0, 1, 2, 3, 4, 5] {
                let b = S::u32s::splat(simd, points[p][word]);
                unrolled!(v in [0, 1, 2, 3] {
                    if v < vectors {
                        sums[p][v] = step::<S, PRODUCTS>(simd, sums[p][v], a[v], b);
                    }
                });
            });
        }
        let (units, limits) = (&self.units[lane..][..width], &self.limits[lane..][..width]);
        let (point_units, offsets) = (&tile.units[strip..][..STRIP], &tile.offsets[strip..][..STRIP]);
        let mut masks = [[S::mask32s::splat(simd, false); 4]; STRIP];
        let mut passed = [0; STRIP];
        let mut any = false;
        unrolled!(p in [0, 1, 2, 3, 4, 5] {
            let offset = S::f32s::splat(simd, offsets[p]);
            unrolled!(v in [0, 1, 2, 3] {
                if v < vectors {
                    let key = if PRODUCTS {
                        let product = S::f32s::float_from(sums[p][v].bitcast::<S::i32s>());
                        let unit = S::f32s::from_slice(simd, &units[v * lanes..][..lanes]);
                        (product * unit).mul_add(S::f32s::splat(simd, point_units[p]), offset)
                    } else {
                        sums[p][v].bitcast::<S::f32s>() + offset
                    };
                    masks[p][v] = key.simd_le(S::f32s::from_slice(simd, &limits[v * lanes..][..lanes]));
                }
            });
            if (masks[p][0] | masks[p][1] | masks[p][2] | masks[p][3]).any_true() {
                any = true;
                unrolled!(v in [0, 1, 2, 3] { passed[p] |= masks[p][v].to_bitmask() << (v * lanes) });
            }
        });
        if any { Some(passed) } else { None }
    }

    /// Computes the exact distances of the pairs that passed, and tightens their queries' limits.
    #[inline(never)]
    fn refine(&mut self, lane: usize, passed: &[u64; STRIP], rows: Range<usize>) {
        for (row, mut bits) in rows.zip(*passed) {
            while bits != 0 {
                let query = lane + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let nearest = &mut self.nearest[query];
                nearest.refine(self.search, &self.queries[query], row..row + 1);
                let radius = self.normalizer.reduced_distance(nearest.radius());
                self.limits[query] = (radius - f64::from(self.offsets[query])) as f32;
            }
        }
    }
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn step<S: Simd, const PRODUCTS: bool>(simd: S, sum: S::u32s, a: S::u32s, b: S::u32s) -> S::u32s {
    #[cfg(target_arch = "x86_64")]
    if PRODUCTS && let Some(avx512) = simd.level().as_avx512() {
        return S::u32s::from_slice(simd, &add_products(avx512, sum.as_slice(), a.as_slice(), b.as_slice()));
    }
    if PRODUCTS {
        (sum.bitcast::<S::i32s>() + a.bitcast::<S::i16s>().pairwise_dot_product(b.bitcast::<S::i16s>()))
            .bitcast()
    } else {
        (sum.bitcast::<S::f32s>() + (a.bitcast::<S::f32s>() - b.bitcast::<S::f32s>()).abs()).bitcast()
    }
}

// The saturating form, though nothing saturates: the compiler splits the plain one into two instructions.
#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn add_products(avx512: Avx512, sum: &[u32], a: &[u32], b: &[u32]) -> [u32; 16] {
        let load = |words| fearless_simd::u32x16::from_slice(avx512, words).into();
        let sum = std::arch::x86_64::_mm512_dpwssds_epi32(load(sum), load(a), load(b));
        fearless_simd::u32x16::simd_from(avx512, sum).into()
    }
);
