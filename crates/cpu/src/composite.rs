//! The rarer vector functions, built from the parts of the elementary ones and like them right over
//! their whole range: `tan`, the inverse circular functions, the hyperbolic ones and `erf`.

use std::f64::consts::{FRAC_PI_4, SQRT_2};

use evolute_core::Op;
use fearless_simd::prelude::*;

use crate::elementary::Math;
use crate::level::Isa;
use crate::real::Real;

impl<S: Isa, T: Real, V: SimdFloat<S, Element = T>> Math<S, V> {
    #[inline(always)]
    pub fn tan(self, x: V) -> V {
        self.large_angles(x, self.ordinary(Op::Sin, x) / self.ordinary(Op::Cos, x), f64::tan)
    }

    #[inline(always)]
    pub fn atan(self, x: V) -> V {
        self.angle(x.abs(), self.splat(1.0), self.splat(0.0)).copysign(x)
    }

    #[inline(always)]
    pub fn asin(self, x: V) -> V {
        self.angle(x.abs(), self.other_side(x), self.splat(0.0)).copysign(x)
    }

    #[inline(always)]
    pub fn acos(self, x: V) -> V {
        let behind = x.simd_lt(self.splat(0.0)).select(self.splat(-4.0), self.splat(0.0));
        self.angle(self.other_side(x), x.abs(), behind).abs()
    }

    /// `sqrt(1 - x**2)`
    #[inline(always)]
    fn other_side(self, x: V) -> V {
        (-x).mul_add(x, self.splat(1.0)).sqrt()
    }

    /// `atan(y/x) + eighths*pi/4`, where neither `x` nor `y` is negative. The point is first turned
    /// by whole eighths of a circle, to within a sixteenth of the axis.
    #[inline(always)]
    fn angle(self, y: V, x: V, eighths: V) -> V {
        let slope = self.splat(SQRT_2 - 1.0);
        let (once, twice) = (y.simd_gt(x * slope), (y * slope).simd_gt(x));
        let r = twice.select(-x, once.select(y - x, y)) / twice.select(y, once.select(y + x, x));
        let eighths = eighths + twice.select(self.splat(2.0), once.select(self.splat(1.0), self.splat(0.0)));
        let z = r * r;
        let tail = (r * z).mul_add(self.polynomial(z, T::ATAN), eighths * self.splat(T::PI[1] / 4.0));
        eighths.mul_add(self.splat(FRAC_PI_4), r + tail)
    }

    /// `(exp(size)/2, exp(size) - 1)`. The second is right only where `exp(size)` is finite.
    #[inline(always)]
    fn growth(self, size: V) -> (V, V) {
        let (one, limit) = (self.splat(1.0), self.splat(1.25 * T::EXP_NORMAL));
        let (q, rounded) = self.exp_parts(size.simd_gt(limit).select(limit, size), None);
        let power = self.scale(one, rounded);
        (self.scale_far(one + q, rounded - one), power.mul_add(q, power - one))
    }

    #[inline(always)]
    pub fn sinh(self, x: V) -> V {
        // With t = exp(x) - 1 it is (t + t/(t + 1))/2, in which nothing cancels near zero.
        let (one, (half, t)) = (self.splat(1.0), self.growth(x.abs()));
        let (near, half_t) = (x.abs().simd_lt(self.splat(2.0)), t * self.splat(0.5));
        let rest = near.select(half_t, self.splat(-0.25)) / near.select(t + one, half);
        let sinh = near.select(half_t, half) + rest;
        // Halving would round the smallest numbers.
        x.abs().simd_lt(self.splat(T::PRECISION.epsilon())).select(x, sinh.copysign(x))
    }

    #[inline(always)]
    pub fn cosh(self, x: V) -> V {
        let (half, _) = self.growth(x.abs());
        half + self.splat(0.25) / half
    }

    #[inline(always)]
    pub fn tanh(self, x: V) -> V {
        // tanh(x) = t/(t + 2) with t = exp(2*x) - 1, which is 1 to the last place past the limit.
        let limit = self.splat(20.0);
        let size = x.abs().simd_gt(limit).select(limit, x.abs());
        let (_, t) = self.growth(size + size);
        (t / (t + self.splat(2.0))).copysign(x)
    }

    #[inline(always)]
    pub fn erf(self, x: V) -> V {
        // It is 1 to the last place past the limit.
        let (one, two, limit) = (self.splat(1.0), self.splat(2.0), self.splat(6.0));
        let size = x.abs().simd_gt(limit).select(limit, x.abs());
        let z = size * size;
        let near = size.mul_add(self.polynomial(z, T::ERF), size);
        let scaled = self.polynomial((size - two) / (size + two), T::ERFC);
        let far = (-scaled).mul_add(self.ordinary(Op::Exp, -z), one);
        size.simd_ge(one).select(far, near).copysign(x)
    }
}
