//! The flags that limit and seed a search, and the lines that say how it ended.

use std::io::{self, Write};
use std::time::Duration;

use evolute::{Device, Error, Stop};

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

impl Effort {
    /// Says what was `done` and how the search ended, and how to repeat it if the clock or the user ended it.
    pub fn write(&self, out: &mut dyn Write, stop: Stop, generations: u64, done: &str) -> io::Result<()> {
        ending(out, stop, done)?;
        if matches!(stop, Stop::Time | Stop::Interrupted) && generations > 0 {
            writeln!(out, "To repeat this run: --seed {} --generations {generations}", self.seed)?;
        }
        Ok(())
    }
}

/// Says what was `done` and how the search ended.
pub fn ending(out: &mut dyn Write, stop: Stop, done: &str) -> io::Result<()> {
    let ending = match stop {
        Stop::Exact => "the fit is exact",
        Stop::Converged => "more search would not help",
        Stop::Diverged => "it diverged",
        Stop::Stalled => "stalled short of an optimum",
        Stop::Interrupted => "interrupted",
        Stop::Time => "out of time",
        _ => "out of generations",
    };
    writeln!(out, "{done}: {ending}.")
}

pub fn require_cpu(command: &str, device: Device) -> Result<(), Error> {
    match device {
        Device::Auto | Device::Cpu => Ok(()),
        _ => Err(Error::Unavailable(format!(
            "{command} runs only on the CPU, not on {device}: leave out --device"
        ))),
    }
}
