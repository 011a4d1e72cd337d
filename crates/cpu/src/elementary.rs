//! Vector `exp`, `log`, `pow`, `sin` and `cos`, right over their whole range.
//!
//! Each has a short path for vectors of ordinary arguments and a longer one for the rest. The two
//! agree to the bit where both apply, so a row's value never depends on its neighbours. They need
//! a level that fuses multiply-add, and all such levels agree to the bit too.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};
use std::marker::PhantomData;

use evolute_core::Op;
use fearless_simd::prelude::*;

use crate::level::Isa;
use crate::real::Real;

/// The functions on one type of vector.
#[derive(Clone, Copy)]
pub(crate) struct Math<S, V>(S, PhantomData<V>);

impl<S: Isa, T: Real, V: SimdFloat<S, Element = T>> Math<S, V> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }

    #[inline(always)]
    pub fn splat(self, value: f64) -> V {
        SimdBase::splat(self.0, T::of(value))
    }

    /// In place of `to_bits` and `from_bits`, which the library does not force inline.
    #[inline(always)]
    fn bits(self, x: V) -> V::Bits {
        x.bitcast()
    }

    #[inline(always)]
    fn float(self, bits: V::Bits) -> V {
        bits.bitcast()
    }

    /// Adding this rounds a small number to a whole one, which then stands in the low bits.
    #[inline(always)]
    fn rounder(self) -> V {
        self.splat(1.5 * (1u64 << T::MANTISSA) as f64)
    }

    #[inline(always)]
    pub fn polynomial(self, x: V, coefficients: &[f64]) -> V {
        let mut sum = self.splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(x, self.splat(coefficient));
        }
        sum
    }

    /// `x * 2**n` for a normal result, where `rounded` is `n` plus the rounder.
    #[inline(always)]
    pub fn scale(self, x: V, rounded: V) -> V {
        self.float(self.bits(x) + (self.bits(rounded) << T::MANTISSA))
    }

    /// `x * 2**n` for any result: two half-sized powers let the last product overflow or underflow.
    #[inline(always)]
    pub fn scale_far(self, x: V, rounded: V) -> V {
        let (one, n) = (self.splat(1.0), rounded - self.rounder());
        let half = n.mul_add(self.splat(0.5), self.rounder());
        let rest = n - (half - self.rounder()) + self.rounder();
        x * self.scale(one, half) * self.scale(one, rest)
    }

    /// `(q, n + rounder)` with `exp(x + tail) = (1 + q) * 2**n`.
    #[inline(always)]
    pub fn exp_parts(self, x: V, tail: Option<V>) -> (V, V) {
        let rounded = x.mul_add(self.splat(LOG2_E), self.rounder());
        let n = rounded - self.rounder();
        let mut r = n.mul_add(self.splat(-T::LN_2[1]), n.mul_add(self.splat(-T::LN_2[0]), x));
        if let Some(tail) = tail {
            r += tail;
        }
        ((r * r).mul_add(self.polynomial(r, T::EXP), r), rounded)
    }

    /// The lanes for which the short path of `op` is right: `exp`, `log`, `sin` or `cos`.
    #[inline(always)]
    pub fn is_ordinary(self, op: Op, x: V) -> V::Mask {
        match op {
            Op::Exp => x.abs().simd_lt(self.splat(T::EXP_NORMAL)),
            Op::Log => {
                x.simd_ge(self.splat(T::PRECISION.smallest_normal())) & x.simd_lt(self.splat(f64::INFINITY))
            }
            _ => x.abs().simd_le(self.splat(T::SMALL_ANGLE)),
        }
    }

    /// The short path of `op`, which has no branch.
    #[inline(always)]
    pub fn ordinary(self, op: Op, x: V) -> V {
        match op {
            Op::Exp => self.ordinary_exp(x, None),
            Op::Log => self.log_of_parts(self.normal_log_parts(x, self.splat(0.0))),
            Op::Sin => {
                // The sign is put back at the end, since the reduction would lose that of -0.
                let size = x.abs();
                let rounded = size.mul_add(self.splat(FRAC_1_PI), self.rounder());
                let sine = self.reduced_sine(size, rounded - self.rounder(), rounded);
                self.float(self.bits(sine) ^ self.bits(x) ^ self.bits(size))
            }
            _ => {
                let half = self.splat(0.5);
                let rounded = x.mul_add(self.splat(FRAC_1_PI), half) + self.rounder();
                self.reduced_sine(x, rounded - self.rounder() - half, rounded)
            }
        }
    }

    #[inline(always)]
    fn ordinary_exp(self, x: V, tail: Option<V>) -> V {
        let (q, rounded) = self.exp_parts(x, tail);
        self.scale(self.splat(1.0) + q, rounded)
    }

    #[inline(always)]
    pub fn exp(self, x: V) -> V {
        self.exp_of_sum(x, None)
    }

    #[inline(always)]
    fn exp_of_sum(self, x: V, tail: Option<V>) -> V {
        if self.is_ordinary(Op::Exp, x).all_true() {
            return self.ordinary_exp(x, tail);
        }
        let limit = self.splat(1.25 * T::EXP_NORMAL);
        let beyond = x.abs().simd_gt(limit);
        let tail = match tail {
            Some(tail) => beyond.select(self.splat(0.0), tail),
            None => self.splat(0.0),
        };
        let (q, rounded) = self.exp_parts(beyond.select(limit.copysign(x), x), Some(tail));
        self.scale_far(self.splat(1.0) + q, rounded)
    }

    /// `(m, e)` with `x = m * 2**e` and `m` within a factor of `sqrt(2)` of 1, for a positive
    /// finite `x`; and whether every lane is that and normal.
    #[inline(always)]
    fn log_parts(self, x: V) -> (V, V, bool) {
        let ordinary = self.is_ordinary(Op::Log, x).all_true();
        let (mut x, mut shift) = (x, self.splat(0.0));
        if !ordinary {
            let subnormal = x.simd_lt(self.splat(T::PRECISION.smallest_normal()));
            x = subnormal.select(x * self.splat((1u64 << T::MANTISSA) as f64), x);
            shift = subnormal.select(self.splat(T::MANTISSA.into()), shift);
        }
        let (m, e) = self.normal_log_parts(x, shift);
        (m, e, ordinary)
    }

    /// The parts of `x / 2**shift`, for a normal `x`.
    #[inline(always)]
    fn normal_log_parts(self, x: V, shift: V) -> (V, V) {
        let whole = (1u64 << T::MANTISSA) as f64;
        let (one, low) = (self.bits(self.splat(1.0)), self.bits(self.splat(FRAC_1_SQRT_2)));
        let biased = (self.bits(x) + (one - low)) >> T::MANTISSA;
        let m = self.float(self.bits(x) + one - (biased << T::MANTISSA));
        (m, self.float(biased | self.bits(self.splat(whole))) - (self.splat(whole + T::BIAS) + shift))
    }

    /// `log` with the values that it takes at zero, below zero, at infinity and at NaN.
    #[inline(always)]
    fn log_edges(self, x: V, log: V) -> V {
        let zero = self.splat(0.0);
        let positive = x.simd_lt(self.splat(f64::INFINITY)).select(log, x);
        let otherwise = x.simd_eq(zero).select(self.splat(f64::NEG_INFINITY), self.splat(f64::NAN));
        x.simd_gt(zero).select(positive, otherwise)
    }

    #[inline(always)]
    pub fn log(self, x: V) -> V {
        let (m, e, ordinary) = self.log_parts(x);
        let log = self.log_of_parts((m, e));
        if ordinary { log } else { self.log_edges(x, log) }
    }

    #[inline(always)]
    fn log_of_parts(self, (m, e): (V, V)) -> V {
        // log(m) = 2*atanh(s), and 2*s = f - s*f keeps the rounding of s out of the leading term.
        let f = m - self.splat(1.0);
        let s = f / (m + self.splat(1.0));
        let z = s * s;
        let series = z.mul_add(self.polynomial(z, T::LOG), self.splat(T::TWO_THIRDS[0]));
        let small = s.mul_add(z.mul_sub(series, f), f);
        e.mul_add(self.splat(T::LN_2[0]), e.mul_add(self.splat(T::LN_2[1]), small))
    }

    /// `e*log(2) + log(m)` as a leading part and a tail, to about twice the precision.
    #[inline(always)]
    fn precise_log(self, m: V, e: V) -> (V, V) {
        let (one, two) = (self.splat(1.0), self.splat(2.0));
        let f = m - one;
        let inverse = one / (m + one);
        let s = f * inverse;
        let s_tail = (-s).mul_add(f, (-s).mul_add(two, f)) * inverse;
        let z = s * s;
        let cube = z * s;
        let cube_tail = s.mul_sub(s, z).mul_add(s, z.mul_sub(s, cube));
        let [third, third_tail] = [self.splat(T::TWO_THIRDS[0]), self.splat(T::TWO_THIRDS[1])];
        let (lead, ln_2) = (s + s, self.splat(T::LN_2[0]));
        let small = cube.mul_add(third, lead);
        let mut tail = cube.mul_add(third, lead - small);
        tail = cube_tail.mul_add(third, tail);
        tail = cube.mul_add(z.mul_add(self.polynomial(z, T::LOG), third_tail), tail);
        tail = s_tail.mul_add(z.mul_add(two, two), tail);
        let large = e * ln_2;
        tail += e.mul_add(self.splat(T::LN_2[1]), e.mul_sub(ln_2, large));
        let sum = large + small;
        tail += (large - sum) + small;
        let log = sum + tail;
        (log, (sum - log) + tail)
    }

    #[inline(always)]
    pub fn pow(self, x: V, y: V) -> V {
        let (zero, one, size) = (self.splat(0.0), self.splat(1.0), x.abs());
        let (m, e, ordinary) = self.log_parts(size);
        let (mut log, log_tail) = self.precise_log(m, e);
        if !ordinary {
            log = self.log_edges(size, log);
        }
        let product = y * log;
        let power = self.exp_of_sum(product, Some(y.mul_add(log_tail, y.mul_sub(log, product))));
        if ordinary && (x.simd_gt(zero) & y.is_finite()).all_true() {
            return power;
        }
        let whole = y.trunc().simd_eq(y);
        let half = y * self.splat(0.5);
        let odd = whole & half.trunc().simd_ne(half);
        let power = (size.simd_eq(one) & y.is_infinite()).select(one, power);
        let power = (x.is_sign_negative() & odd).select(-power, power);
        let power = (x.simd_lt(zero) & x.is_finite() & !whole).select(self.splat(f64::NAN), power);
        (x.simd_eq(one) | y.simd_eq(zero)).select(one, power)
    }

    #[inline(always)]
    pub fn sin(self, x: V) -> V {
        self.large_angles(x, self.ordinary(Op::Sin, x), f64::sin)
    }

    #[inline(always)]
    pub fn cos(self, x: V) -> V {
        self.large_angles(x, self.ordinary(Op::Cos, x), f64::cos)
    }

    /// `sin(x - turns*pi)`, negated where the whole number in `rounded` is odd.
    #[inline(always)]
    fn reduced_sine(self, x: V, turns: V, rounded: V) -> V {
        let mut r = x;
        for part in T::PI {
            r = turns.mul_add(self.splat(-part), r);
        }
        let z = r * r;
        let sine = (r * z).mul_add(self.polynomial(z, T::SIN), r);
        self.float(self.bits(sine) ^ (self.bits(rounded) << (T::BITS as u32 - 1)))
    }

    /// Replaces the lanes whose angle needs more digits of pi by the standard library's value.
    #[inline(always)]
    pub fn large_angles(self, x: V, value: V, exact: fn(f64) -> f64) -> V {
        #[cold]
        fn patch<T: Real>(angles: &[T], values: &mut [T], exact: fn(f64) -> f64) {
            for (angle, value) in angles.iter().map(|angle| angle.wide()).zip(values) {
                if angle.abs() > T::SMALL_ANGLE && angle.is_finite() {
                    *value = T::of(exact(angle));
                }
            }
        }
        if x.abs().simd_gt(self.splat(T::SMALL_ANGLE)).all_false() {
            return value;
        }
        let (angles, mut patched) = (x, value);
        patch(angles.as_slice(), patched.as_mut_slice(), exact);
        patched
    }
}
