//! Evolute finds a short formula that explains a table.
//!
//! A [`Search`] over a [`Table`] gives a [`Model`]: a front of formulas, each more accurate than
//! every shorter one, and one of them that it recommends.
//!
//! ```
//! let side: Vec<f64> = (1..=20).map(f64::from).collect();
//! let area = side.iter().map(|side| 6.0 * side * side).collect();
//! let table = evolute::Table::from_columns([("side", side), ("area", area)])?;
//! let fit = evolute::Search::new().generations(50).run(&table)?;
//! assert_eq!(fit.model.recommended().text(), "6*side**2");
//! # Ok::<(), evolute::Error>(())
//! ```
//!
//! [`eval`] and [`score`] run formulas of your own on the same engine. Work is spread over the
//! current [rayon] thread pool, and no result depends on its size.

mod calibrate;
mod chart;
mod device;
mod error;
mod export;
mod file;
mod formula;
mod history;
mod kernel;
mod minimize;
mod model;
mod model_file;
mod names;
mod report;
mod scoring;
mod search;
mod selection;
mod table;
mod tour;

pub use calibrate::*;
pub use device::{Device, DeviceStatus, devices};
pub use error::Error;
pub use evolute_core::{Mode, Precision, Stop};
pub use export::*;
pub use file::write as write_file;
pub use formula::Formula;
pub use kernel::*;
pub use minimize::*;
pub use model::{Input, Kind, Model, Training};
pub use scoring::{Scores, Values, eval, score};
pub use tour::*;

pub use search::{Fit, Progress, Search, Task};
pub use table::Table;

/// Runs `work`, and every part of Evolute that it calls, on `threads` threads.
pub fn with_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> Result<R, Error> {
    const MOST_THREADS: usize = 1024;
    if !(1..=MOST_THREADS).contains(&threads) {
        return Err(Error::Option(format!(
            "the number of threads must be from 1 to {MOST_THREADS}, not {threads}"
        )));
    }
    // Walks over the deepest formula that the parser admits need more than a default stack unoptimised.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20).build();
    Ok(pool.map_err(|error| Error::Device(format!("cannot start {threads} threads: {error}")))?.install(work))
}
