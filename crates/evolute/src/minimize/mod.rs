//! Global optimisation of formulas and functions. The algorithms are in the crate `evolute_optimize`.
//!
//! 1. The [`minimizer`] collects the [`problem`] and checks it, with each [`variable`].
//! 2. [`formulas`] compiles the objectives and constraints: [`indexed`] parses their arrays and loops, and [`lower`]
//!    turns those into stages.
//! 3. The [`optimizer`] asks for points and is told their values, by its caller, by [`run`], or by [`workers`] that
//!    each run a [`program`].
//! 4. [`minimum`] is the result.
//!
//! A run can go on from its [`history`], or from its [`checkpoint`], once its functions agree at a [`reference_point`], and after its GPU
//! fails, by [`recovery`].

mod checkpoint;
mod formulas;
mod history;
mod index;
mod indexed;
mod lower;
mod minimizer;
mod minimum;
mod optimizer;
mod problem;
mod program;
mod recovery;
mod reference_point;
mod run;
mod variable;
mod workers;

pub use evolute_optimize::{Algorithm, Outputs, Solution};
pub use minimizer::Minimizer;
pub use minimum::Minimum;
pub use optimizer::Optimizer;
pub use run::MinimizeProgress;
pub use variable::Variable;
