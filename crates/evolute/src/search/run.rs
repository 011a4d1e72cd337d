//! One run of a search: from its checkpoint or from nothing, on this machine or on a cluster.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Budget, Halt, Outcome, Stop};
use evolute_cpu::Cpu;
use evolute_gp::{Colony, Effort, Found, Hurry, Islands, WIDEST_SCALE, scale_of};

use super::history::History;
use super::log::{Progress, Record, RunLog};
use super::run_options::RunOptions;
use super::{SearchOptions, SearchPlan, cluster, messages};
use crate::run::checkpoint::{CheckpointWriter, Identity};
use crate::run::limits;
use crate::{Device, Error, Spread, Table};

pub(super) const MOST_ISLANDS: usize = 4096;

/// A finished search. Times and devices include those of the runs that it resumed.
pub(crate) struct RunResult {
    pub found: Found,
    pub device: String,
    pub history: History,
    pub elapsed: Duration,
    pub spread: Option<Spread>,
    pub halt: Halt,
}

impl RunOptions {
    /// A resumed run replaces the plan's start by the one that it began with. Its time counts from
    /// `started`, but for the start of its devices.
    pub(crate) fn run(
        &self,
        table: &Table,
        options: &SearchOptions,
        plan: &mut SearchPlan<'_>,
        started: Instant,
        notes: &mut Vec<String>,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<RunResult, Error> {
        if let Some(count) = self.islands.filter(|count| !(1..=MOST_ISLANDS).contains(count)) {
            return Err(Error::Option(format!(
                "the number of islands must be from 1 to {MOST_ISLANDS}, not {count}"
            )));
        }
        let options = options.resolved(plan);
        let identity = || {
            Identity::new("a search for formulas", &options)
                .leaving_out(&plan.selection.doubtful)
                .with_table(table)
        };
        let (writer, stored) = CheckpointWriter::open(self.checkpoint.as_ref(), identity, notes)?;
        let fresh = || (Record { start: plan.start.clone(), ..Record::default() }, Colony::default());
        let (mut record, mut colony): (Record, Colony) = stored.unwrap_or_else(fresh);
        plan.start.clone_from(&record.start);
        (record.limits, record.islands) = (self.limits.or(record.limits), self.islands.or(record.islands));
        let preparation = started.elapsed();
        let devices = match self.cluster {
            Some(_) => vec![Box::new(Cpu::best()) as _],
            None => self.devices.open_for_search(notes)?,
        };
        let began = limits::began(record.elapsed + preparation);
        let budget = record.limits.budget(began)?;
        let own = || record.limits.halt(limits::began(preparation), record.elapsed, self.interrupt.clone());
        let halt = self.outer.clone().unwrap_or_else(own);
        let hurry = Hurry::new(&halt);
        let mut observer = |progress| match observer(progress) {
            _ if halt.reason() == Some(Stop::Interrupted) => ControlFlow::Break(()),
            flow => flow,
        };
        let mut log = RunLog { record, began, writer, observer: &mut observer };

        let (resumed_at, mut count) = (log.record.generations, 0);
        let devices: Vec<&dyn Backend> = devices.iter().map(AsRef::as_ref).collect();
        let layout = log.record.layout.unwrap_or_else(|| self.layout(&devices));
        let setup = |_| messages::setup(table, &options, plan, &self.devices, layout);
        let mut setup = self.cluster.as_deref().zip(self.cluster.as_ref().map(setup));
        let found = plan.search(&devices, layout, &hurry, &mut |islands| {
            islands.colony = std::mem::take(&mut colony);
            log.record.layout = Some(layout);
            let budget = leaving(islands.finish, budget);
            let ended = match setup.take() {
                _ if islands.is_trivial() => Ok(Stop::Exact),
                Some((on, setup)) => cluster::drive(on, setup, self.repeatable, islands, budget, &mut log),
                None => self.drive(&devices, islands, budget, &mut log),
            };
            notes.append(&mut islands.failures);
            log.record.unrepeatable |= hurry.has_cut_search();
            count = islands.colony.islands.len();
            conclude(ended, islands, &mut log)
        });
        log.writer.close(notes);
        let found = found.map_err(|error| match error {
            BackendError::Failed(message) if self.cluster.is_some() => Error::Cluster(message),
            error => Error::backend(error),
        })?;
        let Record { history, devices: mut names, unrepeatable, .. } = log.record;
        let unrepeatable = unrepeatable || hurry.has_cut_finish();
        if hurry.has_cut_finish() {
            let remedy = match (&self.checkpoint, found.effort.outcome.stop) {
                (Some(_), _) => "to finish it in full, resume the checkpoint with a limit of 1 generation",
                (None, Stop::Interrupted) => "a run that ends by its own limits keeps time for that",
                (None, _) => "give the search more time",
            };
            notes.push(format!(
                "the finish was cut short, so the front may lack formulas, and losses other than the recommended \
                 formula's may be of a sample of the rows: {remedy}"
            ));
        }
        notes.extend(limits::spent_already(resumed_at, found.effort.outcome));
        if names.is_empty() {
            names.insert(devices[0].name());
        }
        let device = Vec::from_iter(names).join(" + ");
        let (devices, cluster) = (self.devices.to_string(), self.cluster.is_some());
        let spread = Spread { islands: count, devices, cluster, repeatable: !unrepeatable };
        let spread = (count > 1 || cluster || unrepeatable).then_some(spread);
        Ok(RunResult { found, device, history, elapsed: began.elapsed(), spread, halt })
    }

    /// A GPU may join a cluster at any time, so its rows are chosen for the widest.
    fn layout(&self, devices: &[&dyn Backend]) -> usize {
        if self.cluster.is_some() && !matches!(self.devices.single(), Some(Device::Cpu | Device::Auto)) {
            return WIDEST_SCALE;
        }
        devices.iter().map(|device| scale_of(*device)).max().unwrap_or(1)
    }

    /// Runs the islands on this machine.
    fn drive(
        &self,
        devices: &[&dyn Backend],
        islands: &mut Islands<'_>,
        budget: Budget,
        log: &mut RunLog<'_>,
    ) -> Result<Stop, BackendError> {
        let (count, before) = (log.record.islands.unwrap_or(devices.len()), islands.colony.islands.len());
        let record = &mut log.record;
        let spent = budget.generations.is_some_and(|most| record.generations >= most)
            || budget.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        // A run that only looks at a checkpoint's result leaves its islands as they are.
        if record.generations == 0 || !spent {
            islands.in_step = self.repeatable;
            islands.resize(count);
            let names = islands.devices();
            let moved = record.generations > 0 && (before != count || record.devices != names);
            record.unrepeatable |= moved || (names.len() > 1 && !self.repeatable);
            record.devices.extend(names);
        }
        let from = evolute_core::Progress { generations: record.generations, elapsed: record.elapsed };
        let outcome = evolute_core::resume(islands, from, budget, |islands, progress| {
            log.record.unrepeatable |= !islands.failures.is_empty();
            log.observe(islands, progress.generations)
        })?;
        Ok(outcome.stop)
    }
}

/// The budget with time kept back for the finish, though never more than half of what is left.
fn leaving(finish: Duration, budget: Budget) -> Budget {
    let earlier = |end: Instant| end - finish.min(end.saturating_duration_since(Instant::now()) / 2);
    Budget { deadline: budget.deadline.map(earlier), ..budget }
}

/// Writes the last checkpoint. A failure after the first generation only interrupts the search.
fn conclude(
    ended: Result<Stop, BackendError>,
    islands: &Islands<'_>,
    log: &mut RunLog<'_>,
) -> Result<Effort, BackendError> {
    let generations = log.record.generations;
    let (stop, failure) = match ended {
        Ok(stop) => (stop, None),
        Err(error) if generations == 0 => return Err(error),
        Err(error) => (Stop::Interrupted, Some(error)),
    };
    log.record.unrepeatable |= failure.is_some() && log.writer.is_open();
    log.save(islands);
    let progress = evolute_core::Progress { generations, elapsed: log.record.elapsed };
    Ok(Effort { outcome: Outcome { stop, progress }, fitted: islands.status().fitted, failure })
}
