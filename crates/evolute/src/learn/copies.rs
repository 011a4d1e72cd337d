//! Rows that repeat others. A row must not be judged by its own copy.

use evolute_core::{Feature, Observations};
use evolute_network::row_hashes;
use rayon::prelude::*;

/// Where rows are repeated this often on average, new rows will be repeats too, and a copy is a fair guide.
const MOST_REPEATS: usize = 4;

/// For each row, the first with the same values in these `columns`.
pub(crate) fn firsts(columns: &[Feature<'_>]) -> Vec<usize> {
    let mut order: Vec<(u64, usize)> = row_hashes(columns, 0).into_iter().zip(0..).collect();
    order.par_sort_unstable();
    let mut firsts: Vec<usize> = (0..order.len()).collect();
    for alike in order.chunk_by(|a, b| a.0 == b.0) {
        let first = alike[0].1;
        for &(_, row) in &alike[1..] {
            if columns.iter().all(|column| column.at(first) == column.at(row)) {
                firsts[row] = first;
            }
        }
    }
    firsts
}

/// How many of the rows that have these `firsts` are different.
pub(crate) fn distinct(firsts: &[usize]) -> usize {
    firsts.iter().enumerate().filter(|(row, first)| row == *first).count()
}

/// For each row, the one with which it is held out: its first copy, unless most rows are repeats or
/// fewer than `least` differ.
pub(crate) fn originals(data: Observations<'_>, least: usize) -> Vec<usize> {
    let firsts = firsts(&[data.columns, &[Feature::new(data.target, None)]].concat());
    let (distinct, rows) = (distinct(&firsts), firsts.len());
    if distinct * MOST_REPEATS > rows && distinct >= least { firsts } else { (0..rows).collect() }
}
