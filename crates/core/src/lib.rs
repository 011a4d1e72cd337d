//! The formula language, and the traits through which algorithms reach a processor.
//!
//! Everything hot in Evolute is many small programs run over many rows:
//! text is [`parse`]d to an [`Expr`], compiled to a [`Program`] and handed, a batch at a time, to a
//! [`Backend`]. The [`reference`](mod@reference) evaluator defines the right answer, and the
//! [`conformance`] suite holds every backend to it.

mod algebra;
pub mod conformance;
mod data;
mod eval;
mod expr;
mod fit;
mod run;
mod syntax;

pub use algebra::*;
pub use conformance::arrays::check_arrays;
pub use data::*;
pub use eval::*;
pub use expr::*;
pub use fit::*;
pub use run::*;
pub use syntax::*;
