//! From time series to differential equations.
//!
//! 1. [`series`] chooses the time, the states and the inputs, and checks each run.
//! 2. The search is the usual run, with another objective.
//! 3. What it found becomes a [`SystemModel`], with [`warnings`] for each reason to doubt it.

mod series;
mod warnings;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use evolute_core::{Digits, print};
use evolute_gp::{FittedSegment, FittedSystem, Settings, Solution, SystemDimensions};

use super::assignment::{Assignment, Goal};
use super::result::nothing_found;
use super::run_options::RunOptions;
use crate::model::{Segment, StateSpace};
use crate::options::{Options, setters};
use crate::priors::{self, Units};
use crate::{Constant, Error, OdeSystem, Progress, SystemModel, Table};
use series::Selected;
pub(super) use series::quantities;

/// Laws of motion seldom have the other operators of a search for formulas.
const OPERATORS: &str = "/,**,sqrt,exp,log,sin,cos,tanh,abs";

/// The options of a search for the differential equations of a table's states.
///
/// ```
/// let t: Vec<f64> = (0..30).map(|step| 0.2 * f64::from(step)).collect();
/// let x = t.iter().map(|t| 5.0 * (-0.7 * t).exp()).collect();
/// let table = evolute::Table::from_columns([("t", t), ("x", x)])?;
/// let model = evolute::Dynamics::new().along("t").generations(1).run(&table)?;
/// assert_eq!(model.recommended().lines(Some(4)), ["x' = -0.7*x"]);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Dynamics {
    options: Options,
    pub(super) run_options: RunOptions,
}

/// Returns the settings of a search for equations or for an invariant.
pub(super) fn settings(options: &Options, table: &Table) -> Result<Settings, Error> {
    let mut settings = super::plan::settings(options)?;
    let operators = options.operators.clone().unwrap_or(OPERATORS.to_owned());
    priors::read_form(table, &Options { operators: Some(operators), ..options.clone() }, &mut settings)?;
    Ok(settings)
}

impl Dynamics {
    /// A search of 10 seconds, in which every column of numbers but the time is a state.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(Dynamics);

    /// Runs the search.
    pub fn run(&self, table: &Table) -> Result<SystemModel, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the search, and calls `observer` after each generation. If that breaks, the search ends with the best
    /// that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<SystemModel, Error> {
        let started = Instant::now();
        let options = &self.options;
        let settings = &settings(options, table)?;
        let mut notes = Vec::new();
        let Selected { series, mut space, labels } = Selected::of(table, options, &mut notes)?;
        let units =
            options.units.as_deref().map(|text| units(text, table, &mut space, &mut notes)).transpose()?;
        let (units, dimensions) = units.unzip();
        let devices = options.device.clone().unwrap_or_default();
        let goal = Goal::Dynamics(&series, dimensions.as_ref());
        let assignment = Assignment { options, devices, settings, start: &mut Vec::new(), goal };
        let ran = self.run_options.run(table, assignment, started, &mut notes, &mut observer)?;
        let training = ran.training(series.rows(), options, settings);
        let (result, failures) = ran.finished.into_result();
        if result.front.is_empty() {
            return Err(nothing_found(options, result.stop));
        }
        let outliers = result.front[result.recommended].system.iter().flat_map(|system| &system.outliers);
        notes.extend(warnings::note_on_outliers(&Vec::from_iter(outliers.copied()), &space));
        let space = Arc::new(space);
        let system = |solution| system(solution, &space, &labels, units.as_deref().unwrap_or_default());
        let mut model = SystemModel {
            front: result.front.into_iter().map(system).collect(),
            recommended: result.recommended,
            rivals: result.rivals.into_iter().map(system).collect(),
            training,
            stop: result.stop,
            elapsed: ran.elapsed,
            notes,
            warnings: failures,
            space,
        };
        model.warnings.extend(warnings::of(&model, &series, table));
        Ok(model)
    }
}

/// Reads the units of each equation, and gives the columns of `space` the text of theirs.
fn units(
    text: &str,
    table: &Table,
    space: &mut StateSpace,
    notes: &mut Vec<String>,
) -> Result<(Vec<Units>, SystemDimensions), Error> {
    let time = space.columns[0].column.clone();
    // The time is the last of the variables, if it is one.
    space.columns.rotate_left(1);
    let columns = Units::read(text, table, &mut space.columns, &time, notes)?;
    space.columns.rotate_right(1);
    let units = columns.of_rates(space.measured, space.order);
    let equations = units.iter().map(|units| units.dimensions(false)).collect();
    Ok((units, SystemDimensions { equations, time: columns.dimensions(false).target }))
}

/// Returns a `solution` as the user sees it. Its runs have these `labels`, and its equations may have `units`.
fn system(
    solution: Solution,
    space: &Arc<StateSpace>,
    labels: &[Option<String>],
    units: &[Units],
) -> OdeSystem {
    let Solution { parts, cost, loss, system, .. } = solution;
    let FittedSystem { shapes, values, covariance, segments, errors, excess_length, measurements, .. } =
        system.expect("the finish gives systems");
    let units = Vec::from_iter(units.iter().zip(&parts).flat_map(|(units, part)| units.of_constants(part)));
    let constant = |(at, &value): (usize, &f64)| Constant {
        name: None,
        value,
        standard_error: Some(covariance[at][at].sqrt()).filter(|error| error.is_finite()),
        unit: units
            .iter()
            .find(|(own, _)| (own.abs() - value.abs()).abs() <= 1e-12 * value.abs())
            .map(|(_, unit)| unit.clone()),
    };
    let names = space.names(values.len());
    let texts =
        |exprs: &[evolute_core::Expr]| exprs.iter().map(|expr| print(expr, &names, Digits::All)).collect();
    let segment = |FittedSegment { run, times, states }: FittedSegment| Segment {
        run: labels[run].clone(),
        times,
        states,
    };
    OdeSystem {
        texts: texts(&parts),
        size: cost,
        loss,
        errors,
        excess_length,
        constants: values.iter().enumerate().map(constant).collect(),
        covariance: covariance.iter().enumerate().map(|(at, row)| row[..=at].to_vec()).collect(),
        freedom: measurements.saturating_sub(values.len() + segments.len() * space.dimension()).max(1),
        shape_texts: texts(&shapes),
        segments: segments.into_iter().map(segment).collect(),
        parts,
        shapes,
        space: space.clone(),
    }
}
