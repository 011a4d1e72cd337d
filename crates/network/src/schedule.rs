//! The learning rate follows cosine annealing with warm restarts: it rises and falls in cycles, each twice as
//! long as the last (Loshchilov and Hutter, 2017). So it needs no horizon: whenever a run is stopped, a
//! recent epoch is a settled one.

use std::f64::consts::PI;

use crate::{Adam, Step};

/// An epoch of a larger table is a sample of this many rows, so that a run can be stopped promptly.
const MOST_ROWS: usize = 1 << 16;
/// The first cycle has at least this many steps.
const LEAST_CYCLE_STEPS: u64 = 64;
/// The first cycle has at least this many epochs.
const LEAST_CYCLE_EPOCHS: u64 = 4;
/// This is the share of a cycle in which the rate rises.
const WARM_UP: f64 = 0.3;

/// A schedule gives the learning rate of every step. Epochs count from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub batch: usize,
    learning_rate: f64,
    /// The first cycle has this many epochs.
    first: u64,
}

impl Schedule {
    /// Returns the schedule for a table of `rows` rows.
    pub fn new(rows: usize, batch: Option<usize>, learning_rate: f64) -> Self {
        let usual = (rows / 8).clamp(32, 256);
        let schedule = Self { batch: batch.unwrap_or(usual).min(rows), learning_rate, first: 1 };
        let steps = schedule.rows(rows).div_ceil(schedule.batch);
        Self { first: LEAST_CYCLE_STEPS.div_ceil(steps as u64).max(LEAST_CYCLE_EPOCHS), ..schedule }
    }

    /// Returns how many of `rows` an epoch takes.
    pub fn rows(self, rows: usize) -> usize {
        rows.min(MOST_ROWS.max(self.batch))
    }

    /// Returns the last epoch of the first `cycles` cycles.
    pub fn end(self, cycles: u32) -> u64 {
        self.first * ((1 << cycles) - 1)
    }

    /// Returns the cycles that had ended before `epoch`.
    pub fn cycles_before(self, epoch: u64) -> u32 {
        ((epoch - 1) / self.first + 1).ilog2()
    }

    /// Returns the steps of `epoch`, which share `rows` rows evenly. `decay` multiplies that of every weight.
    pub fn steps(self, epoch: u64, rows: usize, decay: f64) -> Vec<Step> {
        let cycle = self.cycles_before(epoch);
        let count = rows.div_ceil(self.batch);
        let step = |index: usize| {
            let epochs = (epoch - 1 - self.end(cycle)) as f64 + (index as f64 + 0.5) / count as f64;
            let phase = epochs / (self.first << cycle) as f64;
            let distance =
                if phase < WARM_UP { 1.0 - phase / WARM_UP } else { (phase - WARM_UP) / (1.0 - WARM_UP) };
            let learning_rate = self.learning_rate * 0.5 * (1.0 + (PI * distance).cos());
            let taken = (epoch - 1) as f64 * count as f64 + index as f64 + 1.0;
            let [first, second] = [Adam::BETA_1, Adam::BETA_2].map(|beta| 1.0 - f64::from(beta).powf(taken));
            Step {
                rows: rows * (index + 1) / count - rows * index / count,
                decay: (learning_rate * decay) as f32,
                step_size: (learning_rate * second.sqrt() / first) as f32,
            }
        };
        (0..count).map(step).collect()
    }
}
