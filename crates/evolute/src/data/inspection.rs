//! How a table was understood.

use std::collections::BTreeMap;

use evolute_core::{Digits, Interval, print_number};
use evolute_table::{Column, Form, Values};
use rayon::prelude::*;
use serde::Serialize;

use super::categories::lookalikes;
use super::roles::{ColumnRole, role, too_sparse};
use super::sentinel;
use super::special::SpecialColumns;
use crate::Table;
use crate::error::list;
use crate::options::Options;

/// What was made of a file and of each of its columns.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// How the file is laid out: its `format`, and whichever apply of `compression`, `encoding`, `sheet`,
    /// `separator` and `header`. The values are for people to read.
    pub layout: BTreeMap<&'static str, String>,
    /// The rows, counting those with missing values.
    pub rows: usize,
    /// The columns are in the file's order.
    pub columns: Vec<ColumnSummary>,
    /// A line for each guess.
    pub notes: Vec<String>,
}

/// What one column holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// The file gives the column this header.
    pub column: String,
    /// Formulas know the column by this name.
    pub name: String,
    /// The kind is `number`, `boolean`, `date`, `time`, `category`, `text` or `empty`, or `mixed` if the
    /// column has a bad cell.
    pub kind: &'static str,
    /// What a fit makes of it by default: `input`, `target`, `sigma` for the target's error bars, or `left out`.
    pub role: &'static str,
    /// The unit or the currency that stands in its cells, or in a row under its name.
    pub unit: Option<String>,
    /// The rows on which it has no value, if that is known.
    pub missing: Option<usize>,
    /// This is the least number in the column, if it has any.
    pub min: Option<f64>,
    /// This is the greatest number in the column, if it has any.
    pub max: Option<f64>,
    /// The different values of text, unless there are over 1,000.
    pub labels: Option<Vec<String>>,
    /// This describes the column's values in a few words.
    pub description: String,
    /// Why it cannot be used as numbers, with the line and the text of its first bad cell or sentinel.
    pub problem: Option<String>,
}

impl Table {
    /// Describes how the table and each of its columns were understood.
    pub fn inspect(&self) -> Inspection {
        let special = SpecialColumns::new(self, &Options::default()).expect("no column is named");
        let target = special.target;
        let mut columns: Vec<ColumnSummary> =
            (0..self.columns().len()).into_par_iter().map(|at| self.summary(at, target == at)).collect();
        for error in &special.errors {
            columns[error.column].role = "left out";
        }
        let sigma = special.error_bars(self, |_| false, &mut Vec::new()).ok().flatten();
        if let Some(sigma) = sigma {
            columns[sigma].role = "sigma";
        }
        let inputs = Vec::from_iter((0..columns.len()).filter(|&at| columns[at].role == "input"));
        for sparse in too_sparse(self, target, &inputs) {
            columns[sparse].role = "left out";
        }
        let texts = self.columns().iter().filter(|column| matches!(column.values, Values::Text(_)));
        let alike = texts.filter_map(|column| lookalikes(&column.name, &column.labels.as_ref()?.names));
        let notes = self
            .notes()
            .iter()
            .cloned()
            .chain(alike)
            .chain(special.note_on_errors(self, sigma.as_slice()))
            .collect();
        Inspection { layout: self.source.facts.iter().cloned().collect(), rows: self.rows(), columns, notes }
    }

    fn summary(&self, at: usize, is_target: bool) -> ColumnSummary {
        let (Column { name, values, form, labels, unit, .. }, role) = (&self.columns()[at], role(self, at));
        let numbers = if let Values::Numbers(numbers) = values { Some(numbers) } else { None };
        let range = numbers
            .map(|numbers| Interval::around(numbers.iter().copied().filter(|number| !number.is_nan())));
        let range = if role == ColumnRole::LeftOut("empty", false) { None } else { range };
        let cells = numbers.or(labels.as_ref().map(|labels| &labels.codes));
        let labels = match (values, labels) {
            (Values::Text(_), Some(labels)) => Some(labels.names.clone()),
            _ => None,
        };
        let kind = match (values, form) {
            (Values::Mixed(_), _) => "mixed",
            (Values::Text(_), _) if role == ColumnRole::Categories => "category",
            (Values::Text(_), _) => "text",
            _ if range.is_none() => "empty",
            (_, Some(Form::Boolean)) => "boolean",
            (_, Some(Form::Time)) => "time",
            (_, Some(_)) => "date",
            (_, None) => "number",
        };
        let description = match (values, range, &labels) {
            (_, Some(range), _) => match unit {
                Some(unit) if form.is_none() => {
                    format!("{} {}", spelled_range(range, None), unit.replace(char::is_control, " "))
                }
                _ => spelled_range(range, *form),
            },
            (_, _, Some(labels)) => {
                format!("{} different: {}", labels.len(), list(labels.iter().take(4).map(String::as_str)))
                    + if labels.len() > 4 { ", ..." } else { "" }
            }
            (Values::Text(flaw), ..) => format!("over 1,000 different: {}, ...", flaw.text),
            (Values::Mixed(flaw), ..) => format!("{} on {}", flaw.text, flaw.place),
            _ => String::new(),
        };
        ColumnSummary {
            column: name.clone(),
            name: self.names()[at].clone(),
            kind,
            role: if is_target {
                "target"
            } else if matches!(role, ColumnRole::LeftOut(..)) {
                "left out"
            } else {
                "input"
            },
            unit: unit.clone(),
            missing: cells.map(|cells| cells.iter().filter(|cell| cell.is_nan()).count()),
            min: range.map(|range| range.low),
            max: range.map(|range| range.high),
            labels,
            description,
            problem: match self.numbers(at) {
                Ok(numbers) => sentinel::describe(self, &sentinel::find(self, at, numbers, |_| true)),
                Err(error) if kind == "mixed" => Some(error.to_string()),
                Err(_) => None,
            },
        }
    }
}

/// Returns a range as the cells of such a column would write it.
pub(crate) fn spelled_range(Interval { low, high }: Interval, form: Option<Form>) -> String {
    let spell =
        |value| form.map_or_else(|| print_number(value, Digits::Significant(10)), |form| form.spell(value));
    if low == high { spell(low) } else { format!("{} to {}", spell(low), spell(high)) }
}
