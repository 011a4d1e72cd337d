//! What every HTML report is made of: charts as inline SVG, and a page around them that needs no
//! other file. Whatever text they are given stays text.

mod axis;
mod svg;

pub(crate) use axis::Axis;
use minijinja::{Environment, UndefinedBehavior};
pub(crate) use svg::{Chart, Ink, Mark};

/// Fills in `template`, which extends `page.html`. Every value is escaped but a chart's.
pub(crate) fn page(template: &'static str, values: impl serde::Serialize) -> String {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.add_global("version", env!("CARGO_PKG_VERSION"));
    environment.add_template("page.html", include_str!("page.html")).expect("the template is valid");
    environment
        .add_template("cards.html", include_str!("../report/cards.html"))
        .expect("the template is valid");
    environment.render_named_str("report.html", template, values).expect("the values suit the template")
}

/// A number for reading: `digits` significant digits, a true minus sign, and a raised power of ten.
pub(crate) fn number(value: f64, digits: usize) -> String {
    let text = evolute_core::print_number(value + 0.0, evolute_core::Digits::Significant(digits));
    typeset(&text.replace("inf", "∞"))
}

/// `-2e-5` as `−2×10⁻⁵`.
fn typeset(number: &str) -> String {
    let Some((mantissa, exponent)) = number.split_once('e') else { return number.replace('-', "−") };
    let raised = |c: char| c.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize));
    let exponent: String = exponent.chars().map(|c| raised(c).unwrap_or('⁻')).collect();
    if mantissa == "1" { format!("10{exponent}") } else { format!("{}×10{exponent}", typeset(mantissa)) }
}
