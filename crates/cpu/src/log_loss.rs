//! The log loss over slices of rows, as `evolute_core::Loss::expand` defines it.

use evolute_core::{Loss, Op};
use fearless_simd::prelude::*;

use crate::level::{Isa, vectorized};
use crate::operators::{lanes, unary};
use crate::real::{Real, Vector};

/// Sets `losses` to each row's loss, and `odds` to the odds of its less likely class.
#[inline(never)]
pub(crate) fn losses<S: Isa, T: Real>(
    simd: S,
    scores: &[T],
    targets: &[T],
    odds: &mut [T],
    losses: &mut [T],
) {
    vectorized!(simd, lanes!(simd, odds, _, f in scores => -f.abs()));
    unary(simd, Op::Exp, odds);
    vectorized!(simd, lanes!(simd, losses, _, odds in odds => odds + T::of(1.0)));
    unary(simd, Op::Log, losses);
    vectorized!(simd, {
        lanes!(simd, losses, log, f in scores, y in targets => {
            f.abs().mul_add(f.simd_gt(T::default()).select(-y + T::of(1.0), y), log)
        })
    })
}

/// From the `odds` that [`losses`] left in `roots`, sets `roots` and `residuals`, both times `weights`.
#[inline(never)]
pub(crate) fn expand<S: Isa, T: Real>(
    simd: S,
    scores: &[T],
    [targets, weights]: [&[T]; 2],
    roots: &mut [T],
    residuals: &mut [T],
) {
    vectorized!(simd, {
        let (one, half) = (T::of(1.0), T::of(0.5));
        let least = Vector::<S, T>::splat(simd, T::of(Loss::LEAST_CURVATURE));
        lanes!(simd, residuals, _, odds in roots, f in scores, y in targets => {
            let chance = odds / (odds + one);
            f.simd_gt(T::default()).select(y - one + chance, y - chance) * half
        });
        lanes!(simd, roots, odds => ((odds / ((odds + one) * (odds + one))).max(least) * half).sqrt());
        lanes!(simd, residuals, slope, root in roots, weight in weights => slope / root * weight);
        lanes!(simd, roots, root, weight in weights => root * weight);
    })
}
