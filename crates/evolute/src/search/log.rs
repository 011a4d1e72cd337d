//! Keeps the record of a running search, for its observer and its checkpoint.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use evolute_core::Expr;
use evolute_gp::{SearchRun, Status};
use serde::{Deserialize, Serialize};

use super::history::History;
use super::live::Watch;
use crate::run::checkpoint::CheckpointWriter;
use crate::run::limits::Limits;

/// Where a running search stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many generations are finished.
    pub generations: u64,
    /// How much of the budget is spent, from 0 to 1.
    pub share: f64,
    /// The best formula's [`Training::r2`](crate::Training::r2), on the search's rows.
    pub r2: f64,
    /// How many different formulas have had their constants fitted.
    pub formulas_tried: u64,
}

/// All that a checkpoint holds besides the islands.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Record {
    pub generations: u64,
    pub elapsed: Duration,
    pub limits: Limits,
    /// The number of islands that was asked for.
    pub islands: Option<usize>,
    /// The scale of the device for which the rows were chosen.
    #[serde(rename = "layout")]
    pub row_scale: Option<usize>,
    /// The parts of each formula that the first run started from.
    pub start: Vec<Vec<Expr>>,
    pub history: History,
    /// Every device that has run a generation.
    pub devices: BTreeSet<String>,
    /// Whether something other than the seed and the options has decided the result.
    pub unrepeatable: bool,
}

pub(super) struct RunLog<'a> {
    pub record: Record,
    /// When the search would have begun, had it never been stopped.
    pub began: Instant,
    pub writer: CheckpointWriter,
    pub observer: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    pub watch: Option<Watch>,
    /// What the user should be told.
    pub notes: &'a mut Vec<String>,
}

impl RunLog<'_> {
    /// Takes note that the islands have made so many generations, and says whether to go on.
    pub fn observe(&mut self, run: &SearchRun<'_>, generations: u64) -> ControlFlow<()> {
        let Status { unexplained, fitted } = run.status();
        self.record.generations = generations;
        if generations > 0 {
            self.record.history.record(generations, unexplained);
            if self.writer.is_due() {
                self.save(run);
            }
        }
        if let Some(watch) = self.watch.as_mut().filter(|_| generations > 0) {
            watch.show(run)?;
        }
        let share = self.record.limits.share(self.began, generations);
        (self.observer)(Progress { generations, share, r2: 1.0 - unexplained, formulas_tried: fitted })
    }

    pub fn save(&mut self, run: &SearchRun<'_>) {
        self.record.elapsed = self.began.elapsed();
        self.writer.save(&(&self.record, run.state()));
    }
}
