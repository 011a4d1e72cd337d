//! The formula language, and the traits through which algorithms reach a processor.
//!
//! Everything hot in Evolute is many small programs run over many rows. A formula passes through these stages,
//! each of which is a folder. All their items are exported here.
//!
//! 1. `syntax` [`parse()`]s text, and [`print()`]s formulas.
//! 2. `expr` holds a formula as an [`Expr`], a tree of [`Op`]s. Each operator is one row of a table.
//! 3. `algebra` works on formulas without data: [`Algebra`] simplifies them, [`Expr::derivative`] differentiates
//!    them, and [`Interval`] bounds them.
//! 4. `data` holds the rows, in place as [`Observations`], borrowed as [`Data`], or copied as [`OwnedData`].
//! 5. `eval` compiles a formula to a [`Program`], which a [`Backend`] runs a batch at a time. The
//!    [`reference`](mod@reference) evaluator defines the right answer.
//! 6. `fit` finds a formula's constants by [`levenberg_marquardt()`], through a processor's [`Fitter`].
//! 7. `run` has what every search shares: random streams ([`Rng`]), the loop ([`run()`]) and its end ([`Halt`]).
//!
//! A processor may also evolve [`islands`] of programs by itself.
//!
//! The [`conformance`] suite holds every backend to the reference. This crate has no backend of its own.

mod algebra;
pub mod conformance;
mod data;
mod eval;
mod expr;
mod fit;
pub mod islands;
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
