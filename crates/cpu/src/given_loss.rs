//! A loss that is given as a formula, over one chunk of rows, as `evolute_core::GivenLoss` defines it.

use evolute_core::GivenLoss;
use fearless_simd::prelude::*;

use crate::buffer::Buffer;
use crate::level::{Isa, vectorized};
use crate::operators::lanes;
use crate::real::{Real, Vector};
use crate::tape::{CHUNK, Lanes, Tape};

pub(crate) struct Given<'a, T> {
    loss: &'a GivenLoss,
    value: Tape<T>,
    slope: Tape<T>,
    /// The loss's variables.
    variables: Buffer<T>,
}

impl<'a, T: Real> Given<'a, T> {
    pub fn new<S: Isa>(simd: S, loss: &'a GivenLoss) -> Self {
        let [value, slope] = [&loss.value, &loss.slope].map(|expr| {
            let mut tape = Tape::default();
            tape.record(expr, []);
            tape.set_constants(simd, expr);
            tape
        });
        Self { loss, value, slope, variables: Buffer::zeros((2 + loss.columns) * CHUNK) }
    }

    /// Sets `losses`, on a `chunk` that ends with the loss's columns, the target and the weights.
    #[inline(never)]
    pub fn losses<S: Isa>(&mut self, simd: S, predicted: &Lanes<T>, chunk: &[Lanes<T>], losses: &mut [T]) {
        let (variables, target) = (self.variables.as_chunks_mut().0, chunk.len() - 2);
        (variables[0], variables[1]) = (*predicted, chunk[target]);
        variables[2..].copy_from_slice(&chunk[target - self.loss.columns..target]);
        self.value.forward(simd, variables);
        losses.copy_from_slice(self.value.values(self.loss.value.root(), variables));
    }

    /// From what [`Given::losses`] left in `residuals`, sets `roots` and `residuals`, both times
    /// `weights`, and returns the weighted sum of the levels.
    #[inline(never)]
    pub fn expand<S: Isa>(
        &mut self,
        simd: S,
        predicted: &[T],
        weights: &[T],
        roots: &mut [T],
        residuals: &mut [T],
    ) -> f64 {
        let splat = |value: f64| Vector::<S, T>::splat(simd, T::of(value));
        let variables = self.variables.as_chunks_mut::<CHUNK>().0;
        let (nearest, spread) = (T::of(GivenLoss::nearest(T::PRECISION)), self.loss.spread);
        let [nudged, targets] = variables.first_chunk_mut().expect("a prediction and a target");
        vectorized!(simd, {
            lanes!(simd, roots, _, f in predicted, y in targets, loss in residuals => {
                let least = (y.abs() + (f - y).abs()).min(splat(spread)) * nearest;
                (loss * T::default()).is_nan().select(least, (f - y).abs().max(least).copysign(f - y))
            });
            lanes!(simd, nudged, _, y in targets, distance in roots => y + distance);
        });
        self.slope.forward(simd, variables);
        let (slopes, targets) = (self.slope.values(self.loss.slope.root(), variables), &variables[1]);
        vectorized!(simd, {
            lanes!(simd, roots, distance, slope in slopes, loss in residuals => {
                let weight = slope / distance * (loss * T::default()).is_nan().select(splat(0.5 * GivenLoss::OUTSIDE), splat(0.5));
                weight.simd_gt(T::default()).select(weight, splat(0.0)).sqrt()
            });
            let mut sum = splat(0.0);
            lanes!(simd, residuals, loss, root in roots, f in predicted, y in targets, w in weights => {
                let residual = (y - f) * root;
                sum = (loss * T::default()).is_nan().select(residual * residual, loss).mul_add(w * w, sum);
                residual * w
            });
            lanes!(simd, roots, root, w in weights => root * w);
            sum.reduce_sum().wide()
        })
    }
}
