//! What a search may use, and the constants that tune it.
//!
//! [`Settings`] are the user's choices, and all of them are recorded with a run. [`TUNING`] is the same
//! for every run. Nothing else decides a result but the rows, the device and the number of generations.

mod operators;
mod rules;
mod settings;
mod techniques;
mod tuning;

pub use evolute_calibrate::{NoiseChoice, NoiseKind};
pub use operators::Operators;
pub use rules::{Costs, Nesting, Rules, Trend};
pub use settings::Settings;
pub use techniques::Disabled;
pub(crate) use techniques::Technique;
pub(crate) use tuning::TUNING;

/// A name that is not in a list of names.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("unknown {kind} `{name}`: choose from {known}")]
pub struct UnknownName {
    kind: &'static str,
    name: String,
    known: String,
}
