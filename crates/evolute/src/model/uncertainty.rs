//! The standard errors of a formula's constants, and the noise about its predictions.

use evolute_core::{Defined, Digits, Expr, Lowered, parse_with, print, print_number};
use evolute_gp::{Inference, Noise};
use serde::{Deserialize, Serialize};

use super::{Formula, Schema};

/// Further digits of a constant are rounding, however small its error.
const MOST_DIGITS: i32 = 12;

/// A constant of a formula that was fitted, or that carries a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Constant {
    /// A template gives the constant a name, such as `k` or `peak[g]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The value has the sign of its term, so that of `a - 2*x` is -2. A template's constant is as it was named.
    pub value: f64,
    /// The standard error takes the formula's shape to be right. There is none if other constants can undo a
    /// change in this one, or if no row is to spare.
    pub standard_error: Option<f64>,
    /// The unit is written in those of the columns, if they were given and the constant has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

impl Constant {
    /// Returns the standard error to two digits, if there is one, after the value to the same place.
    pub fn rounded(&self) -> (String, Option<String>) {
        let significant = |value, digits| print_number(value, Digits::Significant(digits));
        let error = match self.standard_error {
            Some(error) if error.is_normal() => error,
            other => return (significant(self.value, 6), other.map(|error| significant(error, 2))),
        };
        let place = exponent(error, 1) - 1;
        let digits = exponent(self.value, 16) - place + 1;
        if digits > MOST_DIGITS {
            return (significant(self.value, MOST_DIGITS as usize), Some(significant(error, 2)));
        }
        if (1e-4..1e7).contains(&self.value.abs().max(error)) {
            let unit = 10_f64.powi(place.max(0));
            let fixed = |number: f64| {
                let number = if place > 0 { (number / unit).round() * unit + 0.0 } else { number };
                format!("{number:.*}", (-place).max(0) as usize)
            };
            return (fixed(self.value), Some(fixed(error)));
        }
        (format!("{:.*e}", (digits - 1).max(0) as usize, self.value), Some(format!("{error:.1e}")))
    }
}

/// Returns the power of ten of `value`, once it is rounded to so many `decimals` after its first digit.
fn exponent(value: f64, decimals: usize) -> i32 {
    format!("{value:.decimals$e}").rsplit('e').next().and_then(|power| power.parse().ok()).unwrap_or(0)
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
        Some(Self::new(&shape, covariance, noise, weight.zip(weighted_noise), schema))
    }

    /// The `shape` reads the inputs of `schema`, and then the constants.
    pub fn new(
        shape: &Expr,
        covariance: Vec<Vec<f64>>,
        noise: Noise,
        weighted: Option<(String, Noise)>,
        schema: &Schema,
    ) -> Self {
        Self {
            shape: print(shape, &names(schema, covariance.len()), Digits::All),
            covariance,
            noise,
            weighted,
        }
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

#[cfg(test)]
mod tests {
    #[test]
    fn digits_follow_the_error() {
        let cases = [
            (2.031_49, 0.012_34, "2.031 0.012"),
            (-2.0, 0.0996, "-2.00 0.10"),
            (123_456.0, 2345.0, "123500 2300"),
            (6.674_3e-11, 1.5e-14, "6.6743e-11 1.5e-14"),
            (1.0 / 3.0, 1e-17, "0.333333333333 1e-17"),
            (9.81, 0.0, "9.81 0"),
        ];
        for (value, error, expected) in cases {
            let (value, error) =
                super::Constant { name: None, value, standard_error: Some(error), unit: None }.rounded();
            assert_eq!(format!("{value} {}", error.unwrap()), expected);
        }
    }
}
