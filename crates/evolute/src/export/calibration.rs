//! A calibration's exports, in which its parameters keep their names.

use super::differential::typeset;

use super::latex::{self, Latex};
use super::typeset::{Equation, Markup, symbols_of};
use crate::{Calibration, Error, Estimate, Format};

impl Calibration {
    /// Returns the contents of a file that computes it without Evolute, as [`Formula::export`](crate::Formula::export) does. In C, Rust and
    /// Python each parameter is a named constant, beside its standard error. Each group has an indicator there.
    /// Differential equations give their right sides, as from [`OdeSystem::export`](crate::OdeSystem::export).
    pub fn export(&self, format: Format) -> Result<Vec<u8>, Error> {
        match (format, self.differential_equations(false)) {
            (Format::Latex, _) => Ok((self.latex(None) + "\n").into_bytes()),
            (_, Some(equations)) => self.export_rates(&equations, format),
            _ => self.as_model()?.recommended().export(format),
        }
    }

    /// Returns its equations above a table of the values, their standard errors and their intervals, as LaTeX with no
    /// delimiters. A value has so many significant `digits`, or else as many as its error warrants.
    pub fn latex(&self, digits: Option<usize>) -> String {
        let equations = self.typeset::<Latex>(digits);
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

    /// Returns its equations, in which the parameters keep their names. A function has none.
    pub(crate) fn typeset<M: Markup>(&self, digits: Option<usize>) -> Vec<Equation> {
        let names = self.variable_names(true);
        let mut equations =
            self.differential_equations(true).map_or(Vec::new(), |equations| equations.typeset::<M>(digits));
        if let Some(motion) = &self.motion {
            for (state, initial) in symbols_of::<M>(&motion.states).iter().zip(motion.initial()) {
                let place = equations.len();
                equations.extend(typeset::<M>(&names, "initial", initial, digits));
                let time =
                    motion.start.map_or(M::subscript(&M::letter("t", "t"), &M::digits("0")), |start| {
                        M::digits(&start.to_string())
                    });
                equations[place].left = format!("{state}{}", M::fenced('(', &time, ')'));
            }
        }
        for output in
            self.outputs.iter().filter(|output| self.motion.is_none() || output.target != output.formula)
        {
            equations.extend(
                output.expr.iter().flat_map(|expr| typeset::<M>(&names, &output.target, expr, digits)),
            );
        }
        equations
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
