//! The extrapolation penalty: what does a formula predict on rows a little stranger than any seen?
//!
//! The worst errors on new data come from one row at a new extreme of a column, where a formula
//! that fits well predicts nonsense. No loss shows that. About one new row in `n` is such a record
//! at each end of each column, so made-up records give an estimate of the loss that they will add.

use evolute_core::{
    Backend, BackendError, Data, Expr, Interval, OwnedData, Precision, Program, Rng, TargetSummary,
};
use rayon::prelude::*;

use super::NoiseShape;
use super::statistics::ranked;
use crate::config::{Settings, TUNING, Technique};
use crate::genome::Genome;

pub(crate) struct ExtrapolationPenalty {
    /// The made-up rows. Each is a real row with one column at a new record.
    columns: Vec<Vec<f64>>,
    /// Predictions are judged on the scale on which this noise is even, or a power law would always seem wild.
    noise: NoiseShape,
    /// What turns a loss into a mean square on that scale.
    stabilising_factor: f64,
    target_range: Interval,
    variance: f64,
    /// How far outside that range a prediction may lie unpunished.
    margin: f64,
    /// The most that a prediction counts beyond the margin, which is also what one that is not finite counts.
    most_excess: f64,
    genome: Genome,
    /// The share of new rows that are like the made-up ones.
    share: f64,
}

impl ExtrapolationPenalty {
    /// The penalty for formulas that predict the target itself. They are fitted under these `weights`, or the rows' own.
    pub fn of_values(rows: &OwnedData, weights: Option<&[f64]>, settings: &Settings) -> Self {
        let weights = weights.or(rows.weights.as_deref());
        let noise = NoiseShape::implied_by(rows, weights);
        let inputs = rows.inputs().len();
        let target_range = Interval::around(rows.target.iter().map(|&y| noise.stabilised(y)));
        let width = target_range.high - target_range.low;
        let variance = rows.with_data(|data| TargetSummary::of(Data { weights, ..data }).variance());
        let share = (2.0 * inputs as f64 / rows.count() as f64).min(1.0);
        Self {
            columns: made_up_rows(rows, settings),
            noise,
            target_range,
            variance,
            stabilising_factor: if noise.is_even() {
                1.0
            } else {
                noise.stabilised_variance(rows.target.iter().copied()) / variance
            },
            margin: TUNING.extrapolation.margin * width,
            most_excess: TUNING.extrapolation.most_excess * width,
            genome: settings.genome.clone(),
            share: if settings.uses(Technique::Extrapolation) { share } else { 0.0 },
        }
    }

    /// The penalty for log odds. Large ones are no fault, so only those that are not finite count.
    pub fn of_log_odds(rows: &OwnedData, settings: &Settings) -> Self {
        Self { margin: f64::INFINITY, most_excess: 2.0, ..Self::of_values(rows, None, settings) }
    }

    /// For each genotype and its loss, the factor by which wild predictions may raise that loss.
    ///
    /// A true law also leaves the target's range when its inputs leave theirs. So the better a
    /// formula fits, the more its extrapolation is believed, and the less the factor can be.
    pub fn factors(
        &self,
        formulas: &[(&Expr, f64)],
        cpu: &dyn Backend,
        precision: Precision,
    ) -> Result<Vec<f64>, BackendError> {
        let columns: Vec<&[f64]> = self.columns.iter().map(Vec::as_slice).collect();
        let programs: Vec<Program> = formulas
            .par_iter()
            .map(|(genotype, _)| Program::compile(&self.genome.phenotype(genotype)))
            .collect();
        let rows = columns[0].len();
        let values = cpu.evaluate(&programs, &columns, rows, precision)?;
        let factor = |(values, &(_, loss)): (&[f64], &(&Expr, f64))| {
            let squares: f64 = values.iter().map(|&value| self.excess(value).powi(2)).sum();
            let added_loss = self.share * squares / rows as f64;
            let cap = TUNING.extrapolation.cap * (loss / self.variance).powf(TUNING.extrapolation.cap_power);
            1.0 + (added_loss / (loss * self.stabilising_factor)).min(cap)
        };
        Ok(values.par_chunks(rows).zip(formulas).map(factor).collect())
    }

    fn excess(&self, prediction: f64) -> f64 {
        if !prediction.is_finite() {
            return self.most_excess;
        }
        let prediction = self.noise.stabilised(prediction);
        let Interval { low, high } = self.target_range;
        ((low - prediction).max(prediction - high) - self.margin).clamp(0.0, self.most_excess)
    }
}

/// The columns of random `rows`, in which the inputs take turns to be at a new record, low and high.
fn made_up_rows(rows: &OwnedData, settings: &Settings) -> Vec<Vec<f64>> {
    let inputs = rows.inputs().len();
    let count = (32 * inputs).clamp(64, 1024);
    let mut rng = Rng::stream(settings.seed, &[1]);
    let chosen: Vec<usize> = (0..count).map(|_| rng.below(rows.count())).collect();
    let mut columns = rows.with_data(|data| OwnedData::from_data(data, &chosen)).columns;
    let indicators = settings.genome.indicators();
    columns.par_iter_mut().zip(rows.inputs()).enumerate().for_each(|(input, (column, seen))| {
        if indicators.contains(&input) {
            return;
        }
        let [low, high] = next_records(seen);
        for (turn, value) in column.iter_mut().skip(input % count).step_by(inputs).enumerate() {
            *value = if turn % 2 == 0 { low } else { high };
        }
    });
    columns
}

/// Values below and above all of `column`, by as much as its tails are spread. A column of one
/// sign keeps it.
fn next_records(column: &[f64]) -> [f64; 2] {
    let last = column.len() - 1;
    let tail = TUNING.extrapolation.tail.min(column.len() / 4);
    let values = &mut column.to_vec();
    let beyond = |extreme: f64, inner: f64| {
        if extreme * inner >= 0.0 && extreme.abs() < inner.abs() {
            extreme * (extreme / inner)
        } else {
            2.0 * extreme - inner
        }
    };
    [
        beyond(ranked(values, 0), ranked(values, tail)),
        beyond(ranked(values, last), ranked(values, last - tail)),
    ]
}
