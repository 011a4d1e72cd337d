//! One query's nearest points so far.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use crate::{Metric, Points};

/// `KnnSearch` holds what is the same for every query of a search.
#[derive(Clone, Copy)]
pub(crate) struct KnnSearch<'a> {
    pub level: Level,
    pub metric: Metric,
    pub points: Points<'a>,
    pub k: usize,
}

/// `Entry` is a point with its distance. Entries rank by distance and then by row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// Distances are never negative, so they rank as their bits do.
    distance_bits: u64,
    row: usize,
}

/// `Nearest` holds the `k` nearest and up to a quarter as many others, in no order. Dropping those in bulk is
/// several times cheaper than keeping a heap, when `k` is large.
pub(crate) struct Nearest {
    entries: Vec<Entry>,
    /// This is the `k`th nearest when the others were last dropped.
    farthest: Entry,
}

impl Default for Nearest {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            farthest: Entry { distance_bits: f64::INFINITY.to_bits(), row: usize::MAX },
        }
    }
}

impl Nearest {
    /// Computes the exact distances of `rows`, none of which it has seen, and keeps the nearest.
    #[inline(never)]
    pub fn refine(&mut self, search: &KnnSearch<'_>, query: &[f64], rows: Range<usize>) {
        dispatch!(search.level, _ => for row in rows {
            let distance = search.metric.distance(query, search.points.row(row));
            self.offer(search.k, Entry { distance_bits: distance.to_bits(), row });
        });
    }

    #[inline(always)]
    fn offer(&mut self, k: usize, entry: Entry) {
        if entry < self.farthest {
            self.keep(k, entry);
        }
    }

    #[inline(never)]
    fn keep(&mut self, k: usize, entry: Entry) {
        let room = k + k / 4 + 1;
        self.entries.reserve_exact(room - self.entries.len());
        self.entries.push(entry);
        if self.entries.len() == k || self.entries.len() == room {
            self.farthest = *self.entries.select_nth_unstable(k - 1).1;
            self.entries.truncate(k);
        }
    }

    /// Returns a distance past which a point cannot be among the `k` nearest.
    #[inline]
    pub fn radius(&self) -> f64 {
        f64::from_bits(self.farthest.distance_bits)
    }

    /// Takes in what was found among other points.
    pub fn merge(&mut self, k: usize, other: Self) {
        other.entries.into_iter().for_each(|entry| self.offer(k, entry));
    }

    /// Returns the distances and rows of the `k` nearest, nearest first.
    pub fn sorted(mut self, k: usize) -> impl Iterator<Item = (f64, usize)> {
        self.entries.sort_unstable();
        self.entries.into_iter().take(k).map(|entry| (f64::from_bits(entry.distance_bits), entry.row))
    }
}
