//! LaTeX that needs only amsmath, and keeps to what notebooks render too.

use super::typeset::{Equation, LINE, Markup, equations};
use crate::Formula;

impl Formula {
    /// Returns the formula as a LaTeX equation with no delimiters, such as
    /// `T = 2 \, \pi \, \sqrt{\frac{l}{g}}`. Constants are rounded to `digits` significant digits if that is
    /// given. Steps, the scores of classes, long sums and named parts of a wide formula are lines of an
    /// `aligned` block.
    pub fn latex(&self, digits: Option<usize>) -> String {
        aligned(&equations::<Latex>(self, digits))
    }
}

/// Returns some `equations`, aligned if they take several lines.
pub(super) fn aligned(equations: &[Equation]) -> String {
    let mut lines = Vec::new();
    for Equation { left, relation, terms } in equations {
        let mut line = format!("{left} &{}", relation.trim_start());
        let mut used = 0;
        for (term, width) in terms {
            if used > 0 && used + width > LINE {
                lines.push(std::mem::replace(&mut line, r"&\quad{}".to_owned()));
                used = 0;
            }
            line += term;
            used += width;
        }
        lines.push(line);
    }
    match &lines[..] {
        [line] => line.replacen(" &=", " =", 1),
        _ => format!("\\begin{{aligned}}\n{}\n\\end{{aligned}}", lines.join(" \\\\\n")),
    }
}

pub(super) struct Latex;

impl Markup for Latex {
    fn letter(name: &str, letter: &str) -> String {
        if letter.is_ascii() { letter.to_owned() } else { format!("\\{name}") }
    }

    /// Sets the user's text upright. Letters beyond ASCII are transliterated, since pdfLaTeX stops at most of
    /// them.
    fn upright(text: &str) -> String {
        let escaped = |c: char| match c {
            _ if c.is_ascii_alphanumeric() => c.to_string(),
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
            '\\' => r"{\backslash}".to_owned(),
            '^' => r"{\wedge}".to_owned(),
            '~' => r"{\sim}".to_owned(),
            '<' | '>' | '|' => format!("{{{c}}}"),
            _ if c.is_ascii_punctuation() => format!("\\text{{{c}}}"),
            _ => r"\ ".to_owned(),
        };
        let text: String = deunicode::deunicode(text).chars().map(escaped).collect();
        if text.bytes().all(|c| c.is_ascii_digit()) { text } else { format!("\\mathrm{{{text}}}") }
    }

    fn digits(digits: &str) -> String {
        digits.to_owned()
    }

    fn operator(symbol: char) -> String {
        let name = match symbol {
            ',' => return ", ".to_owned(),
            ' ' => r"\,",
            '·' => r"\cdot",
            '×' => r"\times",
            '≤' => r"\le",
            '∝' => r"\propto",
            _ => &symbol.to_string(),
        };
        format!(" {name} ")
    }

    fn negated(value: &str) -> String {
        format!("-{value}")
    }

    fn subscript(base: &str, index: &str) -> String {
        format!("{base}_{{{index}}}")
    }

    fn power(base: &str, exponent: &str) -> String {
        format!("{base}^{{{exponent}}}")
    }

    fn fraction(above: &str, below: &str) -> String {
        format!(r"\frac{{{above}}}{{{below}}}")
    }

    fn root(value: &str) -> String {
        format!(r"\sqrt{{{value}}}")
    }

    fn dotted(value: &str) -> String {
        format!(r"\dot{{{value}}}")
    }

    fn fenced(open: char, value: &str, close: char) -> String {
        format!(r"\left{open}{value}\right{close}")
    }

    fn function(name: &str, arguments: &str) -> String {
        let name = match name {
            "log10" => r"\log_{10}".to_owned(),
            "Γ" => r"\Gamma".to_owned(),
            "J₀" => "J_{0}".to_owned(),
            "J₁" => "J_{1}".to_owned(),
            // LaTeX has a command for each of these.
            "exp" | "ln" | "sin" | "cos" | "tan" | "arcsin" | "arccos" | "arctan" | "sinh" | "cosh"
            | "tanh" | "min" | "max" => format!("\\{name}"),
            _ => format!(r"\operatorname{{{name}}}"),
        };
        name + &Self::fenced('(', arguments, ')')
    }

    fn cases(test: &str, then: &str, otherwise: &str) -> String {
        format!(
            r"\begin{{cases}} {then} & \text{{if }} {test} \\ {otherwise} & \text{{otherwise}} \end{{cases}}"
        )
    }
}
