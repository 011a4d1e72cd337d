//! `fit` for networks and neighbours.

use crate::Failure;
use crate::arguments::{Fit, Shared};

#[derive(clap::Args)]
#[group(id = "learn")]
pub struct Arguments {}

pub fn fit(arguments: &Fit, shared: &Shared) -> Result<(), Failure> {
    crate::fit::fit(arguments, shared)
}
