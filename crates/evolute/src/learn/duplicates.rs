//! Finds duplicate rows, so that none is validated against its own copy.

use evolute_core::{Feature, Observations};
use evolute_gp::repeat_by_chance;
use evolute_network::row_hashes;
use rayon::prelude::*;

/// Where rows are repeated this often on average, new rows will be repeats too, and a copy is a fair guide.
const MOST_REPEATS: usize = 4;

/// Returns, for each row, the first row that has the same values in these `columns`.
pub(crate) fn first_occurrences(columns: &[Feature<'_>]) -> Vec<usize> {
    let mut order: Vec<(u64, usize)> = row_hashes(columns, 0).into_iter().zip(0..).collect();
    order.par_sort_unstable();
    let mut first_occurrences: Vec<usize> = (0..order.len()).collect();
    for alike in order.chunk_by(|a, b| a.0 == b.0) {
        let first = alike[0].1;
        for &(_, row) in &alike[1..] {
            if columns.iter().all(|column| column.at(first) == column.at(row)) {
                first_occurrences[row] = first;
            }
        }
    }
    first_occurrences
}

/// Returns how many of the rows that have these `firsts` are different.
pub(crate) fn distinct(first_occurrences: &[usize]) -> usize {
    first_occurrences.iter().enumerate().filter(|(row, first)| row == *first).count()
}

/// Returns, for each row, the first row that has the same inputs and target.
fn originals(data: Observations<'_>) -> Vec<usize> {
    first_occurrences(&[data.columns, &[Feature::new(data.target, None)]].concat())
}

/// Returns, for each row, the row of which it is a copy, or itself. There is none if rows repeat by chance.
pub(crate) fn copies(data: Observations<'_>) -> Option<Vec<usize>> {
    let originals = originals(data);
    let is_chance = repeat_by_chance(originals.len(), distinct(&originals), || {
        distinct(&first_occurrences(data.columns))
    });
    if is_chance { None } else { Some(originals) }
}

/// Returns, for each row, the row with which it is held out. That is the first of its duplicates, unless most
/// rows are duplicates or fewer than `least` differ.
pub(crate) fn holdout_groups(data: Observations<'_>, least: usize) -> Vec<usize> {
    let first_occurrences = originals(data);
    let distinct = distinct(&first_occurrences);
    let rows = first_occurrences.len();
    if distinct * MOST_REPEATS > rows && distinct >= least { first_occurrences } else { (0..rows).collect() }
}
