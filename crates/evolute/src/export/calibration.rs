//! A calibration's exports, in which its parameters keep their names.

use std::sync::Arc;

use super::latex::{self, Latex};
use super::typeset::{Markup, equations, symbols_of};
use crate::model::{Details, Schema};
use crate::{Calibration, Error, Estimate, Format, Formula, Input, Kind};

impl Calibration {
    /// Returns the contents of a file that computes it without Evolute, as [`Formula::export`] does. In C, Rust and
    /// Python each parameter is a named constant, beside its standard error. Each group has an indicator there.
    pub fn export(&self, format: Format) -> Result<Vec<u8>, Error> {
        match format {
            Format::Latex => Ok((self.latex(None) + "\n").into_bytes()),
            _ => self.as_model()?.recommended().export(format),
        }
    }

    /// Returns its equations above a table of the values, their standard errors and their intervals, as LaTeX with no
    /// delimiters. A value has so many significant `digits`, or else as many as its error warrants.
    pub fn latex(&self, digits: Option<usize>) -> String {
        let equations: Vec<_> =
            self.symbolic().iter().flat_map(|formula| equations::<Latex>(formula, digits)).collect();
        let estimates = || self.parameters.iter().chain(&self.derived);
        let symbols = symbols_of::<Latex>(&Vec::from_iter(estimates().map(|estimate| estimate.name.clone())));
        let row = |(estimate, symbol): (&Estimate, &String)| {
            let (rounded, error) = estimate.rounded();
            let significant = |digits: usize| {
                evolute_core::print_number(estimate.value, evolute_core::Digits::Significant(digits.min(17)))
            };
            let absent = if estimate.is_fixed { r"\text{fixed}" } else { "-" };
            let interval = estimate
                .rounded_interval()
                .map(|[low, high]| format!(r"[{},\ {}]", number(&low), number(&high)));
            let cells = [
                number(&digits.map_or(rounded, significant)),
                error.as_deref().map_or(absent.to_owned(), number),
                interval.unwrap_or_default(),
            ];
            format!("{symbol} & {}", cells.join(" & "))
        };
        let rows: Vec<String> = estimates().zip(&symbols).map(row).collect();
        let table = format!(
            "\\begin{{array}}{{lrrr}}\n& \\text{{value}} & \\text{{standard error}} & \\text{{{}\\% interval}} \\\\ \\hline\n{}\n\\end{{array}}",
            self.percentage(),
            rows.join(" \\\\\n")
        );
        if equations.is_empty() {
            return table;
        }
        format!("\\begin{{gathered}}\n{} \\\\[1ex]\n{table}\n\\end{{gathered}}", latex::aligned(&equations))
    }

    /// Returns a formula for each output, to be typeset, in which the parameters stand among the inputs.
    pub(crate) fn symbolic(&self) -> Vec<Formula> {
        let input = |name: String| Input { name, ..Input::default() };
        let of_output = |output: &crate::Output| {
            let inputs = self.variable_names(true).into_iter().map(input).collect();
            let schema = Arc::new(Schema {
                kind: Kind::Tree,
                target: output.target.clone(),
                classes: Vec::new(),
                inputs,
            });
            Some(Formula {
                parts: vec![output.expr.clone()?],
                schema,
                loss: 0.0,
                accuracy: None,
                details: Details::default(),
            })
        };
        self.outputs.iter().filter_map(of_output).collect()
    }
}

/// Sets a number such as `-6.67e-11` or `inf`.
fn number(text: &str) -> String {
    match text.split_once('e') {
        Some((mantissa, exponent)) => {
            mantissa.to_owned() + &Latex::operator('×') + &Latex::power("10", exponent)
        }
        None => text.replace("inf", r"\infty").replace("NaN", "-"),
    }
}
