//! Running formulas over rows.
//!
//! 1. The [`reference`](mod@reference) evaluator defines what a formula means, in float64.
//! 2. A formula compiles to a [`Program`] for an accumulator machine.
//! 3. A [`Backend`] runs batches of programs. Its [`Scorer`] keeps the data loaded, and gives each program's loss
//!    or its linear [`Scaling`] (Keijzer, 2003).
//! 4. A backend may also run a fused [`Pass`] over whole [`Arrays`], or keep an optimiser's [`Population`].
//! 5. An [`Enumerator`] screens the millions of formulas that join two of some [`Operands`].
//!
//! On one backend a result depends on the program and the data alone: never on the number of threads, the rest
//! of the batch, or how the work was split.

mod arrays;
mod backend;
mod enumeration;
mod population;
mod program;
pub mod reference;
mod scaling;
mod view;

pub use arrays::{ArrayError, Arrays, Launched, Pass, REDUCED_ROWS, Reduction, Resident};
pub use backend::{Backend, BackendError, BatchFitter, Mode, Precision, Scorer};
pub use enumeration::{Enumeration, Enumerator, Operands, Outer, Regressand, Screened};
pub use population::{DifferentialTrial, Generation, Population, Stage, StageInput, Stages, Update};
pub use program::{Instr, MAX_POWER, MAX_SLOTS, Operand, Program, small_power};
pub use scaling::{Moments, Scaling, TargetSummary};
pub use view::{Floats, FloatsMut, View};
