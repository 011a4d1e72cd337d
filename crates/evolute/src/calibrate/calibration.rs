//! The result of a calibration, and the words for what is doubtful in it.

use std::time::Duration;

use evolute_calibrate::{Calibrated, ParameterWarning, Recentred};
use evolute_core::{Digits, Stop, print, print_number};

use crate::error::list;

/// A formula's parameters at their least-squares optimum.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Calibration {
    /// The estimates are in the order in which the parameters first appear in the formula.
    pub parameters: Vec<Estimate>,
    /// The formula with every digit of the values in place of the parameters.
    pub formula: String,
    /// The column that was fitted.
    pub target: String,
    /// The sum of the squared residuals, each times its row's weight.
    pub rss: f64,
    /// The share of the target's variance that is explained: NaN if it has none.
    pub r2: f64,
    /// The rows that were used.
    pub rows: usize,
    /// The rows, less the number of independent parameters.
    pub degrees_of_freedom: usize,
    /// The calibration ran on this device.
    pub device: String,
    /// The generations of the search.
    pub generations: u64,
    /// Whether that count and the seed repeat the run. They may not if it ran well past its time.
    pub repeatable: bool,
    /// Why the search ended.
    pub stop: Stop,
    /// How long it took.
    pub elapsed: Duration,
    /// These notes say which rows were left out, and how names were read.
    pub notes: Vec<String>,
    /// Reasons to doubt the values, such as parameters that the data cannot tell apart.
    pub warnings: Vec<String>,
}

/// One fitted parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The formula knows the parameter by this name.
    pub name: String,
    /// This value gives the least sum of squares.
    pub value: f64,
    /// There is none if it is at a bound, or the data do not determine it, or no row is to spare.
    pub standard_error: Option<f64>,
}

/// Returns a warning for each reason to doubt the fit. The formula reads the `variables`, and its parameters
/// have these `names`.
pub(super) fn warnings(found: &Calibrated, variables: &[&String], names: &[String]) -> Vec<String> {
    let listed = |group: &[usize]| list(group.iter().map(|&parameter| names[parameter].as_str()));
    let worded = |warning: &ParameterWarning| match warning {
        ParameterWarning::Redundant(group) if group.len() == 1 => {
            format!(
                "the data do not determine {}: a small change in it has no effect on the fit",
                listed(group)
            )
        }
        ParameterWarning::Redundant(group) => format!(
            "the data cannot tell {} apart: other values fit as well, so fix or remove one of them",
            listed(group)
        ),
        ParameterWarning::Correlated(group) => format!(
            "the data can hardly tell {} apart: they are strongly correlated, and their errors rival their values",
            listed(group)
        ),
        ParameterWarning::AtBound(parameter) => format!("`{}` is at its bound", names[*parameter]),
    };
    let others = [
        (
            found.uncertainty.degrees_of_freedom == 0,
            "there are only as many rows as parameters, so there are no standard errors",
        ),
        (
            found.pole,
            "a divisor in the fitted formula reaches zero within the rows' range, so it may have a pole there",
        ),
        (
            found.outcome.stop == Stop::Time,
            "the time ran out before the restarts agreed, so a longer search may find a better fit",
        ),
        (
            found.outcome.stop == Stop::Stalled,
            "the fit is no optimum: its slopes promise a better one that the search could not reach, as when a parameter runs off to infinity or to the edge of the formula's domain",
        ),
        (
            found.unfinished,
            "the finish was cut short, so the values may rest on a sample and the standard errors do; a limit on generations alone leaves time for it",
        ),
    ];
    let others = others.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.to_owned());
    let rounding = found.recentred.iter().map(|Recentred { formula, rss, .. }| {
        format!(
            "rounding adds to the residuals, because a column lies far from zero; `{}` gives the same curve with a sum of squares of {}",
            print(formula, variables, Digits::All),
            print_number(*rss, Digits::Significant(4))
        )
    });
    found.uncertainty.warnings.iter().map(worded).chain(others).chain(rounding).collect()
}
