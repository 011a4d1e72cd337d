//! Formulas as data: what every other stage reads and writes.
//!
//! 1. An [`Op`] is one row of the operator table, with its value, its slopes and its [`Properties`], or else an
//!    operator that the user has [`Defined`].
//! 2. An [`Expr`] is one tree of [`Node`]s in postfix order, so that every subtree is a slice.
//! 3. [`Lowered`] writes defined operators out, and remembers where each constant came from.
//! 4. [`Steps`] finds common subexpressions, so that a value that is used twice is computed once.
//!
//! An `Expr` is always exactly one tree, even when it is read from a file.

mod defined;
mod lowered;
mod op;
mod properties;
mod slope;
pub(crate) mod special;
mod steps;
mod tree;

pub use defined::{Defined, MAX_INLINED};
pub use lowered::{Lowered, Traced};
pub use op::Op;
pub use properties::{DimensionRule, Domain, Family, Monotonicity, Properties, Symmetry, ValueRange};
pub use steps::Steps;
pub use tree::{Expr, Node};
