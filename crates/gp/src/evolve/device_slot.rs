//! The devices of one machine, and which islands run on each. A device that fails hands its islands to the others.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError};
use rayon::prelude::*;

use super::alternatives;
use super::archipelago::Island;
use super::evolution::{Evolution, Prepared};
use crate::job::Step;
use crate::objective::Objective;

/// A device with every part of the formula prepared on it.
pub(super) struct DeviceSlot<'a> {
    pub name: String,
    pub parts: Vec<Prepared<'a>>,
    /// How many islands it runs.
    load: usize,
    failed: bool,
    /// The generations that its islands make in a round.
    pub generations_per_round: u32,
}

impl<'a> DeviceSlot<'a> {
    /// Prepares `objective` on `device`, for islands of its own or for one that `follows` the root.
    pub fn new(
        objective: &'a dyn Objective,
        device: &dyn Backend,
        follows: bool,
    ) -> Result<Self, BackendError> {
        let part = |part| Prepared::new(objective, part, device, follows);
        let prepare = || (0..objective.parts()).into_par_iter().map(part).collect::<Result<_, _>>();
        let parts = objective.job().profile.time("prepare", prepare)?;
        Ok(Self { name: device.name(), parts, load: 0, failed: false, generations_per_round: 1 })
    }

    /// Makes one generation of `island` in the parts that are not `solved`, and says whether there were any.
    pub fn advance(&self, island: &mut Island, solved: &[bool]) -> Result<bool, BackendError> {
        let number = island.number;
        let mut has_turn: Vec<bool> =
            island.parts.iter().zip(solved).map(|(state, solved)| !solved && !state.is_solved()).collect();
        if self.parts.first().is_some_and(|first| first.problem.objective.has_alternatives()) {
            if has_turn.contains(&false) {
                return Ok(false);
            }
            has_turn = alternatives::take_turns(&mut island.parts, &self.parts, island.steps);
        }
        island.steps += 1;
        let parts = (&mut island.parts, &self.parts, has_turn).into_par_iter().with_max_len(1);
        parts
            .filter(|(_, _, has_turn)| *has_turn)
            .filter(|(_, prepared, _)| !prepared.problem.job.overtime.cuts(Step::Searching))
            .map(|(state, prepared, _)| Evolution::new(prepared, number, state).step().map(|()| true))
            .try_reduce(|| false, |a, b| Ok(a || b))
    }
}

/// The slots of a run, of which there is at least one.
pub(super) struct DeviceSlots<'a> {
    slots: Vec<DeviceSlot<'a>>,
    /// For each island, its place in `slots`.
    homes: Vec<usize>,
    /// A line for each device that failed while others went on.
    pub failures: Vec<String>,
}

impl<'a> DeviceSlots<'a> {
    /// Prepares `objective` on each device. It fails only if none can be prepared.
    pub fn new(objective: &'a dyn Objective, devices: &[&dyn Backend]) -> Result<Self, BackendError> {
        let prepared: Vec<_> =
            devices.par_iter().map(|device| DeviceSlot::new(objective, *device, false)).collect();
        let mut slots = Vec::new();
        let mut errors = Vec::new();
        for (device, slot) in devices.iter().zip(prepared) {
            match slot {
                Ok(slot) => slots.push(slot),
                Err(error) => errors.push((device.name(), error)),
            }
        }
        if slots.is_empty() {
            let (_, first) = errors.swap_remove(0);
            return Err(first);
        }
        let failures = errors.iter().map(|(name, error)| handed_over(name, error)).collect();
        Ok(Self { slots, homes: Vec::new(), failures })
    }

    /// The first slot. Its rescaling and its linear models stand for all.
    pub fn first(&self) -> &DeviceSlot<'a> {
        &self.slots[0]
    }

    /// The slots that have not failed.
    pub fn working(&self) -> impl Iterator<Item = &DeviceSlot<'a>> {
        self.slots.iter().filter(|slot| !slot.failed)
    }

    /// Makes a round of each of `islands` in the parts that are not `solved`, and gives its time or its error.
    pub fn make_round(&self, islands: &mut [Island], solved: &[bool]) -> Vec<Result<Duration, BackendError>> {
        let round = |island: &mut Island| {
            let slot = &self.slots[self.homes[island.number]];
            let start = Instant::now();
            for _ in 0..slot.generations_per_round {
                slot.advance(island, solved)?;
            }
            Ok(start.elapsed())
        };
        islands.par_iter_mut().with_max_len(1).map(round).collect()
    }

    /// The names of the devices that have islands.
    pub fn names(&self) -> BTreeSet<String> {
        self.homes.iter().map(|&home| self.slots[home].name.clone()).collect()
    }

    /// Gives a home to each of so many `islands` that has none.
    pub fn house(&mut self, islands: usize) {
        while self.homes.len() < islands {
            let home = self.take_least_loaded().expect("the failure of the last device ends the run");
            self.homes.push(home);
        }
    }

    /// The place of the working slot with the fewest islands, which then has one more.
    fn take_least_loaded(&mut self) -> Option<usize> {
        let working = self.slots.iter_mut().enumerate().filter(|(_, slot)| !slot.failed);
        let (place, slot) = working.min_by_key(|(_, slot)| slot.load)?;
        slot.load += 1;
        Some(place)
    }

    /// Takes each island's time for a round, or its error. The islands of a device that failed move, unless it
    /// was the last. With `balances`, faster devices get more generations in the next round.
    pub fn end_round(
        &mut self,
        outcomes: Vec<Result<Duration, BackendError>>,
        balances: bool,
    ) -> Result<(), BackendError> {
        let mut times = vec![Duration::ZERO; self.slots.len()];
        for (home, outcome) in self.homes.clone().into_iter().zip(outcomes) {
            match outcome {
                Ok(time) => times[home] = times[home].max(time),
                Err(error) if !self.slots[home].failed => self.abandon(home, error)?,
                Err(_) => {}
            }
        }
        if balances {
            self.balance(&times);
        }
        Ok(())
    }

    /// Gives each device as many generations as it can make in the time of the slowest one's generation.
    fn balance(&mut self, round_times: &[Duration]) {
        let generation_time = |(slot, time): (&DeviceSlot<'_>, &Duration)| {
            time.as_secs_f64() / f64::from(slot.generations_per_round)
        };
        let times: Vec<f64> = self.slots.iter().zip(round_times).map(generation_time).collect();
        let slowest = times.iter().copied().fold(0.0, f64::max);
        for (slot, time) in self.slots.iter_mut().zip(times).filter(|(_, time)| *time > 0.0) {
            // The count grows slowly, since one generation may have waited for a compiler.
            slot.generations_per_round =
                ((slowest / time).round() as u32).clamp(1, 2 * slot.generations_per_round);
        }
    }

    /// Moves the islands of the slot at `place`, or gives its error back if no other is left.
    fn abandon(&mut self, place: usize, error: BackendError) -> Result<(), BackendError> {
        self.slots[place].failed = true;
        for island in 0..self.homes.len() {
            if self.homes[island] == place {
                self.homes[island] = self.take_least_loaded().ok_or_else(|| error.clone())?;
            }
        }
        self.failures.push(handed_over(&self.slots[place].name, &error));
        Ok(())
    }
}

fn handed_over(device: &str, error: &BackendError) -> String {
    format!("{device} failed, and the other devices took its islands: {error}")
}
