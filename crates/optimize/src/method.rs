//! The ask and tell that every method has. A method is one run from one start, with no restarts.

use evolute_core::{Generation, Rng};
use serde::{Deserialize, Serialize};

use crate::archive::Archive;
use crate::ranking::score::{EpsilonLevel, Outputs, Score};
use crate::restarts::stagnation::Patience;
use crate::space::Space;

/// `Context` holds what a method may know beside its own state.
pub(crate) struct Context<'a> {
    pub space: &'a Space,
    /// This holds the evaluations so far, if they are kept. Some may be points that no method asked for.
    pub archive: &'a Archive,
    /// These points have been handed out, and wait for their values.
    pub waiting: &'a [Vec<f64>],
    pub level: EpsilonLevel,
    /// This is the best score of this and all earlier runs.
    pub incumbent: Score,
    /// Values below this size count as alike.
    pub least_size: f64,
    pub rng: Rng,
}

/// `Evaluated` holds the points that were asked for, and what they gave.
pub(crate) struct Evaluated<'a> {
    /// The points are stored row by row. There are none here if a device made them from a [`Generation`].
    pub points: &'a [f64],
    pub scores: &'a [Score],
    /// The objectives are to be minimised, whatever the user asked for.
    pub values: &'a Outputs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Running,
    Finished,
}

impl Status {
    pub fn finished_if(finished: bool) -> Self {
        if finished { Self::Finished } else { Self::Running }
    }
}

/// `Member` is a point of a population that has several objectives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Member {
    pub point: Vec<f64>,
    pub objectives: Vec<f64>,
    pub score: Score,
}

/// `Method` is one run of an optimiser. Each `ask` is followed by one `tell`, and the state may be stored
/// between any two calls.
pub(crate) trait Method {
    /// Replaces `points` by at least one point between the bounds, or says how to make them.
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation>;

    /// Learns from the scores of the points that were last asked for, and returns whether the run goes on.
    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status;

    /// Returns how long to go on without progress. A method that knows by itself when to end has none.
    fn patience(&self) -> Option<Patience> {
        None
    }

    /// Returns whether `tell` can take just the first of the asked points. Otherwise that ends the run.
    fn takes_partial_generations(&self) -> bool {
        false
    }

    /// Returns whether its state depends on earlier scores, so that the run must end if those prove wrong.
    fn holds_scores(&self) -> bool {
        true
    }

    /// Takes longer steps from now on, if it can. This is called when noise hides the differences in a
    /// generation.
    fn increase_step_size(&mut self) {}

    /// Returns points that it may soon ask for, best first. They go to workers that would otherwise be idle.
    fn spare_points(&self) -> Vec<&[f64]> {
        Vec::new()
    }

    /// Returns the point that its model takes to be the best, which noise misleads less than it does a value.
    fn estimate(&self) -> Option<&[f64]> {
        None
    }

    /// Returns the feasible members that no other dominates, in the order of their first objective.
    fn front(&self) -> Vec<&Member> {
        Vec::new()
    }
}

/// `NamedMethod` is a method that a user can choose by its name. The list in [`crate::methods`] holds them
/// all.
pub(crate) trait NamedMethod: Method {
    /// The first is its name, and the others are what else it is commonly called.
    const NAMES: &[&str];
    /// A method that takes several objectives also gives a [`Method::front`].
    const IS_MULTI_OBJECTIVE: bool = false;
    /// A method runs on a device if its every `ask` returns a [`Generation`], and its `tell` reads no points.
    const RUNS_ON_DEVICES: bool = false;
    /// A method that fits models has the [`Archive`] kept, and takes a limited number of variables.
    const FITS_MODELS: bool = false;

    /// Begins a run, which is the first or follows one that has ended.
    fn start(restart: Restart, context: &mut Context<'_>) -> Self;
}

/// `Restart` holds what the portfolio gives a run to start from.
pub(crate) struct Restart {
    /// The first run gets the user's starting point, if there is one.
    pub start: Option<Vec<f64>>,
    /// The user asked for this many points in a generation.
    pub population: Option<usize>,
    /// A method that plans ahead should plan for this many evaluations.
    pub horizon: u64,
}
