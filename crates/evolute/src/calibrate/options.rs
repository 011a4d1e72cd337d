//! From a formula and a table to a calibration: its options, and the choice of its rows.

use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use evolute_calibrate::{Failure, Model};
use evolute_core::{Backend, Digits, Halt, Interval, Progress, Stop, TargetSummary, print};
use evolute_cpu::Cpu;

use super::calibration::warnings;
use super::parsed::{EULER_NOTE, ParsedModel};
use crate::data::categories::with_indicators;
use crate::data::selection::{ChosenColumns, Selection};
use crate::options::{Options, setters};
use crate::parameters::range::beyond_float64;
use crate::run::limits::Limits;
use crate::{Calibration, Error, Estimate, Table, Task};

/// Fits each name in a formula that is no column, by least squares and with no starting values.
///
/// ```
/// let time: Vec<f64> = (0..20).map(f64::from).collect();
/// let mass = time.iter().map(|time| 5e6 * (-time / 7.0).exp()).collect();
/// let table = evolute::Table::from_columns([("time", time), ("mass", mass)])?;
/// let fit = evolute::Calibrate::new("start*exp(-time/life)").run(&table)?;
/// assert!((fit.parameters[1].value - 7.0).abs() < 1e-9);
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a calibration does nothing until it is run"]
pub struct Calibrate {
    formula: String,
    options: Options,
    bounds: Vec<(String, Interval)>,
    interrupt: Option<Arc<AtomicBool>>,
}

/// Where a running calibration stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CalibrateProgress {
    /// This many generations have finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The least root mean squared error so far, on the search's rows.
    pub rmse: f64,
}

impl Calibrate {
    /// Makes a fit of `formula` to the last column, which ends when restarts agree or after 10 seconds.
    pub fn new(formula: impl Into<String>) -> Self {
        Self { formula: formula.into(), options: Options::default(), bounds: Vec::new(), interrupt: None }
    }

    setters!(Calibrate);

    /// Keeps a parameter within a range, whose ends may be infinite. Equal ends fix it.
    pub fn bound(mut self, parameter: impl Into<String>, range: RangeInclusive<f64>) -> Self {
        self.bounds.push((parameter.into(), Interval { low: *range.start(), high: *range.end() }));
        self
    }

    /// Ends the calibration with the best that it has, within about two seconds of when `flag` is set.
    pub fn interrupt(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupt = Some(flag);
        self
    }

    /// Runs the calibration.
    pub fn run(&self, table: &Table) -> Result<Calibration, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the calibration, and calls `observer` after each generation. If that breaks, the search
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(CalibrateProgress) -> ControlFlow<()>,
    ) -> Result<Calibration, Error> {
        let start = Instant::now();
        let limits = Limits::of(&self.options);
        let budget = limits.budget(start)?;
        let halt = Halt::new(budget.deadline, self.interrupt.clone());
        let wider = with_indicators(table, &self.formula);
        let table = wider.as_ref().unwrap_or(table);
        let parsed = ParsedModel::new(&self.formula, table, &self.bounds)?;
        let bounds = parsed.bounds(&self.bounds)?;
        let mut notes = Vec::new();
        let mut misspelling_warnings = Vec::new();
        if parsed.has_euler {
            notes.push(EULER_NOTE.to_owned());
        }
        // The formula names its columns as a template does.
        let template = Some(self.formula.clone());
        let options = Options { task: Some(Task::Regress), template, ..self.options.clone() };
        let selection = Selection::new(table, &options, &mut notes, |special, notes| {
            notes.extend(special.note_on_unweighted(table));
            misspelling_warnings = parsed.misspelling_warnings(table, special.target)?;
            Ok(ChosenColumns { inputs: parsed.inputs.clone(), ..ChosenColumns::default() })
        })?;
        let rows = selection.rows();
        let free = bounds.iter().filter(|bounds| bounds.low < bounds.high).count();
        if rows < free {
            return Err(Error::Table(format!(
                "{free} parameters need at least {free} complete rows, and {} has {rows}; the parameters are {}",
                table.name(),
                parsed.listed()
            )));
        }

        let model = Model::new(&parsed.expr, parsed.inputs.len(), bounds);
        let cpu = Cpu::best();
        let report = |progress: Progress, loss: f64| {
            if halt.reason() == Some(Stop::Interrupted) {
                return ControlFlow::Break(());
            }
            let generations = progress.generations;
            observer(CalibrateProgress {
                generations,
                share: limits.share(start, generations),
                rmse: loss.sqrt(),
            })
        };
        let found = selection.with_data(|data| {
            evolute_calibrate::calibrate(&model, data, self.options.seed(), budget, &halt, &cpu, report)
        });
        let columns = selection.inputs.iter().map(|input| &input.name);
        let names: Vec<&String> = columns.chain(&parsed.parameters).collect();
        let found = found.map_err(|failure| match failure {
            Failure::NowhereFinite => Error::Formula(format!(
                "found no values of {} at which the formula is finite on every row of {}: look for a divisor of zero, or a logarithm or root of a negative number",
                parsed.listed(),
                table.name()
            )),
            Failure::BeyondFloat64(recentred) => beyond_float64(&recentred, &names, &parsed.parameters),
            Failure::Backend(error) => Error::backend(error),
        })?;

        let scatter = selection.with_data(|data| {
            TargetSummary::of(data).variance()
                * data.weights.map_or(rows as f64, |weights| weights.iter().sum())
        });
        let estimate = |(parameter, name): (usize, &String)| Estimate {
            name: name.clone(),
            value: found.values[parameter],
            standard_error: found.uncertainty.standard_errors[parameter],
        };
        Ok(Calibration {
            parameters: parsed.parameters.iter().enumerate().map(estimate).collect(),
            formula: print(&found.expr, &names, Digits::All),
            target: selection.target.to_owned(),
            rss: found.rss,
            r2: if scatter > 0.0 { 1.0 - found.rss / scatter } else { f64::NAN },
            rows,
            degrees_of_freedom: found.uncertainty.degrees_of_freedom,
            device: cpu.name(),
            generations: found.outcome.progress.generations,
            repeatable: evolute_calibrate::is_repeatable(&halt),
            stop: found.outcome.stop,
            elapsed: start.elapsed(),
            notes,
            warnings: [misspelling_warnings, warnings(&found, &names, &parsed.parameters)].concat(),
        })
    }
}
