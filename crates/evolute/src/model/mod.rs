//! A fitted model: a front of formulas over named inputs.

pub(crate) mod details;
pub(crate) mod fit;
pub(crate) mod formula;

use std::str::FromStr;
use std::sync::Arc;

use evolute_table::Clock;
use serde::{Deserialize, Serialize};

use crate::priors::PriorOptions;
use crate::{Error, Form, Formula};

/// A front of formulas, each more accurate than every shorter one, with one recommended.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(crate) schema: Arc<Schema>,
    /// In order of cost. Never empty.
    pub(crate) front: Vec<Formula>,
    pub(crate) recommended: usize,
    pub(crate) training: Training,
}

/// What a model reads and predicts. All the formulas of a model share it.
#[derive(Debug, PartialEq)]
pub(crate) struct Schema {
    pub kind: Kind,
    pub target: String,
    /// Empty for a regression, and otherwise at least two.
    pub classes: Vec<String>,
    pub inputs: Vec<Input>,
}

/// A kind of model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// Formulas that are bred as trees.
    #[default]
    Tree,
    /// Formulas that are bred as register programs, in which a value can be used again.
    LinearGp,
    /// A multilayer network, which is a [`BlackBox`](crate::BlackBox).
    Mlp,
    /// The nearest training rows, which are a [`BlackBox`](crate::BlackBox).
    Knn,
}

impl Kind {
    /// `tree`, `linear-gp`, `mlp` or `knn`.
    pub const fn name(self) -> &'static str {
        match self {
            Kind::Tree => "tree",
            Kind::LinearGp => "linear-gp",
            Kind::Mlp => "mlp",
            Kind::Knn => "knn",
        }
    }

    /// Whether it is a [`BlackBox`](crate::BlackBox), and not a [`Model`] of formulas.
    pub const fn is_black_box(self) -> bool {
        matches!(self, Kind::Mlp | Kind::Knn)
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found =
            [Kind::Tree, Kind::LinearGp, Kind::Mlp, Kind::Knn].into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| {
            Error::Option(format!("unknown model `{name}`: choose tree or linear-gp, or else mlp or knn"))
        })
    }
}

/// A column that the search could use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// Its header in the table.
    pub column: String,
    /// Its name in formulas: the header, or an alias if that is no safe identifier.
    pub name: String,
    /// Its place among all the columns of the table, from 0.
    pub position: usize,
    /// Its least value in training.
    pub min: f64,
    /// Its greatest value in training.
    pub max: f64,
    /// If there is one, the input is 1 where the column has this label, and else 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// What the column's cells were, if they were dates, times or truth values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// Its unit, if the search was given one.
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

/// How a model was fitted, and how well it should do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Training {
    /// The rows that were kept.
    pub rows: usize,
    /// The loss of the best constant: by default the target's weighted variance, or the entropy of its classes.
    pub baseline: f64,
    /// The loss of perfect predictions. It is 0 under every loss that has a name.
    #[serde(default)]
    pub least_loss: f64,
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
    /// The operators that it could use, between commas.
    pub operators: String,
    /// The largest formula that it could use, for each class if there are classes.
    pub max_size: usize,
    /// The column of weights, if there was one.
    pub weights: Option<String>,
    /// Whether the rows were weighted so that every class counts alike.
    pub balanced: bool,
    /// Whether it started from another model's formulas, without which it cannot be repeated.
    pub warm_start: bool,
    /// Where its islands ran, unless it was one island that stayed on one device.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spread: Option<crate::Spread>,
    /// Some generations, the first and last among them, each with the lowest loss until then on the
    /// search's rows. At most 200.
    pub history: Vec<(u64, f64)>,
    /// The headers but for the target and the weights, if the options left some of them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) headers: Vec<String>,
    /// The columns that were chosen as inputs by name, and those that were left out so.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) columns: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ignore: Vec<String>,
    #[serde(flatten)]
    pub(crate) prior_options: PriorOptions,
}

impl Training {
    /// Whether the seed and the generations repeat the search, on the same devices.
    pub fn is_repeatable(&self) -> bool {
        self.spread.as_ref().is_none_or(|spread| spread.repeatable)
    }

    /// The share of the baseline that a formula with this loss explains: R2, or its like under another loss.
    pub fn r2(&self, loss: f64) -> f64 {
        let Self { baseline, least_loss, .. } = self;
        if baseline > least_loss { 1.0 - (loss - least_loss) / (baseline - least_loss) } else { 1.0 }
    }

    /// The name or the formula of the loss, unless it is the squared one or that of classes.
    pub fn loss(&self) -> Option<&str> {
        self.prior_options.loss.as_deref()
    }
}

impl Model {
    /// How its formulas were bred.
    pub fn kind(&self) -> Kind {
        self.schema.kind
    }

    /// The labels that it chooses among, in order. A regression has none.
    pub fn classes(&self) -> &[String] {
        &self.schema.classes
    }

    /// The header of the column that it predicts.
    pub fn target(&self) -> &str {
        &self.schema.target
    }

    /// The columns that the search could use, in the table's order.
    pub fn inputs(&self) -> &[Input] {
        &self.schema.inputs
    }

    /// The formulas, shortest first.
    pub fn front(&self) -> &[Formula] {
        &self.front
    }

    /// The formula that should do best on new data.
    pub fn recommended(&self) -> &Formula {
        &self.front[self.recommended]
    }

    /// The most accurate formula of at most this `size`, with each node at its cost.
    pub fn within(&self, size: usize) -> Result<&Formula, Error> {
        self.front.iter().rfind(|formula| formula.cost() <= size).ok_or_else(|| {
            Error::Option(format!(
                "the model has no formula of size {size} or less; its smallest has size {}",
                self.front[0].cost()
            ))
        })
    }

    /// How it was fitted.
    pub fn training(&self) -> &Training {
        &self.training
    }
}
