//! Lets a discrete GPU join a search under `auto`, once the CPU has not been quick to find a law.
//!
//! Most searches end before a GPU has even started, and on a table that follows no law it has nothing to add. So the
//! CPU begins alone, and goes on while the GPU is opened.

use std::sync::Arc;

use evolute_core::{Backend, BackendError, Search};
use evolute_gp::SearchRun;

use crate::device::{Opening, close, pass_over};

/// The CPU has so many generations to itself.
const HEAD_START: u64 = 100;

enum Stage {
    Waiting,
    Opening(Opening),
    /// This holds the GPU, if one has joined.
    Over(Option<Arc<dyn Backend>>),
}

pub(super) struct WithLateGpu<'r, 'a> {
    pub run: &'r mut SearchRun<'a>,
    notes: Vec<String>,
    generations: u64,
    stage: Stage,
}

impl<'r, 'a> WithLateGpu<'r, 'a> {
    /// Takes a `run` that has made so many `generations`. Unless a GPU `is_wanted`, it only steps that.
    pub fn new(run: &'r mut SearchRun<'a>, generations: u64, is_wanted: bool) -> Self {
        let stage = if is_wanted { Stage::Waiting } else { Stage::Over(None) };
        let mut this = Self { run, notes: Vec::new(), generations, stage };
        if this.run.state().has_followers() {
            this.look_for_a_gpu(true);
        }
        this
    }

    /// Adds what the user should know to `notes`, and gives up an opening that is under way.
    pub fn end(mut self, notes: &mut Vec<String>) -> Option<Opening> {
        notes.append(&mut self.notes);
        match self.stage {
            Stage::Opening(opening) => {
                opening.give_up();
                return Some(opening);
            }
            Stage::Over(gpu) if !self.run.failures().is_empty() => close(&gpu),
            _ => {}
        }
        None
    }

    /// Starts to open a GPU, or takes it if it is open. If it `waits`, it does both.
    fn look_for_a_gpu(&mut self, waits: bool) {
        let opening = match std::mem::replace(&mut self.stage, Stage::Waiting) {
            Stage::Waiting => Opening::start(),
            Stage::Opening(opening) => opening,
            over => {
                self.stage = over;
                return;
            }
        };
        if !waits && !opening.is_over() {
            self.stage = Stage::Opening(opening);
            return;
        }
        let gpu = opening.finish(&mut self.notes);
        if let Some(gpu) = &gpu
            && let Err(error) = self.run.add_follower(&**gpu)
        {
            pass_over(gpu, &error, &mut self.notes);
        }
        self.stage = Stage::Over(gpu);
    }
}

impl Search for WithLateGpu<'_, '_> {
    fn step(&mut self) -> Result<(), BackendError> {
        if self.generations >= HEAD_START
            && !matches!(self.stage, Stage::Over(_))
            && self.run.has_work_for_a_follower()
        {
            self.look_for_a_gpu(self.run.followers_in_step);
        }
        self.generations += 1;
        self.run.step()
    }

    fn solved(&self) -> bool {
        self.run.is_solved()
    }
}
