//! Runs a colony on the devices of one machine. A device that fails hands its islands to the others.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use evolute_core::{BackendError, Search};
use rayon::prelude::*;

use crate::colony::{Colony, Island};
use crate::hurry::Step;
use crate::job::Job;
use crate::problem::Problem;
use crate::search::Evolution;
use crate::state::State;

/// The rounds between migrations.
const MIGRATE_EVERY: u64 = 10;

/// A device, with a problem for each part of the formula.
struct Berth<'a> {
    name: String,
    problems: Vec<Problem<'a>>,
    /// The islands that it runs.
    load: usize,
    failed: bool,
    /// The generations that its islands make in a round.
    turns: u32,
}

/// A prepared search. A step is a round: one generation of every island on the slowest device.
pub struct Islands<'a> {
    /// Its state.
    pub colony: Colony,
    /// Whether faster devices wait for the slowest, so that the result does not depend on their speed.
    pub in_step: bool,
    /// A line for each device that failed while others went on.
    pub failures: Vec<String>,
    /// About how long the finish will take.
    pub finish: Duration,
    /// Never empty.
    berths: Vec<Berth<'a>>,
    /// For each island, its place in `berths`.
    homes: Vec<usize>,
}

/// Where a running search stands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Status {
    /// The lowest loss so far on the search's rows, as a share of a constant's.
    pub unexplained: f64,
    /// How many formulas have had their constants fitted.
    pub fitted: u64,
}

impl<'a> Islands<'a> {
    /// With no island yet. It fails only if no device can be prepared.
    pub(crate) fn new(
        job: Job<'a>,
        prepare: impl Fn(Job<'a>) -> Result<Vec<Problem<'a>>, BackendError> + Sync,
        finish: Duration,
    ) -> Result<Self, BackendError> {
        let prepared: Vec<_> = job.devices.par_iter().map(|&device| prepare(job.on(device))).collect();
        if let Some(Err(error)) = prepared.first().filter(|_| prepared.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        let (mut berths, mut failures) = (Vec::new(), Vec::new());
        for (name, problems) in job.devices.iter().map(|device| device.name()).zip(prepared) {
            match problems {
                Ok(problems) => berths.push(Berth { name, problems, load: 0, failed: false, turns: 1 }),
                Err(error) => failures.push(handed_over(&name, &error)),
            }
        }
        Ok(Self { colony: Colony::default(), in_step: true, failures, finish, berths, homes: Vec::new() })
    }

    fn parts(&self) -> usize {
        self.berths[0].problems.len()
    }

    /// Whether there is nothing to search for, since the target is a constant.
    pub fn is_trivial(&self) -> bool {
        self.parts() == 0
    }

    /// Founds new islands until there are `count`, or merges those beyond into the root.
    pub fn resize(&mut self, count: usize) {
        if self.colony.islands.len() > count {
            let mut ending = self.colony.islands.split_off(count);
            ending.insert(0, self.colony.islands.remove(0));
            let root = Island { number: 0, parts: self.united(ending) };
            self.colony.islands.insert(0, root);
        }
        let (parts, present) = (self.parts(), self.colony.islands.len());
        self.colony.islands.extend((present..count).map(|number| Island::new(number, parts)));
        while self.homes.len() < count {
            let home = self.take_berth().expect("no device has failed yet");
            self.homes.push(home);
        }
    }

    /// The working device with the fewest islands, which then has one more.
    fn take_berth(&mut self) -> Option<usize> {
        let working = self.berths.iter_mut().enumerate().filter(|(_, berth)| !berth.failed);
        let (place, berth) = working.min_by_key(|(_, berth)| berth.load)?;
        berth.load += 1;
        Some(place)
    }

    /// The names of the devices that have islands.
    pub fn devices(&self) -> BTreeSet<String> {
        self.homes.iter().map(|&home| self.berths[home].name.clone()).collect()
    }

    /// Where it stands.
    pub fn status(&self) -> Status {
        let problems = &self.berths[0].problems;
        let lowest = |(part, problem): (usize, &Problem<'_>)| {
            let best = self.colony.states(part).filter_map(|state| state.best.members().last());
            problem.gauge.loss(best.map(|member| member.loss).reduce(f64::min).unwrap_or(problem.baseline))
        };
        let loss: f64 = problems.iter().enumerate().map(lowest).sum();
        let baseline: f64 = problems.iter().map(|problem| problem.gauge.loss(problem.baseline)).sum();
        Status { unexplained: loss / baseline, fitted: self.colony.fitted() }
    }

    /// For each part of the formula, whether some island has solved it.
    pub fn solved_parts(&self) -> Vec<bool> {
        (0..self.parts()).map(|part| self.colony.states(part).any(State::solved)).collect()
    }

    /// One generation of an island that is kept elsewhere, on the first device, in the parts that
    /// are not `solved`. Says whether any part was left to search for.
    pub fn advance(&self, island: &mut Island, solved: &[bool]) -> Result<bool, BackendError> {
        self.berths[0].advance(island, solved)
    }

    /// For each part of the formula, the records of all these islands in the state of the first.
    fn united(&self, islands: Vec<Island>) -> Vec<State> {
        let mut groups: Vec<Vec<State>> = vec![Vec::new(); self.parts()];
        for island in islands {
            for (groups, state) in groups.iter_mut().zip(island.parts) {
                match groups.iter_mut().find(|group| group.shares_rows_with(&state)) {
                    Some(group) => group.merge(state),
                    None => groups.push(state),
                }
            }
        }
        let working = self.berths.iter().filter(|berth| !berth.failed);
        let widest = working.max_by_key(|berth| berth.problems.first().map(|problem| problem.job.scale()));
        let unite = |(part, mut groups): (usize, Vec<State>)| {
            if let Some(berth) = widest.filter(|_| groups.len() > 1) {
                // Should the device fail now, scores from other rows are still the best guide that there is.
                groups
                    .iter_mut()
                    .for_each(|state| drop(Evolution::new(&berth.problems[part], 0, state).rescore()));
            }
            let merged = groups.into_iter().reduce(|mut first, other| {
                first.merge(other);
                first
            });
            merged.unwrap_or_default()
        };
        groups.into_iter().enumerate().map(unite).collect()
    }

    /// A problem and a state for each part of the formula, to finish from.
    pub(crate) fn conclude(mut self) -> (Vec<Problem<'a>>, Vec<State>) {
        let islands = std::mem::take(&mut self.colony.islands);
        let states = self.united(islands);
        (self.berths.swap_remove(0).problems, states)
    }

    /// Gives each device as many turns as it can make in the time of the slowest one's generation.
    fn balance(&mut self, times: &[Duration]) {
        let paces: Vec<f64> = times
            .iter()
            .zip(&self.berths)
            .map(|(time, berth)| time.as_secs_f64() / f64::from(berth.turns))
            .collect();
        let slowest = paces.iter().copied().fold(0.0, f64::max);
        for (berth, pace) in self.berths.iter_mut().zip(paces).filter(|(_, pace)| *pace > 0.0) {
            // They grow slowly, since one generation may have waited for a compiler.
            berth.turns = ((slowest / pace).round() as u32).clamp(1, 2 * berth.turns);
        }
    }

    /// Moves the islands of a device that failed, or gives the error back if it was the last.
    fn abandon(&mut self, place: usize, error: BackendError) -> Result<(), BackendError> {
        self.berths[place].failed = true;
        for island in 0..self.homes.len() {
            if self.homes[island] == place {
                self.homes[island] = self.take_berth().ok_or_else(|| error.clone())?;
            }
        }
        self.failures.push(handed_over(&self.berths[place].name, &error));
        Ok(())
    }
}

fn handed_over(device: &str, error: &BackendError) -> String {
    format!("{device} failed, and the other devices took its islands: {error}")
}

impl Berth<'_> {
    fn advance(&self, island: &mut Island, solved: &[bool]) -> Result<bool, BackendError> {
        let number = island.number;
        let parts = (&mut island.parts, &self.problems, solved).into_par_iter().with_max_len(1);
        parts
            .filter(|(state, _, solved)| !**solved && !state.solved())
            .filter(|(_, problem, _)| !problem.job.hurry.cuts(Step::Searching))
            .map(|(state, problem, _)| Evolution::new(problem, number, state).step().map(|()| true))
            .try_reduce(|| false, |a, b| Ok(a || b))
    }
}

impl Search for Islands<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        let solved = self.solved_parts();
        let round = |(island, &home): (&mut Island, &usize)| {
            let (berth, start) = (&self.berths[home], Instant::now());
            let result = (0..berth.turns).try_for_each(|_| berth.advance(island, &solved).map(drop));
            (home, result.map(|()| start.elapsed()))
        };
        let results: Vec<_> =
            self.colony.islands.par_iter_mut().zip(&self.homes).with_max_len(1).map(round).collect();
        let mut times = vec![Duration::ZERO; self.berths.len()];
        for (home, result) in results {
            match result {
                Ok(time) => times[home] = times[home].max(time),
                Err(error) if !self.berths[home].failed => self.abandon(home, error)?,
                Err(_) => {}
            }
        }
        if !self.in_step {
            self.balance(&times);
        }
        self.colony.rounds += 1;
        if self.colony.rounds.is_multiple_of(MIGRATE_EVERY) {
            (0..self.colony.islands.len()).for_each(|number| self.colony.migrate_to(number));
        }
        Ok(())
    }

    fn solved(&self) -> bool {
        self.solved_parts().into_iter().all(|solved| solved)
    }
}
