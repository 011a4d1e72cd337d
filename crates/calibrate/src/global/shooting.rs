//! The search of a trajectory, by shooting from many starts over a growing horizon.
//!
//! Over a long run an oscillation falls out of step with the data, and the loss has a minimum for each cycle that it
//! slips. Over a short one it cannot. So most attempts first fit the earliest rows, and then twice as many again and
//! again. They move each rate by ratios, since its size is what is unknown, and solve the equations only roughly.

use evolute_core::{BackendError, Halt, Rng, Search, Stop, run};
use rayon::prelude::*;

use super::balance::{Balance, trajectory};
use super::pooling::Pool;
use super::{Found, Observer};
use crate::ode::Accuracy;
use crate::search::starts::log_uniform;
use crate::solve::levenberg_marquardt::{Domain, Stopping};
use crate::solve::objective::Objective;
use crate::solve::partition::Partition;
use crate::{Failure, GENERATION_OVERTIME, Layout, Output, Run};

/// A generation makes so many attempts, each from the best of the next number of draws.
const ATTEMPTS: usize = 4;
const SCREENED: usize = 8;
/// An attempt sees at most so many rows of each output.
const MOST_ROWS: usize = 2000;
/// These are the most steps on a part of the rows, and on all of them.
const EARLY_STEPS: usize = 12;
const STEPS: usize = 40;
const TOLERANCE: f64 = 1e-4;
/// Losses within this share of each other are one optimum, and so are all below the next share of the targets' squares.
const SAME: f64 = 5e-3;
const EXACT: f64 = 1e-7;
/// The search is over when so many attempts from new draws have ended at the best optimum, or the second number for
/// each parameter have ended since it was found. A fit that leaves the third share unexplained needs four times as many.
const AGREEING: usize = 3;
const PATIENCE: usize = 16;
const POOR: f64 = 0.2;

pub(super) fn search(pool: &Pool, job: &Run<'_>, observer: &mut Observer<'_>) -> Result<Found, Failure> {
    let layout = Layout::shared(pool.bounds.len());
    let balance = Balance::of(&pool.outputs, &pool.bounds);
    let free = pool.bounds.iter().filter(|bounds| bounds.low < bounds.high).count();
    let outputs = horizons(&pool.outputs, free);
    let horizon = |outputs| {
        let mut objective = Objective::new(outputs, &layout, &pool.bounds);
        for (domain, is_initial) in objective.domains.iter_mut().zip(&balance.is_initial) {
            domain.by_ratio = !is_initial;
        }
        (objective, Partition::all_border(outputs, &layout))
    };
    let weighted = |output: &Output| {
        Vec::from_iter((0..output.rows()).map(|row| (output.weight(row), output.data.target[row])))
    };
    let rows: Vec<(f64, f64)> = outputs[0].iter().flat_map(weighted).collect();
    let mut search = Attempts {
        horizons: outputs.iter().map(Vec::as_slice).map(horizon).collect(),
        balance: &balance,
        starts: &pool.starts,
        halt: job.halt.overtime(GENERATION_OVERTIME),
        seed: job.seed,
        free,
        exact: EXACT * rows.iter().map(|(weight, target)| weight * target * target).sum::<f64>(),
        poor: POOR * outputs[0].iter().map(Output::total_squares).sum::<f64>(),
        made: 0,
        best: (f64::INFINITY, Vec::new()),
        agreeing: 0,
        since_best: 0,
    };
    let weight: f64 = rows.iter().map(|(weight, _)| weight).sum();
    let outcome = run(&mut search, job.budget, |search, progress| observer(progress, search.best.0 / weight));
    let outcome = outcome.map_err(Failure::Backend)?;
    if !search.best.0.is_finite() {
        return Err(Failure::NowhereFinite);
    }
    Ok(Found::at(search.best.1, outcome.stop, outcome.progress.generations))
}

/// Returns the outputs on all their rows, on the earlier half, and so on while they have rows to spare for so many
/// `free` parameters.
fn horizons(outputs: &[Output], free: usize) -> Vec<Vec<Output>> {
    let ages: Vec<Vec<f64>> = outputs.iter().map(|output| trajectory(output).ages(output.inputs())).collect();
    let mut sorted = ages.concat();
    sorted.sort_by(f64::total_cmp);
    let counts =
        std::iter::successors(Some(sorted.len()), |count| Some(count / 2).filter(|half| *half >= free + 3));
    let until = |count: usize| {
        let shortened = |(output, ages): (&Output, &Vec<f64>)| {
            let rows = Vec::from_iter((0..ages.len()).filter(|&row| ages[row] <= sorted[count - 1]));
            let rows = Vec::from_iter(rows.iter().copied().step_by(rows.len().div_ceil(MOST_ROWS).max(1)));
            output.subset(&rows).solved_to(Accuracy::ROUGH).expect("it is a trajectory")
        };
        outputs.iter().zip(&ages).map(shortened).collect()
    };
    counts.map(until).collect()
}

struct Attempts<'a> {
    /// The first has all the rows.
    horizons: Vec<(Objective<'a>, Partition)>,
    balance: &'a Balance,
    starts: &'a [Option<f64>],
    halt: Halt,
    seed: u64,
    free: usize,
    /// These are the losses below which fits are not told apart, and above which one is poor.
    exact: f64,
    poor: f64,
    made: usize,
    best: (f64, Vec<f64>),
    agreeing: usize,
    since_best: usize,
}

impl Attempts<'_> {
    fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        let domains = &self.horizons[0].0.domains;
        let drawn = self.balance.draw(rng).into_iter().zip(domains).zip(self.starts);
        let within = |((value, domain), start): ((f64, &Domain), &Option<f64>)| {
            let (low, high) = (domain.bounds.low, domain.bounds.high);
            let allowed = [value, -value].into_iter().find(|value| (low..=high).contains(value));
            domain.clamp(match (start, allowed) {
                (Some(start), _) if rng.chance(0.5) => start * (0.5 * rng.normal()).exp(),
                (_, Some(value)) => value,
                _ if low > 0.0 && high.is_finite() => log_uniform(rng, low, high),
                _ if (high - low).is_finite() => rng.uniform(low, high),
                _ if low.is_finite() => low + low.abs() * log_uniform(rng, 0.01, 10.0),
                _ => high - high.abs() * log_uniform(rng, 0.01, 10.0),
            })
        };
        drawn.map(within).collect()
    }

    /// Returns the best values with a few of them drawn anew, or moved by a factor.
    fn varied(&self, rng: &mut Rng) -> Vec<f64> {
        let (mut values, fresh) = (self.best.1.clone(), self.draw(rng));
        let domains = &self.horizons[0].0.domains;
        let free = Vec::from_iter((0..values.len()).filter(|&at| !domains[at].is_held));
        for _ in 0..=rng.below(3) {
            let at = *rng.pick(&free);
            values[at] =
                if rng.chance(0.6) { fresh[at] } else { domains[at].clamp(values[at] * rng.normal().exp()) };
        }
        values
    }

    /// Returns the loss and the values at which an attempt ends. It starts from new draws unless it `varies` the best.
    fn attempt(&self, number: usize, varies: bool) -> (f64, Vec<f64>) {
        let rng = &mut Rng::stream(self.seed, &[number as u64]);
        let first = rng.below(self.horizons.len());
        let screened = |_| {
            let values = if varies { self.varied(rng) } else { self.draw(rng) };
            let loss: f64 =
                self.horizons[first].0.fitted_rows(&values).iter().flatten().map(|row| row.loss).sum();
            (if loss.is_nan() { f64::INFINITY } else { loss }, values)
        };
        let draws = (0..SCREENED).take_while(|draw| *draw == 0 || !self.halt.is_due());
        let mut point = draws.map(screened).min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a draw");
        for (index, (objective, partition)) in self.horizons[..=first].iter().enumerate().rev() {
            if !point.0.is_finite() {
                break;
            }
            let steps = if index == 0 { STEPS } else { EARLY_STEPS };
            let stopping =
                Stopping { steps, tolerance: TOLERANCE, negligible: 0.01 * self.exact, halt: &self.halt };
            let solution = objective.minimise(partition, point.1, stopping);
            point = (solution.loss, solution.values);
        }
        point
    }

    fn is_better(&self, loss: f64, than: f64) -> bool {
        loss * (1.0 + SAME) + self.exact < than
    }
}

impl Search for Attempts<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        let may_vary = self.best.0.is_finite() && self.free > 0;
        let attempt = |slot: usize| {
            let varies = may_vary && slot % 2 == 1;
            (self.attempt(self.made + slot, varies), varies)
        };
        let ends: Vec<_> = (0..ATTEMPTS).into_par_iter().map(attempt).collect();
        self.made += ATTEMPTS;
        for (end, has_varied) in ends {
            self.since_best += 1;
            if self.is_better(end.0, self.best.0) {
                self.best = end;
                self.agreeing = 0;
                self.since_best = 0;
            } else if end.0.is_finite() && !has_varied && !self.is_better(self.best.0, end.0) {
                self.agreeing += 1;
            }
        }
        Ok(())
    }

    fn solved(&self) -> bool {
        let caution = if self.best.0 > self.poor { 4 } else { 1 };
        let is_agreed =
            self.agreeing >= caution * AGREEING || self.since_best >= caution * PATIENCE * self.free.max(1);
        !self.halt.is_due() && (is_agreed || self.best.0 < self.exact)
    }

    fn reason(&self) -> Stop {
        Stop::Converged
    }
}
