//! The options of an optimisation.

use serde::{Deserialize, Serialize};

use crate::{Algorithm, Space};

/// A population has at most this many coordinates: its points times the variables.
pub const MOST_COORDINATES: usize = 100_000_000;

/// The methods that fit models take at most this many variables that are not fixed.
pub const MOST_MODELLED: usize = 100;

/// `Settings` holds the options of an optimisation. The caller has checked them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// It must [suit the objectives](Self::algorithm_suits_objectives).
    pub algorithm: Algorithm,
    /// There is at least one objective.
    pub objectives: usize,
    /// This says whether larger values are better.
    pub maximize: bool,
    /// This says whether a point's value changes from one evaluation to the next. It needs there to be one
    /// objective.
    pub noisy: bool,
    /// This says whether evaluations may take much longer than fitting a model to them, as a formula's never do.
    #[serde(default)]
    pub expensive: bool,
    /// A generation has this many points, at least 5, if the algorithm is not to choose.
    pub population: Option<usize>,
    /// The budget is at least one evaluation, if there is one.
    pub max_evaluations: Option<u64>,
    /// This is a value that is good enough.
    pub target: Option<f64>,
    /// This says how far from 0 an equality still holds.
    pub tolerance: f64,
    /// This says whether the tolerance follows each equality's own scale.
    #[serde(default)]
    pub scaled: bool,
    /// This is the source of every random choice.
    pub seed: u64,
}

impl Settings {
    /// Returns whether the algorithm can take this many objectives.
    pub fn algorithm_suits_objectives(&self) -> bool {
        self.objectives == 1 || self.algorithm.properties().is_multi_objective
    }

    /// Returns whether the algorithm can take the variables of `space`.
    pub fn algorithm_suits(&self, space: &Space) -> bool {
        !self.algorithm.properties().fits_models || space.dimensions() <= MOST_MODELLED
    }
}
