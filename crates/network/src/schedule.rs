//! The learning rate. It rises and falls in cycles, each twice as long as the last (Loshchilov and
//! Hutter, 2017). So it needs no horizon: whenever a run is stopped, a recent epoch is a settled one.

use std::f64::consts::PI;

use crate::{Adam, Step};

/// An epoch of a larger table is a sample of this many rows, so that a run can be stopped promptly.
const MOST_ROWS: usize = 1 << 16;
/// The first cycle has at least this many steps, and this many epochs.
const FIRST_CYCLE: (u64, u64) = (64, 4);
/// The share of a cycle in which the rate rises.
const RISE: f64 = 0.3;

/// Epochs count from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub batch: usize,
    rate: f64,
    /// The epochs in the first cycle.
    first: u64,
}

impl Schedule {
    /// For a table of `rows` rows.
    pub fn new(rows: usize, batch: Option<usize>, rate: f64) -> Self {
        let usual = (rows / 8).clamp(32, 256);
        let schedule = Self { batch: batch.unwrap_or(usual).min(rows), rate, first: 1 };
        let steps = schedule.rows(rows).div_ceil(schedule.batch);
        Self { first: FIRST_CYCLE.0.div_ceil(steps as u64).max(FIRST_CYCLE.1), ..schedule }
    }

    /// How many of `rows` an epoch takes.
    pub fn rows(self, rows: usize) -> usize {
        rows.min(MOST_ROWS.max(self.batch))
    }

    /// The last epoch of the first `cycles` cycles.
    pub fn end(self, cycles: u32) -> u64 {
        self.first * ((1 << cycles) - 1)
    }

    /// The cycles that had ended before `epoch`.
    pub fn cycles_before(self, epoch: u64) -> u32 {
        ((epoch - 1) / self.first + 1).ilog2()
    }

    /// The steps of `epoch`, which share `rows` rows evenly. `decay` multiplies that of every weight.
    pub fn steps(self, epoch: u64, rows: usize, decay: f64) -> Vec<Step> {
        let (cycle, count) = (self.cycles_before(epoch), rows.div_ceil(self.batch));
        let step = |index: usize| {
            let epochs = (epoch - 1 - self.end(cycle)) as f64 + (index as f64 + 0.5) / count as f64;
            let phase = epochs / (self.first << cycle) as f64;
            let distance = if phase < RISE { 1.0 - phase / RISE } else { (phase - RISE) / (1.0 - RISE) };
            let rate = self.rate * 0.5 * (1.0 + (PI * distance).cos());
            let taken = (epoch - 1) as f64 * count as f64 + index as f64 + 1.0;
            let [first, second] = [Adam::BETA_1, Adam::BETA_2].map(|beta| 1.0 - f64::from(beta).powf(taken));
            Step {
                rows: rows * (index + 1) / count - rows * index / count,
                rate: (rate * decay) as f32,
                corrected: (rate * second.sqrt() / first) as f32,
            }
        };
        (0..count).map(step).collect()
    }
}
