//! Vector `exp`, `log`, `pow`, `sin`, `cos` and `tanh`, right over their whole range.
//!
//! Each has a short path for vectors of ordinary arguments and a longer one for the rest. The two
//! agree to the bit where both apply, so a row's value never depends on its neighbours. Every
//! multiply-add is fused, in software if need be, so all SIMD levels agree too.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LOG2_E};
use std::marker::PhantomData;

use fearless_simd::prelude::*;

use crate::real::{Real, Vector};

/// The functions at one level and precision.
#[derive(Clone, Copy)]
pub(crate) struct Math<S, T>(S, PhantomData<T>);

impl<S: Simd, T: Real> Math<S, T> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(simd, PhantomData)
    }

    #[inline(always)]
    pub fn splat(self, value: f64) -> Vector<S, T> {
        SimdBase::splat(self.0, T::of(value))
    }

    /// Adding this rounds a small number to a whole one, which then stands in the low bits.
    #[inline(always)]
    fn rounder(self) -> Vector<S, T> {
        self.splat(1.5 * (1u64 << T::MANTISSA) as f64)
    }

    #[inline(always)]
    fn polynomial(self, x: Vector<S, T>, coefficients: &[f64]) -> Vector<S, T> {
        let mut sum = self.splat(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add_precise(x, self.splat(coefficient));
        }
        sum
    }

    /// `x * 2**n` for a normal result, where `rounded` is `n` plus the rounder.
    #[inline(always)]
    fn scale(self, x: Vector<S, T>, rounded: Vector<S, T>) -> Vector<S, T> {
        SimdFloat::from_bits(x.to_bits() + (rounded.to_bits() << T::MANTISSA))
    }

    /// `(q, n + rounder)` with `exp(x + tail) = (1 + q) * 2**n`.
    #[inline(always)]
    fn exp_parts(self, x: Vector<S, T>, tail: Option<Vector<S, T>>) -> (Vector<S, T>, Vector<S, T>) {
        let rounded = x.mul_add_precise(self.splat(LOG2_E), self.rounder());
        let n = rounded - self.rounder();
        let mut r = n.mul_add_precise(self.splat(-T::LN_2[1]), n.mul_add_precise(self.splat(-T::LN_2[0]), x));
        if let Some(tail) = tail {
            r += tail;
        }
        ((r * r).mul_add_precise(self.polynomial(r, T::EXP), r), rounded)
    }

    #[inline(always)]
    pub fn exp(self, x: Vector<S, T>) -> Vector<S, T> {
        self.exp_of_sum(x, None)
    }

    #[inline(always)]
    fn exp_of_sum(self, x: Vector<S, T>, tail: Option<Vector<S, T>>) -> Vector<S, T> {
        let one = self.splat(1.0);
        if x.abs().simd_lt(self.splat(T::EXP_NORMAL)).all_true() {
            let (q, rounded) = self.exp_parts(x, tail);
            return self.scale(one + q, rounded);
        }
        // Two half-sized powers of two let the last product overflow or underflow as it should.
        let limit = self.splat(1.25 * T::EXP_NORMAL);
        let beyond = x.abs().simd_gt(limit);
        let tail = match tail {
            Some(tail) => beyond.select(self.splat(0.0), tail),
            None => self.splat(0.0),
        };
        let (q, rounded) = self.exp_parts(beyond.select(limit.copysign(x), x), Some(tail));
        let n = rounded - self.rounder();
        let half = n.mul_add_precise(self.splat(0.5), self.rounder());
        let rest = n - (half - self.rounder()) + self.rounder();
        (one + q) * self.scale(one, half) * self.scale(one, rest)
    }

    /// `(m, e)` with `x = m * 2**e` and `m` within a factor of `sqrt(2)` of 1, for a positive
    /// finite `x`; and whether every lane is that and normal.
    #[inline(always)]
    fn log_parts(self, x: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>, bool) {
        let whole = (1u64 << T::MANTISSA) as f64;
        let smallest = self.splat(T::SMALLEST_NORMAL);
        let ordinary = (x.simd_ge(smallest) & x.simd_lt(self.splat(f64::INFINITY))).all_true();
        let (mut x, mut bias) = (x, self.splat(whole + T::BIAS));
        if !ordinary {
            let subnormal = x.simd_lt(smallest);
            x = subnormal.select(x * self.splat(whole), x);
            bias += subnormal.select(self.splat(T::MANTISSA.into()), self.splat(0.0));
        }
        let (one, low) = (self.splat(1.0).to_bits(), self.splat(FRAC_1_SQRT_2).to_bits());
        let biased = (x.to_bits() + (one - low)) >> T::MANTISSA;
        let m = SimdFloat::from_bits(x.to_bits() + one - (biased << T::MANTISSA));
        let e: Vector<S, T> = SimdFloat::from_bits(biased | self.splat(whole).to_bits());
        (m, e - bias, ordinary)
    }

    /// `log` with the values that it takes at zero, below zero, at infinity and at NaN.
    #[inline(always)]
    fn log_edges(self, x: Vector<S, T>, log: Vector<S, T>) -> Vector<S, T> {
        let zero = self.splat(0.0);
        let positive = x.simd_lt(self.splat(f64::INFINITY)).select(log, x);
        let otherwise = x.simd_eq(zero).select(self.splat(f64::NEG_INFINITY), self.splat(f64::NAN));
        x.simd_gt(zero).select(positive, otherwise)
    }

    #[inline(always)]
    pub fn log(self, x: Vector<S, T>) -> Vector<S, T> {
        let (m, e, ordinary) = self.log_parts(x);
        // log(m) = 2*atanh(s), and 2*s = f - s*f keeps the rounding of s out of the leading term.
        let f = m - self.splat(1.0);
        let s = f / (m + self.splat(1.0));
        let z = s * s;
        let series = z.mul_add_precise(self.polynomial(z, T::LOG), self.splat(T::TWO_THIRDS[0]));
        let small = s.mul_add_precise(z.mul_sub_precise(series, f), f);
        let log = e.mul_add_precise(self.splat(T::LN_2[0]), e.mul_add_precise(self.splat(T::LN_2[1]), small));
        if ordinary { log } else { self.log_edges(x, log) }
    }

    /// `e*log(2) + log(m)` as a leading part and a tail, to about twice the precision.
    #[inline(always)]
    fn precise_log(self, m: Vector<S, T>, e: Vector<S, T>) -> (Vector<S, T>, Vector<S, T>) {
        let (one, two) = (self.splat(1.0), self.splat(2.0));
        let f = m - one;
        let inverse = one / (m + one);
        let s = f * inverse;
        let s_tail = (-s).mul_add_precise(f, (-s).mul_add_precise(two, f)) * inverse;
        let z = s * s;
        let cube = z * s;
        let cube_tail = s.mul_sub_precise(s, z).mul_add_precise(s, z.mul_sub_precise(s, cube));
        let [third, third_tail] = [self.splat(T::TWO_THIRDS[0]), self.splat(T::TWO_THIRDS[1])];
        let (lead, ln_2) = (s + s, self.splat(T::LN_2[0]));
        let small = cube.mul_add_precise(third, lead);
        let mut tail = cube.mul_add_precise(third, lead - small);
        tail = cube_tail.mul_add_precise(third, tail);
        tail = cube.mul_add_precise(z.mul_add_precise(self.polynomial(z, T::LOG), third_tail), tail);
        tail = s_tail.mul_add_precise(z.mul_add_precise(two, two), tail);
        let large = e * ln_2;
        tail += e.mul_add_precise(self.splat(T::LN_2[1]), e.mul_sub_precise(ln_2, large));
        let sum = large + small;
        tail += (large - sum) + small;
        let log = sum + tail;
        (log, (sum - log) + tail)
    }

    #[inline(always)]
    pub fn pow(self, x: Vector<S, T>, y: Vector<S, T>) -> Vector<S, T> {
        let (zero, one, size) = (self.splat(0.0), self.splat(1.0), x.abs());
        let (m, e, ordinary) = self.log_parts(size);
        let (mut log, log_tail) = self.precise_log(m, e);
        if !ordinary {
            log = self.log_edges(size, log);
        }
        let product = y * log;
        let power =
            self.exp_of_sum(product, Some(y.mul_add_precise(log_tail, y.mul_sub_precise(log, product))));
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
    pub fn sin(self, x: Vector<S, T>) -> Vector<S, T> {
        let size = x.abs();
        let rounded = size.mul_add_precise(self.splat(FRAC_1_PI), self.rounder());
        let sine = self.reduced_sine(size, rounded - self.rounder(), rounded);
        self.large_angles(x, SimdFloat::from_bits(sine.to_bits() ^ x.to_bits() ^ size.to_bits()), f64::sin)
    }

    #[inline(always)]
    pub fn cos(self, x: Vector<S, T>) -> Vector<S, T> {
        let half = self.splat(0.5);
        let rounded = x.mul_add_precise(self.splat(FRAC_1_PI), half) + self.rounder();
        self.large_angles(x, self.reduced_sine(x, rounded - self.rounder() - half, rounded), f64::cos)
    }

    /// `sin(x - turns*pi)`, negated where the whole number in `rounded` is odd.
    #[inline(always)]
    fn reduced_sine(self, x: Vector<S, T>, turns: Vector<S, T>, rounded: Vector<S, T>) -> Vector<S, T> {
        let mut r = x;
        for part in T::PI {
            r = turns.mul_add_precise(self.splat(-part), r);
        }
        let z = r * r;
        let sine = (r * z).mul_add_precise(self.polynomial(z, T::SIN), r);
        SimdFloat::from_bits(sine.to_bits() ^ (rounded.to_bits() << (T::BITS as u32 - 1)))
    }

    /// Replaces the lanes whose angle needs more digits of pi by the standard library's value.
    #[inline(always)]
    fn large_angles(self, x: Vector<S, T>, value: Vector<S, T>, exact: fn(f64) -> f64) -> Vector<S, T> {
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

    #[inline(always)]
    pub fn tanh(self, x: Vector<S, T>) -> Vector<S, T> {
        // tanh(x) = t/(t + 2) with t = exp(2*x) - 1, which is 1 to the last place past the limit.
        let (one, limit) = (self.splat(1.0), self.splat(20.0));
        let size = x.abs().simd_gt(limit).select(limit, x.abs());
        let (q, rounded) = self.exp_parts(size + size, None);
        let power = self.scale(one, rounded);
        let t = power.mul_add_precise(q, power - one);
        (t / (t + self.splat(2.0))).copysign(x)
    }
}
