//! The rows that a report describes, and the sample of them that it draws.

use evolute_core::{Feature, Interval, Rng};
use rayon::prelude::*;

use crate::chart::Axis;
use crate::data::categories::positions;
use crate::data::cells::Cells;
use crate::model::Schema;
use crate::{Error, Table};

/// The dots of one kind of chart, shared among the formulas.
const DOTS: usize = 16_000;
const MOST_DOTS: usize = 2_000;

pub(super) struct ReportRows<'a> {
    /// A column for each of the model's inputs.
    pub inputs: Vec<Cells<'a>>,
    /// Each row's target, or the position of its class.
    pub observed: Vec<f64>,
    /// How many rows have no missing value and a weight above 0. Never 0.
    pub complete: usize,
    /// These complete rows are predicted: first the sample, and then all others or a random choice.
    pub examined: Vec<usize>,
    /// These rows are drawn. They are in random order.
    pub sample: Vec<usize>,
    /// Whether the rows scatter in proportion to the prediction.
    pub is_proportional: bool,
}

impl<'a> ReportRows<'a> {
    /// Chooses about `most` rows to examine. `weights` is the header of the column that training was weighted
    /// by.
    pub fn of(
        schema: &Schema,
        weights: Option<&str>,
        table: &'a Table,
        formulas: usize,
        most: usize,
    ) -> Result<Self, Error> {
        let find = |header: &str| table.find(header, "the report");
        let inputs = schema.values_in(table, &Vec::from_iter(0..schema.inputs.len()))?.values;
        let observed = observed(schema, table)?;
        let weights = weights.and_then(|header| find(header).ok());
        let weights = weights.map(|column| table.numbers(column)).transpose()?;
        let is_kept = |&row: &usize| {
            observed[row].is_finite()
                && inputs.iter().all(|column| column.at(row).is_finite())
                && weights.is_none_or(|weights| weights[row] > 0.0)
        };
        let kept: Vec<usize> = (0..table.rows()).into_par_iter().filter(is_kept).collect();
        if kept.is_empty() {
            return Err(Error::Table(format!("{} has no complete row for the report", table.name())));
        }
        let mut rng = Rng::stream(0, &[]);
        let mut examined = rng.sample(kept.len(), kept.len().min(most.max(MOST_DOTS)));
        examined.iter_mut().for_each(|index| *index = kept[*index]);
        let drawn = kept.len().min(DOTS / formulas).min(MOST_DOTS);
        // Many rows are read sooner in the table's order. A black box may be cut short, and has a random one.
        if !schema.kind.is_black_box() {
            examined[drawn..].par_sort_unstable();
        }
        Ok(Self {
            inputs,
            observed,
            complete: kept.len(),
            sample: examined[..drawn].to_vec(),
            examined,
            is_proportional: false,
        })
    }

    /// Takes rows that were `examined` elsewhere, in random order.
    pub fn without_inputs(observed: Vec<f64>, complete: usize, examined: Vec<usize>) -> Self {
        let sample = examined[..examined.len().min(MOST_DOTS)].to_vec();
        Self { inputs: Vec::new(), observed, complete, examined, sample, is_proportional: false }
    }

    /// Returns the model's inputs on these `rows`.
    pub fn features<'r>(&'r self, rows: &'r [usize]) -> Vec<Feature<'r>> {
        self.inputs.iter().map(|cells| cells.feature(Some(rows))).collect()
    }

    /// Returns the range over the examined rows of a column that has these `values`.
    pub fn span(&self, values: impl Fn(usize) -> f64) -> ValueRange {
        let Interval { low, high } = Interval::around(self.examined.iter().map(|&row| values(row)));
        let crowded = self.sample.iter().filter(|&&row| values(row) < 0.1 * high).count();
        let is_crowded =
            2 * crowded > self.sample.len() || (self.is_proportional && 4 * crowded > self.sample.len());
        ValueRange { low, high, log: low > 0.0 && high > 50.0 * low && is_crowded }
    }
}

/// Returns each row's target, or the position of its class.
pub(super) fn observed(schema: &Schema, table: &Table) -> Result<Vec<f64>, Error> {
    let target = table.find(&schema.target, "the report")?;
    match &*schema.classes {
        [] => Ok(table.numbers(target)?.to_vec()),
        classes => {
            positions(table, target, &Vec::from_iter(classes.iter().map(String::as_str)), &mut Vec::new())
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct ValueRange {
    pub low: f64,
    pub high: f64,
    /// Whether a linear axis would crowd most rows at its low end.
    pub log: bool,
}

impl ValueRange {
    pub fn axis(self, label: impl Into<String>) -> Axis {
        if self.log { Axis::log(label) } else { Axis::linear(label) }
    }

    /// Returns `count` values from end to end, evenly spaced on the axis.
    pub fn grid(self, count: usize) -> Vec<f64> {
        let at = |share: f64| {
            if self.log {
                self.low.powf(1.0 - share) * self.high.powf(share)
            } else {
                self.low * (1.0 - share) + self.high * share
            }
        };
        (0..count).map(|index| at(index as f64 / (count - 1) as f64)).collect()
    }
}
