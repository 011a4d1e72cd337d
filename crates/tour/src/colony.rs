//! The MAX-MIN ant system (Stützle and Hoos, 2000), with focused ants (Skinderowicz, 2022).
//!
//! An ant that built a whole tour would spend its time on edges that are settled. So each walks from
//! a random city until it has left the colony's tour a few times, keeps the rest of that tour, and
//! repairs its changes by local search. All the ants whose changes are accepted, and still fit
//! together, make the next tour. A slightly longer tour is accepted early in each of a series of
//! ever longer rounds, which is how the colony leaves a local optimum without knowing its budget.

use evolute_core::{BackendError, Halt, Rng, Search, Stop};
use rayon::prelude::*;

use crate::Cities;
use crate::greedy::greedy;
use crate::local_search::{Editor, ROUNDING};
use crate::neighbours::Neighbours;
use crate::route::{Exchange, Route};
use crate::trails::Trails;

/// How often an ant leaves the colony's tour.
const DETOURS: usize = 6;
/// The most cities that an ant visits.
const LONGEST_WALK: usize = 50;
/// A generation has an ant for this many cities, so that their changes seldom meet.
const CITIES_PER_ANT: usize = 8;
/// The ants of a generation are shared among at most this many copies of the tour.
const MOST_TEAMS: usize = 64;
const SMALLEST_TEAM: usize = 8;
/// The first rounds are too short to cool in, and accept only gains.
const COLD_ROUNDS: u32 = 4;
const WARMING_ROUNDS: f64 = 6.0;
/// The search is over when this many ants for each city have found nothing shorter.
const PATIENCE: usize = 2000;

pub(crate) struct Colony<'a> {
    cities: &'a Cities,
    neighbours: Neighbours,
    trails: Trails,
    seed: u64,
    /// It cuts a generation short, which is then dropped.
    halt: Halt,
    pub generation: u64,
    route: Route,
    length: f64,
    best: Route,
    least_length: f64,
    /// Ants since the best tour was found.
    fruitless: usize,
}

/// What an ant would do to the colony's tour.
struct Change {
    exchanges: Vec<Exchange>,
    gain: f64,
}

impl<'a> Colony<'a> {
    /// `first_halt` cuts the first tour short, and `halt` a generation.
    pub fn new(cities: &'a Cities, neighbours: Neighbours, seed: u64, first_halt: &Halt, halt: Halt) -> Self {
        let mut editor =
            Editor::new(cities, &neighbours, Route::new(greedy(cities, &neighbours, first_halt)));
        (0..cities.count() as u32).for_each(|city| editor.wake(city));
        editor.descend(first_halt);
        let route = editor.route;
        let length = cities.length(&route.order().iter().map(|&city| city as usize).collect::<Vec<_>>());
        let trails = Trails::new(&neighbours);
        Self {
            cities,
            neighbours,
            trails,
            seed,
            halt,
            generation: 0,
            best: route.clone(),
            route,
            length,
            least_length: length,
            fruitless: 0,
        }
    }

    pub fn best(&self) -> &[u32] {
        self.best.order()
    }

    pub fn least_length(&self) -> f64 {
        self.least_length
    }

    /// The loss that is accepted with a chance of 1/e, as a share of the distances around an ant's
    /// start. It falls to nothing in each round, and rounds double in length.
    fn temperature(&self) -> f64 {
        let time = self.generation + 1;
        let round = time.ilog2();
        let left = 2.0 - time as f64 / (1u64 << round) as f64;
        (f64::from(round.saturating_sub(COLD_ROUNDS)) / WARMING_ROUNDS).min(1.0) * (left - 0.1).max(0.0)
    }

    /// Sends `ants` ants, one after another, over a copy of the tour.
    fn team(&self, ants: usize, rng: &mut Rng) -> Vec<Change> {
        let mut editor = Editor::new(self.cities, &self.neighbours, self.route.clone());
        let mut visited = vec![false; self.cities.count()];
        let mut changes = Vec::new();
        for _ in (0..ants).take_while(|_| !self.halt.is_due()) {
            let start = rng.below(self.cities.count()) as u32;
            self.walk(&mut editor, start, &mut visited, rng);
            editor.descend(&self.halt);
            let scale = self.neighbours.of(start)[self.neighbours.width / 2].distance;
            let bar = self.temperature() * scale * (1.0 - rng.uniform(0.0, 1.0)).ln();
            // Most ants are led back to the tour as it was.
            if editor.gain > bar && editor.gain.abs() > ROUNDING * self.length {
                changes.push(Change { exchanges: editor.exchanges.clone(), gain: editor.gain });
            }
            editor.reset();
        }
        changes
    }

    /// Each step off the tour is an exchange that brings the chosen city next, so there is always a tour.
    fn walk(&self, editor: &mut Editor<'_>, start: u32, visited: &mut [bool], rng: &mut Rng) {
        let mut path = Vec::with_capacity(LONGEST_WALK);
        path.extend([editor.route.after(start, rng.chance(0.5)), start]);
        path.iter().for_each(|&city| visited[city as usize] = true);
        while let [.., previous, city] = path[..]
            && path.len() < LONGEST_WALK.min(visited.len())
            && editor.exchanges.len() < DETOURS
        {
            let forward = editor.route.after(city, false) == previous;
            let next = editor.route.after(city, forward);
            let chosen = self.trails.choose(&self.neighbours, city, visited, rng).unwrap_or(next);
            if chosen != next {
                editor.exchange([city, next, chosen, editor.route.after(chosen, forward)]);
            }
            visited[chosen as usize] = true;
            path.push(chosen);
        }
        path.iter().for_each(|&city| visited[city as usize] = false);
    }
}

impl Search for Colony<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        if self.solved() {
            self.generation += 1;
            return Ok(());
        }
        let ants = (self.cities.count() / CITIES_PER_ANT).clamp(32, 1024);
        let teams = (ants / SMALLEST_TEAM).min(MOST_TEAMS);
        let team = |team: usize| {
            self.team(ants / teams, &mut Rng::stream(self.seed, &[self.generation, team as u64]))
        };
        let mut changes: Vec<Change> = (0..teams).into_par_iter().flat_map_iter(team).collect();
        if self.halt.is_due() {
            return Ok(());
        }
        changes.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        self.fruitless += ants;
        let (gains, losses) = changes.split_at(changes.partition_point(|change| change.gain > 0.0));
        for changes in [gains, losses] {
            self.length -= changes
                .iter()
                .filter(|change| self.route.replay(&change.exchanges))
                .map(|change| change.gain)
                .sum::<f64>();
            if self.length < self.least_length * (1.0 - ROUNDING) {
                (self.best, self.least_length, self.fruitless) = (self.route.clone(), self.length, 0);
            }
        }
        self.trails.update(&self.neighbours, &self.route);
        self.generation += 1;
        Ok(())
    }

    fn solved(&self) -> bool {
        // Three cities have only one tour.
        self.cities.count() <= 3 || self.fruitless >= PATIENCE * self.cities.count()
    }

    fn reason(&self) -> Stop {
        Stop::Converged
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Metric;

    /// Every kind of move, walk and replay must change the length by just what it claims.
    #[test]
    fn the_running_length_is_the_true_one() {
        for count in (4..40).chain([300]) {
            let mut rng = Rng::stream(count, &[]);
            let points = (0..count).map(|_| [rng.uniform(0.0, 100.0), rng.uniform(0.0, 100.0), 0.0]);
            let cities = Cities::at(Metric::Rounded, points.collect());
            let never = Halt::default();
            let neighbours = Neighbours::new(&cities, &never).unwrap();
            let mut colony = Colony::new(&cities, neighbours, count, &never, never.clone());
            // The start of a warm round, so that losses are replayed too.
            colony.generation = 1023;
            for _ in 0..20 {
                colony.step().unwrap();
                let mut order: Vec<usize> = colony.route.order().iter().map(|&city| city as usize).collect();
                assert_eq!(colony.length, cities.length(&order));
                order.sort_unstable();
                assert!(order.into_iter().eq(0..cities.count()));
            }
        }
    }
}
