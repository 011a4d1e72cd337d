//! Writes a normal form out as a formula.

use std::f64::consts::PI;

use super::ClosedForm;
use super::normal_form::{Base, Factor, Sum, Term};
use crate::{Expr, Node, Op, small_power};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// Every coefficient that could matter is written, even where it is 1.
    Parametric,
    /// As few nodes are written as may be.
    Short,
    /// This is as `Short`, but with constants in closed form where they have one.
    Spelled,
}

pub(super) fn write(sum: &Sum, style: Style) -> Expr {
    let mut writer = Writer { nodes: Vec::with_capacity(64), style };
    writer.sum(sum, true);
    Expr::new(writer.nodes)
}

struct Writer {
    nodes: Vec<Node>,
    style: Style,
}

impl Writer {
    fn op(&mut self, op: Op) {
        self.nodes.push(Node::Op(op));
    }

    fn number(&mut self, value: f64) {
        self.nodes.push(Node::Const(value));
    }

    /// `scaled` says whether the size of the sum as a whole matters to the formula around it.
    fn sum(&mut self, sum: &Sum, scaled: bool) {
        if self.style == Style::Parametric {
            return self.parametric_sum(sum, scaled);
        }
        let constant = (sum.constant != 0.0 || sum.terms.is_empty()).then(|| Term::number(sum.constant));
        let mut terms: Vec<&Term> = sum.terms.iter().chain(&constant).collect();
        if let Some(first) = terms.iter().position(|term| term.coefficient > 0.0) {
            terms[..=first].rotate_right(1);
        }
        self.term(terms[0].coefficient, &terms[0].factors);
        for term in &terms[1..] {
            self.term(term.coefficient.abs(), &term.factors);
            self.op(if term.coefficient < 0.0 { Op::Sub } else { Op::Add });
        }
    }

    fn parametric_sum(&mut self, sum: &Sum, scaled: bool) {
        let offset = sum.constant != 0.0 || sum.terms.is_empty();
        for (index, term) in sum.terms.iter().enumerate() {
            let bare = index == 0 && !scaled && term.coefficient.abs() == 1.0;
            let divides = |factor: &&Factor| factor.exponent < 0.0 && small_power(factor.exponent).is_some();
            let mut started = !bare || term.factors.iter().all(|factor| divides(&factor));
            if started {
                self.number(term.coefficient);
            }
            // A scale inside a logarithm is an offset outside it.
            let absorbed = offset && term.factors.len() == 1 && term.factors[0].exponent == 1.0;
            let negate = !started && term.coefficient < 0.0;
            for factor in term.factors.iter().filter(|factor| !divides(factor)) {
                self.base(&factor.base, !absorbed);
                self.exponent(factor.exponent);
                if std::mem::replace(&mut started, true) {
                    self.op(Op::Mul);
                }
            }
            for factor in term.factors.iter().filter(divides) {
                self.base(&factor.base, true);
                self.exponent(-factor.exponent);
                self.op(Op::Div);
            }
            if negate {
                self.nodes.push(Node::Op(Op::Neg));
            }
            if index > 0 {
                self.nodes.push(Node::Op(Op::Add));
            }
        }
        if offset {
            self.number(sum.constant);
            if !sum.terms.is_empty() {
                self.nodes.push(Node::Op(Op::Add));
            }
        }
    }

    fn term(&mut self, coefficient: f64, factors: &[Factor]) {
        let form = if self.style == Style::Spelled { ClosedForm::of(coefficient) } else { None };
        let (above, below) = match form {
            Some(form) if !form.is_decimal() => spell(form),
            _ => {
                let size = form.map_or(coefficient.abs(), |form| form.value);
                ((size != 1.0).then(|| Expr::constant(size)), None)
            }
        };
        if !self.product(above, factors, 1.0, coefficient < 0.0) {
            self.number(coefficient.signum());
        }
        if self.product(below, factors, -1.0, false) {
            self.op(Op::Div);
        }
    }

    /// Writes `number` times the factors whose exponents have the sign `side`, if that is anything.
    fn product(&mut self, number: Option<Expr>, factors: &[Factor], side: f64, negative: bool) -> bool {
        let start = self.nodes.len();
        let join =
            |writer: &mut Self, first: usize| match (first == start, negative, &mut writer.nodes[first..]) {
                (true, true, [Node::Const(value), ..]) if number.as_ref().is_some_and(leads_with_factor) => {
                    *value = -*value
                }
                (true, true, _) => writer.op(Op::Neg),
                (true, false, _) => {}
                _ => writer.op(Op::Mul),
            };
        if let Some(number) = &number {
            self.nodes.extend(number.nodes());
            join(self, start);
        }
        // Roots share one `sqrt`, on the side of the first of them.
        let roots: Vec<&Factor> = factors.iter().filter(|factor| factor.exponent.abs() == 0.5).collect();
        let root_side = if roots.iter().any(|factor| factor.exponent > 0.0) { 1.0 } else { -1.0 };
        for factor in
            factors.iter().filter(|factor| factor.exponent * side > 0.0 && factor.exponent.abs() != 0.5)
        {
            let first = self.nodes.len();
            self.base(&factor.base, false);
            self.exponent(factor.exponent.abs());
            join(self, first);
        }
        if !roots.is_empty() && side == root_side {
            let first = self.nodes.len();
            let inside: Vec<Factor> = roots
                .into_iter()
                .map(|root| Factor::new(root.base.clone(), 2.0 * side * root.exponent))
                .collect();
            self.term(1.0, &inside);
            self.op(Op::Sqrt);
            join(self, first);
        }
        self.nodes.len() > start
    }

    fn base(&mut self, base: &Base, scale_logarithm: bool) {
        match base {
            Base::Var(column) => self.nodes.push(Node::Var(*column)),
            Base::Group(sum) => self.sum(sum, false),
            Base::Call(op, arguments) => {
                for (index, argument) in arguments.iter().enumerate() {
                    let scaled = match op {
                        Op::Log | Op::Log10 => scale_logarithm,
                        Op::Abs | Op::Sign => false,
                        _ => index > 0 || !(*op == Op::Where || op.is_comparison()),
                    };
                    self.sum(argument, scaled);
                }
                self.op(*op);
            }
        }
    }

    fn exponent(&mut self, exponent: f64) {
        if exponent == 0.5 {
            self.op(Op::Sqrt);
        } else if exponent != 1.0 {
            self.number(exponent);
            self.op(Op::Pow);
        }
    }
}

/// Says whether negating the first node of a spelled number negates the number.
fn leads_with_factor(number: &Expr) -> bool {
    matches!(number.nodes(), [_] | [_, _, Node::Op(Op::Mul)] | [_, _, _, _, Node::Op(Op::Mul)])
}

/// Returns the parts of a closed form above and below the line.
fn spell(form: ClosedForm) -> (Option<Expr>, Option<Expr>) {
    let side = |whole: f64, power: i32| {
        let whole = (whole != 1.0).then(|| Expr::constant(whole));
        let pi = (power > 0)
            .then(|| if power == 1 { Expr::constant(PI) } else { Expr::constant(PI).pow(power.into()) });
        let product = whole.into_iter().chain(pi).reduce(|whole, pi| whole * pi);
        if form.root { product.map(|product| product.apply(Op::Sqrt, &[])) } else { product }
    };
    (side(form.numerator, form.pi_power), side(form.denominator, -form.pi_power))
}
