//! The formula language, and the traits through which algorithms reach a processor.
//!
//! Everything hot in Evolute is many small programs run over many rows:
//! text is [`parse`]d to an [`Expr`], compiled to a [`Program`] and handed, a batch at a time, to a
//! [`Backend`]. The [`reference`](mod@reference) evaluator defines the right answer, and the
//! [`conformance`] suite holds every backend to it.

mod algebra;
mod arrays;
mod backend;
mod cancellation;
pub mod conformance;
mod defined;
mod derivative;
mod expr;
mod fitter;
mod halt;
mod interval;
mod levenberg_marquardt;
mod loss;
mod lowered;
mod normal_equations;
mod observations;
mod op;
mod parameters;
mod parse;
mod population;
mod print;
mod program;
mod random;
pub mod reference;
mod run;
mod scaling;
mod steps;

pub use algebra::{Algebra, ClosedForm};
pub use arrays::{
    ArrayError, Arrays, Floats, FloatsMut, Launched, Pass, REDUCED_ROWS, Reduction, Resident, View,
    check_arrays,
};
pub use backend::{Backend, BackendError, BatchFitter, Data, Mode, Precision, Scorer};
pub use cancellation::{Cancellation, unwind_if_cancelled};
pub use defined::{Defined, MAX_INLINED};
pub use expr::{Expr, Node};
pub use fitter::{Differentiator, Fit, Fitter, Influence, Join, Probe, Promise};
pub use halt::Halt;
pub use interval::Interval;
pub use levenberg_marquardt::{LeastSquares, levenberg_marquardt, newton};
pub use loss::{Expansion, GivenLoss, Loss};
pub use lowered::{Lowered, Traced};
pub use normal_equations::{Cholesky, NormalEquations, dot};
pub use observations::{Extremes, Feature, Observations, row_major};
pub use op::Op;
pub use parameters::Parameters;
pub use parse::{
    Blank, Definition, Heading, MAX_DEPTH, MAX_LENGTH, MAX_NESTING, MAX_SIZE, Outline, ParseError, Problem,
    Script, parse, parse_with,
};
pub use population::{Column, Generation, Motion, Population, Recipe, Stage, Stages};
pub use print::{Digits, print, print_number};
pub use program::{Instr, MAX_POWER, MAX_SLOTS, Operand, Program, small_power};
pub use random::{Rng, mix};
pub use run::{Budget, Outcome, Progress, Search, Stop, resume, run};
pub use scaling::{Moments, Scaling, Target};
pub use steps::Steps;
