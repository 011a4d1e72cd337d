//! What the training of every kind of network shares.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::Halt;
use serde::{Deserialize, Serialize};

use crate::run::checkpoint::CheckpointWriter;
use crate::run::limits::Limits;
use crate::{Device, Error, LearnProgress};

const MOST_POINTS: usize = 200;

/// All that a checkpoint holds besides the state of training.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TrainingRecord {
    pub generations: u64,
    pub elapsed: Duration,
    pub limits: Limits,
}

/// Where training runs, for how long, and what it goes on from.
pub(super) struct RunContext<'a, State> {
    pub seed: u64,
    pub device: Device,
    pub limits: Limits,
    /// When the learner was called.
    pub started: Instant,
    /// The halt, given the limits that hold, when this run began and the time of those that it resumes.
    pub halt: &'a dyn Fn(Limits, Instant, Duration) -> Halt,
    pub writer: CheckpointWriter,
    pub stored: Option<(TrainingRecord, State)>,
    pub observer: &'a mut dyn FnMut(LearnProgress) -> ControlFlow<()>,
}

/// Refuses a size of batch, or a share to hold out, that cannot be used.
pub(super) fn check_steps(batch: Option<usize>, validation: Option<f64>) -> Result<(), Error> {
    match (batch, validation) {
        (_, Some(share)) if !(0.0..=0.5).contains(&share) => Err(Error::Option(format!(
            "the share that is held out for validation must be from 0 to 0.5, not {share}"
        ))),
        (Some(0), _) => Err(Error::Option("a batch needs a row or more".to_owned())),
        _ => Ok(()),
    }
}

/// Returns evenly spread epochs with their `losses`, among them the first, the last and the `chosen` one.
pub(super) fn history(losses: impl Iterator<Item = f64>, chosen: u64) -> Vec<(u64, f64)> {
    let mut points = Vec::from_iter((1..).zip(losses).filter(|(_, loss)| loss.is_finite()));
    let last = points.len() as u64;
    let stride = points.len().div_ceil(MOST_POINTS - 2) as u64;
    points.retain(|&(epoch, _)| (epoch - 1) % stride == 0 || epoch == last || epoch == chosen);
    points
}
