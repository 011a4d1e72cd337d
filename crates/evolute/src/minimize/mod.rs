//! Global optimisation of formulas and functions: the options, their checks and the result.

mod formulas;
mod index;
mod indexed;
mod keeping;
mod lower;
mod minimizer;
mod minimum;
mod optimizer;
mod recovery;
mod report;
mod running;
mod variable;
mod witness;

pub use evolute_optimize::{Algorithm, Outputs, Solution};
pub use minimizer::Minimizer;
pub use minimum::Minimum;
pub use optimizer::Optimizer;
pub use running::MinimizeProgress;
pub use variable::Variable;
