//! The `compare` command.

use crate::Failure;
use crate::arguments::Shared;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments, _: &Shared) -> Result<(), Failure> {
    Ok(())
}
