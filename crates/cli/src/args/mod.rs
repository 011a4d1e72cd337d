//! The groups of flags that several commands share.

pub mod checkpoint;
pub mod data;
pub mod destination;
pub mod effort;
pub mod islands;
pub mod priors;

use std::time::Duration;

use clap::Args;
use evolute::{Device, Devices};

#[derive(Args)]
#[command(next_help_heading = "Shared options")]
pub struct Shared {
    /// Where formulas run: auto, cpu, cuda[:N] or opencl[:N]. For fit, also a list with commas, or all
    #[arg(long = "device", id = "device", global = true, default_value = "auto", value_name = "DEVICE")]
    pub devices: Devices,
    /// The one of them, for any work but a search for formulas.
    #[arg(skip)]
    pub device: Device,
    #[arg(skip)]
    pub connect: Option<islands::Connect>,
    /// CPU threads [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<usize>,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "give a number of seconds above 0 and below 1e19".to_owned())
}
