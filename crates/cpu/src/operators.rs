//! Every operator over a slice, in place. These are calls, not inlined code: the interpreter
//! inlines only what is common and short.

use std::f64::consts::LOG10_E;

use evolute_core::Op;
use fearless_simd::prelude::*;

use crate::elementary::Math;
use crate::level::{Isa, vectorized};
use crate::real::{Real, Vector};

/// The bound on each operator's error in ulp, in both precisions. The float64 reference rounds
/// too, and the bounds of the inexact operators leave room for that.
pub(crate) fn error_bound(op: Op) -> f64 {
    match op {
        Op::Neg
        | Op::Abs
        | Op::Sign
        | Op::Min
        | Op::Max
        | Op::Where
        | Op::Less
        | Op::LessEqual
        | Op::Equal => 0.0,
        Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Sqrt => 0.5,
        // These are the reference's own values, rounded.
        Op::Erfc | Op::Gamma | Op::LogGamma | Op::J0 | Op::J1 | Op::Voigt => 0.5,
        Op::Exp | Op::Log | Op::Pow | Op::Erf => 2.0,
        Op::Sin | Op::Cos | Op::Log10 | Op::Atan | Op::Cosh => 3.0,
        Op::Asin | Op::Acos | Op::Sinh => 4.0,
        Op::Tan | Op::Tanh => 5.0,
        Op::Defined(_) => f64::INFINITY,
    }
}

/// Sets each vector of `$out` to the body. Each name is bound to the matching vector of its
/// slice, and the first name to the vector of `$out` itself.
macro_rules! lanes {
    ($simd:expr, $out:expr, $old:tt $(, $name:ident in $input:expr)* => $body:expr) => {
        lanes!(as Vector<S, T>, $simd, $out, $old $(, $name in $input)* => $body)
    };
    (as $vector:ty, $simd:expr, $out:expr, $old:tt $(, $name:ident in $input:expr)* => $body:expr) => {{
        let out: &mut [T] = $out;
        let width = <$vector>::LEN;
        $(let $name: &[T] = &$input[..out.len()];)*
        for (_index, out) in out.chunks_exact_mut(width).enumerate() {
            $(let $name = <$vector>::from_slice($simd, &$name[_index * width..][..width]);)*
            let $old = <$vector>::from_slice($simd, out);
            let value: $vector = $body;
            value.store_slice(out);
        }
    }};
}
pub(crate) use lanes;

#[inline(always)]
fn splat<S: Isa, T: Real>(simd: S, value: f64) -> Vector<S, T> {
    SimdBase::splat(simd, T::of(value))
}

/// `values = op(values)`
#[inline(never)]
pub(crate) fn unary<S: Isa, T: Real>(simd: S, op: Op, values: &mut [T]) {
    // A function of its own for each, which then keeps its constants in registers.
    macro_rules! each {
        ($x:ident => $body:expr) => {
            vectorized!(simd, move lanes!(as T::Wide<S>, simd, values, $x => $body))
        };
    }
    let math = Math::<S, T::Wide<S>>::new(simd);
    match op {
        Op::Neg => each!(x => -x),
        Op::Abs => each!(x => x.abs()),
        Op::Sqrt => each!(x => x.sqrt()),
        Op::Sign => each!(x => x.abs().simd_gt(math.splat(0.0)).select(math.splat(1.0).copysign(x), x.abs())),
        Op::Exp if S::FUSED => each!(x => math.exp(x)),
        Op::Log if S::FUSED => each!(x => math.log(x)),
        Op::Log10 if S::FUSED => each!(x => math.log(x) * math.splat(LOG10_E)),
        Op::Sin if S::FUSED => each!(x => math.sin(x)),
        Op::Cos if S::FUSED => each!(x => math.cos(x)),
        Op::Tan if S::FUSED => each!(x => math.tan(x)),
        Op::Asin if S::FUSED => each!(x => math.asin(x)),
        Op::Acos if S::FUSED => each!(x => math.acos(x)),
        Op::Atan if S::FUSED => each!(x => math.atan(x)),
        Op::Sinh if S::FUSED => each!(x => math.sinh(x)),
        Op::Cosh if S::FUSED => each!(x => math.cosh(x)),
        Op::Erf if S::FUSED => each!(x => math.erf(x)),
        Op::Tanh if S::FUSED => each!(x => math.tanh(x)),
        _ => row_by_row(op, values, &[]),
    }
}

/// `left = op(left, right)`
#[inline(never)]
pub(crate) fn binary<S: Isa, T: Real>(simd: S, op: Op, left: &mut [T], right: &[T]) {
    vectorized!(simd, move {
        let (no, yes) = (splat::<S, T>(simd, 0.0), splat::<S, T>(simd, 1.0));
        match op {
            Op::Pow if S::FUSED => lanes!(as T::Wide<S>, simd, left, a, b in right => Math::<S, T::Wide<S>>::new(simd).pow(a, b)),
            Op::Add => lanes!(simd, left, a, b in right => a + b),
            Op::Min => lanes!(simd, left, a, b in right => (a.simd_lt(b) | a.is_nan()).select(a, b)),
            Op::Max => lanes!(simd, left, a, b in right => (a.simd_gt(b) | a.is_nan()).select(a, b)),
            Op::Less => lanes!(simd, left, a, b in right => a.simd_lt(b).select(yes, no)),
            Op::LessEqual => lanes!(simd, left, a, b in right => a.simd_le(b).select(yes, no)),
            Op::Equal => lanes!(simd, left, a, b in right => a.simd_eq(b).select(yes, no)),
            _ => row_by_row(op, left, right),
        }
    })
}

/// Through the operator table, in float64. `right` is empty for an operator of one argument.
#[inline(never)]
fn row_by_row<T: Real>(op: Op, left: &mut [T], right: &[T]) {
    for (row, value) in left.iter_mut().enumerate() {
        *value = T::of(op.value([value.wide(), right.get(row).map_or(0.0, |other| other.wide()), 0.0]));
    }
}

/// `first = op(first, second, third)`, through the operator table.
#[inline(never)]
pub(crate) fn ternary<T: Real>(op: Op, first: &mut [T], second: &[T], third: &[T]) {
    for (row, value) in first.iter_mut().enumerate() {
        *value = T::of(op.value([value.wide(), second[row].wide(), third[row].wide()]));
    }
}

/// `test = where(test, yes, no)`
#[inline(never)]
pub(crate) fn select<S: Isa, T: Real>(simd: S, test: &mut [T], yes: &[T], no: &[T]) {
    vectorized!(simd, lanes!(simd, test, test, a in yes, b in no => test.simd_ne(T::of(0.0)).select(a, b)))
}

/// `values = values**0.5` if `root`, and then `values = values**n` by repeated squaring.
#[inline(never)]
pub(crate) fn power<S: Isa, T: Real>(simd: S, n: i8, root: bool, values: &mut [T]) {
    vectorized!(simd, move {
        if root {
            lanes!(simd, values, x => x.is_infinite().select(x.abs(), (x + T::default()).sqrt()));
        }
        if n < 0 {
            lanes!(simd, values, x => x.recip());
        }
        match n.unsigned_abs() {
            1 => {}
            2 => lanes!(simd, values, x => x * x),
            3 => lanes!(simd, values, x => x * x * x),
            n => lanes!(simd, values, x => {
                let mut power = x;
                for bit in (0..n.ilog2()).rev() {
                    power = if n >> bit & 1 == 1 { power * power * x } else { power * power };
                }
                power
            }),
        }
    })
}
