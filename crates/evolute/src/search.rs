//! From a table to a model: the options of a search, and the choice of its rows and columns.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use evolute_core::{Budget, Data, Interval, Loss, Precision, Stop, Target};
use evolute_cpu::Cpu;
use evolute_gp::{Settings, UnknownName};
use evolute_table::Values;

use crate::error::list;
use crate::model::Schema;
use crate::{Device, Error, Formula, Input, Kind, Model, Table, Training};

const DEFAULT_TIME: Duration = Duration::from_secs(10);
const LARGEST_MAX_SIZE: usize = 500;
/// Beyond this factor from 1, the squares of a target leave float64's range.
const LARGEST_TARGET: f64 = 1e140;

/// The options of a search for a formula.
#[derive(Clone, Debug, Default)]
#[must_use = "a search does nothing until it is run"]
pub struct Search {
    target: Option<String>,
    weights: Option<String>,
    operators: Option<String>,
    max_size: Option<usize>,
    time: Option<Duration>,
    generations: Option<u64>,
    seed: u64,
    device: Device,
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// What it found.
    pub model: Model,
    /// Why it ended.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
    /// How many different formulas had their constants fitted.
    pub formulas_tried: u64,
    /// What the user should be told: rows and columns that were left out.
    pub notes: Vec<String>,
}

/// Where a running search stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Generations finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The best formula's share of the variance explained, on the search's rows.
    pub r2: f64,
    /// How many different formulas have had their constants fitted.
    pub formulas_tried: u64,
}

impl Search {
    /// A search of 10 seconds for the last column, from all the other numeric ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// The column to predict.
    pub fn target(mut self, column: impl Into<String>) -> Self {
        self.target = Some(column.into());
        self
    }

    /// A column with each row's weight in the loss, such as 1 over its variance.
    pub fn weights(mut self, column: impl Into<String>) -> Self {
        self.weights = Some(column.into());
        self
    }

    /// The operators to use, between commas: `"/,**,sqrt,exp,log,sin,cos,tanh"` by default.
    /// Fitted constants enter through `+`, `-` and `*`, so those are always used.
    pub fn operators(mut self, list: impl Into<String>) -> Self {
        self.operators = Some(list.into());
        self
    }

    /// The most operators, variables and constants in a formula.
    pub fn max_size(mut self, size: usize) -> Self {
        self.max_size = Some(size);
        self
    }

    /// Stops after this long.
    pub fn time(mut self, limit: Duration) -> Self {
        self.time = Some(limit);
        self
    }

    /// Stops after this many generations, and lifts the default limit on time.
    pub fn generations(mut self, count: u64) -> Self {
        self.generations = Some(count);
        self
    }

    /// The source of every random choice: 0 by default.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Where formulas are scored.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Runs the search.
    pub fn run(&self, table: &Table) -> Result<Fit, Error> {
        self.run_with(table, |_| ControlFlow::Continue(()))
    }

    /// Runs the search, and calls `observer` after each generation. If that breaks, the search
    /// ends with the best that it has.
    pub fn run_with(
        &self,
        table: &Table,
        mut observer: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Fit, Error> {
        let settings = self.settings()?;
        let mut notes = Vec::new();
        let weights = self.weights.as_deref().map(|name| table.find(name, "the weights")).transpose()?;
        let target = table.target(self.target.as_deref(), weights)?;
        let inputs = inputs(table, target, weights, &mut notes)?;
        let row_weights = weights.map(|column| checked_weights(table, column, &mut notes)).transpose()?;
        let wanted: Vec<usize> = inputs.iter().copied().chain([target]).chain(weights).collect();
        let complete = table.complete(
            &wanted,
            |row| row_weights.is_none_or(|weights| weights[row] > 0.0),
            &mut notes,
        )?;
        let columns: Vec<&[f64]> = complete.columns.iter().map(AsRef::as_ref).collect();
        let (columns, rest) = columns.split_at(inputs.len());
        let data = Data { columns, target: rest[0], weights: rest.get(1).copied(), loss: Loss::Squared };
        check_target(table, target, data.target)?;

        // Fitting constants, on the CPU, takes most of a generation, so no batch repays a GPU under `Auto`.
        let backend = self.device.open(Precision::F32, 0, 0, &mut notes)?;
        let start = Instant::now();
        let time = self.time.or(self.generations.is_none().then_some(DEFAULT_TIME));
        let budget =
            Budget { deadline: time.and_then(|time| start.checked_add(time)), generations: self.generations };
        let variance = Target::of(data).variance();
        let mut history = Vec::new();
        let mut report = |status: evolute_gp::Status| {
            let generations = status.progress.generations;
            if history.len() < 200 && status.loss.is_finite() {
                history.push((generations, status.loss));
            }
            let by_time = time.map_or(0.0, |time| start.elapsed().div_duration_f64(time));
            let share =
                by_time.max(self.generations.map_or(0.0, |most| generations as f64 / most as f64)).min(1.0);
            observer(Progress {
                generations,
                share,
                r2: 1.0 - status.loss / variance,
                formulas_tried: status.fitted,
            })
        };
        let found = evolute_gp::regress(data, &settings, budget, &*backend, &Cpu::best(), &mut report)
            .map_err(Error::backend)?;

        let input = |(&column, values): (&usize, &&[f64])| {
            let Interval { low: min, high: max } = Interval::around(values.iter().copied());
            Input {
                column: table.columns()[column].name.clone(),
                name: table.names()[column].clone(),
                min,
                max,
            }
        };
        let schema = Arc::new(Schema {
            kind: Kind::Tree,
            target: table.columns()[target].name.clone(),
            classes: Vec::new(),
            inputs: inputs.iter().zip(columns).map(input).collect(),
        });
        if let Some(evolute_gp::Formula { expr, loss }) = found.singular {
            let text = Formula { parts: vec![expr], schema: schema.clone(), loss, accuracy: None }.rounded(6);
            let r2 = 1.0 - loss / variance;
            notes.push(format!(
                "{text} fits well (R2 {r2:.6}), but is left out: it has a pole between rows, and is not exact"
            ));
        }
        let training = Training {
            rows: complete.rows,
            baseline: variance,
            expected_loss: found.expected_loss.is_finite().then_some(found.expected_loss),
            held_out_rows: found.held_out,
            seed: self.seed,
            generations: found.outcome.progress.generations,
            device: backend.name(),
            operators: settings
                .operators
                .ops()
                .iter()
                .filter(|op| **op != evolute_core::Op::Neg)
                .map(|op| op.name())
                .collect::<Vec<_>>()
                .join(","),
            max_size: settings.max_size,
            weights: weights.map(|column| table.columns()[column].name.clone()),
            balanced: false,
            warm_start: false,
            history,
        };
        let front = found
            .front
            .into_iter()
            .map(|formula| Formula {
                parts: vec![formula.expr],
                schema: schema.clone(),
                accuracy: None,
                loss: formula.loss,
            })
            .collect();
        let model = Model { schema, front, recommended: found.recommended, training };
        Ok(Fit {
            model,
            stop: found.outcome.stop,
            elapsed: start.elapsed(),
            formulas_tried: found.fitted,
            notes,
        })
    }

    fn settings(&self) -> Result<Settings, Error> {
        let unknown = |error: UnknownName| Error::Option(error.to_string());
        let mut settings = Settings { seed: self.seed, ..Settings::default() };
        if let Some(list) = &self.operators {
            settings.operators = list.parse().map_err(unknown)?;
        }
        settings.max_size = self.max_size.unwrap_or(settings.max_size);
        if !(1..=LARGEST_MAX_SIZE).contains(&settings.max_size) {
            return Err(Error::Option(format!(
                "the largest size must be from 1 to {LARGEST_MAX_SIZE}, not {}",
                settings.max_size
            )));
        }
        if self.generations == Some(0) || self.time == Some(Duration::ZERO) {
            return Err(Error::Option("the time and the number of generations must be above 0".to_owned()));
        }
        // For the benchmarks, which measure what each technique is worth. It is no part of the interface.
        let without = std::env::var("EVOLUTE_WITHOUT").unwrap_or_default();
        settings.without =
            without.split_terminator(',').map(str::parse).collect::<Result<_, _>>().map_err(unknown)?;
        Ok(settings)
    }
}

/// Every column but the target, the weights, and those that hold text or nothing.
fn inputs(
    table: &Table,
    target: usize,
    weights: Option<usize>,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>, Error> {
    if weights == Some(target) {
        return Err(Error::Option(format!(
            "`{}` cannot be both the target and the weights",
            table.columns()[target].name
        )));
    }
    let (mut inputs, mut text, mut empty) = (Vec::new(), Vec::new(), Vec::new());
    for (index, column) in
        table.columns().iter().enumerate().filter(|(index, _)| *index != target && Some(*index) != weights)
    {
        match &column.values {
            Values::Text { .. } => text.push(column.name.as_str()),
            Values::Numbers(values) if values.iter().all(|value| value.is_nan()) => {
                empty.push(column.name.as_str())
            }
            _ => inputs.push(index),
        }
    }
    for (names, kind) in [(text, "text"), (empty, "empty")].into_iter().filter(|(names, _)| !names.is_empty())
    {
        notes.push(format!(
            "left out the {kind} column{} {}",
            if names.len() == 1 { "" } else { "s" },
            list(names)
        ));
    }
    if inputs.is_empty() {
        let target = &table.columns()[target].name;
        return Err(Error::Table(format!(
            "{} has no numeric column from which to predict `{target}`; its columns are {}",
            table.name(),
            list(table.headers())
        )));
    }
    Ok(inputs)
}

fn checked_weights<'a>(table: &'a Table, column: usize, notes: &mut Vec<String>) -> Result<&'a [f64], Error> {
    let weights = table.numbers(column)?;
    if let Some(row) = weights.iter().position(|weight| *weight < 0.0) {
        return Err(Error::Table(format!(
            "{}: the weight {} is negative",
            table.place(row, column),
            weights[row]
        )));
    }
    let zeros = weights.iter().filter(|weight| **weight == 0.0).count();
    notes.extend((zeros > 0).then(|| format!("left out {zeros} of {} rows for a weight of 0", table.rows())));
    Ok(weights)
}

fn check_target(table: &Table, column: usize, values: &[f64]) -> Result<(), Error> {
    let (file, name) = (table.name(), &table.columns()[column].name);
    if values.len() < 2 {
        return Err(Error::Table(format!(
            "a fit needs at least 2 complete rows, and {file} has {}",
            values.len()
        )));
    }
    let largest = values.iter().fold(0.0, |most, value| value.abs().max(most));
    if largest > LARGEST_TARGET || (largest > 0.0 && largest < LARGEST_TARGET.recip()) {
        return Err(Error::Table(format!(
            "the target `{name}` of {file} reaches {largest:e}, and its squared errors would not fit in float64: change its unit"
        )));
    }
    Ok(())
}
