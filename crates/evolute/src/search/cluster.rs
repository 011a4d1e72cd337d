//! Runs a search's islands on a cluster. They stay here, and a worker is lent a copy of an island for
//! one work unit, so a worker that dies takes nothing with it but that work unit.
//!
//! At their own pace, islands leave again as soon as they are back, with the latest formulas of their
//! donors. In a repeatable run, all make the same generations and are taken back together.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use evolute_core::{BackendError, Budget, Stop};
use evolute_gp::SearchRun;

use super::log::RunLog;
use super::messages::{Reply, WorkUnit, decode, encode};
use super::run::MOST_ISLANDS;

/// The generations between migrations in a repeatable run, and its islands by default.
const ROUND: u64 = 20;
const ISLANDS_IN_STEP: usize = 4;
/// A work unit at an island's own pace lasts this long, or more with so much for each worker, so that one
/// scheduler can serve any number.
const UNIT_TIME: Duration = Duration::from_secs(2);
const UNIT_TIME_FOR_EACH_WORKER: Duration = Duration::from_millis(20);
/// How long a search that is ending waits for its work units.
const GRACE: Duration = Duration::from_millis(750);
const POLL: Duration = Duration::from_millis(100);

/// Delivers messages to [`Worker`](crate::Worker)s. Scheduling, transport and retries are its own affair.
/// Each error is a message for the user.
#[doc(hidden)]
pub trait Cluster: Debug + Send + Sync {
    /// Has every worker, present or to come, started from `setup`.
    fn open(&self, setup: &[u8]) -> Result<(), String>;
    /// How many there are now, without those that have stopped answering.
    fn workers(&self) -> Result<usize, String>;
    /// Has some worker run `unit`, and another if that one is lost. Each work unit gets one reply.
    fn submit(&self, unit: &[u8]) -> Result<(), String>;
    /// The replies that have come, after a wait of at most `patience` for the first.
    fn replies(&self, patience: Duration) -> Result<Vec<Vec<u8>>, String>;
    /// Drops the workers and their work units.
    fn close(&self);
}

/// Lends islands to workers, and takes them back.
struct Coordinator<'f, 'i, 'j> {
    cluster: &'f dyn Cluster,
    run: &'f mut SearchRun<'i>,
    log: &'f mut RunLog<'j>,
    in_step: bool,
    budget: Budget,
    /// The generations of each island. A new one counts as having made the mean.
    made: Vec<u64>,
    /// The islands that are not away, in the order of their return.
    waiting: VecDeque<usize>,
    away: usize,
    /// The replies of a round that is not complete.
    held: Vec<Reply>,
    workers: usize,
    /// Whether there has ever been a worker.
    had_workers: bool,
    interrupted: bool,
}

/// Has the cluster's workers evolve the islands of `run` until it must stop.
pub(super) fn evolve(
    cluster: &dyn Cluster,
    setup: Vec<u8>,
    in_step: bool,
    run: &mut SearchRun<'_>,
    budget: Budget,
    log: &mut RunLog<'_>,
) -> Result<Stop, BackendError> {
    let record = &mut log.record;
    let before = run.state().islands.len();
    let count =
        record.islands.unwrap_or(if before == 0 && in_step { ISLANDS_IN_STEP } else { before.max(1) });
    run.resize(count);
    record.unrepeatable |= !in_step || ![0, count].contains(&before);
    let made = vec![record.generations; count];
    let mut coordinator = Coordinator {
        cluster,
        run,
        log,
        in_step,
        budget,
        made,
        waiting: (0..count).collect(),
        away: 0,
        held: Vec::new(),
        workers: 0,
        had_workers: false,
        interrupted: false,
    };
    let opened = cluster.open(&setup).map_err(BackendError::Failed);
    drop(setup);
    let ended = opened.and_then(|()| coordinator.coordinate());
    cluster.close();
    ended
}

impl Coordinator<'_, '_, '_> {
    fn coordinate(&mut self) -> Result<Stop, BackendError> {
        let stop = loop {
            self.dispatch().and_then(|()| self.collect()).map_err(BackendError::Failed)?;
            if let Some(stop) = self.stop() {
                break stop;
            }
        };
        let end = Instant::now() + GRACE;
        while self.awaits_replies(stop) && Instant::now() < end {
            self.collect().map_err(BackendError::Failed)?;
        }
        if self.generations() == 0 && self.had_workers {
            self.begin_here()?;
        }
        match stop {
            _ if self.generations() > 0 => Ok(stop),
            Stop::Time => {
                Err(BackendError::Failed("the time ran out, and the cluster has no worker".to_owned()))
            }
            _ => Err(BackendError::Failed(
                "the search was interrupted, and the cluster has no worker".to_owned(),
            )),
        }
    }

    /// A round in step is of use only whole, so it is awaited only if there is nothing else to show.
    fn awaits_replies(&self, stop: Stop) -> bool {
        let are_of_use = stop != Stop::Exact && (!self.in_step || self.generations() == 0);
        are_of_use && self.away.min(self.workers) > 0
    }

    /// Gives a result to a search that ends before its first work units are all back: from those that are, or else
    /// from one generation on this machine.
    fn begin_here(&mut self) -> Result<(), BackendError> {
        if self.held.is_empty() {
            let mut island = self.run.state().islands[0].clone();
            self.run.advance(&mut island, &self.run.solved_parts())?;
            let device = self.run.devices().pop_first().unwrap_or_default();
            let note = "no worker answered in time, so the result is from one generation on this machine";
            self.held.push(Reply { island, generations: 1, device, notes: vec![note.to_owned()] });
        }
        // The islands are no longer level, so a run that resumes must not count on that.
        self.in_step = false;
        self.log.record.unrepeatable = true;
        self.take_back();
        let generations = self.generations();
        self.interrupted |= self.log.observe(self.run, generations).is_break();
        Ok(())
    }

    /// The mean over the islands, rounded up at first so that any work counts.
    fn generations(&self) -> u64 {
        let total: u64 = self.made.iter().sum();
        (total / self.made.len() as u64).max(total.min(1)).max(self.log.record.generations)
    }

    fn stop(&self) -> Option<Stop> {
        if self.run.is_solved() {
            Some(Stop::Exact)
        } else if self.interrupted {
            Some(Stop::Interrupted)
        } else if self.budget.generations.is_some_and(|most| self.made.iter().all(|made| *made >= most)) {
            Some(Stop::Generations)
        } else if self.budget.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Some(Stop::Time)
        } else {
            None
        }
    }

    fn dispatch(&mut self) -> Result<(), String> {
        self.workers = self.cluster.workers()?;
        self.had_workers |= self.workers > 0;
        if self.in_step && self.away > 0 || self.stop().is_some() {
            return Ok(());
        }
        let wanted = self.workers.min(MOST_ISLANDS);
        let present = self.made.len();
        if !self.in_step && self.log.record.islands.is_none() && wanted > present {
            self.run.resize(wanted);
            self.made.resize(wanted, self.log.record.generations);
            self.waiting.extend(present..wanted);
        }
        let solved = self.run.solved_parts();
        let length = UNIT_TIME.max(UNIT_TIME_FOR_EACH_WORKER * wanted as u32);
        let left = self.budget.deadline.map_or(length, |end| end.saturating_duration_since(Instant::now()));
        // One work unit is always on offer, which is how a cluster that adapts learns that a worker is wanted.
        while self.in_step || self.away < self.workers.max(1) {
            let Some(number) = self.waiting.pop_front() else { break };
            let made = self.made[number];
            let mut generations = self.budget.generations.unwrap_or(u64::MAX).saturating_sub(made);
            if generations == 0 {
                continue;
            } else if self.in_step {
                generations = generations.min(ROUND - made % ROUND);
            } else {
                self.run.state_mut().migrate_to(number);
            }
            self.cluster.submit(&encode(&WorkUnit {
                island: std::borrow::Cow::Borrowed(&self.run.state().islands[number]),
                solved: solved.clone(),
                generations,
                time: (!self.in_step).then_some(length.min(left)),
                // A budget that ends within a round must leave no trace in a run that resumes.
                remember: self.in_step && !(made + generations).is_multiple_of(ROUND),
            }))?;
            self.away += 1;
        }
        Ok(())
    }

    fn collect(&mut self) -> Result<(), String> {
        for reply in self.cluster.replies(POLL)? {
            self.held.push(decode(&reply)?);
            self.away -= 1;
        }
        if !self.held.is_empty() && (!self.in_step || self.away == 0) {
            self.take_back();
        }
        let generations = self.generations();
        self.interrupted |= self.log.observe(self.run, generations).is_break();
        Ok(())
    }

    fn take_back(&mut self) {
        let record = &mut self.log.record;
        let longest = self.held.iter().map(|reply| reply.generations).max().unwrap_or(0);
        for Reply { island, generations, device, notes } in self.held.drain(..) {
            let number = island.number();
            self.run.state_mut().islands[number] = island;
            self.made[number] += if self.in_step { longest } else { generations };
            self.waiting.push_back(number);
            record.devices.insert(device);
            record.unrepeatable |= record.devices.len() > 1;
            for note in notes {
                if !self.log.notes.contains(&note) {
                    self.log.notes.push(note);
                }
            }
        }
        if self.in_step && self.made[0].is_multiple_of(ROUND) {
            self.run.state_mut().migrate();
        }
    }
}
