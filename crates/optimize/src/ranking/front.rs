//! The points that no other beats in every objective.

/// Returns the `items` that no other dominates, by their first objective. Of equal ones the first is kept.
pub(crate) fn undominated<'a, T>(
    items: impl Iterator<Item = T>,
    objectives: impl Fn(&T) -> &'a Vec<f64>,
) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort_by(|a, b| objectives(a).partial_cmp(objectives(b)).expect("feasible values are finite"));
    let mut front: Vec<T> = Vec::new();
    for item in items {
        let dominates = |other: &T| objectives(other).iter().zip(objectives(&item)).all(|(a, b)| a <= b);
        // With two objectives, the last member has the least second value.
        let compared = if objectives(&item).len() <= 2 { 1 } else { usize::MAX };
        if !front.iter().rev().take(compared).any(dominates) {
            front.push(item);
        }
    }
    front
}
