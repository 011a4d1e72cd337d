//! The notation in which the operator table writes slopes.
//!
//! Each slope is written once, and is compiled twice: on `f64` it gives the number, and on [`Symbolic`] it gives
//! the formula. It may use `+ - * /`, numbers, and the functions of this module.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::{Expr, Node, Op};

/// Slopes are computed in a type that has these operations, besides arithmetic.
pub(super) trait Scalar: Copy + From<f64> {
    fn call(op: Op, arguments: &[Self]) -> Self;
    fn square(self) -> Self;
    fn xlogy(self, y: Self) -> Self;
    /// Gives its value, which for a formula is NaN.
    fn number(self) -> f64;
}

/// Applies any built-in operator.
#[inline(always)]
pub(super) fn call<T: Scalar, const ARITY: usize>(op: Op, arguments: [T; ARITY]) -> T {
    T::call(op, &arguments)
}

/// Gives `a*a`. In a formula it is `a**2`, which interval arithmetic knows not to be negative.
#[inline(always)]
pub(super) fn square<T: Scalar>(a: T) -> T {
    a.square()
}

/// Gives `x*log(y)`. As a number it is 0 where `x` is, which is the limit at a zero base.
#[inline(always)]
pub(super) fn xlogy<T: Scalar>(x: T, y: T) -> T {
    x.xlogy(y)
}

/// Gives 1 where `a` is zero, and else 0.
#[inline(always)]
pub(super) fn is_zero<T: Scalar>(a: T) -> T {
    call(Op::Equal, [a, 0.0.into()])
}

/// Gives `even`, an even function of `a`, or its `limit` where `a` is too near zero for them to differ in float64.
#[inline(always)]
pub(super) fn limit_at_zero<T: Scalar>(a: T, limit: f64, even: T) -> T {
    call(Op::Where, [call(Op::Less, [call(Op::Abs, [a]), 1e-8.into()]), limit.into(), even])
}

/// Gives `slopes` that the language cannot spell, one for each of the `arguments`. In a formula each is NaN.
#[inline(always)]
pub(super) fn numeric<T: Scalar, const ARITY: usize>(
    arguments: [T; ARITY],
    slopes: impl Fn([f64; ARITY]) -> [f64; ARITY],
) -> [T; ARITY] {
    slopes(arguments.map(T::number)).map(T::from)
}

impl Scalar for f64 {
    #[inline(always)]
    fn call(op: Op, arguments: &[f64]) -> f64 {
        op.value(std::array::from_fn(|index| arguments.get(index).copied().unwrap_or(0.0)))
    }

    #[inline(always)]
    fn square(self) -> f64 {
        self * self
    }

    #[inline(always)]
    fn xlogy(self, y: f64) -> f64 {
        if self == 0.0 { 0.0 } else { self * y.ln() }
    }

    #[inline(always)]
    fn number(self) -> f64 {
        self
    }
}

/// A slope has at most this many nodes.
const CAPACITY: usize = 24;

/// This is a short formula in postfix order. Unlike an [`Expr`] it is `Copy`, so a slope can use it as it would a number.
#[derive(Clone, Copy)]
pub(super) struct Symbolic {
    nodes: [Node; CAPACITY],
    size: usize,
}

impl Symbolic {
    fn leaf(node: Node) -> Self {
        Self { nodes: [node; CAPACITY], size: 1 }
    }

    pub fn variable(index: usize) -> Self {
        Self::leaf(Node::Var(index as u32))
    }

    pub fn to_expr(self) -> Expr {
        Expr::new(self.nodes[..self.size].to_vec())
    }

    fn append(&mut self, nodes: &[Node]) {
        self.nodes[self.size..][..nodes.len()].copy_from_slice(nodes);
        self.size += nodes.len();
    }
}

impl From<f64> for Symbolic {
    fn from(value: f64) -> Self {
        Self::leaf(Node::Const(value))
    }
}

impl Scalar for Symbolic {
    fn call(op: Op, arguments: &[Self]) -> Self {
        let mut formula = arguments[0];
        for argument in &arguments[1..] {
            formula.append(&argument.nodes[..argument.size]);
        }
        formula.append(&[Node::Op(op)]);
        formula
    }

    fn square(self) -> Self {
        call(Op::Pow, [self, 2.0.into()])
    }

    fn xlogy(self, y: Self) -> Self {
        self * call(Op::Log, [y])
    }

    fn number(self) -> f64 {
        f64::NAN
    }
}

impl Neg for Symbolic {
    type Output = Self;

    fn neg(self) -> Self {
        call(Op::Neg, [self])
    }
}

macro_rules! arithmetic {
    ($($name:ident $method:ident),+) => {$(
        impl<T: Into<Symbolic>> $name<T> for Symbolic {
            type Output = Symbolic;
            fn $method(self, other: T) -> Symbolic {
                call(Op::$name, [self, other.into()])
            }
        }

        impl $name<Symbolic> for f64 {
            type Output = Symbolic;
            fn $method(self, other: Symbolic) -> Symbolic {
                call(Op::$name, [self.into(), other])
            }
        }
    )+};
}
arithmetic!(Add add, Sub sub, Mul mul, Div div);
