//! Charts as inline SVG, which the reports and the picture of a tour are made of. Any text that a chart is
//! given is escaped.

mod axis;
mod svg;

pub(crate) use axis::Axis;
pub(crate) use svg::{Chart, Ink, Mark};

/// Returns a number for reading: `digits` significant digits, a true minus sign, and a raised power of ten.
pub(crate) fn number(value: f64, digits: usize) -> String {
    let text = evolute_core::print_number(value + 0.0, evolute_core::Digits::Significant(digits));
    typeset(&text.replace("inf", "∞"))
}

/// Rewrites `-2e-5` as `−2×10⁻⁵`.
pub(crate) fn typeset(number: &str) -> String {
    let Some((mantissa, exponent)) = number.split_once('e') else { return number.replace('-', "−") };
    let raised = |c: char| c.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize));
    let exponent: String = exponent.chars().map(|c| raised(c).unwrap_or('⁻')).collect();
    if mantissa == "1" { format!("10{exponent}") } else { format!("{}×10{exponent}", typeset(mantissa)) }
}
