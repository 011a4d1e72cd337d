//! Formulas in MathML Core, which browsers set without a library.

use minijinja::{HtmlEscape, Value};

use crate::Formula;
use crate::export::typeset::{Equation, Markup, equations};

impl Formula {
    /// Returns the equations of [`latex`](Self::latex) as one MathML `math` element, which a web page can
    /// hold as it is.
    pub fn mathml(&self, digits: Option<usize>) -> String {
        let row = |Equation { left, relation, terms }: Equation| {
            let right: String = terms.into_iter().map(|term| term.0).collect();
            format!(r#"<mtr><mtd style="text-align:left">{left}{relation}{right}</mtd></mtr>"#)
        };
        let rows: String = equations::<MathMl>(self, digits).into_iter().map(row).collect();
        format!(r#"<math display="block"><mtable displaystyle="true">{rows}</mtable></math>"#)
    }
}

/// Returns a block for each equation. Browsers break no line within a `math` element, so each term has its
/// own.
pub(super) fn write(formula: &Formula, digits: usize) -> Value {
    blocks(equations::<MathMl>(formula, Some(digits)))
}

pub(super) fn blocks(equations: Vec<Equation>) -> Value {
    let math = |content: &str| format!(r#"<math displaystyle="true">{content}</math>"#);
    let block = |Equation { left, relation, terms }: Equation| {
        let terms: Vec<String> = terms.iter().map(|term| math(&term.0)).collect();
        format!("<div>{}</div><div>{}</div>", math(&(left + &relation)), terms.join("<wbr>"))
    };
    Value::from_safe_string(equations.into_iter().map(block).collect())
}

pub(super) struct MathMl;

impl Markup for MathMl {
    fn letter(_: &str, letter: &str) -> String {
        format!("<mi>{letter}</mi>")
    }

    fn upright(text: &str) -> String {
        format!("<mtext>{}</mtext>", HtmlEscape(text))
    }

    fn digits(digits: &str) -> String {
        format!("<mn>{digits}</mn>")
    }

    fn operator(symbol: char) -> String {
        match symbol {
            ' ' => r#"<mspace width=".17em"/>"#.to_owned(),
            '-' => Self::operator('−'),
            '·' => Self::operator('⋅'),
            '<' => "<mo>&lt;</mo>".to_owned(),
            _ => format!(r#"<mo form="infix">{symbol}</mo>"#),
        }
    }

    fn negated(value: &str) -> String {
        format!(r#"<mo form="prefix">−</mo>{value}"#)
    }

    fn subscript(base: &str, index: &str) -> String {
        format!("<msub>{base}{index}</msub>")
    }

    fn power(base: &str, exponent: &str) -> String {
        format!("<msup><mrow>{base}</mrow><mrow>{exponent}</mrow></msup>")
    }

    fn fraction(above: &str, below: &str) -> String {
        format!("<mfrac><mrow>{above}</mrow><mrow>{below}</mrow></mfrac>")
    }

    fn root(value: &str) -> String {
        format!("<msqrt>{value}</msqrt>")
    }

    fn dotted(value: &str) -> String {
        format!(r#"<mover accent="true"><mrow>{value}</mrow><mo>˙</mo></mover>"#)
    }

    fn fenced(open: char, value: &str, close: char) -> String {
        format!("<mrow><mo>{open}</mo>{value}<mo>{close}</mo></mrow>")
    }

    fn function(name: &str, arguments: &str) -> String {
        let name = match name {
            "log10" => Self::subscript("<mi>log</mi>", "<mn>10</mn>"),
            _ => format!("<mi>{name}</mi>"),
        };
        name + &Self::fenced('(', arguments, ')')
    }

    fn cases(test: &str, then: &str, otherwise: &str) -> String {
        format!(
            "<mrow><mo>{{</mo><mtable><mtr><mtd>{then}</mtd><mtd><mtext>if&#160;</mtext>{test}</mtd></mtr>\
             <mtr><mtd>{otherwise}</mtd><mtd><mtext>otherwise</mtext></mtd></mtr></mtable></mrow>"
        )
    }
}
