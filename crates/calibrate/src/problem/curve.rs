//! A curve's values and slopes on a run of rows that share their parameters.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use evolute_core::{Expr, Interval};

use super::differences;
use super::tape::Tape;
use crate::ode::{Follower, Trajectory};

/// A function takes a slice for each input, the number of rows and the parameters, and returns a value for each
/// row. Where it has none, it returns NaN.
pub type Function = dyn Fn(&[&[f64]], usize, &[f64]) -> Vec<f64> + Send + Sync;

/// A curve predicts one output from the inputs and the parameters.
#[derive(Clone)]
pub enum Curve {
    /// The variables of this formula are the inputs and then the parameters. Its operators are built in.
    Formula(Expr),
    /// This function is always given all the rows of a group at once, in their order.
    Function(Arc<Function>),
    /// This follows from differential equations. It too is given all the rows of a group at once.
    Trajectory(Trajectory),
}

impl fmt::Debug for Curve {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Formula(expr) => expr.fmt(out),
            Self::Function(_) => out.write_str("Function"),
            Self::Trajectory(trajectory) => trajectory.fmt(out),
        }
    }
}

/// This is an input or a parameter by which a slope is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The inputs are numbered first, and then the parameters.
    pub number: usize,
    /// A function is never called with a parameter beyond these.
    pub bounds: Interval,
    /// This says whether the curve is known to be a straight line in it.
    pub is_linear: bool,
}

impl Variable {
    /// Makes the variable of this number, of which nothing is known.
    pub fn new(number: usize) -> Self {
        Self { number, bounds: Interval::EVERYTHING, is_linear: false }
    }
}

/// An evaluator runs one curve again and again, and holds the latest results.
pub struct Evaluator<'a> {
    method: Method<'a>,
    /// This has the curve's value on each row.
    pub values: Vec<f64>,
    slopes: Vec<f64>,
}

enum Method<'a> {
    Tape(Tape<'a>),
    Differences(&'a Function),
    Sensitivities(Follower<'a>),
}

impl<'a> Evaluator<'a> {
    /// Prepares to run a `curve` that has so many `inputs`.
    pub fn new(curve: &'a Curve, inputs: usize) -> Self {
        let method = match curve {
            Curve::Formula(expr) => Method::Tape(Tape::new(expr, inputs)),
            Curve::Function(function) => Method::Differences(&**function),
            Curve::Trajectory(trajectory) => Method::Sensitivities(Follower::new(trajectory)),
        };
        Self { method, values: Vec::new(), slopes: Vec::new() }
    }

    /// Computes the values on these `rows`, and the slopes by the `wanted` variables. A slope that is not finite
    /// counts as 0, so that a row such as `x = 0` in `(x/c)**0.5` leaves the others to fit `c`.
    pub fn run(&mut self, inputs: &[Vec<f64>], rows: Range<usize>, parameters: &[f64], wanted: &[Variable]) {
        let Self { method, values, slopes } = self;
        values.resize(rows.len(), 0.0);
        slopes.clear();
        slopes.resize(rows.len() * wanted.len(), 0.0);
        match method {
            Method::Tape(tape) => tape.run(inputs, rows, parameters, wanted, values, slopes),
            Method::Sensitivities(follower) => follower.run(inputs, rows, parameters, wanted, values, slopes),
            Method::Differences(function) => {
                let inputs = inputs.iter().map(|input| &input[rows.clone()]).collect();
                let call = differences::Call { function: *function, inputs, rows: rows.len(), parameters };
                call.differentiate(wanted, values, slopes);
            }
        }
    }

    /// Returns the slope on each row by the wanted variable of this `index`.
    pub fn slopes(&self, index: usize) -> &[f64] {
        &self.slopes[index * self.values.len()..][..self.values.len()]
    }
}
