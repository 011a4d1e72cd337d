//! What a run returns: its model, and how it ended.

use std::time::Duration;

use evolute_core::{Halt, Stop};
use evolute_gp::Yield;

use super::{BlackBox, Model};

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The search found this model.
    pub model: Model,
    /// The search ended for this reason.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
    /// How many different formulas had their constants fitted.
    pub formulas_tried: u64,
    /// How many enumerated formulas were scored on a few rows, without a fit.
    pub formulas_screened: u64,
    /// What the user should be told: rows and columns that were left out.
    pub notes: Vec<String>,
    /// Reasons to doubt the result, such as a chi-squared that is far off.
    pub warnings: Vec<String>,
    /// The time in each stage. Stages that run at once each count in full, and their names may change.
    pub profile: Vec<(&'static str, Duration)>,
    /// What the children of each source came to, by the source's name. The names may change.
    pub yields: Vec<(String, Yield)>,
    /// This halt limits what is still to be done in the run's time, such as its report.
    pub(crate) halt: Halt,
}

/// The result of a search for an [`Invariant`](crate::Invariant).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InvariantFit {
    /// A formula's loss here is the mean squared distance of the rows from its level sets, with each column in its own
    /// standard deviation.
    pub model: Model,
    /// Whether the recommended formula is nearly constant. If it is not, a warning says so.
    pub is_constant: bool,
    /// The recommended formula has one in each run.
    pub levels: Vec<Level>,
    /// The search ended for this reason.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
    /// What the user should be told: rows and columns that were left out.
    pub notes: Vec<String>,
    /// Reasons to doubt the result.
    pub warnings: Vec<String>,
}

/// The value of an invariant along one run.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Level {
    /// This is the run's label, if there are several.
    pub run: Option<String>,
    /// This is the formula's mean on its rows.
    pub mean: f64,
    /// This is the standard deviation there.
    pub deviation: f64,
}

/// The result of a [`Learner`](crate::Learner).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Learned {
    /// The learner fitted this model.
    pub model: BlackBox,
    /// The training ended for this reason.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
    /// What the user should be told: rows and columns that were left out, and training that diverged.
    pub notes: Vec<String>,
    /// These are the rows or the examples that a convolutional network did not learn from.
    pub(crate) held_out: Vec<usize>,
    /// This halt limits what is still to be done in the run's time, such as its report.
    pub(crate) halt: Halt,
}
