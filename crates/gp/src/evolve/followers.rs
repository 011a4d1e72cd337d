//! The islands of GPUs that work beside the host.
//!
//! A GPU's generation is as long as dozens of the host's, so a search that waited for it would be worse than one without
//! it. The host therefore keeps its own islands. A follower is sent the root's archive, works on it with the sources that
//! [spare the host](crate::sources), and sends back its front. Once the root has restarted it sends nothing until it has
//! restarted too, or it would bring back the imitation that the root has just dropped.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use evolute_core::BackendError;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::archipelago::{Archipelago, Island};
use super::device_slot::DeviceSlot;
use super::evolution::Evolution;
use crate::archive::Archive;
use crate::config::TUNING;
use crate::problem::Problem;

/// Followers are numbered from here, which keeps their random streams apart from those of any other island.
const FIRST_NUMBER: usize = 1 << 20;

/// The devices of a run's followers.
#[derive(Default)]
pub(super) struct Followers<'a> {
    /// Each is at the place of its island. One that has failed leaves a gap.
    slots: Vec<Option<DeviceSlot<'a>>>,
    /// Their own threads. One of the search's would be lost to it for as long as it waited for a device.
    pool: Option<ThreadPool>,
    pub names: Vec<String>,
    /// A line for each that has failed.
    pub failures: Vec<String>,
}

impl<'a> Followers<'a> {
    /// Takes a device, and founds its island among `islands` unless that was stored.
    pub fn add(&mut self, slot: DeviceSlot<'a>, islands: &mut Vec<Island>) -> Result<(), BackendError> {
        if self.pool.is_none() {
            let pool = ThreadPoolBuilder::new()
                .num_threads(rayon::current_num_threads())
                .stack_size(8 << 20)
                .thread_name(|_| "follower".to_owned());
            self.pool = Some(pool.build().map_err(|error| BackendError::Failed(error.to_string()))?);
        }
        if islands.len() == self.slots.len() {
            islands.push(Island::new(FIRST_NUMBER + islands.len(), slot.parts.len()));
        }
        self.names.push(slot.name.clone());
        self.slots.push(Some(slot));
        Ok(())
    }

    /// The devices that work.
    pub fn slots(&self) -> impl Iterator<Item = &DeviceSlot<'a>> {
        self.slots.iter().flatten()
    }

    pub fn are_working(&self) -> bool {
        self.slots().next().is_some()
    }

    /// Makes a generation of `islands` in the parts that `have_turns`, and runs `host` meanwhile. A device that fails is
    /// dropped.
    pub fn work_beside<R>(
        &mut self,
        islands: &mut [Island],
        have_turns: &[bool],
        host: impl FnOnce(&Shift<'_>) -> R,
    ) -> R {
        let advance = |(slot, island): (&Option<DeviceSlot<'_>>, &mut Island)| {
            let parts = island.parts.iter_mut().zip(slot.iter().flat_map(|slot| &slot.parts)).zip(have_turns);
            for ((state, prepared), _) in parts.filter(|(_, has_turn)| **has_turn) {
                // The sources need parents, and the arrivals are the first.
                let generations = if state.archive.is_empty() { 2 } else { 1 };
                for _ in (0..generations).take_while(|_| !prepared.problem.is_cut()) {
                    let step = || Evolution::new(prepared, island.number, state).step();
                    prepared.problem.job.profile.time("follower", step)?;
                }
            }
            Ok(())
        };
        let parts = self.slots().flat_map(|slot| &slot.parts);
        let shift = Shift { is_over: false.into(), problems: parts.map(|part| &part.problem).collect() };
        shift.problems.iter().for_each(|problem| problem.is_recalled.store(false, Relaxed));
        let mut outcomes: Vec<Result<(), BackendError>> = Vec::new();
        let result = self.pool.as_ref().expect("a follower has made the pool").in_place_scope(|scope| {
            scope.spawn(|_| {
                let _end = SetOnDrop(&shift.is_over);
                outcomes = (&self.slots, islands).into_par_iter().with_max_len(1).map(advance).collect();
            });
            host(&shift)
        });
        for (place, outcome) in self.slots.iter_mut().zip(outcomes) {
            if let Err(error) = outcome
                && let Some(DeviceSlot { name, .. }) = place.take()
            {
                self.failures.push(format!("{name} failed, and the search went on without it: {error}"));
            }
        }
        result
    }
}

/// Sets a flag even after a panic, so that nothing waits for it in vain.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

/// A generation of the followers that is under way.
pub(super) struct Shift<'a> {
    is_over: AtomicBool,
    problems: Vec<&'a Problem<'a>>,
}

impl Shift<'_> {
    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// Ends it early.
    pub fn recall(&self) {
        self.problems.iter().for_each(|problem| problem.is_recalled.store(true, Relaxed));
    }
}

/// Gives each follower among `islands` what the `root` has now. Says which parts they are to work on.
pub(super) fn brief(islands: &mut [Island], root: &Island) -> Vec<bool> {
    for (state, leader) in islands.iter_mut().flat_map(|island| island.parts.iter_mut().zip(&root.parts)) {
        let is_young = state.generation < state.started + TUNING.restarts.follower_youth;
        if state.followed_start != leader.started && (!is_young || state.archive.is_empty()) {
            state.started = state.generation;
            state.followed_start = leader.started;
            state.archive = Archive::default();
            state.seen.clear();
        }
        state.arrivals = leader.archive.members().map(|member| member.expr.clone()).collect();
    }
    root.parts.iter().map(|state| !state.is_trailing && !state.has_answer()).collect()
}

/// Sends the root what the followers have found.
pub(super) fn report(archipelago: &mut Archipelago) {
    let root = &mut archipelago.islands[0];
    for island in &archipelago.followers {
        for (state, leader) in island.parts.iter().zip(&mut root.parts) {
            if state.followed_start == leader.started {
                leader.arrivals.extend(state.emigrants());
            }
            if let (Some(size), None) = (state.exact_size(), leader.exact) {
                let members = state.best.members().iter().chain(state.runners_up());
                leader.arrivals.extend(members.map(|member| member.expr.clone()));
                leader.exact = Some((leader.generation, size));
            }
        }
    }
}
