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

use evolute_core::{BackendError, Budget, Halt, Outcome, Progress, Stop, run};

pub use cities::{Cities, LARGEST_NUMBER, MOST_CITIES, Metric};
use colony::Colony;
use neighbours::{Neighbours, in_tree_order};
pub use tsplib::{Tsplib, TsplibError};

/// The shares of a halt's overtime by which a generation, and the first tour, must have ended.
const GENERATION_OVERTIME: f64 = 0.2;
const FIRST_TOUR_OVERTIME: f64 = 0.5;

/// The shortest round trip that was found, from city 0. After each generation `observer` sees its
/// length. Past `halt`, even the first tour is cut short.
pub fn tour(
    cities: &Cities,
    seed: u64,
    budget: Budget,
    halt: &Halt,
    mut observer: impl FnMut(Progress, f64) -> ControlFlow<()>,
) -> Result<(Vec<usize>, Outcome), BackendError> {
    // Many cities in one place would fill each other's candidate lists.
    let (places, residents) = cities.distinct();
    let late = halt.overtime(FIRST_TOUR_OVERTIME);
    let (route, outcome) = match Neighbours::new(&places, &late) {
        Some(neighbours) => {
            let mut colony =
                Colony::new(&places, neighbours, seed, &late, halt.overtime(GENERATION_OVERTIME));
            let mut outcome =
                run(&mut colony, budget, |colony, progress| observer(progress, colony.least_length()))?;
            outcome.progress.generations = colony.generation;
            (colony.best().to_vec(), outcome)
        }
        None => {
            let stop = halt.reason().unwrap_or(Stop::Time);
            (in_tree_order(&places), Outcome { stop, progress: Progress::default() })
        }
    };
    let mut order: Vec<usize> = route.iter().flat_map(|&place| &residents[place as usize]).copied().collect();
    let first = order.iter().position(|&city| city == 0).expect("every city is visited");
    order.rotate_left(first);
    if order.get(1) > order.last() {
        order[1..].reverse();
    }
    Ok((order, outcome))
}
