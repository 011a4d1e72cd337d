//! The record of the search that found a front.

use serde::{Deserialize, Serialize};

use crate::options::Options;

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
    /// The rows kept from the search for that estimate. With none, it comes from leaving rows out of the fit of
    /// the constants alone.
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
    pub spread: Option<Spread>,
    /// Some generations, the first and last among them, each with the lowest loss until then on the
    /// search's rows. At most 200.
    pub history: Vec<(u64, f64)>,
    /// The headers but for the target and the columns that only describe the rows, if the options left some of them out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) headers: Vec<String>,
    /// Whether the groups or the order only decided which rows were held out, since the loss is not quadratic.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) only_holds_out: bool,
    /// Whether the user chose the formula that stands as the recommended one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_selected: bool,
    /// The other options that decided the result. Those that have a field above are unset in it.
    #[serde(flatten)]
    pub(crate) options: Options,
}

impl Training {
    /// Returns whether the seed and the generations repeat the search, on the same devices.
    pub fn is_repeatable(&self) -> bool {
        self.spread.as_ref().is_none_or(|spread| spread.repeatable)
    }

    /// Returns the share of the baseline that a formula with this loss explains: R2, or its like under
    /// another loss.
    pub fn r2(&self, loss: f64) -> f64 {
        let Self { baseline, least_loss, .. } = self;
        if baseline > least_loss { 1.0 - (loss - least_loss) / (baseline - least_loss) } else { 1.0 }
    }

    /// Returns the name or the formula of the loss, unless it is the squared one or that of classes.
    pub fn loss(&self) -> Option<&str> {
        self.options.loss.as_deref()
    }

    /// Returns the formula that was [refitted](crate::Model::refit), if there was no search.
    pub fn edited(&self) -> Option<&str> {
        self.options.template.as_deref().filter(|_| self.options.is_edited)
    }

    /// Returns the column or the formula of the target's error bars, if it had any.
    pub fn sigma(&self) -> Option<&str> {
        self.options.sigma.as_deref()
    }
}

/// How a search was spread over islands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spread {
    /// How many there were at the end.
    pub islands: usize,
    /// The devices, as they were asked for.
    pub devices: String,
    /// Whether they were a cluster's.
    pub cluster: bool,
    /// Whether the seed and the generations repeat the search. They do not if its islands ran each
    /// at its own pace or moved to other devices, or if a step was cut short to end on time.
    pub repeatable: bool,
}
