//! The table as a search sees it. The table itself is read in place, and only samples of it are copied.
//!
//! 1. A [`Split`] holds some rows out, by their [`Sampling`], and draws those for the search and for the finish.
//! 2. The [`Domain`] keeps the finish's sample in the table's own units. It finds poles and checks trends.
//! 3. [`SearchRows`] are the search's samples, weighted by a [`NoiseShape`] and after a [`Rescaling`] that suits float32.
//! 4. A [`LoweringFitter`] fits genotypes to a sample, and a [`LossTransform`] gives every loss as a squared error.
//! 5. The [`ExtrapolationPenalty`] tries formulas on made-up rows just outside the data.
//! 6. [`AllRows`] passes over the whole table in [`Blocks`], for the losses that the user sees.
//!
//! Under a [`Stencil`], a sum of a formula's values at several places is fitted.

mod blocks;
mod domain;
mod extrapolation;
pub(crate) mod inputs;
mod loss_transform;
mod lowering;
mod noise_shape;
mod poles;
mod rescaling;
mod sample;
mod sampling;
mod spacing;
mod split;
mod statistics;
mod stencil;
mod trends;
mod values;

pub(crate) use blocks::{AllRows, Blocks};
pub use domain::Domain;
pub(crate) use extrapolation::ExtrapolationPenalty;
pub(crate) use loss_transform::{LossTransform, squared_rounding};
pub(crate) use lowering::LoweringFitter;
pub(crate) use noise_shape::{Magnitudes, NoiseShape};
pub(crate) use poles::hidden_divisors;
pub(crate) use rescaling::Rescaling;
pub(crate) use sample::stratified_sample;
pub(crate) use sampling::key;
pub use sampling::{Sampling, repeat_by_chance};
pub(crate) use spacing::Spacing;
pub(crate) use split::{SearchRows, Split};
pub use statistics::median;
pub(crate) use statistics::{entropy, mean, variance};
pub(crate) use stencil::Stencil;
pub(crate) use values::{mean_weight, predictions, weight_of};
