//! Runs a search on formulas and Rust functions, under core's run loop.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use evolute_core::{BackendError, Budget, Halt, Population, Progress, Search, Stop, resume};
use evolute_optimize::Outputs;
use rayon::prelude::*;

use super::formulas::OutputRole;
use super::minimizer::Function;
use super::recovery::Snapshot;
use super::{Minimum, Optimizer};
use crate::Error;

/// Work that takes this long repays waking the other threads.
const WORTH_THREADS: Duration = Duration::from_micros(200);
/// The share of a halt's overtime that a generation of formulas may take. One that ends whole can be repeated.
const GENERATION_OVERTIME: f64 = 0.25;

/// Where a running search stands.
#[derive(Clone, Copy)]
pub struct MinimizeProgress<'a> {
    pub(super) optimizer: &'a Optimizer,
    pub(super) elapsed: Duration,
}

impl MinimizeProgress<'_> {
    /// Returns how many points have been evaluated.
    pub fn evaluations(&self) -> u64 {
        self.optimizer.state.search.evaluations()
    }

    /// Returns how much of the budget is spent, from 0 to 1.
    pub fn share(&self) -> f64 {
        let state = &self.optimizer.state;
        let shares = [
            self.optimizer.time().map(|time| self.elapsed.div_duration_f64(time)),
            state.search.settings().max_evaluations.map(|most| self.evaluations() as f64 / most as f64),
            state.problem.generations.map(|most| state.search.generations() as f64 / most as f64),
        ];
        shares.into_iter().flatten().fold(0.0, f64::max).min(1.0)
    }

    /// Returns the best so far. It is worked out when it is asked for.
    pub fn best(&self) -> Minimum {
        self.optimizer.result()
    }
}

struct OptimizerRun<'a> {
    optimizer: Optimizer,
    population: Option<Box<dyn Population>>,
    /// What the CPU goes on from if the GPU fails.
    snapshot: Option<Snapshot>,
    functions: &'a [Function<'a>],
    halt: Halt,
    /// What the functions took for each point of the last generation.
    time_per_point: Duration,
    /// The points of the last generation on a device.
    last: u64,
}

pub(super) fn run(
    mut optimizer: Optimizer,
    functions: &[Function<'_>],
    interrupt: Option<Arc<AtomicBool>>,
    mut observer: impl FnMut(MinimizeProgress<'_>) -> ControlFlow<()>,
) -> Result<Minimum, Error> {
    optimizer.check_resumed::<Error>(|point| {
        let columns = functions.iter().map(|(_, function)| vec![function(point)]);
        let mut outputs = Outputs::default();
        OutputRole::arrange(functions.iter().map(|(role, _)| *role), columns.collect(), &mut outputs);
        Ok(outputs)
    })?;
    let deadline = optimizer.time().and_then(|time| Instant::now().checked_add(time));
    let halt = Halt::new(deadline, interrupt);
    let opened = optimizer.open(functions.is_empty());
    let from = Progress { generations: optimizer.state.search.generations(), elapsed: Duration::ZERO };
    let snapshot = Snapshot::first(&optimizer);
    let mut running = OptimizerRun {
        optimizer,
        population: None,
        snapshot,
        functions,
        halt,
        time_per_point: Duration::MAX,
        last: 0,
    };
    let mut attempt = |running: &mut OptimizerRun<'_>| {
        if let Some(population) = &mut running.population {
            running.optimizer.state.search.upload(&mut **population)?;
        }
        let outcome = resume(running, from, Budget { deadline, generations: None }, |running, progress| {
            if running.halt.reason() == Some(Stop::Interrupted) {
                return ControlFlow::Break(());
            }
            observer(MinimizeProgress { optimizer: &running.optimizer, elapsed: progress.elapsed })
        })?;
        running.optimizer.fetch(running.population.as_deref())?;
        Ok(outcome.stop)
    };
    let stop = opened.and_then(|population| {
        running.population = population;
        attempt(&mut running).map_err(Error::backend)
    });
    let stop = match (stop, running.snapshot.take()) {
        (Err(error), Some(snapshot)) => {
            running.population = None;
            snapshot.restore(&mut running.optimizer, error)?;
            attempt(&mut running).map_err(Error::backend)?
        }
        (stop, _) => stop?,
    };
    Ok(running.optimizer.finish(Some(stop)))
}

impl OptimizerRun<'_> {
    /// Calls the functions on the asked points, or on as many as there is time for.
    fn call(&mut self) -> (usize, Outputs) {
        let points = self.optimizer.asked();
        let n = self.optimizer.variables();
        let start = Instant::now();
        // The clock is read between waves, which take some milliseconds or have a point for each thread.
        let wave = ((0.005 / self.time_per_point.as_secs_f64()) as usize)
            .clamp(rayon::current_num_threads(), 1 << 16);
        // A history gets each wave as it ends.
        let waves = if self.optimizer.history_file.is_some() { 1 } else { usize::MAX };
        let mut columns = vec![Vec::new(); self.functions.len()];
        for points in points.chunks(wave * n).take(waves) {
            let parallel = self.time_per_point.saturating_mul((points.len() / n) as u32) > WORTH_THREADS;
            for (column, (_, function)) in columns.iter_mut().zip(self.functions) {
                if parallel {
                    column.par_extend(points.par_chunks(n).map(function));
                } else {
                    column.extend(points.chunks(n).map(function));
                }
            }
            if self.halt.is_due() {
                break;
            }
        }
        let count = columns[0].len();
        let mut outputs = Outputs::default();
        self.time_per_point = start.elapsed() / count as u32;
        OutputRole::arrange(self.functions.iter().map(|(role, _)| *role), columns, &mut outputs);
        (count, outputs)
    }
}

impl Search for OptimizerRun<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        if let Some(snapshot) = &mut self.snapshot {
            snapshot.renew_if_due(&self.optimizer, self.population.as_deref())?;
        }
        if self.optimizer.state.search.is_probing() {
            self.optimizer.fetch(self.population.as_deref())?;
        } else if let Some(population) = &mut self.population {
            let left = self.optimizer.state.search.left();
            let optimizer = &mut self.optimizer;
            let cut = left < self.last;
            optimizer.fetch(cut.then_some(&**population))?;
            optimizer.before_telling(cut);
            optimizer.advance_on(&mut **population)?;
            self.last = left - optimizer.state.search.left();
            return optimizer.save_if_due(Some(&**population));
        }
        let asked = self.optimizer.ask().len() / self.optimizer.variables();
        let (count, outputs) =
            if self.functions.is_empty() { (asked, Outputs::default()) } else { self.call() };
        self.optimizer.evaluate_and_tell(count, outputs, &self.halt.overtime(GENERATION_OVERTIME))?;
        self.optimizer.save_if_due(None)
    }

    fn solved(&self) -> bool {
        self.optimizer.stop().is_some()
    }

    fn reason(&self) -> Stop {
        self.optimizer.stop().unwrap_or(Stop::Converged)
    }
}
