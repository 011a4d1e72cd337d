//! Genetic programming: from the rows of a table to a Pareto front of formulas, and one to recommend.
//!
//! Every child has its constants fitted before it is judged, and the parents are kept in a MAP-Elites
//! archive. Nothing here knows any particular formula.
//!
//! # The pipeline
//!
//! 1. **Configure** (`config`, `genome`, `dimensions`). [`Settings`] say what may be bred: a [`Genome`],
//!    its [`Operators`] and the user's [`Rules`]. A [`Job`] joins them to a host and an [`Overtime`].
//! 2. **State the objective** (`objective`, `data`). An [`Objective`] says what is predicted. It holds rows
//!    out by their [`Sampling`], loads the rest on a device, and turns a loss into a deviance. They are
//!    [`Regression`], which may search under two noise models at once, [`Classification`], the [`Dynamics`] of a
//!    [`Series`] (`series`), and an [`Invariance`].
//! 3. **Prepare** (`problem`). [`SearchRun::new`] makes a problem for each device and each part of the
//!    formula, with its grammar and its initial population.
//! 4. **Evolve** (`evolve`). The caller repeats [`SearchRun::step`], which is one generation on each [`Island`]:
//!    - each source proposes children (`sources`), by random edits (`variation`) or by sparse regression (`sparse`);
//!    - the candidate filter normalises them, and drops those that break a limit or were seen before;
//!    - the device fits them on a few rows, and then fits the promising ones on more;
//!    - those that beat the elite of their niche enter the archive (`archive`).
//! 5. **Read**. Between steps, [`SearchRun::front`] is the best so far, [`SearchRun::yields`] says what each
//!    source has added, and [`SearchRun::state`] is plain data for a checkpoint or a worker.
//! 6. **Finish** (`finish`). [`SearchRun::finish`] finds the [`NoiseModel`] and any [`Dependence`] of the
//!    rows, refits the finalists in float64, snaps their constants, and recommends the one with the shortest
//!    description. It gives a [`SearchResult`], and the run can go on.
//!
//! ```
//! use evolute_core::{Backend, Feature, Loss, Observations, Stop};
//! use evolute_gp::{Job, Overtime, Regression, Sampling, SearchRun, Settings};
//!
//! let side: Vec<f64> = (1..=20).map(f64::from).collect();
//! let area: Vec<f64> = side.iter().map(|side| 6.0 * side * side).collect();
//! let columns = [Feature::new(&side, None)];
//! let data = Observations { columns: &columns, target: &area, weights: None, loss: &Loss::Squared };
//!
//! let (settings, cpu) = (Settings::default(), evolute_cpu::Cpu::best());
//! let job = Job::new(&settings, &[], &cpu, 1, Overtime::default());
//! let objective = Regression::new(data, Sampling::Unknown, &job)?;
//! let mut run = SearchRun::new(&objective, &[&cpu as &dyn Backend], Default::default())?;
//! run.resize(1);
//! while !run.is_solved() {
//!     run.step()?;
//! }
//! let result = run.finish(Stop::Exact)?;
//! assert_eq!(result.front[result.recommended].cost, 5);
//! # Ok::<(), evolute_core::BackendError>(())
//! ```
//!
//! Each module uses only those before it in this order: `genome`, `dimensions`, `config`, `job`, `data`,
//! `series`, `variation`, `archive`, `finish`, `sparse`, `objective`, `problem`, `sources`, `evolve`.

mod archive;
mod config;
mod data;
mod dimensions;
mod evolve;
mod finish;
mod genome;
mod job;
mod objective;
mod problem;
mod series;
mod sources;
mod sparse;
#[cfg(test)]
mod testing;
mod variation;

pub use config::{
    Costs, Disabled, Nesting, NoiseChoice, NoiseKind, Operators, Rules, Settings, Trend, UnknownName,
};
pub use data::{Sampling, median, repeat_by_chance};
pub use dimensions::{Dimension, Dimensions};
pub use evolve::{Archipelago, Island, Leader, SearchRun, Status};
pub use finish::systems::{FittedSegment, FittedSystem, SystemDimensions};
pub use finish::{Dependence, Inference, Noise, NoiseModel, SearchResult, Solution};
pub use genome::{Genome, Slot, Template};
pub use job::{Host, Job, Overtime, scale_of, widest_scale};
pub use objective::{Classification, Dynamics, Invariance, Objective, Regression};
pub use series::{LevelSets, Series, SeriesRun};
pub use sources::{Yield, parse_disabled};
