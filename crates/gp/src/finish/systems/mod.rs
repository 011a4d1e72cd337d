//! From each equation's finalists to whole systems, which are chosen by how they simulate.
//!
//! 1. The finalists are split into terms, which join a library of short products in one pool.
//! 2. `proposals` searches the `subsets` of that pool: first under the weak form, and then round after round under a
//!    linearisation about the best trajectory so far.
//! 3. Each proposed `system` is fitted to the `measurements` by multiple `shooting`, and its `bindings` hold or share
//!    the constants that allow it.
//! 4. The one with the shortest description is recommended: the price of its terms, of which a shared one is paid for
//!    once, the digits of its constants and initial states, and its errors. `result` gives it a front and rivals.
//!
//! Residuals that follow each other are the system's own shortfall, or a solver's error, and count for fewer rows.

mod bindings;
mod measurements;
mod proposals;
mod result;
mod shooting;
mod subsets;
mod system;

use std::collections::HashSet;

use evolute_core::{BackendError, Expr, Stop, mix};
use rayon::prelude::*;

use super::terms::{Points, Term, root_mean_square};
use super::{Finalists, SearchResult};
use crate::config::TUNING;
use crate::data::variance;
use crate::dimensions::{Dimension, Dimensions};
use crate::job::{Job, Step};
use crate::series::{Series, WeakForm};
use measurements::Measurements;
use proposals::Sums;
pub use result::{FittedSegment, FittedSystem};
use shooting::{Shooter, Shot};
use system::{Entry, System};

/// So many of the best systems are fitted again when the weights change, and the next number lend their terms to a pool.
const KEPT: usize = 12;
const LENDERS: usize = 6;
/// So many systems are fitted side by side.
const BATCH: usize = 8;
/// A fit is given up if it cannot come within this length of the best.
const HOPELESS: f64 = 40.0;

/// The dimensions of a system's variables and of its time.
#[derive(Clone, Debug)]
pub struct SystemDimensions {
    /// For each equation, these have the variables as inputs, and the rate as the target.
    pub equations: Vec<Dimensions>,
    /// This is that of the time.
    pub time: Dimension,
}

struct Pool {
    /// For each equation, these are the terms of each finalist, the best first.
    found: Vec<Vec<Vec<Term>>>,
    library: Vec<Term>,
}

/// A fitted system, with the bindings that pay.
#[derive(Clone)]
struct Candidate {
    shot: Shot,
    bound: System,
    /// This is the length of its description, and the next its length were the rows independent.
    length: f64,
    closeness: f64,
}

struct Chooser<'a> {
    job: &'a Job<'a>,
    points: Points<'a>,
    measurements: Measurements,
    dimensions: Option<&'a SystemDimensions>,
    /// This is the typical size of each equation's rate.
    rates: Vec<f64>,
    /// Each row counts for this share of an independent one.
    trust: f64,
    /// They are in order of length, and no two have the same terms.
    candidates: Vec<Candidate>,
    tried: HashSet<u64>,
    work: usize,
}

/// Chooses among the systems that the `finalists` of each equation of `series` suggest.
pub(crate) fn choose(
    series: &Series,
    form: &WeakForm,
    dimensions: Option<&SystemDimensions>,
    finalists: &[Finalists],
    job: &Job<'_>,
    stop: Stop,
) -> Result<SearchResult, BackendError> {
    let tuning = &TUNING.systems;
    let mut points = Points::new(form.stencil.at_all_places(), job);
    points.switches = series.switches();
    let (abridged, origins) =
        series.abridged(tuning.most_measurements / series.equations(), form.rows_per_turn);
    let thinning = median_gap(&abridged) / median_gap(series);
    let pool = Pool {
        found: finalists.iter().map(|finalists| points.terms_of(finalists)).collect(),
        library: points.library(tuning.most_columns / series.equations().max(2)),
    };
    let mut chooser = Chooser {
        job,
        measurements: Measurements::new(abridged, form.rows_per_turn / thinning, &points.ranges),
        points,
        dimensions,
        rates: form.targets.iter().map(|targets| root_mean_square(targets).max(f64::MIN_POSITIVE)).collect(),
        trust: 1.0,
        candidates: Vec::new(),
        tried: HashSet::new(),
        work: 0,
    };
    let of_equation = |equation| chooser.by_weak_form(form, equation, &pool);
    let sums: Vec<Sums> =
        (0..series.equations()).into_par_iter().map(of_equation).collect::<Result<_, _>>()?;
    chooser.begin(&sums, &pool);
    chooser.improve(&sums, &pool)?;
    chooser.drop_imitations();
    Ok(chooser.result(&origins, stop))
}

fn median_gap(series: &Series) -> f64 {
    let gaps = series.runs.iter().flat_map(|run| run.times().windows(2).map(|pair| pair[1] - pair[0]));
    evolute_core::median(gaps.collect()).unwrap_or(1.0)
}

impl Chooser<'_> {
    /// `term`, and its slope by each of its constants.
    fn with_slopes(&self, term: &Term) -> Vec<Expr> {
        let slopes = (0..term.inner.len()).map(|inner| term.slope(inner, self.points.columns.len()));
        [term.expr.clone()].into_iter().chain(slopes).collect()
    }

    /// What `term` costs in an `equation`, unless another has it.
    fn price(&self, equation: usize, term: &Term) -> f64 {
        let tuning = &TUNING.systems;
        let series = &self.measurements.series;
        let is_own =
            |variable: usize| variable >= series.dimension() || variable % series.equations() == equation;
        let is_foreign = !term.expr.variables().any(is_own);
        let has_plain_units = |SystemDimensions { equations, time }: &SystemDimensions| {
            let with = |power: i32| Dimensions {
                target: equations[equation].target.times(*time, power.into()),
                ..equations[equation].clone()
            };
            (0..=2).any(|power| with(power).is_consistent(&term.expr))
        };
        let units = if self.dimensions.is_none_or(has_plain_units) { 0.0 } else { tuning.inconsistent_units };
        tuning.entry + term.price + units + if is_foreign { tuning.foreign_term } else { 0.0 }
    }

    /// The size at which each constant of `system` would have its term make up the whole rate, or change it by that much.
    fn natural_sizes(&self, system: &System) -> Option<Vec<f64>> {
        let mut sizes = Vec::new();
        for Entry { equation, term, .. } in &system.entries {
            let values = self.points.values(&Vec::from_iter(&self.with_slopes(term))).ok()?;
            let own = root_mean_square(&values[0]);
            let read = || {
                system
                    .entries
                    .iter()
                    .filter(|other| other.equation == *equation)
                    .map(|other| other.term.expr.variables())
            };
            // A constant term can take up the others' means, as the room's temperature does in the law of cooling.
            let offset = |values: &[f64]| {
                Some(root_mean_square(values) / variance(values).sqrt())
                    .filter(|ratio| *ratio < 1e6)
                    .unwrap_or(1.0)
            };
            let leeway = match term.expr.variables().next() {
                None => read()
                    .flatten()
                    .map(|variable| offset(&self.points.columns[variable]))
                    .fold(1.0, f64::max),
                Some(_) if read().any(|mut variables| variables.next().is_none()) => offset(&values[0]),
                Some(_) => 1.0,
            };
            sizes.push(leeway * self.rates[*equation] / own);
            sizes.extend(values[1..].iter().map(|slopes| own / root_mean_square(slopes)));
        }
        sizes.iter().all(|size| size.is_normal()).then_some(sizes)
    }

    /// The length of the description of `shot` if each row counts for the share `trust`, and its system with bindings.
    fn describe(&self, shot: &Shot, trust: f64) -> (f64, System) {
        let entries = &shot.system.entries;
        let price = |(at, entry): (usize, &Entry)| {
            let price = self
                .price(entry.equation, &Term { price: self.points.price(&entry.term), ..entry.term.clone() });
            let is_shared = entries[..at].iter().any(|earlier| earlier.term.shape == entry.term.shape);
            if is_shared { TUNING.systems.shared_entry.min(price) } else { price }
        };
        let may_be_one = |entry: &Entry| {
            self.dimensions.is_none_or(|all| all.equations[entry.equation].is_consistent(&entry.term.expr))
        };
        let (bound, gain) = bindings::bind(shot, trust, may_be_one);
        let digits: f64 = shot.information.iter().map(|information| (trust * information).ln_1p()).sum();
        let terms: f64 = entries.iter().enumerate().map(price).sum();
        (trust * shot.deviance + digits + terms - gain, bound)
    }

    /// The deviance below which a system with fewer constants is as good as `shot`, if its errors are a solver's drift.
    fn deviance_within_drift(&self, shot: &Shot) -> Option<f64> {
        let tuning = &TUNING.systems;
        let measurements = &self.measurements;
        let Measurements { sizes, values, spreads, .. } = measurements;
        let error = |state: usize| {
            shot.variances[state].sqrt() / sizes[state] * root_mean_square(&values[state]) / spreads[state]
        };
        let error = (0..sizes.len()).map(error).fold(0.0, f64::max);
        let factor = (tuning.drift_error / error).powf(tuning.drift_power).min(tuning.drift_factor);
        let is_drift = factor > 1.0
            && (error < tuning.simulated_error
                || shot.independence(measurements) < tuning.drift_independence);
        is_drift.then(|| shot.deviance + 2.0 * measurements.count() as f64 * factor.ln())
    }

    /// Fits `shot` without its smallest term. Beside a system that imitates a drift, the true one looks hopeless, so
    /// the search may have passed it over.
    fn without_smallest_term(&self, shot: &Shot) -> Option<Shot> {
        let mut entries = shot.system.entries.clone();
        let share = |entry: &Entry| {
            let values = self.points.values(&[&entry.term.expr]).ok()?;
            Some(entry.coefficient.abs() * root_mean_square(&values[0]) / self.rates[entry.equation])
        };
        let shares: Vec<f64> = entries.iter().map(share).collect::<Option<_>>()?;
        let smallest = entries.remove((0..shares.len()).min_by(|&a, &b| shares[a].total_cmp(&shares[b]))?);
        entries.iter().find(|entry| entry.equation == smallest.equation)?;
        let system = System::new(entries);
        let mut shooter = Shooter::new(&self.measurements, &system, &self.natural_sizes(&system)?);
        shooter.fit(shot.horizon, system.constants(), &shot.trajectory, f64::INFINITY)
    }

    /// Drops the candidates that fit only a solver's drift more closely than one with fewer constants does.
    fn drop_imitations(&mut self) {
        let mut shots = Vec::from_iter(self.candidates.iter().take(BATCH).map(|own| own.shot.clone()));
        while !shots.is_empty() && !self.job.overtime.cuts(Step::Snapping) {
            let pruned = |shot: &Shot| {
                let most = self.deviance_within_drift(shot)?;
                self.without_smallest_term(shot).filter(|pruned| pruned.deviance < most)
            };
            shots = shots.par_iter().filter_map(pruned).collect();
            let candidates = Vec::from_iter(shots.iter().map(|shot| self.candidate(shot.clone())));
            self.candidates.extend(candidates.into_iter().filter(|own| own.length.is_finite()));
        }
        self.rank();
        let imitates = |Candidate { shot, .. }: &Candidate| {
            let is_as_good = |other: &Shot, most: f64| {
                other.widths.len() < shot.widths.len()
                    && other.horizon >= shot.horizon
                    && other.deviance < most
            };
            let most = self.deviance_within_drift(shot);
            most.is_some_and(|most| self.candidates.iter().any(|other| is_as_good(&other.shot, most)))
        };
        let mut imitations = self.candidates.par_iter().map(imitates).collect::<Vec<bool>>().into_iter();
        self.candidates.retain(|_| imitations.next() == Some(false));
    }

    fn candidate(&self, shot: Shot) -> Candidate {
        let (length, bound) = self.describe(&shot, self.trust);
        let closeness = if self.trust == 1.0 { length } else { self.describe(&shot, 1.0).0 };
        Candidate { shot, bound, length, closeness }
    }

    /// The candidate that would be best were the rows independent.
    fn closest(&self) -> Option<&Candidate> {
        self.candidates.iter().min_by(|a, b| a.closeness.total_cmp(&b.closeness))
    }

    /// Fits `system` under a `horizon` from the states of a `trajectory`, and then under longer ones while that pays.
    fn fitted(&self, system: &System, horizon: usize, trajectory: &[f64]) -> (Option<Candidate>, usize) {
        let Some(natural) = self.natural_sizes(system) else { return (None, 0) };
        let mut shooter = Shooter::new(&self.measurements, system, &natural);
        // No price is so low that a system with a greater deviance could win.
        let cutoff = |best: &Candidate| (best.length + HOPELESS) / self.trust;
        let cutoff = self.candidates.first().map_or(f64::INFINITY, cutoff);
        let mut best =
            shooter.fit(horizon, system.constants(), trajectory, cutoff).map(|shot| self.candidate(shot));
        let mut latest = best.clone();
        for horizon in horizon + 1..self.measurements.horizons.len() {
            let Some(Candidate { shot, length, .. }) = latest.filter(|latest| latest.shot.deviance < cutoff)
            else {
                break;
            };
            let least = best.as_ref().map_or(length, |best| best.length);
            if length > least + HOPELESS || self.job.overtime.cuts(Step::Snapping) {
                break;
            }
            latest = shooter
                .fit(horizon, shot.system.constants(), &shot.trajectory, cutoff.min(least / self.trust))
                .map(|shot| self.candidate(shot));
            if latest.as_ref().is_some_and(|latest| latest.length < least) {
                best.clone_from(&latest);
            }
        }
        (best, shooter.work)
    }

    /// Fits each system from its horizon and its trajectory, and keeps the best of those with the same terms.
    fn fit_all(&mut self, systems: &[(System, usize, &[f64])]) {
        let end = self.work + TUNING.systems.most_work_at_once;
        for batch in systems.chunks(BATCH) {
            let is_late = || self.job.overtime.cuts(Step::Snapping);
            if !self.candidates.is_empty() && (self.work > end || is_late()) {
                break;
            }
            let fit = |(system, horizon, trajectory): &(System, usize, &[f64])| {
                self.fitted(system, *horizon, trajectory)
            };
            let fits: Vec<_> = batch.par_iter().with_max_len(1).map(fit).collect();
            for (candidate, work) in fits {
                self.work += work;
                self.candidates
                    .extend(candidate.filter(|own| own.length.is_finite() && self.keeps_size(&own.bound)));
            }
            self.candidates.sort_by(|a, b| a.length.total_cmp(&b.length));
        }
        self.rank();
    }

    fn keeps_size(&self, system: &System) -> bool {
        self.formulas(system)
            .iter()
            .all(|formula| self.job.settings.cost(formula) <= self.job.settings.max_size)
    }

    /// The right side of each equation, as it is shown.
    fn formulas(&self, system: &System) -> Vec<Expr> {
        let shown = |equation: usize| {
            let own = system.entries.iter().filter(|entry| entry.equation == equation);
            self.points.sum(own.map(|entry| (&entry.term, entry.coefficient)))
        };
        (0..self.measurements.series.equations()).map(shown).collect()
    }

    /// Takes the trust from the closest candidate's residuals, and puts the candidates in order under it.
    fn rank(&mut self) {
        let Some(closest) = self.closest() else { return };
        let least = TUNING.systems.least_effective_rows * self.measurements.counts.len() as f64
            / self.measurements.count() as f64;
        let trust =
            closest.shot.independence(&self.measurements).powf(TUNING.systems.distrust).max(least).min(1.0);
        if trust != self.trust {
            self.trust = trust;
            let described = |candidate: &Candidate| self.describe(&candidate.shot, trust);
            let described: Vec<(f64, System)> = self.candidates.par_iter().map(described).collect();
            for (candidate, described) in self.candidates.iter_mut().zip(described) {
                (candidate.length, candidate.bound) = described;
            }
        }
        self.candidates.sort_by(|a, b| a.length.total_cmp(&b.length));
        let mut seen = HashSet::new();
        self.candidates.retain(|candidate| seen.insert(candidate.shot.system.hash(|term| term.shape)));
    }

    /// Whether `system` has not been fitted under this `horizon` from such constants before.
    fn is_new(&mut self, system: &System, horizon: usize) -> bool {
        self.tried.insert(mix(system.hash(Term::fingerprint), horizon as u64))
    }

    /// Fits the systems that the leaders among the `sums` of each equation make up.
    fn begin(&mut self, sums: &[Sums], pool: &Pool) {
        let system = |at: usize| System::new(sums.iter().flat_map(|own| own.all[at].clone()).collect());
        // A system of constant rates can always be simulated.
        let constant = |equation: usize| Entry { equation, term: pool.library[0].clone(), coefficient: 0.0 };
        let mut systems = Vec::from_iter((0..sums[0].leaders).map(system));
        systems.insert(0, System::new((0..self.rates.len()).map(constant).collect()));
        self.fit_afresh(systems);
    }

    /// Tries each of the `sums` in the best system, one equation after another. A linearisation cannot foresee how they
    /// do, if that equation is far off.
    fn recombine(&mut self, sums: &[Sums]) {
        for (equation, own) in sums.iter().enumerate() {
            let Some(best) = self.candidates.first().filter(|_| self.work <= TUNING.systems.most_work) else {
                return;
            };
            self.fit_afresh(
                own.all.iter().map(|entries| best.shot.system.with_equation(equation, entries)).collect(),
            );
        }
    }

    /// Fits those of the `systems` that are new, from the shortest segments and the guessed states.
    fn fit_afresh(&mut self, mut systems: Vec<System>) {
        systems.retain(|system| self.is_new(system, 0));
        let guesses = self.measurements.guesses.clone();
        self.fit_all(&Vec::from_iter(systems.into_iter().map(|system| (system, 0, &guesses[..]))));
    }

    /// Takes the noise from the closest candidate, and fits the best again under it.
    fn reweigh(&mut self) {
        let Some(closest) = self.closest().cloned() else { return };
        self.measurements.reweigh(&closest.shot.trajectory, self.trust);
        let mut kept = std::mem::take(&mut self.candidates);
        // The best with each number of terms stay too, for the front.
        let mut counts = HashSet::new();
        let mut places = 0..;
        kept.retain(|own| counts.insert(own.shot.system.entries.len()) | (places.next() < Some(KEPT)));
        kept.insert(0, closest);
        self.tried.clear();
        let mut systems = Vec::from_iter(
            kept.iter()
                .map(|Candidate { shot, .. }| (shot.system.clone(), shot.horizon, &shot.trajectory[..])),
        );
        systems.retain(|(system, horizon, _)| self.is_new(system, *horizon));
        systems.chunks(BATCH).for_each(|batch| self.fit_all(batch));
        if self.candidates.is_empty() {
            self.candidates = kept;
        }
    }

    /// Goes through rounds of proposals until they bring nothing better. They linearise in turn about the closest
    /// system, the best, and the best other one of monomials.
    fn improve(&mut self, sums: &[Sums], pool: &Pool) -> Result<(), BackendError> {
        let tuning = &TUNING.systems;
        let leaders = |chooser: &Self| {
            [chooser.candidates.first(), chooser.closest()]
                .map(|own| own.map(|own| own.shot.system.hash(|term| term.shape)))
        };

        let mut idle = 0;
        for round in 0..tuning.most_rounds {
            if idle >= tuning.patience
                || (round > 1 && self.work > tuning.most_work)
                || self.job.overtime.cuts(Step::Snapping)
            {
                break;
            }
            if round == 1 || round == 3 {
                self.reweigh();
            }
            let before = leaders(self);
            if round == 1 {
                self.recombine(sums);
            }
            let reference = match round % 3 {
                0 => self.closest(),
                1 => self.candidates.first(),
                _ => self
                    .candidates
                    .iter()
                    .skip(1)
                    .find(|own| own.shot.system.is_plain())
                    .or(self.candidates.first()),
            };
            let Some(reference) = reference.map(|candidate| candidate.shot.clone()) else { break };
            let lenders = Vec::from_iter(
                self.candidates.iter().take(LENDERS).flat_map(|own| [&own.bound, &own.shot.system]),
            );
            let proposed = self.by_linearisation(&reference, &lenders, pool)?;
            let fresh = proposed.into_iter().filter(|system| self.is_new(system, reference.horizon));
            let systems = Vec::from_iter(
                fresh
                    .take(tuning.fits_per_round)
                    .map(|system| (system, reference.horizon, &reference.trajectory[..])),
            );
            self.fit_all(&systems);
            idle = if leaders(self) == before && round > 0 { idle + 1 } else { 0 };
        }
        Ok(())
    }
}
