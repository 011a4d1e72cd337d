//! The standard errors of a formula's constants, and the noise about its predictions.

use evolute_core::{Defined, Digits, Expr, Lowered, parse_with, print};
use evolute_gp::{Inference, Noise};
use serde::{Deserialize, Serialize};

use super::{Formula, Schema};

/// A constant of a formula that was fitted, or that carries a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Constant {
    /// A template gives the constant a name, such as `k` or `peak[g]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The formula holds this value.
    pub value: f64,
    /// The standard error takes the formula's shape to be right. There is none if other constants can undo a
    /// change in this one, or if no row is to spare.
    pub standard_error: Option<f64>,
    /// The unit is written in those of the columns, if they were given and the constant has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

/// What a prediction interval needs, besides the formula's first constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Scatter {
    /// The formula, with a name for each of those constants: see [`names`].
    shape: String,
    /// This is the lower triangle of the constants' covariance, row by row.
    pub covariance: Vec<Vec<f64>>,
    /// This is the noise of a row whose weight is not known.
    pub noise: Noise,
    /// A row's weight as a formula over the table, and the noise at a weight of 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weighted: Option<(String, Noise)>,
}

/// Returns the inputs' names, and then one for each of `count` constants. No input's name has a letter beyond
/// ASCII.
fn names(schema: &Schema, count: usize) -> Vec<String> {
    let inputs = schema.inputs.iter().map(|input| input.name.clone());
    inputs.chain((1..=count).map(|number| format!("θ{number}"))).collect()
}

impl Scatter {
    pub fn of(inference: Inference, weight: Option<String>, schema: &Schema) -> Option<Self> {
        let Inference { shape, covariance, noise: Some(noise), weighted_noise, .. } = inference else {
            return None;
        };
        let shape = print(&shape, &names(schema, covariance.len()), Digits::All);
        Some(Self { shape, covariance, noise, weighted: weight.zip(weighted_noise) })
    }

    /// Returns the shape in built-in operators, if all this suits `formula`.
    pub fn shape(&self, formula: &Formula) -> Option<Expr> {
        let names = names(&formula.schema, self.covariance.len());
        let is_whole = self.covariance.len() <= formula.constants().len()
            && self.covariance.iter().zip(1..).all(|(row, length)| row.len() == length);
        if !is_whole {
            return None;
        }
        let shape = parse_with(&self.shape, &Defined::used_by(&formula.parts), |name| {
            names.iter().position(|known| known == name)
        });
        Some(Lowered::inline(&shape.ok()?).expr)
    }
}

impl Formula {
    /// Returns the constants that were fitted, a template's first, and then any others that carry a unit.
    /// Round numbers count as exact. A formula for classes lists none.
    pub fn constants(&self) -> &[Constant] {
        &self.details.constants
    }
}
