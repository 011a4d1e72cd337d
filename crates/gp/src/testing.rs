//! Formulas as text, for the unit tests.

use evolute_core::{Digits, Expr, parse, print};

const NAMES: [&str; 3] = ["x", "y", "z"];

/// The formula in `text`, over the columns `x`, `y` and `z`.
pub fn formula(text: &str) -> Expr {
    parse(text, |name| NAMES.iter().position(|known| *known == name)).unwrap()
}

/// The text of `expr`, with every digit.
pub fn text(expr: &Expr) -> String {
    print(expr, &NAMES, Digits::All)
}
