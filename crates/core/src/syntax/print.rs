//! Prints a formula in Python's expression syntax. With every digit, parsing the text gives the
//! same nodes back, so brackets follow the tree even where algebra would not need them.

use std::f64::consts::PI;
use std::fmt::Write;

use crate::{Expr, Node, Op};

/// This says how much of each constant to print.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digits {
    /// The text is the shortest that reads back as the same number.
    All,
    /// The text has this many significant digits.
    Significant(usize),
}

/// Returns the text of `expr`, with `names[i]` for column `i`.
pub fn print(expr: &Expr, names: &[impl AsRef<str>], digits: Digits) -> String {
    let mut printer = Printer { expr, arguments: expr.arguments(), names, digits, text: String::new() };
    printer.node(expr.root(), Precedence::Comparison);
    printer.text
}

/// Returns a number as Python would read it, without an exponent where that is easy to read.
pub fn print_number(value: f64, digits: Digits) -> String {
    let value = match digits {
        Digits::All => value,
        Digits::Significant(count) => {
            let rounded = format!("{value:.*e}", count.saturating_sub(1)).parse::<f64>();
            rounded.ok().filter(|rounded| rounded.is_finite()).unwrap_or(value)
        }
    };
    // Python reads `-0` as the integer 0, which has no sign.
    if value == 0.0 && value.is_sign_negative() {
        "-0.0".to_owned()
    } else if value == 0.0 || (1e-4..1e7).contains(&value.abs()) {
        format!("{value}")
    } else {
        format!("{value:e}")
    }
}

/// Precedence says how tightly a piece of text holds together. The loosest comes first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

struct Printer<'a, N> {
    expr: &'a Expr,
    arguments: Vec<[usize; 3]>,
    names: &'a [N],
    digits: Digits,
    text: String,
}

impl<N: AsRef<str>> Printer<'_, N> {
    /// Prints a subtree, in brackets if it binds less tightly than `needed`.
    fn node(&mut self, position: usize, needed: Precedence) {
        let node = self.expr.nodes()[position];
        let bracketed = precedence(node) < needed;
        if bracketed {
            self.text.push('(');
        }
        match node {
            Node::Const(value) if value == PI => self.text.push_str("pi"),
            Node::Const(value) if value == -PI => self.text.push_str("-pi"),
            Node::Const(value) => self.text.push_str(&print_number(value, self.digits)),
            Node::Var(column) => self.text.push_str(self.names[column as usize].as_ref()),
            Node::Op(op) => self.operator(op, self.arguments[position]),
        }
        if bracketed {
            self.text.push(')');
        }
    }

    fn operator(&mut self, op: Op, arguments: [usize; 3]) {
        let (left, space, right) = match precedence(Node::Op(op)) {
            Precedence::Comparison => (Precedence::Sum, " ", Precedence::Sum),
            Precedence::Sum => (Precedence::Sum, " ", Precedence::Product),
            Precedence::Product => (Precedence::Product, "", Precedence::Power),
            Precedence::Power => (Precedence::Atom, "", Precedence::Power),
            Precedence::Sign => {
                self.text.push('-');
                return self.node(arguments[0], Precedence::Power);
            }
            Precedence::Atom => {
                self.text.push_str(op.name());
                for (index, &argument) in arguments[..op.arity()].iter().enumerate() {
                    self.text.push_str(if index == 0 { "(" } else { ", " });
                    self.node(argument, Precedence::Comparison);
                }
                return self.text.push(')');
            }
        };
        self.node(arguments[0], left);
        write!(self.text, "{space}{}{space}", op.name()).expect("a String takes any text");
        self.node(arguments[1], right);
    }
}

fn precedence(node: Node) -> Precedence {
    match node {
        Node::Op(op) if op.is_comparison() => Precedence::Comparison,
        Node::Op(Op::Add | Op::Sub) => Precedence::Sum,
        Node::Op(Op::Mul | Op::Div) => Precedence::Product,
        Node::Op(Op::Neg) => Precedence::Sign,
        Node::Const(value) if value.is_sign_negative() => Precedence::Sign,
        Node::Op(Op::Pow) => Precedence::Power,
        _ => Precedence::Atom,
    }
}
