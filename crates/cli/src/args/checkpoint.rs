//! The flags of a checkpoint.

use std::path::PathBuf;
use std::time::Duration;

use evolute::Checkpoint;

use super::seconds;
use crate::output;

#[derive(clap::Args)]
#[group(id = "keeping")]
pub struct Arguments {
    /// Keep the run's state in this file, at intervals and when it ends or is stopped
    #[arg(long = "checkpoint", id = "checkpoint", value_name = "FILE", help_heading = "Long runs")]
    pub path: Option<PathBuf>,
    /// The time between checkpoints [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    #[arg(requires = "checkpoint", help_heading = "Long runs")]
    checkpoint_every: Option<Duration>,
    /// Go on from the checkpoint, if it exists. Limits count from the start of the first run
    #[arg(long, requires = "checkpoint", help_heading = "Long runs")]
    resume: bool,
}

impl Arguments {
    pub fn get(&self) -> Option<Checkpoint> {
        let checkpoint = Checkpoint::new(self.path.as_ref()?).resume(self.resume);
        let checkpoint = checkpoint.on_warning(|warning| output::tell("warning", &warning));
        Some(self.checkpoint_every.into_iter().fold(checkpoint, Checkpoint::every))
    }
}
