//! A subtree read as a sum of products, one level deep, and the numbers in it.

use evolute_core::{ClosedForm, Expr, Node, Op, reference};

/// Moving numbers about leaves errors up to this share, which must not hide a round one.
const ROUNDING: f64 = 1e-12;

pub(super) struct Sum {
    pub constant: f64,
    pub terms: Vec<Term>,
}

#[derive(Clone)]
pub(super) struct Term {
    pub coefficient: f64,
    /// Each is a base and its exponent.
    pub factors: Vec<(Expr, f64)>,
}

impl Sum {
    pub fn of(expr: &Expr) -> Self {
        let mut sum = Self { constant: 0.0, terms: Vec::new() };
        sum.add(expr, 1.0);
        sum
    }

    fn add(&mut self, expr: &Expr, sign: f64) {
        match split(expr) {
            Some((op @ (Op::Add | Op::Sub), parts)) => {
                self.add(&parts[0], sign);
                self.add(&parts[1], if op == Op::Add { sign } else { -sign });
            }
            _ => {
                let term = Term::of(expr);
                if term.factors.is_empty() {
                    self.constant += sign * term.coefficient;
                } else {
                    self.terms.push(Term { coefficient: sign * term.coefficient, ..term });
                }
            }
        }
    }

    /// Its term, if it has just one besides the constant.
    pub fn only_term(&self) -> Option<&Term> {
        if let [term] = &self.terms[..] { Some(term) } else { None }
    }

    pub fn expr(&self) -> Expr {
        let Some((first, others)) = self.terms.split_first() else { return Expr::constant(self.constant) };
        let sum = others.iter().fold(first.expr(), |sum, term| {
            let size = Term { coefficient: term.coefficient.abs(), ..term.clone() }.expr();
            if term.coefficient < 0.0 { sum - size } else { sum + size }
        });
        shifted(sum, self.constant)
    }
}

impl Term {
    pub fn of(expr: &Expr) -> Self {
        let mut term = Self { coefficient: 1.0, factors: Vec::new() };
        term.multiply(expr, 1.0);
        term
    }

    /// Multiplies it by `expr` to the power `side`, which is 1 or -1.
    fn multiply(&mut self, expr: &Expr, side: f64) {
        if let Some(value) = number(expr) {
            self.coefficient *= value.powf(side);
            return;
        }
        match split(expr) {
            Some((op @ (Op::Mul | Op::Div), parts)) => {
                self.multiply(&parts[0], side);
                self.multiply(&parts[1], if op == Op::Mul { side } else { -side });
            }
            Some((Op::Neg, parts)) => {
                self.coefficient = -self.coefficient;
                self.multiply(&parts[0], side);
            }
            Some((Op::Pow, parts)) => self.factors.push(match number(&parts[1]) {
                Some(exponent) => (parts[0].clone(), side * exponent),
                None => (expr.clone(), side),
            }),
            _ => self.factors.push((expr.clone(), side)),
        }
    }

    /// The base and the exponent of its factor, if it has just one.
    pub fn only_factor(&self) -> Option<(&Expr, f64)> {
        if let [(base, exponent)] = &self.factors[..] { Some((base, *exponent)) } else { None }
    }

    /// The product of its factors, without the coefficient.
    pub fn shape(&self) -> Expr {
        Self { coefficient: 1.0, ..self.clone() }.expr()
    }

    pub fn expr(&self) -> Expr {
        let side = |side: f64| {
            let factors = self.factors.iter().filter(move |(_, exponent)| exponent * side > 0.0);
            factors.map(|(base, exponent)| match exponent.abs() {
                1.0 => base.clone(),
                size => base.clone().pow(size),
            })
        };
        let product = |left: Expr, right: Expr| left * right;
        let above = match side(1.0).reduce(product) {
            Some(above) => scaled(above, self.coefficient),
            None => Expr::constant(self.coefficient),
        };
        match side(-1.0).reduce(product) {
            Some(below) => above / below,
            None => above,
        }
    }
}

/// The operator at the root of `expr` and its arguments, unless that is a leaf.
pub(super) fn split(expr: &Expr) -> Option<(Op, Vec<Expr>)> {
    let Node::Op(op) = expr.nodes()[expr.root()] else { return None };
    let arguments = expr.arguments()[expr.root()];
    Some((op, arguments[..op.arity()].iter().map(|&at| expr.subtree(at)).collect()))
}

/// The argument of `expr`, if that is a call of the function `op`.
pub(super) fn argument_of(op: Op, expr: &Expr) -> Option<Expr> {
    (expr.nodes()[expr.root()] == Node::Op(op)).then(|| expr.subtree(expr.root() - 1))
}

/// The value of `expr`, if it reads no variable.
pub(super) fn number(expr: &Expr) -> Option<f64> {
    expr.variables().next().is_none().then(|| reference::value(expr, &[]))
}

/// Whether a constant with this value is fitted, and is not a round number.
pub(super) fn is_free(value: f64) -> bool {
    value != 0.0 && ClosedForm::of(value).is_none()
}

/// The closed form that `value` is but for rounding, if there is one.
pub(super) fn closed_form(value: f64) -> Option<ClosedForm> {
    ClosedForm::near(value, ROUNDING * value.abs()).first().copied()
}

/// `value`, or the round number that it is but for rounding.
pub(super) fn tidied(value: f64) -> f64 {
    closed_form(value).map_or(value, |form| form.value.copysign(value))
}

/// `expr` times `factor`, with no 1 written.
pub(super) fn scaled(expr: Expr, factor: f64) -> Expr {
    match factor {
        1.0 => expr,
        -1.0 => expr.apply(Op::Neg, &[]),
        _ => match split(&expr) {
            // The number goes first in a product, where it needs no bracket.
            Some((Op::Mul, parts)) => scaled(parts[0].clone(), factor) * parts[1].clone(),
            _ => Expr::constant(factor) * expr,
        },
    }
}

/// `expr` plus `shift`, with no 0 or negative number written.
pub(super) fn shifted(expr: Expr, shift: f64) -> Expr {
    match shift {
        0.0 => expr,
        ..0.0 => expr - -shift,
        _ => expr + shift,
    }
}
