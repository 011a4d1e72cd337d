//! Watches a search: shows a progress bar if standard error is a terminal, and ends it on a signal.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Duration;

use evolute::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals;

const STEPS: f64 = 1000.0;

/// Returns an observer for a search for formulas.
pub fn observer() -> impl FnMut(Progress) -> ControlFlow<()> {
    let mut watch = watch();
    move |progress| {
        watch(progress.share, &|| {
            format!("R2 {:.6}, {} formulas tried", progress.r2, progress.formulas_tried)
        })
    }
}

/// Shows the share of the budget that is spent and a message, and says whether to go on.
pub fn watch() -> impl FnMut(f64, &dyn Fn() -> String) -> ControlFlow<()> {
    let interrupt = signals::interrupt();
    let style = ProgressStyle::with_template("{bar:16} {elapsed:>3} {msg}").expect("the template is valid");
    let bar = ProgressBar::new(STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut next = Duration::ZERO;
    move |share, message| {
        if !bar.is_hidden() && bar.elapsed() >= next {
            next = bar.elapsed() + Duration::from_millis(100);
            bar.set_position((share * STEPS) as u64);
            bar.set_message(format!("{} (Ctrl-C to stop)", message()));
        }
        if interrupt.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
