//! The search of a function that can only be called.
//!
//! As for a formula, chains screen many starts by solving for the linear parameters, and run Levenberg-Marquardt
//! from the best. Which parameters are linear is found by trial. The others are drawn at the sizes that the table
//! suggests: a place among the rows, a width, a rate, a frequency, a height, or about 1.

use std::f64::consts::TAU;

use evolute_core::{BackendError, Halt, Interval, Rng, Search, Stop, run};

use super::pooling::Pool;
use super::{Found, Observer};
use crate::problem::largest;
use crate::search::periodogram::peaks;
use crate::search::starts::log_uniform;
use crate::solve::levenberg_marquardt::{Domain, Stopping};
use crate::solve::objective::Objective;
use crate::solve::partition::Partition;
use crate::{Failure, GENERATION_OVERTIME, Layout, Output, Run};

const CHAINS: usize = 4;
const SCREENED: usize = 24;
const STEPS: usize = 30;
/// One row in so many is among those that are fitted worst.
const WORST_PART: usize = 20;
/// A chain must gain this share of its loss to count as making progress.
const PROGRESS: f64 = 1e-3;
/// Losses within this share of each other are one optimum.
const SAME: f64 = 1e-6;
/// The search is over when this many chains have ended at the best optimum, or the second number since it was found.
const AGREEING: usize = 8;
const MAX_RESTARTS: usize = 60;

pub(super) fn search(pool: &Pool, job: &Run<'_>, observer: &mut Observer<'_>) -> Result<Found, Failure> {
    let layout = Layout::shared(pool.bounds.len());
    let objective = Objective::new(&pool.outputs, &layout, &pool.bounds);
    let mut search = Chains {
        partition: Partition::all_border(&pool.outputs, &layout),
        sizes: Sizes::of(&pool.outputs, job.halt),
        linear: None,
        objective,
        starts: &pool.starts,
        halt: job.halt.overtime(GENERATION_OVERTIME),
        rng: Rng::stream(job.seed, &[]),
        chains: vec![(None, 0); CHAINS],
        best: None,
        endings: Vec::new(),
    };
    let weight: f64 =
        pool.outputs.iter().flat_map(|output| (0..output.rows()).map(|row| output.weight(row))).sum();
    let outcome =
        run(&mut search, job.budget, |search, progress| observer(progress, loss_of(&search.best) / weight));
    let outcome = outcome.map_err(Failure::Backend)?;
    let best = search.best.clone().ok_or(Failure::NowhereFinite)?;
    Ok(Found::at(search.with_fewest_signs(best).values, outcome.stop, outcome.progress.generations))
}

#[derive(Clone)]
struct Point {
    values: Vec<f64>,
    loss: f64,
}

fn loss_of(point: &Option<Point>) -> f64 {
    point.as_ref().map_or(f64::INFINITY, |point| point.loss)
}

/// Says for each parameter whether the curves are linear in it and in the earlier such ones together, near `values`.
/// One that has no effect there is taken to be as it `was`. `objective` has no groups.
pub(super) fn linear_parameters(objective: &Objective<'_>, values: &[f64], was: &[bool]) -> Vec<bool> {
    let predictions = |values: &[f64]| {
        Vec::from_iter(objective.fitted_rows(values).concat().iter().map(|row| row.prediction))
    };
    let here = predictions(values);
    let size = largest(&here);
    let mut rng = Rng::stream(0, &[]);
    // It gives the greatest change on the way to an end in the `moved` parameters, and the greatest bend.
    let mut probe = |moved: &dyn Fn(usize) -> bool, sign: f64| {
        let end = |(at, &value): (usize, &f64)| {
            let change = sign * rng.uniform(1.0, 3.0) * if value == 0.0 { 1.0 } else { value };
            objective.domains[at].clamp(if moved(at) { value + change } else { value })
        };
        let end = Vec::from_iter(values.iter().enumerate().map(end));
        let between = Vec::from_iter(values.iter().zip(&end).map(|(value, end)| value + 0.3 * (end - value)));
        let changes = Vec::from_iter(predictions(&end).iter().zip(&here).map(|(end, here)| end - here));
        let bends = predictions(&between)
            .into_iter()
            .zip(&here)
            .zip(&changes)
            .map(|((between, here), change)| between - here - 0.3 * change);
        (largest(&changes), largest(&Vec::from_iter(bends)))
    };
    let mut linear = vec![false; values.len()];
    for parameter in (0..values.len()).filter(|&at| !objective.domains[at].is_held) {
        let alone = [-1.0, 1.0].map(|sign| probe(&|at| at == parameter, sign));
        let is_straight =
            |(change, bend): (f64, f64)| bend.is_finite() && bend <= 1e-6 * change + 1e-13 * size;
        linear[parameter] = if alone.iter().all(|(change, _)| *change <= 1e-7 * size) {
            was[parameter]
        } else {
            alone.into_iter().all(is_straight) && is_straight(probe(&|at| at == parameter || linear[at], 1.0))
        };
    }
    linear
}

struct Chains<'a> {
    objective: Objective<'a>,
    partition: Partition,
    starts: &'a [Option<f64>],
    sizes: Sizes<'a>,
    /// This is the objective with all but the linear parameters held, once a fit has shown which those are.
    linear: Option<Objective<'a>>,
    halt: Halt,
    rng: Rng,
    /// Each chain has its best point, and the number of generations without progress.
    chains: Vec<(Option<Point>, usize)>,
    best: Option<Point>,
    /// These are the losses at which chains have ended since the best was found.
    endings: Vec<f64>,
}

impl Chains<'_> {
    fn minimised(&self, objective: &Objective<'_>, values: Vec<f64>, steps: usize) -> Point {
        let stopping =
            Stopping { steps, tolerance: 1e-8, ..objective.to_convergence(&self.partition, &self.halt) };
        let solution = objective.minimise(&self.partition, values, stopping);
        Point { values: solution.values, loss: solution.loss }
    }

    /// Returns the point at `values`, once its linear parameters are solved for, with the loss that this promises.
    fn screened(&self, mut values: Vec<f64>) -> Point {
        let Some(linear) = &self.linear else {
            let rows = self.objective.fitted_rows(&values).concat();
            let loss: f64 = rows.iter().map(|row| row.loss).sum();
            return Point { values, loss: if loss.is_nan() { f64::INFINITY } else { loss } };
        };
        for (value, domain) in values.iter_mut().zip(&linear.domains).filter(|(_, domain)| domain.is_linear) {
            *value = domain.clamp(0.0);
        }
        let stopping = Stopping { steps: 0, ..linear.to_convergence(&self.partition, &self.halt) };
        let solution = linear.minimise(&self.partition, values.clone(), stopping);
        for ((value, domain), change) in values.iter_mut().zip(&linear.domains).zip(&solution.step) {
            *value = domain.moved(*value, *change);
        }
        Point { values, loss: solution.loss - solution.remaining_gain }
    }

    /// Returns the inputs of the rows that `point` fits worst, where a peak or a step may be missing.
    fn worst_places(&self, point: &Point) -> Vec<f64> {
        let mut places = Vec::new();
        for (output, rows) in self.objective.outputs.iter().zip(self.objective.fitted_rows(&point.values)) {
            let mut order = Vec::from_iter(0..rows.len());
            order.sort_by(|&a, &b| rows[b].loss.total_cmp(&rows[a].loss));
            order.truncate(rows.len().div_ceil(WORST_PART));
            places.extend(output.inputs().iter().flat_map(|input| order.iter().map(|&row| input[row])));
        }
        places
    }

    /// Draws all the values anew, or varies those of `best`, which fits worst at some `places`.
    fn start(&mut self, best: Option<&Point>, places: &[f64]) -> Vec<f64> {
        let Self { objective, sizes, rng, starts, linear, .. } = self;
        let is_drawn = |at: &usize| linear.as_ref().is_none_or(|linear| !linear.domains[*at].is_linear);
        let drawn: Vec<usize> =
            (0..starts.len()).filter(|&at| !objective.domains[at].is_held).filter(is_drawn).collect();
        let Some(best) = best.filter(|_| !drawn.is_empty() && rng.chance(0.75)) else {
            let fresh = |(domain, start): (&Domain, &Option<f64>)| match start {
                Some(start) if rng.chance(0.5) => domain.clamp(start * rng.normal().exp()),
                _ => sizes.draw(domain.bounds, rng),
            };
            return objective.domains.iter().zip(*starts).map(fresh).collect();
        };
        let mut values = best.values.clone();
        // Neighbours in a signature often belong together, as a peak's centre and its width do.
        let first = rng.below(drawn.len());
        if !places.is_empty() && rng.chance(0.4) {
            let width = drawn[first..].get(1).map(|&at| (at, sizes.width(rng)));
            for (at, value) in [(drawn[first], *rng.pick(places))].into_iter().chain(width) {
                values[at] = objective.domains[at].clamp(value);
            }
            return values;
        }
        for &at in drawn[first..].iter().take(1 + rng.below(2) + rng.below(2)) {
            let domain = objective.domains[at];
            values[at] = if rng.chance(0.25) {
                domain.clamp(values[at] * (1.0 + rng.sign() * log_uniform(rng, 1e-3, 3.0)))
            } else {
                sizes.draw(domain.bounds, rng)
            };
        }
        values
    }

    /// Returns the best optimum that a chain reaches in this generation.
    fn explore(&mut self, best: Option<&Point>) -> Option<Point> {
        let mut found = best.cloned();
        let places = best.map(|best| self.worst_places(best)).unwrap_or_default();
        // The best of each of two groups, and not the two best, which tend to be alike.
        for count in [SCREENED / 4, SCREENED - SCREENED / 4] {
            let mut chosen = None;
            for _ in 0..count {
                if self.halt.is_due() {
                    break;
                }
                let start = self.start(best, &places);
                let point = self.screened(start);
                if point.loss < loss_of(&chosen) {
                    chosen = Some(point);
                }
            }
            let Some(chosen) = chosen else { continue };
            let point = self.minimised(&self.objective, chosen.values, STEPS);
            if point.loss < loss_of(&found) {
                found = Some(point);
            }
        }
        found.map(|found| self.minimised(&self.objective, found.values, STEPS))
    }

    fn is_better(&self, loss: f64, than: f64) -> bool {
        let rounding = 1e6 * self.objective.to_convergence(&self.partition, &self.halt).negligible;
        loss * (1.0 + SAME) + rounding < than
    }

    /// Makes `point` the best. Only at a good fit does every parameter show what it does.
    fn record(&mut self, point: Point) {
        let was = |at: usize| self.linear.as_ref().is_some_and(|linear| linear.domains[at].is_linear);
        let is_linear = linear_parameters(
            &self.objective,
            &point.values,
            &Vec::from_iter((0..point.values.len()).map(was)),
        );
        let mut linear = self.objective.clone();
        for (domain, &is_linear) in linear.domains.iter_mut().zip(&is_linear) {
            *domain = Domain { is_held: !is_linear, is_linear, ..*domain };
        }
        self.linear = Some(linear);
        self.best = Some(point);
        self.endings.clear();
    }

    /// Returns `point` with positive widths and frequencies, wherever that costs nothing.
    fn with_fewest_signs(&self, mut point: Point) -> Point {
        let negatives = |point: &Point| point.values.iter().filter(|value| **value < 0.0).count();
        for at in 0..point.values.len() {
            if point.values[at] < 0.0 && !self.halt.is_due() {
                let mut values = point.values.clone();
                values[at] = self.objective.domains[at].clamp(-values[at]);
                let flipped = self.minimised(&self.objective, self.screened(values).values, 0);
                if !self.is_better(point.loss, flipped.loss) && negatives(&flipped) < negatives(&point) {
                    point = flipped;
                }
            }
        }
        point
    }
}

impl Search for Chains<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        let patience = 2 + self.starts.len();
        for index in 0..CHAINS {
            let (before, idle) = std::mem::take(&mut self.chains[index]);
            let after = self.explore(before.as_ref());
            let loss = loss_of(&after);
            if let Some(point) = after.as_ref().filter(|_| self.is_better(loss, loss_of(&self.best))) {
                self.record(point.clone());
            }
            let idle = if self.is_better(loss, loss_of(&before) * (1.0 - PROGRESS)) { 0 } else { idle + 1 };
            if idle < patience {
                self.chains[index] = (after, idle);
            } else {
                self.endings.push(loss);
            }
        }
        Ok(())
    }

    fn solved(&self) -> bool {
        let least = loss_of(&self.best);
        let agreeing = self.endings.iter().filter(|loss| !self.is_better(least, **loss)).count();
        !self.halt.is_due() && (agreeing >= AGREEING || self.endings.len() >= MAX_RESTARTS)
    }

    fn reason(&self) -> Stop {
        Stop::Converged
    }
}

/// These are the sizes that a table suggests for a parameter.
struct Sizes<'a> {
    outputs: Vec<&'a Output>,
    /// The targets hold waves of these frequencies along some input.
    frequencies: Vec<f64>,
}

impl<'a> Sizes<'a> {
    fn of(outputs: &'a [Output], halt: &Halt) -> Self {
        let outputs: Vec<&Output> = outputs.iter().filter(|output| output.rows() > 0).collect();
        let mut frequencies = Vec::new();
        for output in &outputs {
            for input in output.inputs().iter().take(2) {
                let found = peaks(input, &output.data.target, output.data.weights.as_deref(), halt);
                frequencies.extend(found.iter().take(2).map(|peak| peak.frequency));
            }
        }
        Self { outputs, frequencies }
    }

    fn draw(&self, bounds: Interval, rng: &mut Rng) -> f64 {
        let Interval { low, high } = bounds;
        if (high - low).is_finite() && rng.chance(0.5) {
            return if low > 0.0 {
                log_uniform(rng, low, high).clamp(low, high)
            } else {
                rng.uniform(low, high)
            };
        }
        let suggested =
            (0..8).map(|_| self.suggest(rng)).find(|value| value.is_normal() && (low..=high).contains(value));
        let distance = log_uniform(rng, 1e-3, 1e2);
        Domain::within(bounds).clamp(suggested.unwrap_or_else(|| match (low.is_finite(), high.is_finite()) {
            (true, true) => rng.uniform(low, high),
            (true, false) => low + distance * low.abs().max(1.0),
            (false, true) => high - distance * high.abs().max(1.0),
            (false, false) => distance,
        }))
    }

    /// Returns a small share of an input's range.
    fn width(&self, rng: &mut Rng) -> f64 {
        let output = *rng.pick(&self.outputs);
        let input = rng.pick(output.inputs());
        let Interval { low, high } = Interval::around(input.iter().copied());
        (high - low) * log_uniform(rng, 5e-3, 0.2)
    }

    fn suggest(&self, rng: &mut Rng) -> f64 {
        let output = *rng.pick(&self.outputs);
        let [row, other] = [rng.below(output.rows()), rng.below(output.rows())];
        let target = &output.data.target;
        let input = output.inputs().get(rng.below(output.inputs().len().max(1))).unwrap_or(target);
        let distance = (input[row] - input[other]).abs() * log_uniform(rng, 0.02, 2.0);
        let sign = if rng.chance(0.8) { 1.0 } else { -1.0 };
        let spread = rng.normal().exp();
        match rng.below(12) {
            0 | 1 => input[row],
            2 | 3 => sign * distance,
            4 | 5 => sign / distance,
            6 => target[row],
            7 => sign * spread * if rng.chance(0.5) { target[row] } else { target[row] / input[row] },
            8 if !self.frequencies.is_empty() => {
                let frequency = *rng.pick(&self.frequencies);
                *rng.pick(&[frequency, TAU * frequency, frequency.recip()])
            }
            9 => sign * input[row] * log_uniform(rng, 1e-2, 1e3),
            10 => sign * log_uniform(rng, 1e-8, 1e8),
            _ => sign * spread,
        }
    }
}
