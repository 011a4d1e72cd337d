//! One query's nearest points so far.

use std::collections::BinaryHeap;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::{Metric, Points};

/// What is the same for every query of a search.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    pub level: Level,
    pub metric: Metric,
    pub points: Points<'a>,
    pub k: usize,
}

/// Up to `k` of (the bits of a distance, a row). Distances are never negative, so they rank as their bits do.
#[derive(Default)]
pub(crate) struct Nearest(BinaryHeap<(u64, usize)>);

impl Nearest {
    /// Measures `rows`, none of which it has seen, and keeps the nearest.
    #[inline(never)]
    pub fn measure(&mut self, search: &Search<'_>, query: &[f64], rows: Range<usize>) {
        dispatch!(search.level, _ => for row in rows {
            self.offer(search.k, (search.metric.distance(query, search.points.row(row)).to_bits(), row));
        });
    }

    #[inline(always)]
    fn offer(&mut self, k: usize, entry: (u64, usize)) {
        if self.0.len() < k || self.0.peek().is_some_and(|&farthest| entry < farthest) {
            self.keep(k, entry);
        }
    }

    #[inline(never)]
    fn keep(&mut self, k: usize, entry: (u64, usize)) {
        if self.0.len() < k {
            self.0.reserve_exact(k - self.0.len());
            self.0.push(entry);
        } else if let Some(mut farthest) = self.0.peek_mut() {
            *farthest = entry;
        }
    }

    /// The distance past which a point cannot be among the `k` nearest.
    #[inline]
    pub fn reach(&self, k: usize) -> f64 {
        let farthest = self.0.peek().filter(|_| self.0.len() == k);
        farthest.map_or(f64::INFINITY, |&(bits, _)| f64::from_bits(bits))
    }

    /// Takes in what was found among other points.
    pub fn merge(&mut self, k: usize, other: Self) {
        other.0.into_iter().for_each(|entry| self.offer(k, entry));
    }

    /// The distances and rows, nearest first.
    pub fn sorted(self) -> impl Iterator<Item = (f64, usize)> {
        let mut entries = self.0.into_vec();
        entries.sort_unstable();
        entries.into_iter().map(|(bits, row)| (f64::from_bits(bits), row))
    }
}
