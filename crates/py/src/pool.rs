//! Runs work on a pool of threads with the GIL released, while the caller's thread attends to signals.
//!
//! Rayon's global pool is never used, because a forked child would inherit it without its threads.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use evolute::Cancellation;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::to_python;

const TICK: Duration = Duration::from_millis(50);
const MOST_THREADS: isize = 1024;

/// Tells running work that it should end.
#[derive(Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Returns what a builder's `interrupt` takes.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }

    /// Returns what an observer should return.
    pub fn flow(&self) -> ControlFlow<()> {
        if self.0.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// Threads, and the flag that ends their work.
struct Pool {
    threads: ThreadPool,
    cancellation: Cancellation,
}

/// Runs `work` on `n_jobs` threads. Ctrl-C ends it wherever it is, so it must change nothing that outlives it.
pub fn run<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    work: impl FnOnce(&Interrupt) -> Result<T, evolute::Error> + Send,
) -> PyResult<T> {
    let caught = |interrupt: &Interrupt| Cancellation::catch(|| work(interrupt));
    match watch(py, n_jobs, caught, |_| Ok(()), |cancellation| cancellation.set(true))? {
        (_, Some(raised)) => Err(raised),
        (result, None) => result.expect("only an exception cancels work").map_err(to_python),
    }
}

/// Does what [`watch`] does, for work that has a result to keep when it is interrupted. If it has none, the
/// exception is raised.
pub fn run_keeping<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    work: impl FnOnce(&Interrupt) -> Result<T, evolute::Error> + Send,
    tick: impl FnMut(Python<'_>) -> PyResult<()> + Send,
) -> PyResult<(T, Option<PyErr>)> {
    let (result, raised) = watch(py, n_jobs, work, tick, |_| ())?;
    // A Ctrl-C since the last tick would otherwise be raised before the caller could keep the result.
    let raised = raised.or(py.check_signals().err());
    match result {
        Ok(result) => Ok((result, raised)),
        Err(error) => Err(raised.unwrap_or_else(|| to_python(error))),
    }
}

/// Runs `work` on `n_jobs` threads, and meanwhile calls `tick` on this thread 20 times a second.
/// An exception from `tick` or a signal handler interrupts the work, and is returned with its result.
/// `on_exception` is then called.
fn watch<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    work: impl FnOnce(&Interrupt) -> T + Send,
    mut tick: impl FnMut(Python<'_>) -> PyResult<()> + Send,
    on_exception: fn(&Cancellation),
) -> PyResult<(T, Option<PyErr>)> {
    let pool = take(py, threads(n_jobs)?)?;
    let interrupt = &Interrupt::default();
    let mut raised = None;
    let result = py.detach(|| {
        pool.threads.in_place_scope(|scope| {
            let (sender, receiver) = channel();
            scope.spawn(move |_| drop(sender.send(work(interrupt))));
            loop {
                match receiver.recv_timeout(TICK) {
                    Err(RecvTimeoutError::Timeout) if raised.is_some() => {}
                    Err(RecvTimeoutError::Timeout) => {
                        let checked = Python::try_attach(|py| py.check_signals().and_then(|()| tick(py)));
                        raised = checked.and_then(Result::err);
                        if raised.is_some() {
                            interrupt.0.store(true, Ordering::Relaxed);
                            on_exception(&pool.cancellation);
                        }
                    }
                    received => break received.ok(),
                }
            }
        })
    });
    pool.cancellation.set(false);
    *idle(py) = Some((std::process::id(), pool));
    Ok((result.expect("the scope passes a panic on"), raised))
}

/// Counts the threads as joblib does: -1 is every core and -2 all but one. `None` is every core too.
fn threads(n_jobs: Option<isize>) -> PyResult<usize> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    match n_jobs.unwrap_or(-1) {
        count @ ..=-1 => Ok(CORES.saturating_add_signed(count + 1).max(1)),
        count @ 1..=MOST_THREADS => Ok(count.unsigned_abs()),
        count => Err(PyValueError::new_err(format!(
            "n_jobs must be None, negative, or from 1 to {MOST_THREADS}, not {count}"
        ))),
    }
}

/// Returns a pool for one call alone: in a shared one, a waiting thread could take up another call's whole
/// search.
fn take(py: Python<'_>, threads: usize) -> PyResult<Pool> {
    match idle(py).take() {
        // Its threads did not come through the fork, and dropping it would take their locks.
        Some((process, pool)) if process != std::process::id() => std::mem::forget(pool),
        Some((_, pool)) if pool.threads.current_num_threads() == threads => return Ok(pool),
        _ => {}
    }
    let cancellation = Cancellation::default();
    let heeded = cancellation.clone();
    // The stack is that of `evolute::with_threads`.
    let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20);
    match builder.start_handler(move |_| heeded.heed()).build() {
        Ok(threads) => Ok(Pool { threads, cancellation }),
        Err(error) => Err(PyRuntimeError::new_err(format!("cannot start {threads} threads: {error}"))),
    }
}

/// Returns the last pool used, and its process. It is locked only under the GIL, so never during a fork.
fn idle(_gil: Python<'_>) -> MutexGuard<'static, Option<(u32, Pool)>> {
    static IDLE: Mutex<Option<(u32, Pool)>> = Mutex::new(None);
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}
