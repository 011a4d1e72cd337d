//! What every stage of one search shares: its settings, its host, its clock and its profile.

mod overtime;
mod profile;

use evolute_core::{Backend, Differentiator, Enumerator, Expr};

use crate::config::{Settings, TUNING};
pub use overtime::Overtime;
pub(crate) use overtime::Step;
use profile::Profile;

/// The processor that breeds, and runs all that must be in float64.
pub trait Host: Backend + Differentiator + Enumerator {}

impl<T: Backend + Differentiator + Enumerator> Host for T {}

/// All that a search needs besides its rows and its devices.
pub struct Job<'a> {
    pub(crate) settings: &'a Settings,
    /// The parts of each formula that the user gave to start from, over the table's columns.
    pub(crate) start: &'a [Vec<Expr>],
    pub(crate) cpu: &'a dyn Host,
    /// The scale of the device for which the rows are chosen.
    pub(crate) row_scale: usize,
    /// It cuts steps short when time is up, and says afterwards whether it did.
    pub overtime: Overtime,
    pub(crate) profile: Profile,
}

impl<'a> Job<'a> {
    /// A search from the formulas in `start`, if any, with rows for a device of the scale `row_scale`.
    ///
    /// That scale decides which rows are held out and how the columns are rescaled. So islands can share
    /// formulas, and a stored search can go on elsewhere, only under the same one.
    pub fn new(
        settings: &'a Settings,
        start: &'a [Vec<Expr>],
        cpu: &'a dyn Host,
        row_scale: usize,
        overtime: Overtime,
    ) -> Self {
        Self { settings, start, cpu, row_scale, overtime, profile: Profile::default() }
    }
}

/// The factor by which the population and the rows grow to fill `device`.
pub fn scale_of(device: &dyn Backend) -> usize {
    device.width().div_ceil(TUNING.device.children).clamp(1, widest_scale())
}

/// The most that [`scale_of`] gives.
pub const fn widest_scale() -> usize {
    TUNING.device.widest_scale
}
