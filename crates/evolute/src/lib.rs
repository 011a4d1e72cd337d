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
//! | To | Use |
//! |---|---|
//! | Read a file, and see how it was understood | [`Reader`], [`Table::inspect`] |
//! | Take a formula elsewhere | [`Formula::export`], [`Model::save`], [`Model::report`] |
//! | Run formulas of your own | [`Kernel`] on arrays, and [`eval`] or [`Scoring`] on a table |
//! | Fit a network or neighbours, or weigh them against a formula | [`Learner`], [`Compare`] |
//! | Learn from spectra, sounds or images | [`Learner`] with [`Cnn`], and [`Signals`] |
//! | Find nearest points, or evolve a network's weights | [`NeighbourIndex`], [`Policy`] |
//! | Find an optimum | [`Minimizer`], or [`Optimizer`] to ask and tell |
//! | Fit the parameters of a given model, with their errors | [`Calibrate`] |
//! | Find differential equations in time series, or what is conserved | [`Dynamics`], [`Invariant`] |
//! | Find a short round trip | [`TourSearch`] |
//!
//! Work is spread over the current [rayon] thread pool, and no result depends on its size.

// The modules form layers, and `tests/test_layers.py` refuses a cycle among them. From the bottom:
//
// - `options` and `model` are plain data. They lie below `error`, which can carry the best result so far.
// - `device`, `files`, `threads`, `chart`, `data`, `signals` and `run` serve every job.
// - `parameters`, `priors`, `kernel`, `predict` and `model_file` read and run formulas.
// - `search`, `learn`, `calibrate`, `minimize`, `tour` and `compare` are the jobs.
// - `export`, `report` and `json` present their results.

mod calibrate;
mod chart;
mod compare;
mod data;
mod device;
mod error;
mod export;
mod files;
#[doc(hidden)]
pub mod json;
mod kernel;
mod learn;
mod minimize;
mod model;
mod model_file;
#[doc(hidden)]
pub mod options;
mod parameters;
mod predict;
mod priors;
mod report;
mod run;
mod search;
mod signals;
mod threads;
mod tour;

pub use calibrate::{Calibrate, CalibrateProgress, ModelFunction};
pub use compare::{Compare, CompareProgress, Comparison, Contender};
pub use data::inspection::{ColumnSummary, Inspection};
pub use data::reader::Reader;
pub use data::table::Table;
pub use device::{Check, DeviceStatus, devices, test_devices};
pub use error::Error;
pub use evolute_calibrate::LackOfFit;
#[doc(hidden)]
pub use evolute_core::Cancellation;
pub use evolute_core::{Mode, Precision, Stop};
pub use evolute_gp::{Dependence, Yield};
pub use evolute_neighbours::Metric;
pub use evolute_table::Form;
pub use export::Format;
#[doc(hidden)]
pub use export::sympy_forms;
#[doc(hidden)]
pub use files::{check as check_destination, csv_cell, write as write_file};
pub use kernel::{Argument, DeviceArray, Float, Kernel, KernelCall, KernelOutput};
pub use learn::{LearnProgress, Learner, NeighbourIndex, Neighbours, Policy};
pub use minimize::{Algorithm, MinimizeProgress, Minimizer, Minimum, Optimizer, Outputs, Solution, Variable};
pub use model::{
    Activation, BlackBox, Calibration, ChiSquared, ClassScore, Cnn, Constant, Estimate, Fit, Formula, Input,
    Knn, Learned, Learning, Method, Mlp, Model, NoiseModel, Output, Spread, Training, Trend,
};
pub use model::{InvariantFit, Level, OdeSystem, SystemModel};
pub use model_file::SavedModel;
#[doc(inline)]
pub use options::{Device, Devices, Kind, Noise, Task};
pub use predict::scoring::{Scores, Scoring, eval};
pub use predict::simulation::{SimulatedState, Simulation};
pub use predict::solve::Solved;
pub use predict::values::Values;
#[doc(hidden)]
pub use report::Figure;
pub use run::checkpoint::Checkpoint;
pub use search::{Cluster, Dynamics, Invariant, Leader, LiveFront, Progress, Search, Worker};
pub use signals::Signals;
pub use threads::with_threads;
pub use tour::{Cities, Tour, TourProgress, TourSearch};
