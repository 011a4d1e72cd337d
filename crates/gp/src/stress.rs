//! A stress test: what does a formula predict on rows a little stranger than any seen?
//!
//! The worst errors on new data come from one row at a new extreme of a column, where a formula
//! that fits well predicts nonsense. No loss shows that. About one new row in `n` is such a record
//! at each end of each column, so made-up records give an estimate of the loss that they will add.

use evolute_core::{
    Backend, BackendError, Data, Expr, Interval, Loss, Precision, Program, Rng, TargetSummary,
};
use rayon::prelude::*;

use crate::rows::Rows;
use crate::{Form, Settings, Technique};

/// How far beyond the target's range a prediction may lie, in widths of that range.
const MARGIN: f64 = 0.5;
/// The scale of the cap on a handicap.
const DOUBT: f64 = 10.0;

/// How many of a column's most extreme values show how far the next record may lie beyond them.
const TAIL: usize = 4;

pub(crate) struct Stress {
    columns: Vec<Vec<f64>>,
    /// The range of the target.
    target: Interval,
    variance: f64,
    loss: Loss,
    form: Form,
    /// The share of new rows that are like these.
    share: f64,
}

impl Stress {
    pub fn new(rows: &Rows, settings: &Settings) -> Self {
        let (width, count) = (rows.inputs().len(), rows.count());
        let mut rng = Rng::stream(settings.seed, &[1]);
        let made = (32 * width).clamp(64, 1024);
        let bases: Vec<usize> = (0..made).map(|_| rng.below(count)).collect();
        let mut columns = rows.all(|data: Data<'_>| Rows::gather(data, &bases)).columns;
        let (inputs, indicators) = (columns.par_iter_mut().zip(rows.inputs()), settings.form.indicators());
        inputs.enumerate().filter(|(index, _)| !indicators.contains(index)).for_each(
            |(index, (column, seen))| {
                let [low, high] = next_records(seen);
                for (turn, value) in column.iter_mut().skip(index % made).step_by(width).enumerate() {
                    *value = if turn % 2 == 0 { low } else { high };
                }
            },
        );
        let target = Interval::around(rows.target.iter().copied());
        let variance = rows.all(|data| TargetSummary::of(data).variance());
        let share = if settings.uses(Technique::Stress) { 2.0 * width as f64 / count as f64 } else { 0.0 };
        Self {
            columns,
            target,
            variance,
            loss: rows.loss.clone(),
            form: settings.form.clone(),
            share: share.min(1.0),
        }
    }

    /// For each formula and its loss, the factor by which wild predictions may raise that loss.
    ///
    /// A true law also leaves the target's range when its inputs leave theirs. So the better a
    /// formula fits, the more its extrapolation is believed, and the less the factor can be.
    pub fn handicaps(
        &self,
        formulas: &[(&Expr, f64)],
        cpu: &dyn Backend,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        let programs: Vec<Program> =
            formulas.par_iter().map(|(expr, _)| Program::compile(&self.form.whole(expr))).collect();
        let rows = columns[0].len();
        let values = cpu.evaluate(&programs, &columns, rows, precision)?;
        let Interval { low, high } = self.target;
        let (margin, most) = match self.loss {
            Loss::Squared | Loss::Given(_) => (MARGIN * (high - low), 10.0 * (high - low)),
            // Large log odds are no fault, and only those that are not finite count.
            Loss::Logistic => (f64::INFINITY, 2.0),
        };
        let excess = |value: &f64| {
            if value.is_finite() { ((low - value).max(value - high) - margin).clamp(0.0, most) } else { most }
        };
        let handicap = |(values, &(_, loss)): (&[f64], &(&Expr, f64))| {
            let added =
                self.share * values.iter().map(|value| excess(value).powi(2)).sum::<f64>() / rows as f64;
            1.0 + (added / loss).min(DOUBT * (loss / self.variance).powf(0.75))
        };
        Ok(values.par_chunks(rows).zip(formulas).map(handicap).collect())
    }
}

/// Values below and above all of `column`, by as much as its tails are spread. A column of one
/// sign keeps it.
fn next_records(column: &[f64]) -> [f64; 2] {
    let (last, tail) = (column.len() - 1, TAIL.min(column.len() / 4));
    let mut values = column.to_vec();
    let mut ranked = |rank: usize| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
    let beyond = |extreme: f64, inner: f64| {
        if extreme * inner >= 0.0 && extreme.abs() < inner.abs() {
            extreme * (extreme / inner)
        } else {
            2.0 * extreme - inner
        }
    };
    [beyond(ranked(0), ranked(tail)), beyond(ranked(last), ranked(last - tail))]
}
