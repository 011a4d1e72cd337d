//! An open device, and what every kind of work needs of it. A launch goes through these stages, in order:
//!
//! 1. A [`layout`] deals the rows out to threads. It fixes the order of every sum.
//! 2. The kernel is a fixed [`variant`], or is generated from the parts in [`source`].
//! 3. [`modules`] compiles it once, and the [`cache`] keeps the binary on disk for later runs.
//! 4. [`memory`] provides the buffers, within a budget that shrinks when the device runs out.
//! 5. A [`launch_budget`] cuts the work into launches of about 100 ms.
//!
//! A [`device`] owns all of those. Memory and timing decide only where work is cut, and no result depends on
//! that.

pub(crate) mod cache;
pub(crate) mod device;
pub(crate) mod launch_budget;
pub(crate) mod layout;
pub(crate) mod memory;
pub(crate) mod modules;
pub(crate) mod real;
pub(crate) mod source;
pub(crate) mod variant;
