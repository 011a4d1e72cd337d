//! Watches a search: a progress bar if standard error is a terminal, Ctrl-C and SIGTERM.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use evolute::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// SIGTERM often comes twice, to the process and to its group, so a second is no more urgent.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let interrupted = Arc::<AtomicBool>::default();
    let handled = flag::register_conditional_shutdown(SIGINT, 130, interrupted.clone())
        .and_then(|_| flag::register(SIGINT, interrupted.clone()))
        .and_then(|_| flag::register(SIGTERM, interrupted.clone()));
    if let Err(error) = handled {
        crate::output::tell("note", &format!("Ctrl-C will lose the search: {error}"));
    }
    // Past a limit on the size of files, a write then fails as on a full disk, and the run is not killed.
    #[cfg(unix)]
    drop(flag::register(signal_hook::consts::SIGXFSZ, Arc::default()));
    interrupted
});
const STEPS: f64 = 1000.0;

/// An observer for a search for formulas.
pub fn observer() -> impl FnMut(Progress) -> ControlFlow<()> {
    let mut watch = watch();
    move |progress| {
        watch(progress.share, &|| {
            format!("R2 {:.6}, {} formulas tried", progress.r2, progress.formulas_tried)
        })
    }
}

/// Shows the share of the budget that is spent and a message, and says whether to go on. The
/// first Ctrl-C or SIGTERM ends the search, and a Ctrl-C after that ends the process.
pub fn watch() -> impl FnMut(f64, &dyn Fn() -> String) -> ControlFlow<()> {
    LazyLock::force(&INTERRUPTED);
    let style = ProgressStyle::with_template("{bar:16} {elapsed:>3} {msg}").expect("the template is valid");
    let bar = ProgressBar::new(STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut next = Duration::ZERO;
    move |share, message| {
        if !bar.is_hidden() && bar.elapsed() >= next {
            next = bar.elapsed() + Duration::from_millis(100);
            bar.set_position((share * STEPS) as u64);
            bar.set_message(format!("{} (Ctrl-C to stop)", message()));
        }
        if INTERRUPTED.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
