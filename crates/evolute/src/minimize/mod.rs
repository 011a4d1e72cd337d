//! Global optimisation of formulas and functions: the options, their checks and the result.

mod checkpoint;
mod formulas;
mod index;
mod indexed;
mod lower;
mod minimizer;
mod minimum;
mod optimizer;
mod recovery;
mod run;
mod variable;
mod witness;

pub use evolute_optimize::{Algorithm, Outputs, Solution};
pub use minimizer::Minimizer;
pub use minimum::Minimum;
pub use optimizer::Optimizer;
pub use run::MinimizeProgress;
pub use variable::Variable;
