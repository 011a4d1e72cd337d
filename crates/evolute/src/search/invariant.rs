//! From a table to a formula that stays constant.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use evolute_core::{Expr, Interval, reference};
use evolute_gp::{LevelSets, Solution};

use super::assignment::{Assignment, Goal};
use super::dynamics::{quantities, settings};
use super::result::nothing_found;
use super::run_options::RunOptions;
use crate::data::roles::{ColumnRole, role};
use crate::data::runs::{Run, names_a_clock};
use crate::data::special::header;
use crate::error::list;
use crate::model::{Details, Schema};
use crate::options::{Options, setters};
use crate::{Dependence, Error, Formula, InvariantFit, Kind, Level, Model, Progress, Table};

const MOST_VARIABLES: usize = 16;
/// So many rows are needed besides one for each run.
const LEAST_ROWS: usize = 6;
/// Rows that lie further than this from their level sets, in standard deviations, show no invariant.
const FAR: f64 = 0.15;

/// The options of a search for a formula that stays constant along each run, such as an energy or a conic.
///
/// ```
/// let angles = (0..40).map(|step| 0.3 * f64::from(step));
/// let (x, y) = angles.map(|angle| (2.0 * angle.cos(), angle.sin())).unzip();
/// let table = evolute::Table::from_columns([("x", x), ("y", y)])?;
/// let fit = evolute::Invariant::new().generations(1).run(&table)?;
/// assert_eq!(fit.model.recommended().text(), "x**2 + 4*y**2");
/// # Ok::<(), evolute::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Invariant {
    options: Options,
    pub(super) run_options: RunOptions,
}

impl Invariant {
    /// A search of 10 seconds over every column of numbers but the time.
    pub fn new() -> Self {
        Self::default()
    }

    setters!(Invariant);

    /// Runs the search.
    pub fn run(&self, table: &Table) -> Result<InvariantFit, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the search, and calls `observer` after each generation. If that breaks, the search ends with the best
    /// that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<InvariantFit, Error> {
        let started = Instant::now();
        let options = &self.options;
        let settings = &settings(options, table)?;
        let mut notes = Vec::new();
        let (columns, runs) = select(table, options, &mut notes)?;
        let sets = level_sets(table, &columns, &runs)?;
        let devices = options.device.clone().unwrap_or_default();
        let assignment =
            Assignment { options, devices, settings, start: &mut Vec::new(), goal: Goal::Invariant(&sets) };
        let ran = self.run_options.run(table, assignment, started, &mut notes, &mut observer)?;
        let training = ran.training(sets.columns[0].len(), options, settings);
        let (result, mut warnings) = ran.finished.into_result();
        if result.front.is_empty() {
            return Err(nothing_found(options, result.stop));
        }

        let input = |(&column, values): (&usize, &Vec<f64>)| {
            table.input(column, Interval::around(values.iter().copied()))
        };
        let inputs = columns.iter().zip(&sets.columns).map(input).collect();
        let schema = Arc::new(Schema {
            kind: Kind::Tree,
            target: "invariant".to_owned(),
            classes: Vec::new(),
            inputs,
        });
        let formula = |Solution { parts, loss, cost, .. }: Solution| {
            let details = Details { cost: options.costs.as_ref().map(|_| cost), ..Details::default() };
            Formula { parts, schema: schema.clone(), loss, accuracy: None, details }
        };
        let model = Model {
            front: result.front.into_iter().map(formula).collect(),
            recommended: result.recommended,
            rivals: result.rivals.into_iter().map(formula).collect(),
            noise: None,
            dependence: Dependence::Independent,
            class_scores: Vec::new(),
            schema,
            training,
        };
        let best = model.recommended();
        let is_constant = best.loss.sqrt() <= FAR;
        if !is_constant {
            warnings.push(format!(
                "nothing was found that is nearly constant: the rows lie {:.0}% of a standard deviation from this formula's level{}",
                100.0 * best.loss.sqrt(),
                if runs.len() == 1 { format!("; if they are of several runs, name those with {}", table.option("runs")) } else { String::new() }
            ));
        }
        let levels = levels(&best.parts[0], &sets, runs);
        Ok(InvariantFit {
            model,
            is_constant,
            levels,
            stop: result.stop,
            elapsed: ran.elapsed,
            notes,
            warnings,
        })
    }
}

/// Returns the columns that a formula may read, and the runs of the rows that have them all.
fn select(
    table: &Table,
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<(Vec<usize>, Vec<Run>), Error> {
    let runs = match &options.runs {
        Some(name) => Some(table.find(name, "the runs")?),
        None => labels_of_blocks(table, options).inspect(|&column| {
            let (header, option) = (header(table, column), table.option("ignore"));
            notes.push(format!(
                "took {header} as the labels of runs, each with its own level ({option} overrides this)"
            ));
        }),
    };
    let along = options.along.as_deref().map(|name| table.find(name, "the time")).transpose()?;
    let taken = Vec::from_iter([runs, along].into_iter().flatten());
    let mut columns = quantities(table, (&options.columns, "the variables"), options, &taken, notes)?;
    if options.columns.is_empty() && along.is_none() && columns.len() > 2 {
        let all = table.runs(runs, &columns, &mut Vec::new())?;
        if let Some(at) = columns.iter().position(|&column| is_clock(table, column, &all)) {
            let clock = header(table, columns.remove(at));
            notes.push(format!("left out {clock} as the time ({} overrides this)", table.option("columns")));
        }
    }
    if columns.len() > MOST_VARIABLES {
        let (count, option) = (columns.len(), table.option("columns"));
        return Err(Error::Table(format!(
            "an invariant reads at most {MOST_VARIABLES} columns, and not {count}: choose some with {option}"
        )));
    }
    let mut all = table.runs(runs, &columns, notes)?;
    let lone = Vec::from_iter(all.extract_if(.., |run| run.rows.len() < 2));
    if !lone.is_empty() && !all.is_empty() {
        notes.push(format!(
            "left out the runs {}, which have one row each",
            list(lone.iter().filter_map(|run| run.label.as_deref()))
        ));
    }
    let spare: usize = all.iter().map(|run| run.rows.len() - 1).sum();
    if spare < LEAST_ROWS {
        return Err(Error::Table(format!(
            "{} has too few complete rows: an invariant needs {LEAST_ROWS} besides the first of each run, and there are {spare}",
            table.name()
        )));
    }
    Ok((columns, all))
}

/// Returns the only column of categories that is not ignored, if each of its labels marks one long block of rows.
fn labels_of_blocks(table: &Table, options: &Options) -> Option<usize> {
    let ignored = Vec::from_iter(options.ignore.iter().filter_map(|name| table.find(name, "ignoring").ok()));
    let is_free =
        |column: &usize| role(table, *column) == ColumnRole::Categories && !ignored.contains(column);
    let [column] = Vec::from_iter((0..table.columns().len()).filter(is_free))[..] else { return None };
    let labels = table.columns()[column].labels.as_ref()?;
    let blocks = || labels.codes.chunk_by(|a, b| a == b);
    let is_one_block_each = blocks().count() == labels.names.len();
    let are_long = blocks().all(|block| block.len() > LEAST_ROWS);
    if is_one_block_each && are_long { Some(column) } else { None }
}

/// Says whether a column rises in each of the `runs`, and is named as a time or has the same steps in several.
fn is_clock(table: &Table, column: usize, runs: &[Run]) -> bool {
    let Ok(values) = table.numbers(column) else { return false };
    let is_named = names_a_clock(&table.columns()[column].name);
    let steps = Vec::from_iter(
        runs.iter().flat_map(|run| run.rows.windows(2)).map(|pair| values[pair[1]] - values[pair[0]]),
    );
    let Interval { low, high } = Interval::around(steps);
    low > 0.0 && (is_named || (runs.len() > 1 && high < 1.01 * low))
}

fn level_sets(table: &Table, columns: &[usize], runs: &[Run]) -> Result<LevelSets, Error> {
    let of_column = |&column: &usize| {
        table.numbers(column).map(|values| runs.iter().flat_map(|run| run.of(values)).collect())
    };
    let rows = |end: &mut usize, run: &Run| Some(std::mem::replace(end, *end + run.rows.len())..*end);
    let sets = LevelSets {
        columns: columns.iter().map(of_column).collect::<Result<_, _>>()?,
        runs: runs.iter().scan(0, rows).collect(),
    };
    let varying = Vec::from_iter(
        columns.iter().zip(sets.spreads()).filter(|(_, spread)| *spread > 0.0).map(|(column, _)| *column),
    );
    match varying[..] {
        [_, _, ..] => Ok(sets),
        [only] => Err(Error::Table(format!(
            "an invariant needs two columns that vary within a run, and only {} does",
            header(table, only)
        ))),
        [] => Err(Error::Table(
            "an invariant needs two columns that vary within a run, and none does".to_owned(),
        )),
    }
}

fn levels(formula: &Expr, sets: &LevelSets, runs: Vec<Run>) -> Vec<Level> {
    let formula = evolute_core::Lowered::inline(formula).expr;
    let value = |row: usize| {
        reference::value(&formula, &Vec::from_iter(sets.columns.iter().map(|column| column[row])))
    };
    let level = |(run, rows): (Run, &std::ops::Range<usize>)| {
        let values = Vec::from_iter(rows.clone().map(value));
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let variance =
            values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64;
        Level { run: run.label, mean, deviation: variance.sqrt() }
    };
    runs.into_iter().zip(&sets.runs).map(level).collect()
}
