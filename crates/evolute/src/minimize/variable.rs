//! The variables of a problem, and their checks.

use std::collections::{BTreeMap, HashSet};

use evolute_optimize::{Axis, LARGEST, Space};

use crate::Error;

const MOST_CHOICES: usize = 1000;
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
    choices: Option<Choices>,
}

#[derive(Clone, Debug, PartialEq)]
enum Choices {
    Labels(Vec<String>),
    /// These are in rising order.
    Levels(Vec<f64>),
}

/// The single variables of a problem, once they are checked.
pub(super) struct Variables {
    pub names: Vec<String>,
    /// This holds the labels of each variable that has some, by its position.
    pub labels: BTreeMap<usize, Vec<String>>,
    pub space: Space,
}

impl Variable {
    /// Makes a variable from `low` to `high`, both included. An infinite bound needs a [start](Self::start).
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        let axis = Axis { low, high, start: None, step: None, integer: false, log: false, unordered: false };
        Self { name: name.into(), length: None, axis, choices: None }
    }

    /// Makes a variable that is one of some `labels`, which have no order. In a point it is the position of its label.
    pub fn choice(name: impl Into<String>, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let labels = labels.into_iter().map(Into::into).collect();
        Self { choices: Some(Choices::Labels(labels)), ..Self::new(name, 0.0, 0.0) }
    }

    /// Makes a variable that is one of some `numbers`, such as the sizes that are sold.
    pub fn levels(name: impl Into<String>, numbers: impl IntoIterator<Item = f64>) -> Self {
        let mut numbers: Vec<f64> = numbers.into_iter().collect();
        numbers.sort_by(f64::total_cmp);
        Self { choices: Some(Choices::Levels(numbers)), ..Self::new(name, 0.0, 0.0) }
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

    /// Returns the axis that counts through the `choices`.
    fn checked_choices(&self, choices: &Choices) -> Result<Axis, String> {
        let (spelled, values): (Vec<String>, Vec<f64>) = match choices {
            Choices::Labels(labels) => (labels.clone(), (0..labels.len()).map(|at| at as f64).collect()),
            Choices::Levels(numbers) => {
                (numbers.iter().map(|number| (number + 0.0).to_string()).collect(), numbers.clone())
            }
        };
        let mut seen = HashSet::new();
        if !(1..=MOST_CHOICES).contains(&values.len()) {
            return Err(format!("has {} choices, and must have from 1 to {MOST_CHOICES}", values.len()));
        } else if let Some(twice) = spelled.iter().find(|choice| !seen.insert(*choice)) {
            return Err(format!("has the choice `{}` twice", twice.escape_debug()));
        } else if spelled.iter().any(|choice| choice.trim().is_empty())
            || !values.iter().all(|value| value.is_finite())
        {
            return Err("has a choice that is empty, or is not a finite number".to_owned());
        }
        let position = |start: f64| match values.iter().position(|&value| value == start) {
            Some(position) => Ok(position as f64),
            None => Err(format!("starts at {start:?}, which is not among its choices")),
        };
        Ok(Axis {
            low: 0.0,
            high: (values.len() - 1) as f64,
            start: self.axis.start.map(position).transpose()?,
            step: None,
            integer: true,
            log: false,
            unordered: matches!(choices, Choices::Labels(_)),
        })
    }

    fn checked(&self) -> Result<Axis, String> {
        if let Some(choices) = &self.choices {
            return self.checked_choices(choices);
        }
        let Axis { low, high, start, step, integer, log, .. } = self.axis;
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

/// Checks the `variables`, and takes their arrays apart.
pub(super) fn checked(variables: &[Variable]) -> Result<Variables, Error> {
    let mut labels = BTreeMap::new();
    let mut levels = BTreeMap::new();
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
        let positions = axes.len()..names.len();
        match &variable.choices {
            Some(Choices::Labels(own)) => labels.extend(positions.map(|at| (at, own.clone()))),
            Some(Choices::Levels(own)) => levels.extend(positions.map(|at| (at, own.clone()))),
            None => {}
        }
        axes.resize(names.len(), axis);
    }
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::Option(format!("the variable `{}` is given twice", name.escape_debug()))),
        None if names.is_empty() => Err(Error::Option("there are no variables to optimise".to_owned())),
        None => Ok(Variables { names, labels, space: Space::new(axes).with_levels(levels) }),
    }
}
