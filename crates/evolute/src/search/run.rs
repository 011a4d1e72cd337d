//! One run of a search: from its checkpoint or from nothing, on this machine or on a cluster.
//!
//! This is the loop around a [`SearchRun`]. It owns the budget, the checkpoint and the observer.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evolute_core::{Backend, BackendError, Budget, Halt, Outcome, Stop};
use evolute_cpu::Cpu;
use evolute_gp::{
    Archipelago, Job, Objective, Overtime, SearchResult, SearchRun, Yield, scale_of, widest_scale,
};

use super::assignment::{Assignment, Goal};
use super::history::History;
use super::late_gpu::WithLateGpu;
use super::live::Watch;
use super::log::{Progress, Record, RunLog};
use super::run_options::RunOptions;
use super::{cluster, messages};
use crate::device::{Opening, SearchDevices, close, pass_over};
use crate::run::checkpoint::CheckpointWriter;
use crate::run::limits::{self, Limits};
use crate::{Device, Devices, Error, Spread, Table};

pub(super) const MOST_ISLANDS: usize = 4096;

/// A finished run. Its times, counts and devices include those of the runs that it resumed.
pub(crate) struct RunResult {
    pub finished: Finished,
    pub generations: u64,
    pub device: String,
    pub history: History,
    pub elapsed: Duration,
    pub spread: Option<Spread>,
    pub halt: Halt,
}

/// All that is read from a search when it is finished.
pub(crate) struct Finished {
    pub result: SearchResult,
    /// The failure of the last device, if that is what ended the search.
    pub failure: Option<BackendError>,
    /// How many different formulas had their constants fitted.
    pub fitted: u64,
    pub yields: Vec<(String, Yield)>,
    pub profile: Vec<(&'static str, Duration)>,
    islands: usize,
}

impl Finished {
    /// The result, and a warning if a device's failure ended the search.
    pub fn into_result(self) -> (SearchResult, Vec<String>) {
        let warning =
            self.failure.map(|error| format!("the device failed, and the search ended early: {error}"));
        (self.result, Vec::from_iter(warning))
    }
}

/// A search that has its devices and its budget, and has not been prepared yet.
struct Launch<'a> {
    run_options: &'a RunOptions,
    table: &'a Table,
    plan: &'a Assignment<'a>,
    devices: &'a SearchDevices,
    row_scale: usize,
    job: &'a Job<'a>,
    budget: Budget,
    /// A GPU that was still being opened when the search ended. The finish does not wait for it.
    unfinished_opening: Cell<Option<Opening>>,
}

impl RunOptions {
    /// Runs and finishes the search of `plan`. A resumed run replaces the plan's start by the one that it
    /// began with. Its time counts from `started`, but for the start of its devices.
    pub(crate) fn run(
        &self,
        table: &Table,
        plan: Assignment<'_>,
        started: Instant,
        notes: &mut Vec<String>,
        observer: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<RunResult, Error> {
        let (writer, stored) =
            CheckpointWriter::open(self.checkpoint.as_ref(), || plan.identity(table), notes)?;
        let fresh = || (Record { start: plan.start.clone(), ..Record::default() }, Archipelago::default());
        let (mut record, archipelago): (Record, Archipelago) = stored.unwrap_or_else(fresh);
        plan.start.clone_from(&record.start);
        let plan = &plan;
        record.limits = Limits::of(plan.options).or(record.limits);
        record.islands = plan.options.islands.or(record.islands);
        let resumed_at = record.generations;

        let preparation = started.elapsed();
        let devices = &self.open_devices(plan, notes)?;
        let row_scale = *record.row_scale.get_or_insert_with(|| self.row_scale(&plan.devices, devices));
        let began = limits::began(record.elapsed + preparation);
        let budget = record.limits.budget(began)?;
        let own = || record.limits.halt(limits::began(preparation), record.elapsed, self.interrupt.clone());
        let halt = self.outer.clone().unwrap_or_else(own);
        let mut observer = |progress| match observer(progress) {
            _ if halt.reason() == Some(Stop::Interrupted) => ControlFlow::Break(()),
            flow => flow,
        };
        let watch = match (&self.watcher, &plan.goal) {
            (Some(watcher), Goal::Prediction(selection)) => Some(Watch::new(watcher.clone(), selection)),
            _ => None,
        };
        let mut log = RunLog { record, began, writer, observer: &mut observer, watch, notes };

        let cpu = Cpu::best();
        let job = &Job::new(plan.settings, plan.start, &cpu, row_scale, Overtime::new(&halt));
        let unfinished_opening = Cell::default();
        let launch =
            Launch { run_options: self, table, plan, devices, row_scale, job, budget, unfinished_opening };
        let finished = plan.with_objective(job, |objective| launch.search(objective, archipelago, &mut log));
        let RunLog { mut record, mut writer, notes, .. } = log;
        writer.close(notes);
        // The same generations would have waited for that GPU.
        record.unrepeatable |=
            launch.unfinished_opening.take().and_then(|opening| opening.finish(notes)).is_some();
        let finished = finished.map_err(|error| match error {
            BackendError::Failed(message) if self.cluster.is_some() => Error::Cluster(message),
            error => Error::backend(error),
        })?;

        let stop = finished.result.stop;
        if job.overtime.has_cut_finish() {
            record.unrepeatable = true;
            notes.push(self.note_on_cut_finish(stop));
        }
        let progress = evolute_core::Progress { generations: record.generations, elapsed: record.elapsed };
        notes.extend(limits::spent_already(resumed_at, Outcome { stop, progress }));
        if record.devices.is_empty() {
            record.devices.insert(devices.leading[0].name());
        }
        Ok(RunResult {
            spread: self.spread(&plan.devices, finished.islands, &record),
            finished,
            generations: record.generations,
            device: Vec::from_iter(record.devices).join(" + "),
            history: record.history,
            elapsed: began.elapsed(),
            halt,
        })
    }

    /// The devices on this machine. A cluster's coordinator needs only its CPU.
    fn open_devices(&self, plan: &Assignment<'_>, notes: &mut Vec<String>) -> Result<SearchDevices, Error> {
        if self.cluster.is_some() {
            return Ok(SearchDevices::of(Vec::new()));
        }
        let mut backends = plan.devices.open_for_search(notes)?;
        backends.extend(plan.options.breadth.map(|breadth| Arc::new(Cpu::best().with_breadth(breadth)) as _));
        Ok(SearchDevices::of(backends))
    }

    /// The scale for which rows are chosen. A GPU may join a cluster at any time, so there it is the widest.
    fn row_scale(&self, asked: &Devices, devices: &SearchDevices) -> usize {
        if self.cluster.is_some() && !matches!(asked.single(), Some(Device::Cpu | Device::Auto)) {
            return widest_scale();
        }
        devices.all().map(|device| scale_of(&**device)).max().unwrap_or(1)
    }

    fn note_on_cut_finish(&self, stop: Stop) -> String {
        let remedy = match (&self.checkpoint, stop) {
            (Some(_), _) => "to finish it in full, resume the checkpoint with a limit of 1 generation",
            (None, Stop::Interrupted) => "a run that ends by its own limits keeps time for that",
            (None, _) => "give the search more time",
        };
        format!(
            "the finish was cut short, so the front may lack formulas, and losses other than the recommended \
             formula's may be of a sample of the rows: {remedy}"
        )
    }

    /// How the search was spread, unless it was one repeatable island on one device of this machine.
    fn spread(&self, asked: &Devices, islands: usize, record: &Record) -> Option<Spread> {
        let unrepeatable = record.unrepeatable;
        let cluster = self.cluster.is_some();
        if islands <= 1 && record.devices.len() <= 1 && !cluster && !unrepeatable {
            return None;
        }
        Some(Spread { islands, devices: asked.to_string(), cluster, repeatable: !unrepeatable })
    }
}

impl Launch<'_> {
    /// Prepares the search, steps it from the `stored` state until it must stop, saves it, and finishes it.
    fn search(
        &self,
        objective: &dyn Objective,
        stored: Archipelago,
        log: &mut RunLog<'_>,
    ) -> Result<Finished, BackendError> {
        let mut run =
            self.prepare(objective, stored, log.notes).inspect_err(|_| close(self.devices.all()))?;

        let ended = self.evolve(&mut run, log);
        if ended.is_err() || !run.failures().is_empty() {
            close(self.devices.all());
        }
        log.notes.extend(run.failures());
        log.record.unrepeatable |= self.job.overtime.has_cut_search();
        // A failure after the first generation only interrupts the search.
        let (stop, failure) = match ended {
            Ok(stop) => (stop, None),
            Err(error) if log.record.generations == 0 => return Err(error),
            Err(error) => (Stop::Interrupted, Some(error)),
        };
        log.record.unrepeatable |= failure.is_some() && log.writer.is_open();
        log.save(&run);

        Ok(Finished {
            result: run.finish(stop)?,
            failure,
            fitted: run.status().fitted,
            yields: run.yields(),
            profile: run.profile(),
            islands: run.state().islands.len(),
        })
    }

    /// Prepares `objective` on every device. A GPU that alone was named must work.
    fn prepare<'o>(
        &self,
        objective: &'o dyn Objective,
        stored: Archipelago,
        notes: &mut Vec<String>,
    ) -> Result<SearchRun<'o>, BackendError> {
        let leading: Vec<&dyn Backend> = self.devices.leading.iter().map(AsRef::as_ref).collect();
        let mut run = SearchRun::new(objective, &leading, stored)?;
        for gpu in &self.devices.following {
            match run.add_follower(&**gpu) {
                Err(error) if self.plan.devices.single().is_some() => return Err(error),
                Err(error) => pass_over(gpu, &error, notes),
                Ok(()) => {}
            }
        }
        Ok(run)
    }

    fn evolve(&self, run: &mut SearchRun<'_>, log: &mut RunLog<'_>) -> Result<Stop, BackendError> {
        if run.is_trivial() {
            return Ok(Stop::Exact);
        }
        let budget = leaving(run.finish_time(), self.budget);
        match &self.run_options.cluster {
            Some(cluster) => {
                let setup = messages::setup(self.table, self.plan, self.row_scale);
                cluster::evolve(&**cluster, setup, self.plan.options.repeatable, run, budget, log)
            }
            None => self.evolve_here(run, budget, log),
        }
    }

    /// Steps the islands on this machine.
    fn evolve_here(
        &self,
        run: &mut SearchRun<'_>,
        budget: Budget,
        log: &mut RunLog<'_>,
    ) -> Result<Stop, BackendError> {
        let record = &mut log.record;
        let is_spent = budget.generations.is_some_and(|most| record.generations >= most)
            || budget.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        run.in_step = self.plan.options.repeatable;
        // A count of generations is a way to repeat a run.
        run.followers_in_step = run.in_step || budget.generations.is_some();
        run.deadline = budget.deadline;
        let is_auto = self.plan.devices.single() == Some(Device::Auto) && self.devices.following.is_empty();
        let mut search = WithLateGpu::new(run, record.generations, is_auto);
        // A run that only looks at a checkpoint's result leaves its islands as they are.
        if record.generations == 0 || !is_spent {
            let run = &mut *search.run;
            let islands = record.islands.unwrap_or(self.devices.leading.len());
            let islands_before = run.state().islands.len();
            run.resize(islands);
            let names = run.devices();
            record.unrepeatable |=
                record.generations > 0 && (islands_before != islands || record.devices != names);
            record.devices.extend(names);
        }
        let from = evolute_core::Progress { generations: record.generations, elapsed: record.elapsed };
        let outcome = evolute_core::resume(&mut search, from, budget, |WithLateGpu { run, .. }, progress| {
            log.record.unrepeatable |= !run.is_repeatable();
            log.record.devices.extend(run.devices());
            log.observe(run, progress.generations)
        });
        self.unfinished_opening.set(search.end(log.notes));
        let outcome = outcome?;
        Ok(outcome.stop)
    }
}

/// The budget with time kept back for the finish, though never more than half of what is left.
fn leaving(finish: Duration, budget: Budget) -> Budget {
    let earlier = |end: Instant| end - finish.min(end.saturating_duration_since(Instant::now()) / 2);
    Budget { deadline: budget.deadline.map(earlier), ..budget }
}

#[cfg(test)]
mod tests {
    use super::{Archipelago, Record};
    use crate::run::checkpoint::samples::assert_opens_whole;

    #[test]
    fn stored_searches_open_whole() {
        assert_opens_whole::<(Record, Archipelago)>("search-1.ckpt");
        assert_opens_whole::<(Record, Archipelago)>("search-identifier-1.ckpt");
        // This one is from a device that breeds ahead, and has the sources' yields.
        assert_opens_whole::<(Record, Archipelago)>("search-yields-1.ckpt");
    }
}
