//! Every operator over a slice, in place. These are calls, not inlined code: the interpreter
//! inlines plain arithmetic alone, which keeps its accumulator in registers.

use std::f64::consts::LOG10_E;

use evolute_core::Op;
use fearless_simd::prelude::*;

use crate::elementary::Math;
use crate::level::vectorized;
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
        Op::Tan | Op::Asin | Op::Acos | Op::Atan | Op::Sinh | Op::Cosh | Op::Erf => 1.0,
        Op::Exp | Op::Log | Op::Pow => 2.0,
        Op::Sin | Op::Cos | Op::Log10 => 3.0,
        Op::Tanh => 5.0,
    }
}

/// Sets each vector of `$out` to the body. Each name is bound to the matching vector of its
/// slice, and the first name to the vector of `$out` itself.
macro_rules! lanes {
    ($simd:expr, $out:expr, $old:tt $(, $name:ident in $input:expr)* => $body:expr) => {{
        let out: &mut [T] = $out;
        let width = Vector::<S, T>::LEN;
        $(let $name: &[T] = &$input[..out.len()];)*
        for index in 0..out.len() / width {
            let at = index * width..(index + 1) * width;
            $(let $name = Vector::<S, T>::from_slice($simd, &$name[at.clone()]);)*
            let $old = Vector::<S, T>::from_slice($simd, &out[at.clone()]);
            let value: Vector<S, T> = $body;
            value.store_slice(&mut out[at]);
        }
    }};
}
pub(crate) use lanes;

/// `values = op(values)`
#[inline(never)]
pub(crate) fn unary<S: Simd, T: Real>(simd: S, op: Op, values: &mut [T]) {
    vectorized!(simd, {
        let math = Math::<S, T>::new(simd);
        match op {
            Op::Neg => lanes!(simd, values, x => -x),
            Op::Abs => lanes!(simd, values, x => x.abs()),
            Op::Sqrt => lanes!(simd, values, x => x.sqrt()),
            Op::Sign => {
                lanes!(simd, values, x => x.abs().simd_gt(math.splat(0.0)).select(math.splat(1.0).copysign(x), x.abs()))
            }
            Op::Exp => lanes!(simd, values, x => math.exp(x)),
            Op::Log => lanes!(simd, values, x => math.log(x)),
            Op::Log10 => lanes!(simd, values, x => math.log(x) * math.splat(LOG10_E)),
            Op::Sin => lanes!(simd, values, x => math.sin(x)),
            Op::Cos => lanes!(simd, values, x => math.cos(x)),
            Op::Tanh => lanes!(simd, values, x => math.tanh(x)),
            _ => values.iter_mut().for_each(|x| *x = T::of(op.value([x.wide(), 0.0, 0.0]))),
        }
    })
}

/// `left = op(left, right)`
#[inline(never)]
pub(crate) fn binary<S: Simd, T: Real>(simd: S, op: Op, left: &mut [T], right: &[T]) {
    vectorized!(simd, {
        let math = Math::<S, T>::new(simd);
        let (no, yes) = (math.splat(0.0), math.splat(1.0));
        match op {
            Op::Pow => lanes!(simd, left, a, b in right => math.pow(a, b)),
            Op::Min => lanes!(simd, left, a, b in right => (a.simd_lt(b) | a.is_nan()).select(a, b)),
            Op::Max => lanes!(simd, left, a, b in right => (a.simd_gt(b) | a.is_nan()).select(a, b)),
            Op::Less => lanes!(simd, left, a, b in right => a.simd_lt(b).select(yes, no)),
            Op::LessEqual => lanes!(simd, left, a, b in right => a.simd_le(b).select(yes, no)),
            Op::Equal => lanes!(simd, left, a, b in right => a.simd_eq(b).select(yes, no)),
            _ => unreachable!("{op:?} is inlined by every caller"),
        }
    })
}

/// `test = where(test, yes, no)`
#[inline(never)]
pub(crate) fn select<S: Simd, T: Real>(simd: S, test: &mut [T], yes: &[T], no: &[T]) {
    vectorized!(simd, lanes!(simd, test, test, a in yes, b in no => test.simd_ne(T::of(0.0)).select(a, b)))
}

/// `values = values**0.5` if `root`, and then `values = values**n` by repeated squaring.
#[inline(never)]
pub(crate) fn power<S: Simd, T: Real>(simd: S, n: i8, root: bool, values: &mut [T]) {
    vectorized!(simd, {
        let math = Math::<S, T>::new(simd);
        if root {
            lanes!(simd, values, x => x.is_infinite().select(x.abs(), (x + math.splat(0.0)).sqrt()));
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
