//! A fitted model: a front of formulas over named inputs.

use std::sync::Arc;

use evolute_core::{Digits, Expr, print};
use serde::{Deserialize, Serialize};

use crate::{Device, Error, Table, Values, formulas};

/// A front of formulas, each more accurate than every shorter one, with one recommended.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) target: String,
    pub(crate) inputs: Arc<[Input]>,
    /// In order of size. Never empty.
    pub(crate) front: Vec<Formula>,
    pub(crate) recommended: usize,
    pub(crate) training: Training,
}

/// A column that the search could use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// Its header in the table.
    pub column: String,
    /// Its name in formulas: the header, or an alias if that is no safe identifier.
    pub name: String,
    /// Its least value in training.
    pub min: f64,
    /// Its greatest value in training.
    pub max: f64,
}

/// How a model was fitted, and how well it should do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Training {
    /// The rows that were kept.
    pub rows: usize,
    /// The target's weighted variance, which is the loss of predicting its mean.
    pub variance: f64,
    /// The loss to expect of the recommended formula on new rows, if that is finite.
    pub expected_loss: Option<f64>,
    /// The rows kept from the search for that estimate. With none, it is from leaving out each row in turn.
    pub held_out_rows: usize,
    /// The search's seed.
    pub seed: u64,
    /// The generations that it ran. With the seed and the device, they repeat it.
    pub generations: u64,
    /// The device that it ran on.
    pub device: String,
}

impl Training {
    /// The share of the target's variance that a formula with this loss explains.
    pub fn r2(&self, loss: f64) -> f64 {
        if self.variance > 0.0 { 1.0 - loss / self.variance } else { 1.0 }
    }
}

/// One member of a model's front.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub(crate) expr: Expr,
    pub(crate) inputs: Arc<[Input]>,
    pub(crate) loss: f64,
}

impl Model {
    /// The header of the column that it predicts.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// The columns that the search could use, in the table's order.
    pub fn inputs(&self) -> &[Input] {
        &self.inputs
    }

    /// The formulas, shortest first.
    pub fn front(&self) -> &[Formula] {
        &self.front
    }

    /// The formula that should do best on new data.
    pub fn recommended(&self) -> &Formula {
        &self.front[self.recommended]
    }

    /// The most accurate formula of at most `size` nodes.
    pub fn within(&self, size: usize) -> Result<&Formula, Error> {
        self.front.iter().rfind(|formula| formula.size() <= size).ok_or_else(|| {
            Error::Option(format!(
                "the model has no formula of size {size} or less; its smallest has size {}",
                self.front[0].size()
            ))
        })
    }

    /// How it was fitted.
    pub fn training(&self) -> &Training {
        &self.training
    }
}

impl Formula {
    /// The formula in Python's syntax, with every digit of every constant.
    pub fn text(&self) -> String {
        self.print(Digits::All)
    }

    /// The formula with its constants rounded to `digits` significant digits, for reading.
    pub fn rounded(&self, digits: usize) -> String {
        self.print(Digits::Significant(digits.min(17)))
    }

    fn print(&self, digits: Digits) -> String {
        print(&self.expr, &self.inputs.iter().map(|input| &input.name).collect::<Vec<_>>(), digits)
    }

    /// The number of operators, variables and constants.
    pub fn size(&self) -> usize {
        self.expr.size()
    }

    /// The weighted mean squared error on the training rows.
    pub fn loss(&self) -> f64 {
        self.loss
    }

    /// A prediction for each row of `table`, in float64. Columns are matched by header, and only
    /// those that the formula reads need be there.
    pub fn predict(&self, table: &Table, device: Device) -> Result<Values, Error> {
        let place = |input: usize| table.headers().position(|header| header == self.inputs[input].column);
        let mut missing: Vec<&str> = self
            .expr
            .variables()
            .filter(|&input| place(input).is_none())
            .map(|input| self.inputs[input].column.as_str())
            .collect();
        missing.sort_unstable();
        missing.dedup();
        if !missing.is_empty() {
            return Err(table.missing(&missing, "the model"));
        }
        formulas::values(
            &self.expr.renumber(|input| place(input).expect("no column is missing")),
            table,
            device,
        )
    }
}
