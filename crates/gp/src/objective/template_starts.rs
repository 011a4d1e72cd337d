//! Values for a template's constants, from which the search for its holes starts.
//!
//! They come from a calibration, with a constant or a linear function in each hole. A constant of
//! each group is first fitted as one for all rows, and then on each group's rows alone, since groups
//! may lie far apart.

use std::ops::{ControlFlow, Range};

use evolute_calibrate::{Calibrated, Failure, Model, Recentred, calibrate};
use evolute_core::{BackendError, Budget, Data, Expr, Halt, Interval, Loss, OwnedData, Stop};

use crate::config::TUNING;
use crate::genome::{Slot, Template};
use crate::job::Job;

/// What the calibrations of a template gave. Without a template it is all empty.
#[derive(Default)]
pub(super) struct TemplateStarts {
    /// The one with the fullest holes is first. There are none if the template is nowhere finite.
    pub genotypes: Vec<Expr>,
    /// Why the calibration ended, if that was short of convergence and no search for holes follows.
    pub shortfall: Option<Stop>,
    /// The standard error of each constant under the squared loss, if there are neither holes nor groups.
    pub standard_errors: Vec<Option<f64>>,
    /// If there are no genotypes because float64 cannot hold the constants, this is the template as it would
    /// have to be written. Its variables are the slots, and after them the coefficients in the holes.
    pub recentred: Option<Recentred>,
}

impl TemplateStarts {
    /// Calibrates the job's template on `rows`. Once time is up, each calibration that is still needed gives its
    /// first guess.
    pub fn calibrate(rows: &OwnedData, job: &Job<'_>) -> Result<Self, BackendError> {
        let mut starts = Self::default();
        let Some(template) = job.settings.genome.template() else { return Ok(starts) };
        let has_holes = !template.arities.is_empty();
        let has_groups = !template.indicators().is_empty();
        let generations = match (has_holes, has_groups) {
            (true, _) => TUNING.finish.calibration_with_holes,
            (false, true) => TUNING.finish.calibration_with_groups,
            (false, false) => TUNING.finish.calibration_alone,
        };
        let halt = job.overtime.halt();
        let everything = Vec::from_iter(0..rows.count());
        let fillings: &[Filling] =
            if has_holes { &[Filling::Linear, Filling::Constant] } else { &[Filling::Linear] };
        for &filling in fillings {
            let stand_in = StandIn::new(template, rows, filling, job, &halt);
            let found = match stand_in.calibrate(&everything, |_| None, generations) {
                Ok(found) => found,
                Err(Failure::NowhereFinite) => continue,
                Err(Failure::BeyondFloat64(recentred)) => {
                    starts.recentred = Some(stand_in.over_slots(recentred));
                    continue;
                }
                Err(Failure::Backend(error)) => return Err(error),
            };
            let tied = stand_in.values(&found);
            starts.genotypes.push(stand_in.genotype(&tied, &[]));
            if has_groups {
                starts.genotypes.push(stand_in.by_groups(tied, generations)?);
                starts.shortfall = halt.reason();
            } else if !has_holes {
                if found.outcome.stop != Stop::Converged {
                    starts.shortfall = halt.reason().or(Some(found.outcome.stop));
                }
                starts.standard_errors = found.uncertainty.standard_errors;
            }
        }
        if !starts.genotypes.is_empty() {
            starts.recentred = None;
        }
        Ok(starts)
    }
}

/// What stands in each hole during a calibration.
#[derive(Clone, Copy, PartialEq)]
enum Filling {
    Linear,
    Constant,
}

/// The template with a simple function in each hole. Its parameters are one for each slot, and
/// then for each hole an offset and a slope for each argument.
struct StandIn<'a> {
    template: &'a Template,
    rows: &'a OwnedData,
    filling: Filling,
    /// Its variables are the inputs, and then the parameters that it reads.
    formula: Expr,
    /// Those parameters, in order.
    read: Vec<usize>,
    job: &'a Job<'a>,
    halt: &'a Halt,
}

impl<'a> StandIn<'a> {
    fn new(
        template: &'a Template,
        rows: &'a OwnedData,
        filling: Filling,
        job: &'a Job<'a>,
        halt: &'a Halt,
    ) -> Self {
        let stand_in =
            Self { template, rows, filling, formula: Expr::constant(0.0), read: Vec::new(), job, halt };
        let columns = rows.inputs().len();
        // This is the formula that each slot stands for.
        let mut meanings: Vec<Expr> = Vec::new();
        let parameter = |index: usize| Expr::variable(columns + index);
        for (index, slot) in template.slots.iter().enumerate() {
            meanings.push(match slot {
                Slot::Column(column) => Expr::variable(*column),
                Slot::Call(hole, arguments) => {
                    let argument = |at: usize| arguments[at].substitute(|slot| meanings[slot].clone());
                    stand_in.hole(*hole, parameter, argument)
                }
                _ => parameter(index),
            });
        }
        let formula = template.expr.substitute(|slot| meanings[slot].clone());
        let mut read: Vec<usize> = formula.variables().filter_map(|at| at.checked_sub(columns)).collect();
        read.sort_unstable();
        read.dedup();
        let place = |at: usize| at.min(columns) + read.partition_point(|other| columns + other < at);
        let formula = evolute_core::Lowered::inline(&formula.renumber(place)).expr;
        Self { formula, read, ..stand_in }
    }

    fn hole(&self, hole: usize, parameter: impl Fn(usize) -> Expr, argument: impl Fn(usize) -> Expr) -> Expr {
        let offset = self.template.slots.len() + hole + self.template.arguments(hole).start;
        let slopes = if self.filling == Filling::Linear { self.template.arities[hole] } else { 0 };
        (0..slopes).fold(parameter(offset), |sum, at| sum + parameter(offset + 1 + at) * argument(at))
    }

    /// A calibration on the `chosen` rows, in which some parameters may be `fixed`.
    fn calibrate(
        &self,
        chosen: &[usize],
        fixed: impl Fn(usize) -> Option<f64>,
        generations: u64,
    ) -> Result<Calibrated, Failure> {
        let any = [f64::NEG_INFINITY, f64::INFINITY];
        let bounds = self.read.iter().map(|&at| Interval::around(fixed(at).map_or(any, |value| [value; 2])));
        let model = Model::new(&self.formula, self.rows.inputs().len(), bounds.collect());
        let budget = Budget { generations: Some(generations), ..Budget::default() };
        let observer =
            |_, _| if self.halt.is_due() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        self.rows.with_data(|data| OwnedData::from_data(data, chosen)).with_data(|data| {
            let data = Data { columns: data.inputs(), loss: &Loss::Squared, ..data };
            calibrate(&model, data, self.job.settings.seed, budget, self.halt, self.job.cpu, observer)
        })
    }

    /// Every parameter's value. One that is not read is 1.
    fn values(&self, found: &Calibrated) -> Vec<f64> {
        let Template { slots, arities, .. } = self.template;
        let count = slots.len() + arities.len() + arities.iter().sum::<usize>();
        (0..count).map(|at| self.read.binary_search(&at).map_or(1.0, |at| found.values[at])).collect()
    }

    /// The values from a calibration, if it finds any.
    fn fit(
        &self,
        chosen: &[usize],
        fixed: impl Fn(usize) -> Option<f64>,
        generations: u64,
    ) -> Result<Option<Vec<f64>>, BackendError> {
        match self.calibrate(chosen, fixed, generations) {
            Ok(found) => Ok(Some(self.values(&found))),
            Err(Failure::NowhereFinite | Failure::BeyondFloat64(_)) => Ok(None),
            Err(Failure::Backend(error)) => Err(error),
        }
    }

    /// `recentred` with the number of its slot for each column and parameter.
    fn over_slots(&self, recentred: Recentred) -> Recentred {
        let slot = |variable: usize| match variable.checked_sub(self.rows.inputs().len()) {
            Some(parameter) => self.read[parameter],
            None => self.template.slots.iter().take_while(|slot| **slot != Slot::Column(variable)).count(),
        };
        Recentred {
            formula: recentred.formula.renumber(slot),
            measures: recentred.measures.iter().map(|measure| measure.renumber(slot)).collect(),
            moved: recentred.moved.iter().map(|&parameter| self.read[parameter]).collect(),
            ..recentred
        }
    }

    /// What all groups share is fitted to the largest, and held while each of the others is fitted.
    fn by_groups(&self, mut shared: Vec<f64>, generations: u64) -> Result<Expr, BackendError> {
        let members = |column: usize| -> Vec<usize> {
            (0..self.rows.count()).filter(|&row| self.rows.columns[column][row] != 0.0).collect()
        };
        let indicators = self.template.indicators();
        let largest = indicators.clone().map(members).max_by_key(Vec::len).unwrap_or_default();
        shared = self.fit(&largest, |_| None, generations)?.unwrap_or(shared);
        let mut own = Vec::new();
        for column in indicators.clone().take_while(|_| !self.halt.is_due()) {
            let varies = |at: usize| self.groups(at).is_some_and(|groups| groups.contains(&column));
            let rows = members(column);
            let generations = (4 * generations / indicators.len() as u64).max(1);
            let fixed = |at: usize| (!varies(at)).then(|| shared[at]);
            let found = if rows.len() < 2 { None } else { self.fit(&rows, fixed, generations)? };
            own.extend(found.map(|values| (column, values)));
        }
        Ok(self.genotype(&shared, &own))
    }

    fn groups(&self, parameter: usize) -> Option<&Range<usize>> {
        if let Slot::Grouped(_, groups) = self.template.slots.get(parameter)? { Some(groups) } else { None }
    }

    /// With the `shared` values, but for groups that have their `own`.
    fn genotype(&self, shared: &[f64], own: &[(usize, Vec<f64>)]) -> Expr {
        let mut constants = vec![0.0; self.template.constants];
        for (at, slot) in self.template.slots.iter().enumerate() {
            match slot {
                Slot::Constant(constant) => constants[*constant] = shared[at],
                Slot::Grouped(first, groups) => {
                    for (constant, column) in constants[*first..].iter_mut().zip(groups.clone()) {
                        let fitted = own.iter().find(|(group, _)| *group == column);
                        *constant = fitted.map_or(shared[at], |(_, values)| values[at]);
                    }
                }
                _ => {}
            }
        }
        let hole = |hole: usize| {
            let first = self.template.arguments(hole).start;
            self.hole(hole, |at| Expr::constant(shared[at]), |at| Expr::variable(first + at))
        };
        Template::pack((0..self.template.arities.len()).map(hole), &constants)
    }
}
