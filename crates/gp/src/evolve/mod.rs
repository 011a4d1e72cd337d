//! The evolution itself, from the whole run down to one generation.
//!
//! A [`SearchRun`] steps an [`Archipelago`] on the devices of one machine, each of which is a `DeviceSlot`. Every
//! [`Island`] has a `State` for each part of the formula, which an `Evolution` takes through one generation,
//! within the limits of its `schedule`. Where the parts are `alternatives`, they take turns. GPUs have `followers`.
//!
//! All that changes is plain data, and in step nothing reads the clock but to cut a step short in overtime. So the
//! same seed, devices and number of steps give the same state, on any number of threads and across a checkpoint.

mod alternatives;
mod archipelago;
mod claims;
mod device_slot;
mod evolution;
mod followers;
mod run;
mod schedule;
mod seen;
mod state;

pub use archipelago::{Archipelago, Island};
pub use run::{Leader, SearchRun, Status};
