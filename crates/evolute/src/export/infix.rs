//! Text with infix operators. Brackets follow the tree, so an export rounds as `predict` does.

use evolute_core::Op;

/// How tightly a piece of text holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Binding {
    Comparison,
    /// A typeset `where`, which is open on the right.
    Cases,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

#[derive(Clone)]
pub(super) struct Infix {
    pub text: String,
    pub binding: Binding,
}

impl Infix {
    /// Makes a name, a call, or a number with or without a sign.
    pub fn atom(text: String) -> Self {
        Self { binding: if text.starts_with('-') { Binding::Sign } else { Binding::Atom }, text }
    }

    pub fn call(name: &str, arguments: &[Infix], comma: &str) -> Self {
        let arguments: Vec<&str> = arguments.iter().map(|argument| argument.text.as_str()).collect();
        Self::atom(format!("{name}({})", arguments.join(comma)))
    }

    /// Writes `op` as `symbol`. A power beside a sign or another power is bracketed, since languages differ
    /// there: Excel reads `-x^2` as `(-x)^2`, and `a^b^c` as `(a^b)^c`.
    pub fn operator(op: Op, symbol: &str, arguments: &[Infix]) -> Self {
        let (binding, left, right) = match op {
            Op::Neg => {
                return Self {
                    text: format!("-{}", arguments[0].within(Binding::Atom)),
                    binding: Binding::Sign,
                };
            }
            Op::Add | Op::Sub => (Binding::Sum, Binding::Sum, Binding::Product),
            Op::Mul | Op::Div => (Binding::Product, Binding::Product, Binding::Power),
            Op::Pow => (Binding::Power, Binding::Atom, Binding::Atom),
            _ => (Binding::Comparison, Binding::Sum, Binding::Sum),
        };
        Self { text: [&arguments[0].within(left), symbol, &arguments[1].within(right)].concat(), binding }
    }

    fn within(&self, needed: Binding) -> String {
        if self.binding < needed { format!("({})", self.text) } else { self.text.clone() }
    }
}
