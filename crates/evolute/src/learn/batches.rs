//! Runs a black box over many rows a batch at a time, so that its memory stays small and it can be stopped.

use evolute_core::{Feature, Halt, row_major};

use crate::Error;

/// The most cells in a batch.
const MOST_CELLS: usize = 1 << 21;

/// Gives `work` the inputs of about `size` of `rows` at a time, row by row, until all are done or `halt` is
/// due. Returns how many were done, which is never none.
pub(crate) fn in_batches(
    features: &[Feature<'_>],
    rows: &[usize],
    size: usize,
    halt: &Halt,
    mut work: impl FnMut(&[f64]) -> Result<(), Error>,
) -> Result<usize, Error> {
    let mut done = 0;
    for batch in rows.chunks(size.min(MOST_CELLS.div_ceil(features.len()))) {
        if done > 0 && halt.is_due() {
            break;
        }
        work(&row_major(features, batch))?;
        done += batch.len();
    }
    Ok(done)
}

/// Returns the rows that a network of so many weights predicts in about a tenth of a second.
pub(crate) fn for_network(weights: usize) -> usize {
    ((1 << 29) / weights).max(64)
}

/// Returns the same number for neighbours among so many coordinates. Fewer queries would not repay a pass
/// over those, and among few coordinates the time goes into keeping the nearest.
pub(crate) fn for_neighbours(coordinates: usize) -> usize {
    ((1 << 31) / coordinates).clamp(128, 1024)
}
