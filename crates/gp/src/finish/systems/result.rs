//! The front, the rivals and the standard errors of the systems that were fitted.

use std::collections::{BTreeSet, HashSet};

use evolute_core::{Expr, Stop};
use rayon::prelude::*;

use super::shooting::{Shooter, Shot};
use super::system::{Entry, System};
use super::{Candidate, Chooser, HOPELESS};
use crate::config::TUNING;
use crate::finish::{SearchResult, Solution};
use crate::job::Step;

/// The front has at most so many systems that are larger than the recommended one.
const LARGER: usize = 3;

/// A segment of a run, as a system was fitted to it.
#[derive(Clone, Debug, PartialEq)]
pub struct FittedSegment {
    /// This is the number of its run.
    pub run: usize,
    /// These are the times of its first and its last row.
    pub times: [f64; 2],
    /// These are its states on the first, with the velocities.
    pub states: Vec<f64>,
}

/// What is known of a system beside its formulas.
#[derive(Clone, Debug, PartialEq)]
pub struct FittedSystem {
    /// These are its right sides over the variables and then the fitted constants, in built-in operators.
    pub shapes: Vec<Expr>,
    /// These are the values of those constants.
    pub values: Vec<f64>,
    /// This is their covariance, which allows for residuals that follow each other.
    pub covariance: Vec<Vec<f64>>,
    /// It was fitted to these.
    pub segments: Vec<FittedSegment>,
    /// For each measured state, this is the root mean square of the residuals.
    pub errors: Vec<f64>,
    /// Its description is this much longer than the recommended system's, in units of chi-squared.
    pub excess_length: f64,
    /// Each of these measurements, by its state and its time, was taken as an outlier and has no part in the errors.
    pub outliers: Vec<(usize, f64)>,
    /// It was fitted to so many measurements.
    pub measurements: usize,
}

impl Chooser<'_> {
    /// `candidate` with its bindings, fitted under this `horizon`.
    fn settled(&self, candidate: &Candidate, horizon: usize) -> Option<Shot> {
        let Candidate { bound, shot, .. } = candidate;
        let mut shooter = Shooter::new(&self.measurements, bound, &self.natural_sizes(bound)?);
        let mut fit = |horizon: usize, system: &System, trajectory: &[f64]| {
            shooter.fit(horizon, system.of_parameters(&system.constants()), trajectory, f64::INFINITY)
        };
        let is_near = |own: &Shot| self.trust * (own.deviance - shot.deviance) < HOPELESS;
        let direct = fit(horizon, bound, &shot.trajectory);
        if shot.horizon < horizon || direct.as_ref().is_some_and(is_near) {
            return direct;
        }
        // Where the motion is chaotic, even so small a change loses the data over a long segment.
        let shortest = fit(0, bound, &shot.trajectory);
        let lengthened = (1..=horizon)
            .fold(shortest, |own, horizon| own.and_then(|own| fit(horizon, &own.system, &own.trajectory)));
        lengthened.filter(is_near).or_else(|| (shot.horizon == horizon).then(|| shot.clone()))
    }

    fn cost(&self, formulas: &[Expr]) -> usize {
        formulas.iter().map(|formula| self.job.settings.cost(formula)).sum()
    }

    /// `shot` as a member of the front. Each run of the measurements is from the run in `origins`.
    fn solution(&self, shot: &Shot, excess_length: f64, origins: &[usize]) -> Solution {
        let measurements = &self.measurements;
        let series = &measurements.series;
        let dimension = series.dimension();
        let error = |state: usize| {
            let rows = (0..series.rows()).filter(|&row| {
                measurements.roots[state][row] > 0.0 && !measurements.outliers.contains(&(state, row))
            });
            let squares: f64 = rows
                .map(|row| {
                    (measurements.values[state][row] - shot.trajectory[row * dimension + state]).powi(2)
                })
                .sum();
            (squares / measurements.counts[state] as f64).sqrt()
        };
        let errors = Vec::from_iter((0..series.equations()).map(error));
        let segment = |segment: &super::measurements::Segment| FittedSegment {
            run: origins[segment.run],
            times: [segment.rows.start, segment.rows.end - 1]
                .map(|row| series.runs[segment.run].times()[row]),
            states: shot.trajectory[segment.first * dimension..][..dimension].to_vec(),
        };
        let rows = measurements.count() as f64;
        let spare = (1.0 - shot.information.len() as f64 / rows).max(rows.recip());
        let unexplained =
            errors.iter().zip(&measurements.spreads).map(|(error, spread)| (error / spread).powi(2));
        let parts = self.formulas(&shot.system);
        let times = Vec::from_iter(series.runs.iter().flat_map(|run| run.times()).copied());
        Solution {
            cost: self.cost(&parts),
            parts,
            loss: unexplained.sum::<f64>() / errors.len() as f64,
            system: Some(FittedSystem {
                shapes: shot.system.shapes(series.equations(), |variable| variable, series.variables()),
                values: shot.system.of_parameters(&shot.system.constants()),
                covariance: shot.covariance(spare * shot.independence(measurements)),
                segments: measurements.horizons[shot.horizon].iter().map(segment).collect(),
                errors,
                excess_length,
                outliers: measurements.outliers.iter().map(|&(state, row)| (state, times[row])).collect(),
                measurements: measurements.count(),
            }),
            ..Solution::default()
        }
    }

    pub(super) fn result(&self, origins: &[usize], stop: Stop) -> SearchResult {
        let Some(best) = self.candidates.first() else {
            return SearchResult::of(Vec::new(), 0, Vec::new(), stop);
        };
        let horizon = best.shot.horizon;
        let mut seen = HashSet::new();
        let is_different = |candidate: &&Candidate| {
            let multiplied_out = |formula: &Expr| {
                let terms = self.points.split(formula).pop().unwrap_or_default();
                BTreeSet::from_iter(terms.iter().map(|term| term.shape))
            };
            seen.insert(Vec::from_iter(self.formulas(&candidate.bound).iter().map(multiplied_out)))
        };
        let distinct = Vec::from_iter(self.candidates.iter().filter(is_different));
        // The best with one more term that gains nothing is no rival.
        let is_padded = |own: &Candidate| {
            let has = |entry: &Entry| {
                own.bound
                    .entries
                    .iter()
                    .any(|other| (other.equation, other.term.shape) == (entry.equation, entry.term.shape))
            };
            best.bound.entries.iter().all(has) && self.trust * (best.shot.deviance - own.shot.deviance) < 2.0
        };
        let rivals = distinct[1..]
            .iter()
            .filter(|own| !is_padded(own))
            .take(TUNING.rivals.most)
            .take_while(|own| own.length <= best.length + TUNING.systems.rival_margin);
        let rivals = Vec::from_iter(rivals.copied());

        // Each smaller member is the likeliest up to its size, and each larger one fits more closely.
        let mut by_size =
            Vec::from_iter(distinct.iter().map(|own| (self.cost(&self.formulas(&own.bound)), *own)));
        by_size.sort_by_key(|(size, _)| *size);
        let size = self.cost(&self.formulas(&best.bound));
        let mut members: Vec<&Candidate> = Vec::new();
        let mut larger = 0;
        for (own_size, own) in by_size.into_iter().filter(|(own_size, _)| *own_size != size) {
            let least = |of: fn(&Candidate) -> f64| {
                members.iter().map(|member| of(member)).fold(f64::INFINITY, f64::min)
            };
            let is_closer = own.shot.horizon >= horizon
                && own.shot.deviance < least(|own| own.shot.deviance).min(best.shot.deviance) - 2.0;
            if (own_size < size && own.length < least(|own| own.length))
                || (own_size > size && is_closer && larger < LARGER)
            {
                larger += usize::from(own_size > size);
                members.push(own);
            }
        }

        let finished = |candidate: &&Candidate| {
            let shot =
                if self.job.overtime.cuts(Step::Refitting) { None } else { self.settled(candidate, horizon) };
            shot.map(|shot| self.solution(&shot, candidate.length - best.length, origins))
        };
        let shot = self.settled(best, horizon).unwrap_or_else(|| best.shot.clone());
        let recommended = self.solution(&shot, 0.0, origins);
        let mut members: Vec<Solution> = members.par_iter().filter_map(finished).collect();
        members.retain(|own| {
            (own.cost < recommended.cost) == (own.loss > recommended.loss) && own.cost != recommended.cost
        });
        members.push(recommended.clone());
        members.sort_by(|a, b| a.cost.cmp(&b.cost).then(a.loss.total_cmp(&b.loss)));
        members.dedup_by(|later, earlier| later.loss >= earlier.loss);
        let place =
            members.iter().position(|member| *member == recommended).expect("smaller ones fit less closely");
        let is_exact = shot
            .variances
            .iter()
            .zip(&self.measurements.sizes)
            .all(|(variance, size)| variance.sqrt() < 10.0 * TUNING.systems.least_error * size);
        let stop = crate::finish::judged(stop, is_exact);
        SearchResult::of(members, place, rivals.par_iter().filter_map(finished).collect(), stop)
    }
}
