//! The variables of a problem, and their checks.

use std::collections::HashSet;

use evolute_optimize::{Axis, LARGEST};

use crate::Error;

const MOST_VARIABLES: usize = 100_000;
/// Past this, float64 skips whole numbers.
const LARGEST_INTEGER: f64 = 9_007_199_254_740_992.0;

/// A variable to optimise, or an array of variables that are alike.
///
/// A formula reads an array `x` as `x[0]`, `x[1]` and so on. Variables with those very names
/// make an array too, whose elements can differ.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Variable {
    name: String,
    length: Option<usize>,
    axis: Axis,
}

impl Variable {
    /// Makes a variable from `low` to `high`, both included. An infinite bound needs a [start](Self::start).
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        let axis = Axis { low, high, start: None, step: None, integer: false, log: false };
        Self { name: name.into(), length: None, axis }
    }

    /// Makes it an array of `length` variables.
    pub fn array(mut self, length: usize) -> Self {
        self.length = Some(length);
        self
    }

    /// Sets where the search begins: the middle by default.
    pub fn start(mut self, start: f64) -> Self {
        self.axis.start = Some(start);
        self
    }

    /// Says about how far the optimum is from the start. Without bounds, the default is the start's own size.
    pub fn step(mut self, step: f64) -> Self {
        self.axis.step = Some(step);
        self
    }

    /// Sets whether it takes only whole values.
    pub fn integer(mut self, integer: bool) -> Self {
        self.axis.integer = integer;
        self
    }

    /// Sets whether to search it by its logarithm, so that each power of ten gets equal attention.
    pub fn log(mut self, log: bool) -> Self {
        self.axis.log = log;
        self
    }

    fn checked(&self) -> Result<Axis, String> {
        let Axis { low, high, start, step, integer, log } = self.axis;
        let huge = |value: f64| value.is_finite() && value.abs() >= LARGEST;
        if low.is_nan() || high.is_nan() {
            return Err(format!("has a bound that is NaN ({low:?} to {high:?})"));
        } else if low > high {
            return Err(format!("has reversed bounds: the lower, {low:?}, is above the upper, {high:?}"));
        } else if huge(low) || huge(high) || low == f64::INFINITY || high == f64::NEG_INFINITY {
            return Err(format!(
                "has the bounds {low:?} to {high:?}: a bound must be below 1e150 in size, or left open"
            ));
        } else if log && low <= 0.0 && !(low == f64::NEG_INFINITY && start.is_some()) {
            return Err(format!("is on a log scale, so its lower bound must be above 0, not {low:?}"));
        } else if start.is_none() && (low.is_infinite() || high.is_infinite()) {
            return Err(format!("has an infinite bound ({low:?} to {high:?}), so it needs a start"));
        }
        let mut from = low.max(if log && low < 0.0 { LARGEST.recip() } else { -LARGEST });
        let mut to = high.min(LARGEST);
        if let Some(start) = start.filter(|start| !(from..=to).contains(start)) {
            return Err(format!("starts at {start:?}, outside its range of {from:?} to {to:?}"));
        } else if let Some(step) = step.filter(|step| !(*step > 0.0 && *step < LARGEST)) {
            return Err(format!("has the step {step:?}: it must be above 0 and below 1e150"));
        }
        if integer {
            from = from.ceil();
            to = to.floor();
            if from > to {
                return Err(format!("is an integer, but no whole number lies from {low:?} to {high:?}"));
            } else if [low, high].iter().any(|bound| bound.is_finite() && bound.abs() > LARGEST_INTEGER) {
                return Err("is an integer, so its bounds must be at most 2**53 in size".to_owned());
            }
        }
        Ok(Axis { low: from, high: to, start: start.map(|start| start.clamp(from, to)), ..self.axis })
    }
}

/// Returns the name and the axis of each single variable.
pub(super) fn axes(variables: &[Variable]) -> Result<(Vec<String>, Vec<Axis>), Error> {
    let mut names = Vec::new();
    let mut axes = Vec::new();
    for variable in variables {
        let Variable { name, length, .. } = variable;
        let fault = |fault: String| Error::Option(format!("the variable `{}` {fault}", name.escape_debug()));
        let axis = variable.checked().map_err(fault)?;
        match *length {
            Some(0) => return Err(fault("is an array with no elements".to_owned())),
            _ if length.unwrap_or(1) > MOST_VARIABLES - names.len() => {
                return Err(fault(format!("goes past the limit of {MOST_VARIABLES} variables")));
            }
            Some(length) => names.extend((0..length).map(|index| format!("{name}[{index}]"))),
            None => names.push(name.clone()),
        }
        axes.resize(names.len(), axis);
    }
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::Option(format!("the variable `{}` is given twice", name.escape_debug()))),
        None if names.is_empty() => Err(Error::Option("there are no variables to optimise".to_owned())),
        None => Ok((names, axes)),
    }
}
