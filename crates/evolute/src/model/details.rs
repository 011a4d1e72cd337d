//! What is known of a formula besides its text and its loss, as the model file holds it.

use evolute_core::{Defined, Digits, Expr, Lowered, Signature, print};
use serde::{Deserialize, Serialize};

use super::{Constant, Formula, Scatter};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    /// The cost is stored only if the search was given costs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relative_error: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub holes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trends: Vec<Trend>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub constants: Vec<Constant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scatter: Option<Scatter>,
    /// The training's loss, unless that is the usual one.
    #[serde(skip)]
    pub loss: Option<String>,
    /// A calibration's formula over the inputs and then the constants, which keep their names in exported code.
    #[serde(skip)]
    pub named_shape: Option<Expr>,
}

/// A trend that a formula keeps wherever it has a value within the training ranges of its inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Trend {
    /// The trend is `rising`, `falling` or `positive`.
    pub trend: String,
    /// The header of the column with which it rises or falls.
    pub column: Option<String>,
    /// Whether interval arithmetic proved it. If not, it held at thousands of sampled points.
    pub proved: bool,
}

impl std::fmt::Display for Trend {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let column =
            self.column.as_ref().map(|column| format!(" with {}", column.escape_debug())).unwrap_or_default();
        let how = if self.proved { "proved by intervals" } else { "only sampled" };
        write!(formatter, "{}{column}: {how}", self.trend.escape_debug())
    }
}

impl Formula {
    /// Returns its size with each node at the cost that the search was given, and so by default its size.
    pub fn cost(&self) -> usize {
        self.details.cost.unwrap_or_else(|| self.size())
    }

    /// Returns its loss on rows that were left out of the fit of its constants, if that is known and finite.
    pub fn expected_loss(&self) -> Option<f64> {
        self.details.expected_loss
    }

    /// Returns its typical error on those rows as a share of the prediction, if the noise is proportional.
    pub fn relative_error(&self) -> Option<f64> {
        self.details.relative_error
    }

    /// Returns the user's operators that it needs, such as `gauss(a) = exp(-a**2)`.
    pub fn definitions(&self) -> Vec<String> {
        Defined::used_by(&self.parts).into_iter().map(Defined::text).collect()
    }

    /// Returns the same formula in built-in operators alone.
    pub fn expanded(&self) -> Formula {
        let parts = self.parts.iter().map(|part| Lowered::inline(part).expr).collect();
        let named_shape = self.details.named_shape.as_ref().map(|shape| Lowered::inline(shape).expr);
        Formula {
            parts,
            details: Details { scatter: None, named_shape, ..self.details.clone() },
            ..self.clone()
        }
    }

    /// Returns what was found for each unknown function of the template, such as `f(x, z) = x/z`, with
    /// constants rounded to `digits` significant digits if that is given.
    pub fn holes(&self, digits: Option<usize>) -> Vec<String> {
        let rounded = |text: &str| {
            let signature = Signature::parse(text).ok()?;
            let digits = Digits::Significant(digits?.min(17));
            let names: Vec<String> = signature.arguments.iter().map(|&name| name.to_owned()).collect();
            let body = print(&signature.body(&Defined::used_by(&self.parts)).ok()?, &names, digits);
            Some(format!("{}({}) = {body}", signature.name, names.join(", ")))
        };
        self.details.holes.iter().map(|text| rounded(text).unwrap_or_else(|| text.clone())).collect()
    }

    /// Returns the trends that the search was told to keep.
    pub fn trends(&self) -> &[Trend] {
        &self.details.trends
    }

    /// Returns lines for the head of an export, which say what the arithmetic below them cannot.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let described =
            self.constants().iter().filter(|constant| constant.name.is_some() || constant.unit.is_some());
        let constant = |Constant { name, value, unit, .. }: &Constant| {
            let name = name.as_ref().map(|name| format!("{name} = ")).unwrap_or_default();
            format!("{name}{value:?} {}", unit.as_deref().unwrap_or_default()).trim_end().to_owned()
        };
        let loss = self.details.loss.iter().map(|loss| format!("loss: {loss}"));
        let lines = self.definitions().into_iter().chain(self.holes(None)).chain(described.map(constant));
        lines.chain(self.trends().iter().map(Trend::to_string)).chain(loss).collect()
    }
}
