//! Sums of products of powers, and the arithmetic that keeps them in normal form:
//! terms and factors are sorted and distinct, and a bracketed sum leads with a coefficient of
//! magnitude 1. Products are never multiplied out, so the form stays near the formula's size.

use crate::{Expr, Node, Op, Symmetry, ValueRange, mix};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sum {
    pub constant: f64,
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    pub coefficient: f64,
    pub factors: Vec<Factor>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Factor {
    /// The key sorts variables first, by column, and the rest by a hash of all but their constants.
    key: u64,
    pub exponent: f64,
    pub base: Base,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Base {
    Var(u32),
    Group(Sum),
    Call(Op, Vec<Sum>),
}

/// A larger constant stays inside `exp`, where it may be all that keeps the value in range.
const LARGEST_LOG: f64 = 30.0;

impl Factor {
    pub fn new(base: Base, exponent: f64) -> Self {
        let key = match &base {
            Base::Var(column) => u64::from(*column),
            Base::Group(sum) => 1 << 62 | sum.shape() >> 2,
            Base::Call(op, arguments) => {
                1 << 63 | arguments.iter().fold(op.key(), |hash, sum| mix(hash, sum.shape()))
            }
        };
        Self { key, exponent, base }
    }

    fn is_positive(&self, positive: &[bool]) -> bool {
        match &self.base {
            Base::Var(column) => positive.get(*column as usize) == Some(&true),
            Base::Call(op, _) => op.properties().range == ValueRange::Positive,
            Base::Group(sum) => {
                let term = |term: &Term| {
                    term.coefficient > 0.0 && term.factors.iter().all(|factor| factor.is_positive(positive))
                };
                sum.constant >= 0.0 && sum.terms.iter().all(term)
            }
        }
    }
}

impl Term {
    pub fn number(coefficient: f64) -> Self {
        Self { coefficient, factors: Vec::new() }
    }

    /// Sorts simple terms first. Terms of one shape keep their order.
    fn key(&self) -> (usize, u64, u64) {
        (self.factors.len(), self.factors[0].key, self.shape())
    }

    fn shape(&self) -> u64 {
        let exponent = |factor: &Factor| {
            if (2.0 * factor.exponent).fract() == 0.0 { factor.exponent.to_bits() } else { 0 }
        };
        self.factors.iter().fold(0, |hash, factor| mix(hash, factor.key ^ exponent(factor)))
    }

    pub fn times(mut self, other: Term) -> Term {
        self.coefficient *= other.coefficient;
        other.factors.into_iter().for_each(|factor| self.multiply(factor));
        self
    }

    pub fn multiply(&mut self, factor: Factor) {
        let is_exp = |factor: &Factor| matches!(factor.base, Base::Call(Op::Exp, _));
        if is_exp(&factor)
            && let Some(index) = self.factors.iter().position(is_exp)
        {
            let merged = exponent_of(self.factors.remove(index)).plus(exponent_of(factor)).exp();
            self.coefficient *= merged.coefficient;
            return merged.factors.into_iter().for_each(|factor| self.multiply(factor));
        }
        match self.factors.iter().position(|known| known.key == factor.key && known.base == factor.base) {
            Some(index) => {
                self.factors[index].exponent += factor.exponent;
                if self.factors[index].exponent == 0.0 {
                    self.factors.remove(index);
                }
            }
            None => {
                self.factors.insert(self.factors.partition_point(|known| known.key <= factor.key), factor)
            }
        }
    }

    /// Raises each factor, which is right for a whole exponent or positive factors.
    fn raised(mut self, exponent: f64) -> Term {
        self.coefficient =
            if exponent == -1.0 { self.coefficient.recip() } else { self.coefficient.powf(exponent) };
        for factor in &mut self.factors {
            match &mut factor.base {
                Base::Call(Op::Exp, arguments) => arguments[0].scale(exponent),
                Base::Call(Op::Pow, arguments) if arguments[0].as_number().is_some_and(|base| base > 0.0) => {
                    arguments[1].scale(exponent)
                }
                _ => factor.exponent *= exponent,
            }
        }
        self
    }

    fn power(mut self, exponent: f64, positive: &[bool]) -> Term {
        if exponent == 0.0 {
            return Term::number(1.0);
        }
        if exponent.fract() == 0.0 || self.factors.is_empty() {
            return self.raised(exponent);
        }
        let unsigned = self.factors.extract_if(.., |factor| !factor.is_positive(positive)).collect();
        let rest = Term { coefficient: self.coefficient.signum(), factors: unsigned };
        self.coefficient = self.coefficient.abs();
        self.raised(exponent).times(rest.positive_whole().raised(exponent))
    }

    /// Rewrites this term, which has a coefficient of 1 or -1 and is known not to be negative, with at most
    /// one such factor.
    fn positive_whole(mut self) -> Term {
        match (self.coefficient > 0.0, &mut self.factors[..]) {
            (true, []) => return self,
            (false, []) => return Term::number(f64::NAN),
            (true, [only]) if only.exponent % 2.0 != 0.0 => return self,
            (false, [Factor { base: Base::Group(sum), exponent, .. }]) if exponent.abs() % 2.0 == 1.0 => {
                sum.scale(-1.0)
            }
            _ => {
                self.factors =
                    vec![Factor::new(Base::Group(Sum { constant: 0.0, terms: vec![self.clone()] }), 1.0)]
            }
        }
        Term { coefficient: 1.0, ..self }
    }
}

fn exponent_of(factor: Factor) -> Sum {
    let Base::Call(Op::Exp, mut arguments) = factor.base else { unreachable!("the caller matched exp") };
    arguments[0].scale(factor.exponent);
    arguments.swap_remove(0)
}

impl From<Term> for Sum {
    fn from(mut term: Term) -> Sum {
        if term.factors.is_empty() || term.coefficient == 0.0 {
            return Sum::number(term.coefficient);
        }
        if let [Factor { base: Base::Group(sum), exponent: 1.0, .. }] = &mut term.factors[..] {
            sum.scale(term.coefficient);
            return std::mem::take(sum);
        }
        Sum { constant: 0.0, terms: vec![term] }
    }
}

impl From<Sum> for Term {
    fn from(mut sum: Sum) -> Term {
        match (sum.terms.len(), sum.constant == 0.0) {
            (0, _) => Term::number(sum.constant),
            (1, true) => sum.terms.swap_remove(0),
            _ => {
                let coefficient = sum.terms[0].coefficient;
                sum.divide(coefficient);
                Term { coefficient, factors: vec![Factor::new(Base::Group(sum), 1.0)] }
            }
        }
    }
}

impl Sum {
    pub fn number(constant: f64) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn of(expr: &Expr, positive: &[bool], keeps_products: bool) -> Self {
        let mut stack: Vec<Sum> = Vec::with_capacity(8);
        for &node in expr.nodes() {
            let mut pop = || stack.pop().expect("an Expr is one tree");
            let value = match node {
                Node::Const(value) => Sum::number(value),
                Node::Var(column) => Sum::lone(Base::Var(column)),
                Node::Op(op @ (Op::Defined(_) | Op::Voigt)) => {
                    let arguments = stack.split_off(stack.len() - op.arity());
                    let numbers = [0, 1, 2].map(|at| arguments.get(at).map_or(Some(0.0), Sum::as_number));
                    match numbers {
                        [Some(a), Some(b), Some(c)] => Sum::number(op.value([a, b, c])),
                        _ => Sum::call(op, arguments),
                    }
                }
                Node::Op(op) if op.arity() == 1 => pop().unary(op, positive),
                Node::Op(op) if op.arity() == 2 => {
                    let right = pop();
                    let left = pop();
                    // Only factors that are known to be positive are raised one by one.
                    let whole = keeps_products
                        && matches!(&left.terms[..], [term] if term.factors.len() > 1)
                        && right.as_number().is_some_and(|exponent| (2.0 * exponent).fract() != 0.0);
                    left.binary(op, right, if whole { &[] } else { positive })
                }
                Node::Op(op) => {
                    let [no, yes, test] = [pop(), pop(), pop()];
                    match test.as_number() {
                        Some(0.0) => no,
                        Some(_) => yes,
                        None => Sum::call(op, vec![test, yes, no]),
                    }
                }
            };
            stack.push(value);
        }
        stack.swap_remove(0)
    }

    fn lone(base: Base) -> Self {
        Self { constant: 0.0, terms: vec![Term { coefficient: 1.0, factors: vec![Factor::new(base, 1.0)] }] }
    }

    fn as_number(&self) -> Option<f64> {
        self.terms.is_empty().then_some(self.constant)
    }

    fn shape(&self) -> u64 {
        self.terms.iter().fold(u64::from(self.constant != 0.0), |hash, term| mix(hash, term.shape()))
    }

    pub fn scale(&mut self, factor: f64) {
        self.constant *= factor;
        self.terms.retain_mut(|term| {
            term.coefficient *= factor;
            term.coefficient != 0.0
        });
    }

    pub fn divide(&mut self, divisor: f64) {
        self.constant /= divisor;
        self.terms.iter_mut().for_each(|term| term.coefficient /= divisor);
    }

    pub fn plus(mut self, mut other: Sum) -> Sum {
        if self.terms.len() < other.terms.len() {
            std::mem::swap(&mut self, &mut other);
        }
        self.constant += other.constant;
        for term in other.terms {
            match self.terms.iter().position(|known| known.factors == term.factors) {
                Some(index) => {
                    self.terms[index].coefficient += term.coefficient;
                    if self.terms[index].coefficient == 0.0 {
                        self.terms.remove(index);
                    }
                }
                None => {
                    let key = term.key();
                    self.terms.insert(self.terms.partition_point(|known| known.key() <= key), term);
                }
            }
        }
        self
    }

    fn binary(mut self, op: Op, mut right: Sum, positive: &[bool]) -> Sum {
        match (op, self.as_number(), right.as_number()) {
            (_, Some(a), Some(b)) => return Sum::number(op.value([a, b, 0.0])),
            (Op::Add, ..) => return self.plus(right),
            (Op::Sub, ..) => {
                right.scale(-1.0);
                return self.plus(right);
            }
            (Op::Mul, Some(factor), _) => {
                right.scale(factor);
                return right;
            }
            (Op::Mul, _, Some(factor)) => self.scale(factor),
            (Op::Div, _, Some(divisor)) => self.divide(divisor),
            (Op::Mul, ..) => return Term::from(self).times(right.into()).into(),
            (Op::Div, ..) => return Term::from(self).times(Term::from(right).raised(-1.0)).into(),
            (Op::Pow, _, Some(exponent)) => return Term::from(self).power(exponent, positive).into(),
            _ => return Sum::call(op, vec![self, right]),
        }
        self
    }

    fn unary(mut self, op: Op, positive: &[bool]) -> Sum {
        let Some(lead) = self.terms.first().map(|term| term.coefficient) else {
            return Sum::number(op.value([self.constant, 0.0, 0.0]));
        };
        // What comes out of the argument, and what the function's value is multiplied by for that.
        let (inside, outside) = match op {
            Op::Neg => {
                self.scale(-1.0);
                return self;
            }
            Op::Sqrt => return Term::from(self).power(0.5, positive).into(),
            Op::Exp => return self.exp().into(),
            Op::Log | Op::Log10 => return self.logarithm(op, positive),
            Op::Abs => (lead, lead.abs()),
            Op::Sign => (lead, lead.signum()),
            _ => match op.properties().symmetry {
                Symmetry::Even => (lead.signum(), 1.0),
                Symmetry::Odd => (lead.signum(), lead.signum()),
                Symmetry::Asymmetric | Symmetry::Commutative => (1.0, 1.0),
            },
        };
        self.divide(inside);
        let mut value = Sum::call(op, vec![self]);
        value.scale(outside);
        value
    }

    fn call(op: Op, arguments: Vec<Sum>) -> Sum {
        Sum::lone(Base::Call(op, arguments))
    }

    fn exp(mut self) -> Term {
        let mut product = Term::number(1.0);
        if self.terms.is_empty() || self.constant.abs() <= LARGEST_LOG {
            product.coefficient = std::mem::take(&mut self.constant).exp();
        }
        if !self.terms.is_empty() {
            product.factors.push(Factor::new(Base::Call(Op::Exp, vec![self]), 1.0));
        }
        product
    }

    fn logarithm(self, op: Op, positive: &[bool]) -> Sum {
        let mut term = Term::from(self);
        let mut value = Sum::number(op.value([term.coefficient.abs(), 0.0, 0.0]));
        term.coefficient = term.coefficient.signum();
        if let Some(index) =
            term.factors.iter().position(|factor| matches!(factor.base, Base::Call(Op::Exp, _)))
        {
            let mut exponent = exponent_of(term.factors.remove(index));
            exponent.scale(op.value([std::f64::consts::E, 0.0, 0.0]));
            value = value.plus(exponent);
        }
        let mut multiple = 1.0;
        match &mut term.factors[..] {
            [] => return value.plus(Sum::number(op.value([term.coefficient, 0.0, 0.0]))),
            [only] if only.exponent % 2.0 != 0.0 || only.is_positive(positive) => {
                multiple = std::mem::replace(&mut only.exponent, 1.0)
            }
            _ => {}
        }
        let mut log = Sum::call(op, vec![term.into()]);
        log.scale(multiple);
        value.plus(log)
    }
}
