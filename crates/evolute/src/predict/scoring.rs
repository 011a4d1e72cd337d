//! Runs the user's own formulas on a table.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use evolute_core::{
    Backend, BackendError, Data, Expr, GivenLoss, Interval, Loss, MAX_LENGTH, Mode, ParseErrorKind,
    Precision, Program, parse,
};
use rayon::prelude::*;

use super::kernels;
use crate::data::categories::with_indicators;
use crate::data::special::SpecialColumns;
use crate::error::list;
use crate::options::Options;
use crate::priors::loss::ParsedLoss;
use crate::{Device, Error, Table, Values, files};

/// The losses of some formulas.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scores {
    /// Each formula's mean loss, or `None` where that is not finite.
    pub losses: Vec<Option<f64>>,
    /// The rows that were scored.
    pub rows: usize,
    /// The device that scored them.
    pub device: String,
    /// The time spent compiling, copying and scoring, without parsing or starting the device.
    pub elapsed: Duration,
    /// What the user should be told.
    pub notes: Vec<String>,
}

/// Returns the value of `formula` on each row, in float64.
pub fn eval(formula: &str, table: &Table, device: Device) -> Result<Values, Error> {
    let wider = with_indicators(table, formula);
    let table = wider.as_ref().unwrap_or(table);
    let exprs = [FormulaParser::new(table).read(formula).map_err(Error::Formula)?];
    let (read, _) = compacted(&exprs, table, &[]);
    let columns = read.iter().map(|&column| Ok((&*table.names()[column], table.numbers(column)?)));
    kernels::values(&exprs, &read, &columns.collect::<Result<Vec<_>, Error>>()?, table.rows(), device)
}

/// How to score formulas of the user's own.
#[derive(Clone, Debug)]
pub struct Scoring {
    target: Option<String>,
    loss: Option<String>,
    precision: Precision,
    device: Device,
    mode: Mode,
}

impl Default for Scoring {
    fn default() -> Self {
        Self { target: None, loss: None, precision: Precision::F64, device: Device::Auto, mode: Mode::Auto }
    }
}

impl Scoring {
    /// Makes a scoring against the last column, in float64, with the device and the mode chosen by size.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the column to compare with.
    pub fn target(mut self, column: impl Into<String>) -> Self {
        self.target = Some(column.into());
        self
    }

    /// Sets what a wrong prediction costs, as in [`Search::loss`](crate::Search::loss). By default its
    /// square.
    pub fn loss(mut self, loss: impl Into<String>) -> Self {
        self.loss = Some(loss.into());
        self
    }

    /// Sets the type in which the formulas run. Float32 is faster, but keeps 7 digits and overflows at 3e38.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.precision = precision;
        self
    }

    /// Sets where the formulas run.
    pub fn device(mut self, device: Device) -> Self {
        self.device = device;
        self
    }

    /// Sets whether a GPU interprets the formulas or compiles them. The losses are the same either way.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = mode;
        self
    }

    /// Scores the formulas in a file, as [`Scoring::score`] does.
    pub fn score_file(&self, path: impl AsRef<Path>, table: &Table) -> Result<Scores, Error> {
        self.score_from(files::open(path.as_ref())?, &path.as_ref().display().to_string(), table)
    }

    /// Scores the formulas in a stream. Messages call it `name`.
    pub fn score_from(&self, mut stream: impl Read, name: &str, table: &Table) -> Result<Scores, Error> {
        let formulas =
            files::text(&mut stream, name, |start| start.lines().all(|line| line.len() <= MAX_LENGTH))?;
        if formulas.starts_with('{') {
            return Err(Error::Formula(format!(
                "{name} is JSON, and must have a formula on each line; a saved model is used by predict"
            )));
        }
        self.score(&formulas, table).map_err(|error| match error {
            Error::Formula(fault) => Error::Formula(format!("{name}: {fault}")),
            other => other,
        })
    }

    /// Returns the mean loss of each formula in `formulas`, which has one on each line that is not blank.
    /// Every formula is scored on the same rows: those with no missing value in the target or in any column
    /// that any of them reads.
    pub fn score(&self, formulas: &str, table: &Table) -> Result<Scores, Error> {
        /// This many formulas are compiled at a time, which bounds the memory of their programs.
        const BATCH: usize = 1 << 17;
        let Self { precision, device, mode, .. } = *self;
        let wider = with_indicators(table, formulas);
        let table = wider.as_ref().unwrap_or(table);
        let special =
            SpecialColumns::new(table, &Options { target: self.target.clone(), ..Options::default() })?;
        let target = special.target;
        table.target_numbers(target)?;
        let parser = FormulaParser::new(table);
        let lines: Vec<(usize, &str)> =
            formulas.lines().enumerate().filter(|(_, line)| !line.trim().is_empty()).collect();
        let mut exprs = Vec::with_capacity(lines.len());
        for lines in lines.chunks(BATCH) {
            let read = |&(index, line): &(usize, &str)| {
                parser.read(line).map_err(|error| format!("line {}: {error}", index + 1))
            };
            // Collected in order, so that the error is always the first one.
            for expr in lines.par_iter().map(read).collect::<Vec<_>>() {
                exprs.push(expr.map_err(Error::Formula)?);
            }
        }
        if exprs.is_empty() {
            return Err(Error::Formula("there are no formulas: give one on each line".to_owned()));
        }
        let loss = self.loss.as_deref().map(|text| ParsedLoss::read(text, &[], table)).transpose()?.flatten();
        let own = loss.as_ref().map_or(&[][..], |loss| &loss.columns);
        let (read, compact) = compacted(&exprs, table, &[own, &[target]].concat());
        let mut notes = Vec::from_iter(special.note_on_target(table));
        let numbers = read
            .iter()
            .map(|&column| Ok((column, table.numbers(column)?)))
            .collect::<Result<Vec<_>, Error>>()?;
        let kept = table.complete_rows(&numbers, |_| true, &mut notes)?;
        let (rows, complete): (_, Vec<_>) =
            (kept.count(), numbers.iter().map(|(_, values)| kept.of(values)).collect());
        let columns: Vec<&[f64]> = complete.iter().map(AsRef::as_ref).collect();
        let values = |column: &usize| columns[read.partition_point(|other| other < column)];
        let loss =
            loss.as_ref().map(|loss| loss.with_defaults(values(&target), table, &mut notes)).transpose()?;
        let data = Data {
            columns: &Vec::from_iter(columns.iter().copied().chain(own.iter().map(values))),
            target: values(&target),
            weights: None,
            loss: &loss
                .map_or(Loss::Squared, |(_, expr)| Loss::Given(GivenLoss::new(&expr, own.len(), 1.0).into())),
        };
        let too_fine = read
            .iter()
            .zip(&columns)
            .filter(|(_, values)| precision == Precision::F32 && needs_float64(values));
        let too_fine: Vec<&str> =
            too_fine.map(|(&column, _)| table.columns()[column].name.as_str()).collect();
        if !too_fine.is_empty() {
            notes.push(format!(
                "float32 cannot resolve {}, so losses may be wrong: use precision 64",
                list(too_fine)
            ));
        }
        let run = |backend: &dyn Backend| -> Result<Vec<Option<f64>>, BackendError> {
            let scorer = backend.load(data, precision)?;
            let mut losses = Vec::with_capacity(exprs.len());
            for exprs in exprs.chunks(BATCH) {
                let programs: Vec<Program> = exprs.par_iter().map(&compact).collect();
                losses.extend(
                    scorer.losses(&programs)?.into_iter().map(|loss| loss.is_finite().then_some(loss)),
                );
            }
            Ok(losses)
        };
        let mut backend =
            device.open_in(mode, precision, exprs.iter().map(Expr::size).sum(), rows, &mut notes)?;
        let start = Instant::now();
        let losses = match run(&*backend) {
            Ok(losses) => losses,
            Err(error) => {
                backend = Box::new(device.fall_back(&*backend, Error::backend(error), &mut notes)?);
                run(&*backend).map_err(Error::backend)?
            }
        };
        Ok(Scores { losses, rows, device: backend.name(), elapsed: start.elapsed(), notes })
    }
}

/// Returns whether in float32 a column would keep under three digits of its variation, or its square would be
/// out of range.
fn needs_float64(values: &[f64]) -> bool {
    let Interval { low, high } = Interval::around(values.iter().copied());
    let size = low.abs().max(high.abs());
    (high > low && size > 1e4 * (high - low)) || (size > 0.0 && !(1e-18..1e18).contains(&size))
}

/// Returns the columns that `exprs` read, with `also`, and a compiler for data that has only those.
fn compacted(
    exprs: &[Expr],
    table: &Table,
    also: &[usize],
) -> (Vec<usize>, impl Fn(&Expr) -> Program + Sync + use<>) {
    let mut is_read = vec![false; table.names().len()];
    exprs
        .iter()
        .flat_map(Expr::variables)
        .chain(also.iter().copied())
        .for_each(|column| is_read[column] = true);
    let read: Vec<usize> = (0..is_read.len()).filter(|&column| is_read[column]).collect();
    let places: Vec<usize> =
        (0..is_read.len()).map(|column| read.partition_point(|other| *other < column)).collect();
    (read, move |expr: &Expr| Program::compile(&expr.renumber(|column| places[column])))
}

/// Parses formulas over a table's columns, which they may call by header or by alias.
struct FormulaParser<'a> {
    table: &'a Table,
    columns: HashMap<&'a str, usize>,
}

impl<'a> FormulaParser<'a> {
    fn new(table: &'a Table) -> Self {
        let aliases = table.names().iter().map(String::as_str).zip(0..);
        Self { table, columns: aliases.chain(table.headers().zip(0..)).collect() }
    }

    fn read(&self, text: &str) -> Result<Expr, String> {
        parse(text, |name| self.columns.get(name).copied()).map_err(|error| match error.kind {
            ParseErrorKind::UnknownName(_) => format!(
                "{error}\nthe columns of {} are {}",
                self.table.name(),
                list(self.table.names().iter().map(String::as_str))
            ),
            _ => error.to_string(),
        })
    }
}
