//! Convolutional networks for signals and images, which need no tuning.
//!
//! 1. [`SignalSet`] merges equal examples, holds some out, and prepares them with a [`FrontEnd`], which may make a
//!    [`LogMel`] spectrogram.
//! 2. A [`Design`] chooses the layers from the shape of an example and the work that there is time for.
//! 3. A [`ConvRun`] trains them along one rise and fall of the learning rate, and finds out how far examples may be shifted.
//! 4. The result is a [`ConvNetwork`], in which each normalisation has become part of a convolution.

mod design;
mod front_end;
mod log_mel;
mod network;
mod schedule;
mod signal_set;
mod training;
mod whitening;

pub use design::Design;
pub use front_end::FrontEnd;
pub use log_mel::{LogMel, MelBand};
pub use network::ConvNetwork;
pub use signal_set::{Labelled, SignalSet};
pub use training::{ConvRun, ConvState};
