//! Short round trips through cities, by MAX-MIN ants with local search.
//!
//! Memory and the cost of a generation grow in proportion to the number of cities, and nothing
//! depends on the number of threads.

mod cities;
mod colony;
mod greedy;
mod local_search;
mod neighbours;
mod route;
mod trails;
mod tsplib;

use std::ops::ControlFlow;

use evolute_core::{BackendError, Budget, Outcome, Progress, run};

pub use cities::{Cities, LARGEST_NUMBER, MOST_CITIES, Metric};
use colony::Colony;
pub use tsplib::{Tsplib, TsplibError};

/// The shortest round trip that was found, from city 0. After each generation `observer` sees its
/// length.
pub fn tour(
    cities: &Cities,
    seed: u64,
    budget: Budget,
    mut observer: impl FnMut(Progress, f64) -> ControlFlow<()>,
) -> Result<(Vec<usize>, Outcome), BackendError> {
    // Many cities in one place would fill each other's candidate lists.
    let (places, residents) = cities.distinct();
    let mut colony = Colony::new(&places, seed);
    let outcome = run(&mut colony, budget, |colony, progress| observer(progress, colony.least_length()))?;
    let mut order: Vec<usize> =
        colony.best().iter().flat_map(|&place| &residents[place as usize]).copied().collect();
    let first = order.iter().position(|&city| city == 0).expect("every city is visited");
    order.rotate_left(first);
    if order.get(1) > order.last() {
        order[1..].reverse();
    }
    Ok((order, outcome))
}
