//! The HTML page of a calibration: its equation, its table of estimates, its figure and its candidates.

use minijinja::context;

use super::{command, mathml, page};
use crate::chart::{number, typeset};
use crate::{Calibration, Error, Estimate, Table};

/// The page lists so many parameters, and as many derived quantities.
const MOST_LISTED: usize = 300;
const MOST_CORRELATED: usize = 12;

impl Calibration {
    /// Returns one HTML page that works offline: the equation, the estimates, and a figure of the rows of `table` with
    /// the curve and the residuals.
    ///
    /// `command` is the code or command line that repeats the fit. With none, the page gives the `evolute calibrate`
    /// command that does.
    pub fn report(&self, table: &Table, command: Option<&str>) -> Result<String, Error> {
        let shown = |text: &str| typeset(&text.replace("inf", "∞"));
        let row = |estimate: &Estimate, is_derived: bool| {
            let (value, error) = estimate.rounded();
            context! {
                name => estimate.name,
                value => shown(&value),
                error => error.as_deref().map_or(if estimate.is_fixed { "fixed" } else { "–" }.to_owned(), shown),
                interval => estimate.rounded_interval().map_or(String::new(), |[low, high]| format!("{} to {}", shown(&low), shown(&high))),
                is_profiled => estimate.is_profiled,
                is_derived,
            }
        };
        let parameters = self.parameters.iter().take(MOST_LISTED).map(|estimate| row(estimate, false));
        let estimates: Vec<_> = parameters
            .chain(self.derived.iter().take(MOST_LISTED).map(|estimate| row(estimate, true)))
            .collect();
        let unlisted = self.parameters.len() + self.derived.len() - estimates.len();

        let with_errors = Vec::from_iter(
            (0..self.parameters.len()).filter(|&at| self.parameters[at].standard_error.is_some()),
        );
        let correlated = if with_errors.len() <= MOST_CORRELATED { &with_errors[..] } else { &[] };
        let cell =
            |correlation: f64| (typeset(&format!("{correlation:.2}")), (100.0 * correlation.abs()) as u32);
        let correlations = |&a: &usize| {
            (
                &self.parameters[a].name,
                Vec::from_iter(correlated.iter().map(|&b| cell(self.correlation(a, b)))),
            )
        };
        let decimal = |value: f64| shown(&format!("{value:.2}"));
        let candidate = |fit: &Calibration| {
            context! {
                equation => fit.equation,
                count => fit.rows - fit.degrees_of_freedom,
                aicc => decimal(fit.aicc),
                bic => decimal(fit.bic),
                weight => format!("{:.3}", fit.weight),
            }
        };
        let statistics = [
            ("Degrees of freedom", Some(self.degrees_of_freedom.to_string())),
            (
                "Reduced χ²",
                self.chi_squared
                    .and_then(|chi_squared| chi_squared.reduced())
                    .map(|reduced| number(reduced, 3)),
            ),
            ("Mean loss", self.loss.map(|loss| number(loss, 4))),
            ("R²", Some(self.r2).filter(|r2| r2.is_finite()).map(|r2| typeset(&format!("{r2:.6}")))),
            ("AIC", Some(decimal(self.aic))),
            ("BIC", Some(decimal(self.bic))),
        ];
        let values = context! {
            target => self.target,
            rows => self.rows,
            weights => self.options.weights,
            sigma => Vec::from_iter(self.outputs.iter().filter_map(|output| output.sigma.as_deref())).join(", "),
            x_sigma => self.options.x_sigma,
            loss => self.options.loss,
            math => mathml::blocks(self.typeset::<mathml::MathMl>(Some(17))),
            equation => self.equation,
            formula => self.formula,
            latex => if unlisted == 0 { self.latex(None) } else { String::new() },
            level => self.percentage(),
            estimates,
            unlisted,
            statistics => statistics.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Vec<_>>(),
            remarks => self.remarks(),
            warnings => self.warnings,
            figures => self.figures(table, &[])?.iter().map(|figure| figure.drawn()).collect::<Vec<_>>(),
            candidates => [self].into_iter().chain(&self.rivals).map(candidate).collect::<Vec<_>>(),
            correlations => correlated.iter().map(correlations).collect::<Vec<_>>(),
            command => command.map_or_else(|| command::calibrate(self, table), str::to_owned),
        };
        Ok(page::render(include_str!("calibration.html"), values))
    }
}
