//! The standard error and the interval of each value and each derived quantity.
//!
//! An interval is the value give or take Student's t times its standard error, unless the profile of the likelihood
//! shows that to mislead. A value of the border is profiled with all others fitted anew. A block's own is profiled
//! within its block, and the interval is widened by what the border adds to its standard error.

use evolute_core::{Expr, Halt, Interval, Op, reference};
use rayon::prelude::*;

use super::distributions::student;
use super::linearisation::Linearisation;
use super::profile::{Profile, gradient};
use crate::model::Model;
use crate::ode::Accuracy;
use crate::scatter::Fitted;
use crate::solve::block::BlockSystem;
use crate::solve::border::BorderSystem;
use crate::solve::levenberg_marquardt::{Stopping, System};
use crate::solve::objective::{Objective, Workspace};
use crate::solve::partition::Partition;
use crate::solve::triangle::Triangle;
use crate::{Curve, Output, Problem};

/// The linear interval misleads if an end of the profile's is this share of its half-width away.
const MISLEADING: f64 = 0.05;
/// Profiles are followed on up to so many rows. With more, the values that all share are close to linear.
const MAX_ROWS: usize = 50_000;
/// Those of the border may cost this many operations for each pass over the rows, which is about a second in all.
const MAX_WORK: usize = 100_000_000;

/// An estimate is a fitted value, or a function of those.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// This is where the loss is least.
    pub value: f64,
    /// There is none at a bound, where the data leave it open, or if the noise is unknown and no row is to spare.
    pub standard_error: Option<f64>,
    /// An end is infinite if the data set no limit on that side.
    pub interval: Option<[f64; 2]>,
    /// This says whether the interval is the profile's.
    pub is_profiled: bool,
}

pub(super) struct Intervals<'a> {
    pub problem: &'a Problem,
    pub partition: &'a Partition,
    pub fitted: &'a Fitted<'a>,
    pub linearisation: &'a Linearisation,
    /// This is the variance of a row, in the units of the loss.
    pub variance: f64,
    /// It has so many degrees of freedom, unless it is known.
    pub freedom: Option<usize>,
    /// This says whether the loss is a likelihood's, which a loss of the user's is not.
    pub has_likelihood: bool,
    pub halt: &'a Halt,
}

impl Intervals<'_> {
    /// Returns the estimates of the values and of the derived quantities, and whether every one that might need a
    /// profile has had it.
    pub fn estimates(&self) -> (Vec<Estimate>, Vec<Estimate>, bool) {
        let Self { problem, fitted, linearisation, partition, .. } = *self;
        let values = &fitted.solution.values;
        let multiple = problem.level.map(|level| student(level, self.freedom));
        let linear = |value: f64, standard_error: Option<f64>| {
            let interval = standard_error
                .zip(multiple)
                .map(|(error, multiple)| [value - multiple * error, value + multiple * error]);
            Estimate { value, standard_error, interval, is_profiled: false }
        };
        let of_value = |(place, (&value, bounds)): (usize, (&f64, &Interval))| {
            let is_free = !fitted.objective.domains[place].is_at_bound(value);
            let mut estimate = linear(value, linearisation.error(place).filter(|_| is_free));
            estimate.interval =
                estimate.interval.map(|ends| ends.map(|end| end.clamp(bounds.low, bounds.high)));
            estimate
        };
        let of_derived = |quantity: &Expr| {
            let value = reference::value(quantity, values);
            let has_error = value.is_finite() && !quantity.variables().any(|place| self.is_at_bound(place));
            linear(value, if has_error { linearisation.error_of(&gradient(quantity, values)) } else { None })
        };
        let mut all: Vec<Estimate> = values.iter().zip(&problem.bounds).enumerate().map(of_value).collect();
        all.extend(problem.derived.iter().map(of_derived));

        let mut are_all_profiled = true;
        if let Some(multiple) = multiple.filter(|_| self.has_likelihood && self.variance > 0.0) {
            let first = if self.is_linear() { values.len() } else { 0 };
            let rows = fitted.objective.rows();
            let size = |output: &Output| {
                if let Curve::Formula(formula) = &output.curve { formula.size() } else { 0 }
            };
            let pass =
                rows * (problem.outputs.iter().map(size).max().unwrap_or(0) + partition.width().pow(2) / 2);
            let is_affordable = pass * partition.border.len() <= MAX_WORK;
            if rows > MAX_ROWS {
                are_all_profiled = partition.own.is_empty() || first > 0;
            } else {
                let rough = fitted.objective.solved_to(self.accuracy_of_profiles());
                let objective = &Objective {
                    outputs: rough.as_deref().unwrap_or(fitted.objective.outputs),
                    ..fitted.objective.clone()
                };
                let profiled = |(index, estimate): (usize, &mut Estimate)| {
                    self.improve(objective, index, estimate, multiple, is_affordable)
                };
                let done: Vec<bool> = all.par_iter_mut().enumerate().skip(first).map(profiled).collect();
                are_all_profiled = !done.contains(&false);
            }
        }
        let derived = all.split_off(values.len());
        (all, derived, are_all_profiled)
    }

    /// Returns how closely a trajectory must be solved for its error to be lost beside the rise of a profile.
    fn accuracy_of_profiles(&self) -> Accuracy {
        let Fitted { objective, solution, .. } = self.fitted;
        let squares = self.partition.blocks.iter().map(|block| objective.squares(&block.cells)).sum::<f64>();
        let tolerance = 1e-3 * self.variance / (solution.loss * squares).sqrt();
        if tolerance > Accuracy::FINE.tolerance {
            Accuracy { tolerance: tolerance.min(Accuracy::ROUGH.tolerance), ..Accuracy::FINE }
        } else {
            Accuracy::FINE
        }
    }

    /// Says whether the value at `place` is held by a bound, and not fixed.
    fn is_at_bound(&self, place: usize) -> bool {
        let domain = self.fitted.objective.domains[place];
        !domain.is_held && domain.is_at_bound(self.fitted.solution.values[place])
    }

    /// Returns the scale of a first step along the profile of a `quantity` that reads a value at its bound.
    fn first_step(&self, quantity: &Expr) -> Option<f64> {
        let values = &self.fitted.solution.values;
        let gradient = gradient(quantity, values);
        // Such a value's error with all others held is enough for that.
        let own_error = |place: usize| match self.variance.sqrt() / self.linearisation.lengths[place] {
            error if error.is_finite() => error,
            _ => 1e-3 * values[place].abs().max(1.0),
        };
        let bounded = gradient.iter().filter(|(place, _)| self.is_at_bound(*place));
        let others = self.linearisation.error_of(&gradient)?;
        Some(bounded.fold(others, |all, &(place, slope)| all.hypot(slope * own_error(place))))
    }

    /// Says whether every value's profile is a parabola.
    fn is_linear(&self) -> bool {
        let Self { problem, fitted, .. } = *self;
        let is_linear = |output: &Output| {
            let Curve::Formula(formula) = &output.curve else { return false };
            output.input_sigmas.is_empty() && Model::is_linear_in_all(formula, output.inputs().len())
        };
        problem.bounds.iter().all(|bounds| *bounds == Interval::EVERYTHING || bounds.low == bounds.high)
            && fitted.objective.weightings.iter().all(|weighting| weighting.growth.is_even())
            && problem.outputs.iter().all(is_linear)
    }

    /// Gives the `estimate` of this `index` its profile's interval, if its own misleads. It says whether that is
    /// settled.
    fn improve(
        &self,
        objective: &Objective<'_>,
        index: usize,
        estimate: &mut Estimate,
        multiple: f64,
        is_affordable: bool,
    ) -> bool {
        let values = &self.fitted.solution.values;
        let domain = self.fitted.objective.domains.get(index);
        let quantity = match index.checked_sub(values.len()) {
            Some(derived) => self.problem.derived[derived].clone(),
            None => Expr::variable(index),
        };
        let is_at_bound =
            estimate.value.is_finite() && quantity.variables().any(|place| self.is_at_bound(place));
        let Some(error) = (if is_at_bound { self.first_step(&quantity) } else { estimate.standard_error })
        else {
            return true;
        };
        // Within rounding of the value, the loss is all rounding.
        if !error.is_normal() || error < 1e-11 * estimate.value.abs() {
            return true;
        }
        let by_ratio = domain.is_some_and(|domain| domain.by_ratio) && estimate.value != 0.0;
        let (quantity, error) = if by_ratio {
            (quantity.apply(Op::Abs, &[]).apply(Op::Log, &[]), error / estimate.value.abs())
        } else {
            (quantity, error)
        };
        let Some(mut ends) = self.profile(objective, &quantity, error, multiple, is_at_bound, is_affordable)
        else {
            return false;
        };
        if by_ratio {
            ends = ends.map(|end| end.exp().copysign(estimate.value));
            ends.sort_by(f64::total_cmp);
        }
        let half_width = multiple * estimate.standard_error.unwrap_or_default();
        let linear = [estimate.value - half_width, estimate.value + half_width];
        if is_at_bound
            || ends.iter().zip(linear).any(|(end, linear)| (end - linear).abs() > MISLEADING * half_width)
        {
            *estimate = Estimate { interval: Some(ends), is_profiled: true, ..*estimate };
        }
        true
    }

    /// Returns the ends of the profile of a `quantity` that has this standard `error`, if it can be followed.
    fn profile(
        &self,
        objective: &Objective<'_>,
        quantity: &Expr,
        error: f64,
        multiple: f64,
        is_at_bound: bool,
        is_affordable: bool,
    ) -> Option<[f64; 2]> {
        let Self { fitted, partition, halt, .. } = *self;
        let solution = &fitted.solution;
        let layout = objective.layout;
        // Against a solver's error, steps that promise next to nothing would fail one after another.
        let negligible = if objective.is_trajectory() { 1e-3 * self.variance } else { 0.0 };
        let stopping = Stopping { steps: 100, tolerance: 1e-8, negligible, halt };
        let is_own = |place: &usize| partition.columns[*place] < partition.own.len();
        let group = |place: usize| place - layout.places(partition.own[partition.columns[place]]).start;
        let mut groups = quantity.variables().filter(is_own).map(group);
        let Some(first) = groups.next() else {
            let system = || BorderSystem::new(objective, partition, solution.values.clone(), stopping);
            let follower = Follower {
                intervals: self,
                quantity,
                error,
                multiple,
                is_at_bound,
                places: &partition.border,
            };
            return is_affordable.then(|| {
                let [low, high] =
                    [-1.0, 1.0].map(|sign| follower.end(system(), &solution.border, solution.loss, sign));
                Some([low?, high?])
            })?;
        };
        if groups.any(|other| other != first) {
            return None;
        }
        let block = &partition.blocks[first];
        let (loss, triangle) = &solution.blocks[first];
        let places: Vec<usize> = partition.places(layout, block).collect();
        let domains: Vec<_> = places.iter().map(|&place| objective.domains[place]).collect();
        let follower = Follower { intervals: self, quantity, error, multiple, is_at_bound, places: &places };
        let workspace = &mut Workspace::new(objective);
        let [low, high] = [-1.0, 1.0].map(|sign| {
            let system = BlockSystem {
                workspace: &mut *workspace,
                partition,
                block,
                values: &solution.values,
                domains: &domains,
            };
            follower.end(system, triangle, *loss, sign)
        });
        Some([low?, high?])
    }
}

/// This is one quantity, to be followed through a system that moves the values at some `places`.
struct Follower<'a> {
    intervals: &'a Intervals<'a>,
    quantity: &'a Expr,
    error: f64,
    multiple: f64,
    is_at_bound: bool,
    places: &'a [usize],
}

impl Follower<'_> {
    /// Returns the end on the side of `sign`. At the optimum the `system` has this `triangle` and this `least` loss.
    fn end(&self, system: impl System, triangle: &Triangle, least: f64, sign: f64) -> Option<f64> {
        let Self { intervals, quantity, error, multiple, places, .. } = *self;
        let Fitted { objective, solution, .. } = intervals.fitted;
        let is_plain = intervals.partition.own.is_empty() && intervals.problem.dependence.is_none();
        let mut variance = intervals.variance;
        if !is_plain && !self.is_at_bound {
            let mut slopes = vec![0.0; places.len()];
            for (place, slope) in gradient(quantity, &solution.values) {
                places
                    .iter()
                    .position(|own| *own == place)
                    .into_iter()
                    .for_each(|index| slopes[index] += slope);
            }
            // This scales the rise so that a linear model would give the quantity's whole standard error.
            variance = Some((error / triangle.error_of(slopes)).powi(2))
                .filter(|scaled| scaled.is_normal())
                .unwrap_or(variance);
        }
        let mut profile = Profile {
            system,
            places,
            domains: places.iter().map(|&place| objective.domains[place]).collect(),
            quantity,
            optimum: &solution.values,
            least,
            rise: multiple * multiple * variance,
            resolution: objective.resolution(),
            precision: if objective.is_trajectory() { 1e-3 } else { 1e-5 },
            halt: intervals.halt,
        };
        profile.end(sign * multiple * error)
    }
}
