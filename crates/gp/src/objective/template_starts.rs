//! Values for a template's constants, from which the search for its holes starts.
//!
//! They come from a calibration, with a constant or a linear function in each hole.

use std::ops::{ControlFlow, Range};

use evolute_calibrate::{Calibrated, Curve, Failure, Layout, Output, Problem, Recentred, Run, calibrate};
use evolute_core::{BackendError, Budget, Expr, Halt, Interval, Loss, OwnedData, Stop};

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
    /// The standard error of each constant under the squared loss, if there are no holes.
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
        let fillings: &[Filling] =
            if has_holes { &[Filling::Linear, Filling::Constant] } else { &[Filling::Linear] };
        for &filling in fillings {
            let stand_in = StandIn::new(template, rows, filling);
            let found = match stand_in.calibrate(job, &halt, generations) {
                Ok(found) => found,
                Err(Failure::NowhereFinite) => continue,
                Err(Failure::BeyondFloat64(recentred)) => {
                    starts.recentred = Some(stand_in.over_slots(recentred));
                    continue;
                }
                Err(Failure::Backend(error)) => return Err(error),
            };
            starts.genotypes.push(stand_in.genotype(&found));
            if !has_holes {
                if found.stop != Stop::Converged {
                    starts.shortfall = halt.reason().or(Some(found.stop));
                }
                let error = |place: Option<usize>| found.values[place?].standard_error;
                starts.standard_errors = stand_in.constant_places().map(error).collect();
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
    /// The indicators of each grouping. Of those, a calibration sees only the groups that the rows have.
    groupings: Vec<Range<usize>>,
    present: Vec<Vec<usize>>,
    layout: Layout,
}

impl<'a> StandIn<'a> {
    fn new(template: &'a Template, rows: &'a OwnedData, filling: Filling) -> Self {
        let mut groupings: Vec<Range<usize>> = Vec::new();
        for slot in &template.slots {
            if let Slot::Grouped(_, indicators) = slot
                && !groupings.contains(indicators)
            {
                groupings.push(indicators.clone());
            }
        }
        let is_present = |column: &usize| rows.columns[*column].contains(&1.0);
        let present =
            groupings.iter().map(|indicators| indicators.clone().filter(is_present).collect()).collect();
        let stand_in = Self {
            template,
            rows,
            filling,
            formula: Expr::constant(0.0),
            read: Vec::new(),
            groupings,
            present,
            layout: Layout::shared(0),
        };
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
        let grouping = |&parameter: &usize| match template.slots.get(parameter)? {
            Slot::Grouped(_, indicators) => stand_in.groupings.iter().position(|other| other == indicators),
            _ => None,
        };
        let sizes: Vec<usize> = stand_in.present.iter().map(Vec::len).collect();
        let layout = Layout::new(read.iter().map(grouping).collect(), &sizes);
        Self { formula, read, layout, ..stand_in }
    }

    fn hole(&self, hole: usize, parameter: impl Fn(usize) -> Expr, argument: impl Fn(usize) -> Expr) -> Expr {
        let offset = self.template.slots.len() + hole + self.template.arguments(hole).start;
        let slopes = if self.filling == Filling::Linear { self.template.arities[hole] } else { 0 };
        (0..slopes).fold(parameter(offset), |sum, at| sum + parameter(offset + 1 + at) * argument(at))
    }

    fn calibrate(&self, job: &Job<'_>, halt: &Halt, generations: u64) -> Result<Calibrated, Failure> {
        let rows = self.rows;
        let mut bounds = vec![Interval::EVERYTHING; self.layout.count()];
        let mut starts = vec![None; bounds.len()];
        for (constant, place) in self.constant_places().enumerate() {
            if let Some(place) = place {
                bounds[place] = self.template.bounds[constant];
                starts[place] = self.template.starts[constant];
            }
        }
        let group = |present: &[usize], row: usize| {
            present.iter().take_while(|&&column| rows.columns[column][row] == 0.0).count()
        };
        let groups =
            self.present.iter().map(|present| (0..rows.count()).map(|row| group(present, row)).collect());
        let data = OwnedData {
            columns: rows.inputs().to_vec(),
            target: rows.target.clone(),
            weights: rows.weights.clone(),
            loss: Loss::Squared,
        };
        let output =
            Output { groups: groups.collect(), ..Output::new(Curve::Formula(self.formula.clone()), data) };
        let budget = Budget { generations: Some(generations), ..Budget::default() };
        let run = Run { seed: job.settings.seed, budget, halt, processor: job.cpu };
        let observer = |_, _| if halt.is_due() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        calibrate(
            Problem { starts, ..Problem::new(vec![output], self.layout.clone(), bounds) },
            &run,
            observer,
        )
    }

    /// The place among a calibration's values of each of the template's constants, if it has one.
    fn constant_places(&self) -> impl Iterator<Item = Option<usize>> {
        self.template.slots.iter().enumerate().flat_map(move |(at, slot)| {
            let first =
                self.read.binary_search(&at).ok().map(|parameter| self.layout.places(parameter).start);
            match slot {
                Slot::Constant(_) => vec![first],
                Slot::Grouped(_, indicators) => {
                    let grouping = self.groupings.iter().take_while(|other| *other != indicators).count();
                    indicators
                        .clone()
                        .map(|column| Some(first? + self.present[grouping].binary_search(&column).ok()?))
                        .collect()
                }
                Slot::Column(_) | Slot::Call(..) => Vec::new(),
            }
        })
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

    /// The genotype that a calibration has `found`. A value that it has not fitted is 1, or as near as is allowed.
    fn genotype(&self, found: &Calibrated) -> Expr {
        let value = |place: Option<usize>| place.map_or(1.0, |place| found.values[place].value);
        let constants = self.constant_places().zip(&self.template.bounds);
        let constants: Vec<f64> =
            constants.map(|(place, bounds)| value(place).clamp(bounds.low, bounds.high)).collect();
        let parameter = |at: usize| {
            Expr::constant(value(
                self.read.binary_search(&at).ok().map(|read| self.layout.places(read).start),
            ))
        };
        let hole = |hole: usize| {
            let first = self.template.arguments(hole).start;
            self.hole(hole, parameter, |at| Expr::variable(first + at))
        };
        Template::pack((0..self.template.arities.len()).map(hole), &constants)
    }
}
