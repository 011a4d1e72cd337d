//! The one suite that every backend must pass, against the float64 reference.
//!
//! 1. `operators` checks each operator alone against its stated bound.
//! 2. `programs` checks the values of random formulas, which `trees` makes.
//! 3. `sums` checks losses and linear scaling.
//! 4. `fits` checks fitted constants.
//!
//! [`check_arrays`](crate::check_arrays) is the part for a backend that works on whole arrays,
//! [`check_enumeration`] for one that screens enumerations, and [`check_evolution`] for one that evolves islands.
//!
//! The suite is library code, not a test, because it also checks a device at its first use and runs on
//! machines that have a GPU but no Rust.

pub(crate) mod arrays;
mod enumerations;
mod evolutions;
mod fits;
mod operators;
mod programs;
mod sums;
mod trees;

pub use enumerations::check_enumeration;
pub use evolutions::check_evolution;
pub use operators::{inexact_operators, measure_error};
pub use trees::{random_columns, random_expr};

use crate::{Backend, Expr, GivenLoss, Loss, Op, Precision, Program};

/// An effort says how much of the suite to run. Each level covers every kind of check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum Effort {
    /// This takes a few milliseconds of a GPU's time, for a device's first use.
    SelfTest,
    /// This runs every row count but few programs, for a simulator.
    Light,
    /// This runs every check at full size.
    Full,
}

/// Runs the suite. The error describes the first wrong result.
pub fn check(backend: &dyn Backend, precision: Precision, effort: Effort) -> Result<(), String> {
    check_scoring(backend, precision, effort).and_then(|()| check_fitting(backend, precision, effort))
}

/// Runs the part of the suite on fitting constants.
pub fn check_fitting(backend: &dyn Backend, precision: Precision, effort: Effort) -> Result<(), String> {
    let outcome = fits::check(&Suite { backend, precision, effort });
    outcome.map_err(|fault| format!("{} in {precision:?}: {fault}", backend.name()))
}

/// Runs the part of the suite on values, losses and linear scaling.
pub fn check_scoring(backend: &dyn Backend, precision: Precision, effort: Effort) -> Result<(), String> {
    let suite = Suite { backend, precision, effort };
    let outcome =
        operators::check(&suite).and_then(|()| programs::check(&suite)).and_then(|()| sums::check(&suite));
    outcome.map_err(|fault| format!("{} in {precision:?}: {fault}", backend.name()))
}

struct Suite<'a> {
    backend: &'a dyn Backend,
    precision: Precision,
    effort: Effort,
}

impl Suite<'_> {
    /// Returns row counts on both sides of a tile and a block, each with a number of random programs.
    fn shapes(&self) -> &'static [(usize, usize)] {
        match self.effort {
            Effort::SelfTest => &[(65, 16)],
            Effort::Light => &[(1, 12), (63, 12), (65, 12), (4097, 2)],
            Effort::Full => &[(1, 300), (63, 300), (65, 300), (4097, 60), (70_001, 3)],
        }
    }

    /// Returns the backend's values, a vector for each formula.
    fn evaluate(&self, exprs: &[Expr], columns: &[Vec<f64>], rows: usize) -> Result<Vec<Vec<f64>>, String> {
        let values = self.backend.evaluate(&compile(exprs), &slices(columns), rows, self.precision);
        let values = values.map_err(|error| error.to_string())?;
        if values.len() != exprs.len() * rows {
            return Err(format!("{} values for {} programs on {rows} rows", values.len(), exprs.len()));
        }
        Ok(values.chunks(rows).map(<[f64]>::to_vec).collect())
    }

    fn bound(&self, op: Op) -> f64 {
        self.backend.error_bound(op, self.precision)
    }
}

/// Most random formulas repeat nothing, and then this is [`Program::compile`].
fn compile(exprs: &[Expr]) -> Vec<Program> {
    exprs.iter().map(Program::sharing).collect()
}

/// Returns Huber's loss, weighted by the last column, and undefined far below the target.
fn given_loss() -> Loss {
    let text = "where(abs(f - y) < 0.5, (f - y)**2, abs(f - y) - 0.25)/(1 + d*d) + 0*sqrt(f - y + 2)";
    let value = crate::parse(text, |name| ["f", "y", "d"].iter().position(|known| *known == name));
    Loss::Given(GivenLoss::new(&value.expect("the suite's own text"), 1, 1.0).into())
}

fn slices(columns: &[Vec<f64>]) -> Vec<&[f64]> {
    columns.iter().map(Vec::as_slice).collect()
}

fn row_of(columns: &[Vec<f64>], row: usize) -> Vec<f64> {
    columns.iter().map(|column| column[row]).collect()
}

fn describe(expr: &Expr) -> String {
    crate::print(expr, &["a", "b", "c", "d"], crate::Digits::All).chars().take(300).collect()
}
