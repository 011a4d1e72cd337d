//! The rows that a report describes, and the sample of them that it draws.

use evolute_core::{Interval, Rng};

use crate::categories::positions;
use crate::cells::Cells;
use crate::chart::Axis;
use crate::model::Schema;
use crate::{Error, Table};

/// The dots of one kind of chart, shared among the formulas.
const DOTS: usize = 16_000;
const MOST_DOTS: usize = 2_000;

pub(super) struct Rows<'a> {
    pub table: &'a Table,
    /// A column for each of the model's inputs.
    pub inputs: Vec<Cells<'a>>,
    /// Each row's target, or the position of its class.
    pub observed: Vec<f64>,
    /// The rows with no missing value and a weight above 0. Never empty.
    pub kept: Vec<usize>,
    /// Some or all of those, in random order.
    pub sample: Vec<usize>,
}

impl<'a> Rows<'a> {
    /// `weights` is the header of the column that training was weighted by.
    pub fn of(
        schema: &Schema,
        weights: Option<&str>,
        table: &'a Table,
        formulas: usize,
    ) -> Result<Self, Error> {
        let find = |header: &str| table.find(header, "the report");
        let inputs = schema.values_in(table, &Vec::from_iter(0..schema.inputs.len()))?.values;
        let target = find(&schema.target)?;
        let observed = match &*schema.classes {
            [] => table.numbers(target)?.to_vec(),
            classes => positions(
                table,
                target,
                &Vec::from_iter(classes.iter().map(String::as_str)),
                &mut Vec::new(),
            )?,
        };
        let weights = weights.and_then(|header| find(header).ok());
        let weights = weights.map(|column| table.numbers(column)).transpose()?;
        let is_kept = |&row: &usize| {
            observed[row].is_finite()
                && inputs.iter().all(|column| column.at(row).is_finite())
                && weights.is_none_or(|weights| weights[row] > 0.0)
        };
        let kept: Vec<usize> = (0..table.rows()).filter(is_kept).collect();
        if kept.is_empty() {
            return Err(Error::Table(format!("{} has no complete row for the report", table.name())));
        }
        let mut rng = Rng::stream(0, &[]);
        let sample = rng.sample(kept.len(), kept.len().min(DOTS / formulas).min(MOST_DOTS));
        let mut sample: Vec<usize> = sample.into_iter().map(|index| kept[index]).collect();
        sample.sort_by_cached_key(|_| rng.bits());
        Ok(Self { table, inputs, observed, kept, sample })
    }

    /// The range of a column over the kept rows.
    pub fn span(&self, column: &[f64]) -> Span {
        let Interval { low, high } = Interval::around(self.kept.iter().map(|&row| column[row]));
        let crowded = self.sample.iter().filter(|&&row| column[row] < 0.1 * high).count();
        Span { low, high, log: low > 0.0 && high > 100.0 * low && 2 * crowded > self.sample.len() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Span {
    pub low: f64,
    pub high: f64,
    /// Whether a linear axis would crowd most rows at its low end.
    log: bool,
}

impl Span {
    pub fn axis(self, label: impl Into<String>) -> Axis {
        if self.log { Axis::log(label) } else { Axis::linear(label) }
    }

    /// `count` values from end to end, evenly spaced on the axis.
    pub fn grid(self, count: usize) -> Vec<f64> {
        let at = |share: f64| match self.log {
            true => self.low.powf(1.0 - share) * self.high.powf(share),
            false => self.low * (1.0 - share) + self.high * share,
        };
        (0..count).map(|index| at(index as f64 / (count - 1) as f64)).collect()
    }
}
