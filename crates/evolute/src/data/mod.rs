//! Tables, and the choice of the rows and columns that a fit uses.
//!
//! The crate `evolute_table` turns bytes into columns. From there the stages are:
//!
//! 1. [`reader`] passes the user's options on, and gives a [`table`], whose columns get [`names`] that formulas
//!    can use.
//! 2. [`special`] finds the target, the weights, the error bars ([`sigma`]), and the groups or the order
//!    ([`sampling`]). It tells [`error_columns`] by their [`error_names`] and their [`association`] with others.
//! 3. [`roles`] decides what each other column is to a fit. It leaves out [`identifiers`], and makes an indicator
//!    of each label of [`categories`].
//! 4. [`selection`] keeps the complete rows, and stops at a [`sentinel`] such as -999.
//!
//! A job that follows states through time sorts the rows into [`runs`] instead.
//!
//! [`inspection`] reports those decisions without fitting anything. A column is checked only when a job needs
//! it, so a bad cell in one that is not used does no harm. Inputs are read in place, as [`cells`], and whatever
//! is left out is said in a note.

mod association;
pub(crate) mod categories;
pub(crate) mod cells;
pub(crate) mod error_columns;
mod error_names;
pub(crate) mod identifiers;
pub(crate) mod input;
pub(crate) mod inspection;
pub(crate) mod names;
pub(crate) mod reader;
pub(crate) mod roles;
pub(crate) mod runs;
pub(crate) mod sampling;
pub(crate) mod selection;
pub(crate) mod sentinel;
pub(crate) mod sigma;
pub(crate) mod special;
pub(crate) mod table;
pub(crate) mod target;
