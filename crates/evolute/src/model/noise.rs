//! How the training rows scatter about a regression, and the sentence that says so.

use evolute_core::{Digits, print_number};
use serde::{Deserialize, Serialize};

/// The noise that a search found, or was told.
///
/// At the prediction `p` a row's standard deviation is `scale*(abs(p) + floor)**power/sqrt(weight)`. The power is
/// 1 for proportional noise, 0.5 for counts, and else 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NoiseModel {
    /// The kind is `even`, `proportional` or `counts`, or `sigma` if the rows had error bars.
    pub kind: String,
    /// The standard deviation of even noise, or the share of the value under proportional noise.
    pub scale: f64,
    /// Below a prediction of about this size, the scatter stops shrinking.
    pub floor: f64,
    /// This many rows lay far off, and counted less in the fit.
    pub outliers: usize,
    /// Whether the recommended formula leaves nothing but rounding.
    pub is_exact: bool,
    /// How the recommended formula agrees with the error bars, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chi_squared: Option<ChiSquared>,
}

/// How a formula agrees with error bars that are taken as absolute.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChiSquared {
    /// The sum of the squared residuals, each in units of its row's sigma.
    pub value: f64,
    /// The rows, less the constants that were fitted.
    pub degrees_of_freedom: usize,
}

impl ChiSquared {
    /// Returns the value for each degree of freedom, if there is any. Right error bars and a right formula give
    /// about 1.
    pub fn reduced(&self) -> Option<f64> {
        (self.degrees_of_freedom > 0).then(|| self.value / self.degrees_of_freedom as f64)
    }

    /// Returns the probability with which right error bars and a right formula would give a greater value, if there
    /// is a degree of freedom.
    pub fn p_value(&self) -> Option<f64> {
        Some(evolute_calibrate::chi_squared_tail(self.value, self.degrees_of_freedom)).filter(|p| !p.is_nan())
    }

    /// Returns a warning if chance does not explain the value, and it is off by enough to matter.
    pub(crate) fn warning(&self) -> Option<String> {
        /// Chance gives this many standard deviations to one fit in 700, on each side.
        const IMPROBABLE: f64 = 3.0;
        /// At this factor the standard errors are wrong by 40%.
        const MATTERS: f64 = 2.0;
        let reduced = self.reduced()?;
        // The cube root of a reduced chi-squared is nearly normal (Wilson and Hilferty, 1931).
        let variance = 2.0 / (9.0 * self.degrees_of_freedom as f64);
        let deviations = (reduced.cbrt() - (1.0 - variance)) / variance.sqrt();
        let cause = if deviations > IMPROBABLE && reduced > MATTERS {
            "far above 1: the formula misses something or the error bars are too small, and so are the standard errors"
        } else if deviations < -IMPROBABLE && reduced < 1.0 / MATTERS {
            "far below 1: the error bars are too large, which may hide a longer law, or they are not independent"
        } else {
            return None;
        };
        Some(format!("the reduced chi-squared is {}, {cause}", rounded(reduced)))
    }
}

impl NoiseModel {
    /// Returns whether rows scatter in proportion to the prediction, so that errors are best read as shares of it.
    pub fn is_proportional(&self) -> bool {
        self.kind == "proportional" && !self.is_exact
    }

    /// Describes it in a sentence. The rows may have been `weighted`.
    pub(super) fn summary(&self, weighted: bool) -> String {
        let scale = rounded(self.scale);
        let unit = if weighted { ", at a weight of 1" } else { "" };
        let kind = match (self.chi_squared, &*self.kind) {
            (Some(chi_squared), _) => format!(
                "as the error bars say, with a chi-squared of {} on {} degrees of freedom{}",
                print_number(chi_squared.value, Digits::Significant(4)),
                chi_squared.degrees_of_freedom,
                chi_squared
                    .reduced()
                    .map_or(String::new(), |reduced| format!(" (reduced {})", rounded(reduced)))
            ),
            _ if self.is_exact => "none beyond rounding".to_owned(),
            (_, "proportional") => {
                let least = self.scale * self.floor;
                let least = if least > 0.0 { format!("{} plus ", rounded(least)) } else { String::new() };
                format!("proportional, at {least}{}% of the prediction{unit}", rounded(100.0 * self.scale))
            }
            (_, "counts") if self.floor > 0.0 => {
                let floor = rounded(self.floor);
                format!("as of counts, at {scale} times the root of (the prediction plus {floor}){unit}")
            }
            (_, "counts") => format!("as of counts, at {scale} times the root of the prediction{unit}"),
            _ => format!("even, with a standard deviation of {scale}{unit}"),
        };
        match self.outliers {
            0 => format!("Noise: {kind}."),
            1 => format!("Noise: {kind}. One row lies far off, and counts less."),
            count => format!("Noise: {kind}. {count} rows lie far off, and count less."),
        }
    }
}

fn rounded(value: f64) -> String {
    print_number(value, Digits::Significant(3))
}

#[cfg(test)]
mod tests {
    use super::ChiSquared;

    #[test]
    fn a_warning_needs_both_evidence_and_size() {
        let warns = |reduced: f64, degrees_of_freedom: usize| {
            ChiSquared { value: reduced * degrees_of_freedom as f64, degrees_of_freedom }.warning().is_some()
        };
        assert!(warns(4.0, 20) && warns(0.1, 20));
        assert!(
            !warns(3.0, 3) && !warns(0.1, 3) && !warns(1.5, 10_000) && !warns(0.7, 10_000) && !warns(9.0, 0)
        );
    }
}
