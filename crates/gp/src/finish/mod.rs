//! From the search's best formulas to the front that the user sees, and one to recommend.
//!
//! Everything here is in float64 and in the table's own units. For a regression:
//!
//! 1. A [`Pilot`] formula decides the noise model, and its predictions give each row's weight (`weighting`).
//! 2. The [`Polisher`] refits each finalist under those weights, snaps its constants (`snap`), writes it as
//!    people do (`forms`) with the allowed operators (`spelling`), and checks it against every rule.
//! 3. The [`Finisher`] scores them on every row, sets aside those with a pole, and ranks the rest by description
//!    length ([`choice`]). That is the [`price`] of a shape and the errors of `leave_one_out`, or of whole blocks
//!    where the rows are not independent (`dependence`).
//! 4. `front` picks the front and the rivals, and `assessment` gives each its left-out error, its standard
//!    errors and its [`Noise`].
//!
//! For a classification, [`classes`] joins the searches for each class into whole classifiers. Differential
//! equations become whole [`systems`], and those and `invariants` are sums of `terms`.

mod assessment;
pub(crate) mod choice;
pub(crate) mod classes;
mod dependence;
mod finisher;
mod forms;
mod front;
mod inference;
pub(crate) mod invariants;
mod jacobian;
mod leave_one_out;
mod noise;
mod polish;
pub(crate) mod price;
mod snap;
mod spelling;
pub(crate) mod systems;
mod terms;
mod weighting;

use evolute_calibrate::Recentred;
use evolute_core::{Expr, Stop};

pub use dependence::Dependence;
pub(crate) use finisher::{Finisher, Unpolished};
pub use inference::Inference;
pub use noise::Noise;
pub(crate) use polish::{Polisher, Treatment};
pub(crate) use spelling::respell;
pub use weighting::NoiseModel;
pub(crate) use weighting::{Pilot, handicap, matches_every_row};

/// A formula that the search kept, in the table's own units.
pub(crate) struct Finalist {
    pub genotype: Expr,
    /// Its size in the search, with each node at its cost.
    pub size: usize,
    /// Its score in the search. Less is better.
    pub score: f64,
}

/// What the search for one part of the formula hands to the finish, in the table's own units.
pub struct Finalists {
    /// Its Pareto front of formulas without a pole.
    pub(crate) front: Vec<Finalist>,
    /// Formulas off that front which may yet be the law: those on the shortlist, with few constants, or with a pole.
    pub(crate) others: Vec<Finalist>,
    /// Formulas whose round constants are meant.
    pub(crate) nominees: Vec<Finalist>,
    /// The best linear model with each number of variables.
    pub(crate) linear_models: Vec<Expr>,
    /// The inputs that vary on the search's rows.
    pub(crate) variables: Vec<usize>,
}

/// A member of the finished front.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Solution {
    /// Its formulas over the table's columns: the prediction, the log odds of the second of two classes, or a
    /// score for each class.
    pub parts: Vec<Expr>,
    /// Its size, with each node at its cost.
    pub cost: usize,
    /// Its mean loss on every row, under the user's weights alone.
    pub loss: f64,
    /// That loss on rows that are left out of the fit, if it is finite.
    pub expected_loss: Option<f64>,
    /// The root mean square of those residuals over the noise's shape, such as its relative error.
    pub scatter: Option<f64>,
    /// The weighted share of the rows that it classifies rightly.
    pub accuracy: Option<f64>,
    /// What fills each hole of the template, over the arguments of all holes.
    pub holes: Vec<Expr>,
    /// For each trend, whether it is proved and not only sampled.
    pub proved: Vec<bool>,
    /// How well the data determine its constants. Only a regression has this.
    pub inference: Option<Inference>,
    /// How it simulates, if its parts are the right sides of differential equations.
    pub system: Option<systems::FittedSystem>,
}

/// What a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchResult {
    /// The members in order of cost, each with a lower loss than all before it. It is empty if no formula
    /// kept the rules.
    pub front: Vec<Solution>,
    /// The place on the front of the member to use.
    pub recommended: usize,
    /// Other short formulas that the data cannot tell from that one, the likeliest first.
    pub rivals: Vec<Solution>,
    /// The noise under which a regression was fitted.
    pub noise: Option<NoiseModel>,
    /// What the choice and the errors assume of the rows.
    pub dependence: Dependence,
    /// The loss of the best constant.
    pub baseline: f64,
    /// The loss to expect of the recommended member on new rows.
    pub expected_loss: f64,
    /// The number of rows that the search never saw, on which that was checked with constants fitted to the
    /// others. With none, it is only the error with rows or blocks left out of that fit, which is optimistic.
    pub held_out: usize,
    /// A short formula that would have been a rival, but has a pole between rows.
    pub with_pole: Option<Solution>,
    /// If the front is empty because float64 cannot hold a template's constants, this is the template as it
    /// would have to be written, over its slots.
    pub recentred: Option<Recentred>,
    /// Why the search ended, in the light of the finish.
    pub stop: Stop,
}

impl SearchResult {
    /// A result whose losses are shares of a variance, and that has no more to say.
    fn of(front: Vec<Solution>, recommended: usize, rivals: Vec<Solution>, stop: Stop) -> Self {
        Self {
            expected_loss: front.get(recommended).map_or(f64::NAN, |best| best.loss),
            front,
            recommended,
            rivals,
            noise: None,
            dependence: Dependence::given(crate::data::Sampling::Unknown),
            baseline: 1.0,
            held_out: 0,
            with_pole: None,
            recentred: None,
            stop,
        }
    }
}

/// Why a search ended, where only its finish can say whether the result `is_exact`.
fn judged(stop: Stop, is_exact: bool) -> Stop {
    match stop {
        Stop::Interrupted => stop,
        _ if is_exact => Stop::Exact,
        Stop::Exact => Stop::Converged,
        _ => stop,
    }
}
