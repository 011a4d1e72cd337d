//! The flags that limit and seed a search.

use std::time::Duration;

use evolute::{Device, Error};

use super::seconds;

#[derive(clap::Args)]
pub struct Effort {
    /// Stop after this long at most [default: 10, or no limit with --generations]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub time: Option<Duration>,
    /// Stop after this many generations at most
    #[arg(long, value_name = "N")]
    pub generations: Option<u64>,
    /// The source of every random choice
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
}

pub fn require_cpu(command: &str, device: Device) -> Result<(), Error> {
    match device {
        Device::Auto | Device::Cpu => Ok(()),
        _ => Err(Error::Unavailable(format!(
            "{command} runs only on the CPU, not on {device}: leave out --device"
        ))),
    }
}
