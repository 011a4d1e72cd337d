//! What a model reads and what it predicts.

use evolute_table::{Clock, Form};
use serde::{Deserialize, Serialize};

use crate::Kind;

/// What a model reads and predicts. All the formulas of a model share it.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Schema {
    pub kind: Kind,
    pub target: String,
    /// A regression has no classes, and a classifier has at least two.
    pub classes: Vec<String>,
    pub inputs: Vec<Input>,
}

/// A column that the search could use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// The column has this header in the table.
    pub column: String,
    /// Formulas know the input by this name: the header, or an alias if that is no safe identifier.
    pub name: String,
    /// The column has this place among all the columns of the table, from 0.
    pub position: usize,
    /// This was the input's least value in training.
    pub min: f64,
    /// This was the input's greatest value in training.
    pub max: f64,
    /// If there is one, the input is 1 where the column has this label, and else 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// What the column's cells were, if they were dates, times or truth values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// This is the input's unit, if the search was given one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// The column's decimal mark, if it was written with commas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) decimal: Option<char>,
    /// What the column's times such as `4:30` were, if that was not left to the usual guess.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) clock: Option<Clock>,
    /// The unit or the currency that stood in the column's cells, or in a row under its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written_unit: Option<String>,
    /// The user's own marks for a missing value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) missing: Vec<String>,
}
