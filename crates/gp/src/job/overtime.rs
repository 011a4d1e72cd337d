//! Cuts steps short where a search would otherwise overrun its time limit or keep a user waiting.
//!
//! A search ends between rounds and is then finished in full, and no clock has a part in its result. Only
//! when that takes much of the run's overtime does a step give way, the least needed first.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use evolute_core::Halt;

/// However late the finish begins, as after a slow start of a device, it is not cut short for this long.
const LEAST_FINISH: Duration = Duration::from_millis(150);
/// For each [`Step`], the share of the overtime after which it is cut short.
const SHARES: [f64; 4] = [0.2, 0.5, 0.6, 0.7];

/// What can be cut short, in the order in which it is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Step {
    /// Making the first formulas, or a round of the islands.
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
pub struct Overtime {
    /// One for each step.
    halts: [Halt; 4],
    /// When the finish began, while one is under way.
    finish_began: RwLock<Option<Instant>>,
    cut_search: AtomicBool,
    cut_finish: AtomicBool,
}

impl Overtime {
    /// The overtime of a run that must heed `halt`.
    pub fn new(halt: &Halt) -> Self {
        Self { halts: SHARES.map(|share| halt.overtime(share)), ..Self::default() }
    }

    /// The halt of the run itself, for a part that shares out the overtime on its own.
    pub(crate) fn halt(&self) -> Halt {
        self.halts[0].overtime(0.0)
    }

    /// Runs `finish`. Only meanwhile can the steps of a finish be cut short, since the search uses them too.
    pub(crate) fn finishing<R>(&self, finish: impl FnOnce() -> R) -> R {
        let set_began = |began| *self.finish_began.write().expect("nothing panics under the lock") = began;
        self.cut_finish.store(false, Ordering::Relaxed);
        set_began(Some(Instant::now()));
        let result = finish();
        set_began(None);
        result
    }

    /// Whether `step` must end now.
    pub(crate) fn cuts(&self, step: Step) -> bool {
        if !self.halts[step as usize].is_due() {
            return false;
        }
        if step == Step::Searching {
            self.cut_search.store(true, Ordering::Relaxed);
            return true;
        }
        let began = *self.finish_began.read().expect("nothing panics under the lock");
        let must_end = began.is_some_and(|began| began.elapsed() > LEAST_FINISH);
        self.cut_finish.fetch_or(must_end, Ordering::Relaxed);
        must_end
    }

    /// Whether the clock has had a part in the search's state.
    pub fn has_cut_search(&self) -> bool {
        self.cut_search.load(Ordering::Relaxed)
    }

    /// Whether it has had a part in the latest finish.
    pub fn has_cut_finish(&self) -> bool {
        self.cut_finish.load(Ordering::Relaxed)
    }
}
