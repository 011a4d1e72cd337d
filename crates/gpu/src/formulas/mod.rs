//! Scores and fits batches of formulas. Both read a [`table`], which is loaded once.
//!
//! The [`scorer`] gives losses and linear scalings in these stages:
//!
//! 1. [`encode`] turns programs into instructions for the interpreter, or [`compiled`] has [`codegen`] write
//!    them as C.
//! 2. [`launch`] runs each program over each chunk of rows, with a group of threads to each pair.
//! 3. The host adds the sums of the chunks, in order and in float64.
//!
//! The [`fitter`] records each formula as a [`tape`] for reverse-mode differentiation, and runs
//! Levenberg-Marquardt with variable projection (Golub and Pereyra, 1973) on the device. [`source`] assembles
//! both kernels.
//!
//! A formula's result depends on the formula and the data alone, and never on the rest of its batch.

pub(crate) mod codegen;
pub(crate) mod compiled;
pub(crate) mod encode;
pub(crate) mod fitter;
pub(crate) mod launch;
pub(crate) mod operators;
pub(crate) mod scorer;
pub(crate) mod source;
pub(crate) mod table;
pub(crate) mod tape;
