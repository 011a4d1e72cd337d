//! Notices batches: sets of rows on which several inputs are constant together.
//!
//! Such inputs name the batch, so a formula can use them to learn each batch's error. One input with few values is
//! only a factor of an experiment.

use evolute_core::OwnedData;

use super::clusters::Clusters;
use crate::config::TUNING;
use crate::data::key;

/// The inputs that are tried as the name of a batch. Each is compared with all the others.
const MOST_TRIED: usize = 24;

/// The finest batches of `rows`, if there are any, and the inputs that are constant in each.
pub(super) fn find(rows: &OwnedData) -> Option<(Clusters, Vec<usize>)> {
    let tuning = &TUNING.dependence;
    let counts = tuning.least_batches..=rows.count() / tuning.least_batch_size;
    let by_input = rows.inputs().iter().map(|column| Clusters::of(column.iter().copied().map(key)));
    let has_few_values = |clusters: &Clusters| (3..=*counts.end()).contains(&clusters.count());
    let mut candidates: Vec<Clusters> = by_input.flatten().filter(has_few_values).take(MOST_TRIED).collect();
    candidates.sort_by_key(|clusters| std::cmp::Reverse(clusters.count()));
    let place = candidates.iter().position(|batches| {
        let names_them = |other: &&Clusters| {
            2 * other.count() >= batches.count() && is_constant_in(batches, &other.of_row)
        };
        counts.contains(&batches.count()) && candidates.iter().filter(names_them).count() >= 2
    })?;
    let batches = candidates.swap_remove(place);
    let constant =
        (0..rows.inputs().len()).filter(|&input| is_constant_in(&batches, &rows.columns[input])).collect();
    Some((batches, constant))
}

fn is_constant_in<T: PartialEq>(batches: &Clusters, values: &[T]) -> bool {
    let mut firsts = vec![None; batches.count()];
    batches.of_row.iter().zip(values).all(|(&batch, value)| *firsts[batch].get_or_insert(value) == value)
}
