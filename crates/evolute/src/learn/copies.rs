//! Rows that repeat others. A row must not be judged by its own copy.

use std::collections::HashMap;

use evolute_core::{Data, mix};

/// Where rows are repeated this often on average, new rows will be repeats too, and a copy is a fair guide.
const MOST_REPEATS: usize = 4;

/// For each row, the first with the same values in these `columns`.
pub(super) fn firsts(columns: &[&[f64]]) -> Vec<usize> {
    let mut seen: HashMap<u64, usize> = HashMap::new();
    let first = |row: usize| {
        let hash = columns.iter().fold(0, |hash, column| mix(hash, (column[row] + 0.0).to_bits()));
        let first = *seen.entry(hash).or_insert(row);
        if columns.iter().all(|column| column[first] == column[row]) { first } else { row }
    };
    (0..columns[0].len()).map(first).collect()
}

/// How many of the rows that have these `firsts` are different.
pub(super) fn distinct(firsts: &[usize]) -> usize {
    firsts.iter().enumerate().filter(|(row, first)| row == *first).count()
}

/// For each row, the one with which it is held out: its first copy, unless most rows are repeats or
/// fewer than `least` differ.
pub(super) fn originals(data: Data<'_>, least: usize) -> Vec<usize> {
    let firsts = firsts(&[data.columns, &[data.target]].concat());
    let (distinct, rows) = (distinct(&firsts), firsts.len());
    if distinct * MOST_REPEATS > rows && distinct >= least { firsts } else { (0..rows).collect() }
}
