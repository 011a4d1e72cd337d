//! Watches a search: shows a progress bar if standard error is a terminal, and ends it on a signal.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use console::{Term, truncate_str};
use evolute::{LiveFront, Progress, Search};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals;

const STEPS: f64 = 1000.0;
const MOST_LINES: usize = 10;

/// Returns an observer for any search.
pub fn observer() -> impl FnMut(Progress) -> ControlFlow<()> {
    let mut watch = watch();
    move |progress| watch(progress.share, &|| summary(progress))
}

/// Returns the `search` with a watcher of its front, and an observer that shows that under the bar.
pub fn with_live_front(search: Search) -> (Search, impl FnMut(Progress) -> ControlFlow<()>) {
    let table: Arc<Mutex<String>> = Arc::default();
    let written = table.clone();
    let watcher = move |front: LiveFront| {
        let (height, width) = Term::stderr().size();
        let lines = front.lines(MOST_LINES.min(usize::from(height).saturating_sub(4)));
        let lines = lines
            .iter()
            .map(|line| format!("\n{}", truncate_str(line, usize::from(width).max(20) - 1, "...")));
        *written.lock().unwrap_or_else(PoisonError::into_inner) = lines.collect();
        ControlFlow::Continue(())
    };
    let mut watch = watch_above(move || table.lock().unwrap_or_else(PoisonError::into_inner).clone());
    let observer = move |progress: Progress| watch(progress.share, &|| summary(progress));
    (if Term::stderr().is_term() { search.watch(watcher) } else { search }, observer)
}

fn summary(progress: Progress) -> String {
    format!("R2 {:.6}, {} formulas tried", progress.r2, progress.formulas_tried)
}

/// Shows the share of the budget that is spent and a message, and says whether to go on.
pub fn watch() -> impl FnMut(f64, &dyn Fn() -> String) -> ControlFlow<()> {
    watch_above(String::new)
}

/// Does the same, with the lines that `below` gives.
fn watch_above(below: impl Fn() -> String) -> impl FnMut(f64, &dyn Fn() -> String) -> ControlFlow<()> {
    let interrupt = signals::interrupt();
    let style = ProgressStyle::with_template("{bar:16} {elapsed:>3} {msg}").expect("the template is valid");
    let bar = ProgressBar::new(STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut next = Duration::ZERO;
    move |share, message| {
        if !bar.is_hidden() && bar.elapsed() >= next {
            next = bar.elapsed() + Duration::from_millis(100);
            bar.set_position((share * STEPS) as u64);
            bar.set_message(format!("{} (Ctrl-C to stop){}", message(), below()));
        }
        if interrupt.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
