//! The inputs that formulas read, and those formulas over these inputs alone.

use evolute_core::{Expr, Loss, OwnedData};

/// The inputs that any of `exprs` reads, in order.
pub(crate) fn read_by<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<usize> {
    let mut read: Vec<usize> = exprs.into_iter().flat_map(Expr::variables).collect();
    read.sort_unstable();
    read.dedup();
    read
}

/// `expr` with each input numbered by its place among those that are `read`.
pub(crate) fn narrowed(expr: &Expr, read: &[usize]) -> Expr {
    expr.renumber(|input| read.partition_point(|other| *other < input))
}

/// The first `count` of `rows` with only the inputs that are `read`, under the squared loss.
pub(crate) fn first_rows_of(rows: &OwnedData, read: &[usize], count: usize) -> OwnedData {
    OwnedData {
        columns: read.iter().map(|&input| rows.columns[input][..count].to_vec()).collect(),
        target: rows.target[..count].to_vec(),
        weights: rows.weights.as_ref().map(|weights| weights[..count].to_vec()),
        loss: Loss::Squared,
    }
}
