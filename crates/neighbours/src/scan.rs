//! Shares a search among the CPU's threads: blocks of queries, and parts of the points if the blocks are few.

use std::ops::Range;

use rayon::prelude::*;

use crate::nearest::{KnnSearch, Nearest};
use crate::{Points, filter};

/// So few queries do not repay preparing the points for the filter.
const FEW: usize = 3;
/// A block prepares every point anew, which costs as much as about 60 of its queries do.
const BLOCK: Range<usize> = 256..1024;
/// A block's queries, and their neighbours, should stay in the second cache.
const BLOCK_NUMBERS: usize = 1 << 18;
/// This many products make a task worth a thread.
const TASK: usize = 1 << 17;

pub(crate) fn scan(search: &KnnSearch<'_>, queries: Points<'_>) -> Vec<Nearest> {
    let count = queries.rows();
    let rows = search.points.rows();
    let dimensions = queries.dimensions();
    let threads = rayon::current_num_threads();
    let largest = (BLOCK_NUMBERS / dimensions.max(search.k)).clamp(BLOCK.start, BLOCK.end);
    // Each part finds its own k nearest, so it must be much longer than that.
    let most_parts = (rows / (search.k * 64)).min((count * dimensions).saturating_mul(rows) / TASK).max(1);
    let least = if most_parts < threads { filter::PANEL } else { BLOCK.start };
    let blocks = count.div_ceil(largest).next_multiple_of(threads).min(count.div_ceil(least)).max(1);
    let parts = if blocks < threads { threads.div_ceil(blocks).min(most_parts) } else { 1 };
    let block = count.div_ceil(blocks).next_multiple_of(filter::PANEL).max(1);

    let merge = |mut found: Vec<Nearest>, other: Vec<Nearest>| {
        found.iter_mut().zip(other).for_each(|(nearest, other)| nearest.merge(search.k, other));
        found
    };
    let search_block = |index: usize| {
        let queries = queries.part(index * block..count.min((index + 1) * block));
        let part = |part: usize| search_part(search, queries, rows * part / parts..rows * (part + 1) / parts);
        (0..parts).into_par_iter().map(part).reduce_with(merge).unwrap_or_default()
    };
    (0..count.div_ceil(block)).into_par_iter().with_max_len(1).flat_map_iter(search_block).collect()
}

fn search_part(search: &KnnSearch<'_>, queries: Points<'_>, rows: Range<usize>) -> Vec<Nearest> {
    if queries.rows() > FEW && rows.len() > 4 * search.k {
        return filter::search(search, queries, rows);
    }
    let each = |query: usize| {
        evolute_core::unwind_if_cancelled();
        let mut nearest = Nearest::default();
        nearest.refine(search, &queries.widened(query), rows.clone());
        nearest
    };
    (0..queries.rows()).map(each).collect()
}
