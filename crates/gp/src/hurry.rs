//! Cuts steps short where a search would otherwise overrun its time limit or keep a user waiting.
//!
//! A search ends between rounds and is then finished in full, and no clock has a part in its result. Only
//! when that takes much of the run's overtime does a step give way, the least needed first.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use evolute_core::Halt;

/// However late the finish begins, as after a slow start of a device, it is not cut short for this long.
const LEAST_FINISH: Duration = Duration::from_millis(150);

/// What can be cut short, in the order in which it is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    /// The first formulas, and a round of the islands.
    Searching,
    /// Making constants round.
    Snapping,
    /// Fitting the finalists that are left.
    Refitting,
    /// A pass over every row of a large table.
    Scoring,
}

/// Says when a step must give way, and remembers whether one did. The default one never cuts.
#[derive(Default)]
pub struct Hurry {
    /// For each step.
    halts: [Halt; 4],
    finish_began: OnceLock<Instant>,
    cut_search: AtomicBool,
    cut_finish: AtomicBool,
}

impl Hurry {
    /// For a run that must heed `halt`.
    pub fn new(halt: &Halt) -> Self {
        Self { halts: [0.2, 0.5, 0.6, 0.7].map(|share| halt.overtime(share)), ..Self::default() }
    }

    /// That of the run itself, for a part that shares out the overtime on its own.
    pub(crate) fn halt(&self) -> Halt {
        self.halts[0].overtime(0.0)
    }

    pub(crate) fn begin_finish(&self) {
        self.finish_began.get_or_init(Instant::now);
    }

    /// Whether `step` must end now. Those of the finish never must before it begins.
    pub(crate) fn cuts(&self, step: Step) -> bool {
        let (may_cut, cut) = match step {
            Step::Searching => (true, &self.cut_search),
            _ => (
                self.finish_began.get().is_some_and(|began| began.elapsed() > LEAST_FINISH),
                &self.cut_finish,
            ),
        };
        let must_end = may_cut && self.halts[step as usize].is_due();
        if must_end {
            cut.store(true, Ordering::Relaxed);
        }
        must_end
    }

    /// Whether the clock has had a part in the search's state.
    pub fn has_cut_search(&self) -> bool {
        self.cut_search.load(Ordering::Relaxed)
    }

    /// Whether it has had a part in the finish.
    pub fn has_cut_finish(&self) -> bool {
        self.cut_finish.load(Ordering::Relaxed)
    }
}
