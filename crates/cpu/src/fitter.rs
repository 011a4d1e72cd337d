//! Fits constants and probes features, one formula to a thread, from the tape's exact Jacobians.

use std::mem::take;
use std::ops::Range;
use std::sync::Mutex;

use evolute_core::{
    Data, Expr, Fit, Fitter, Influence, Join, LeastSquares, Loss, NormalEquations, Parameters, PredictedGain,
    Probe,
};
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::buffer::{Buffer, pack, pack_weights};
use crate::given_loss::Given;
use crate::gram::Gram;
use crate::level::{Isa, vectorized};
use crate::log_loss;
use crate::operators::lanes;
use crate::real::{Real, Vector};
use crate::tape::{CHUNK, Lanes, Tape};

/// Chunks whose sums are kept in vectors before they are added in float64.
const BLOCK_CHUNKS: usize = 64;
/// The most formulas in one task, which has one workspace.
const GROUP: usize = 48;

/// The rows, a chunk at a time: the inputs, the target, and the root of each row's share of the
/// total weight. With that root as the seed of the tape, plain sums of products are weighted means.
pub(crate) struct Chunks<S, T> {
    simd: S,
    values: Buffer<T>,
    columns: usize,
    rows: usize,
    loss: Loss,
    /// The storage of workspaces that have ended, since clearing new storage costs as much as several fits.
    spares: Mutex<Vec<Storage<T>>>,
}

/// The tape, the sums of products, and the same two of a probe.
type Storage<T> = (Tape<T>, Gram<T>, (Buffer<T>, Gram<T>));

impl<S: Isa, T: Real> Chunks<S, T> {
    pub fn new(simd: S, data: Data<'_>) -> Self {
        let (columns, rows) = (data.columns.len(), data.target.len());
        let largest = data.weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        let total =
            data.weights.map_or(rows as f64, |weights| weights.iter().map(|weight| weight / largest).sum());
        let stride = (columns + 2) * CHUNK;
        let mut values = Buffer::zeros(rows.div_ceil(CHUNK) * stride);
        values.par_chunks_mut(stride).enumerate().with_min_len(BLOCK_CHUNKS).for_each(|(index, chunk)| {
            let (lanes, weights) = chunk.split_at_mut(stride - CHUNK);
            for (lanes, column) in lanes.chunks_mut(CHUNK).zip(data.columns.iter().chain([&data.target])) {
                pack(lanes, &column[index * CHUNK..], |x| x);
            }
            pack_weights(weights, data, index * CHUNK, |weight| (weight / largest / total).sqrt());
        });
        Self { simd, values, columns, rows, loss: data.loss.clone(), spares: Mutex::default() }
    }

    fn count(&self) -> usize {
        self.rows.div_ceil(CHUNK)
    }

    fn chunk(&self, index: usize) -> &[Lanes<T>] {
        &self.values.as_chunks().0[index * (self.columns + 2)..][..self.columns + 2]
    }

    fn workspace(&self) -> Workspace<'_, S, T> {
        let (tape, gram, probed) =
            self.spares.lock().expect("nothing panics under the lock").pop().unwrap_or_default();
        Workspace {
            data: self,
            tape,
            gram,
            residual: Buffer::zeros(CHUNK),
            seed: Buffer::zeros(CHUNK),
            given: if let Loss::Given(loss) = &self.loss { Some(Given::new(self.simd, loss)) } else { None },
            probed,
            parameters: Parameters::default(),
        }
    }
}

impl<S: Isa, T: Real> Fitter for Chunks<S, T> {
    fn fit(&self, fits: &mut [Fit]) {
        let longest = (fits.len() / 8).clamp(1, GROUP);
        fits.par_iter_mut().with_max_len(longest).for_each_init(
            || self.workspace(),
            |workspace, fit| {
                workspace.record(&fit.expr, &fit.parameters, None);
                self.loss.minimise(workspace, fit);
            },
        );
    }

    fn probe(&self, probes: &[Probe<'_>], features: &[Expr]) -> Vec<Vec<PredictedGain>> {
        let stride = self.count() * CHUNK;
        let mut values = Buffer::<T>::zeros(features.len() * stride);
        values.par_chunks_mut(stride).zip(features).with_min_len(GROUP).for_each_init(
            Tape::default,
            |tape, (values, feature)| {
                tape.record(feature, []);
                tape.set_constants(self.simd, feature);
                for (index, values) in values.chunks_mut(CHUNK).enumerate() {
                    tape.forward(self.simd, self.chunk(index));
                    values.copy_from_slice(tape.values(feature.root(), self.chunk(index)));
                }
            },
        );
        let answer =
            |workspace: &mut Workspace<'_, S, T>, probe| workspace.probe(probe, values.as_chunks().0);
        probes.par_iter().with_max_len(GROUP / 2).map_init(|| self.workspace(), answer).collect()
    }

    fn linearise(&self, expr: &Expr, parameters: &Parameters) -> NormalEquations {
        let mut workspace = self.workspace();
        workspace.record(expr, parameters, None);
        workspace.linearise(expr)
    }

    fn influence(&self, expr: &Expr, parameters: &Parameters) -> Vec<Influence> {
        let mut workspace = self.workspace();
        workspace.record(expr, parameters, None);
        let factor = workspace.linearise(expr).factor();
        workspace.tape.set_constants(self.simd, expr);
        let mut gradient = vec![0.0; parameters.count()];
        let row = |row: usize| {
            let lane = row % CHUNK;
            if lane == 0 {
                workspace.differentiate(expr, row / CHUNK);
            }
            for (entry, &position) in gradient.iter_mut().zip(parameters.positions()) {
                *entry = workspace.tape.adjoint(position)[lane].wide();
            }
            factor.forward(&mut gradient);
            let residual = workspace.residual[lane].wide() * (self.rows as f64).sqrt();
            Influence { residual, leverage: gradient.iter().map(|entry| entry * entry).sum() }
        };
        (0..self.rows).map(row).collect()
    }
}

/// What one thread needs to differentiate one formula after another.
struct Workspace<'a, S, T: Real> {
    data: &'a Chunks<S, T>,
    tape: Tape<T>,
    gram: Gram<T>,
    residual: Buffer<T>,
    /// What the Jacobian's rows are multiplied by, under any loss but the squared one.
    seed: Buffer<T>,
    given: Option<Given<'a, T>>,
    /// A probe's new columns, and their products with the old.
    probed: (Buffer<T>, Gram<T>),
    parameters: Parameters,
}

impl<S, T: Real> Drop for Workspace<'_, S, T> {
    fn drop(&mut self) {
        let storage = (take(&mut self.tape), take(&mut self.gram), take(&mut self.probed));
        self.data.spares.lock().expect("nothing panics under the lock").push(storage);
    }
}

impl<S: Isa, T: Real> Workspace<'_, S, T> {
    fn record(&mut self, expr: &Expr, parameters: &Parameters, probed: Option<usize>) {
        self.parameters.clone_from(parameters);
        let copies = parameters.copies().iter().map(|&(position, _)| position);
        self.tape.record(expr, parameters.positions().iter().copied().chain(copies).chain(probed));
        parameters.copies().iter().for_each(|&(_, index)| self.tape.separate(parameters.positions()[index]));
    }

    /// Runs the formula on one chunk, and returns that chunk's part of the loss.
    #[inline(never)]
    fn evaluate(&mut self, expr: &Expr, index: usize) -> f64 {
        let (simd, chunk) = (self.data.simd, self.data.chunk(index));
        self.tape.forward(simd, chunk);
        let (predicted, [target, weight]) =
            (self.tape.values(expr.root(), chunk), chunk.last_chunk().expect("a target and weights"));
        if !matches!(self.data.loss, Loss::Squared) {
            let losses = &mut self.residual[..CHUNK];
            match &mut self.given {
                Some(given) => given.losses(simd, predicted, chunk, losses),
                None => log_loss::losses(simd, predicted, target, &mut self.seed[..CHUNK], losses),
            }
            return vectorized!(simd, {
                let mut sum = Vector::<S, T>::splat(simd, T::default());
                lanes!(simd, losses, loss, w in weight => {
                    sum = loss.mul_add(w * w, sum);
                    loss
                });
                sum.reduce_sum().wide()
            });
        }
        vectorized!(simd, {
            let mut squares = Vector::<S, T>::splat(simd, T::default());
            lanes!(simd, &mut self.residual[..CHUNK], _, y in target, f in predicted, w in weight => {
                let residual = (y - f) * w;
                squares = residual.mul_add(residual, squares);
                residual
            });
            squares.reduce_sum().wide()
        })
    }

    /// Fills the residual and the adjoints for one chunk, and returns its part of the loss.
    fn differentiate(&mut self, expr: &Expr, index: usize) -> f64 {
        let mut loss = self.evaluate(expr, index);
        let (simd, chunk) = (self.data.simd, self.data.chunk(index));
        let [target, weight] = chunk.last_chunk().expect("a target and weights");
        let seed = if matches!(self.data.loss, Loss::Squared) {
            weight
        } else {
            let scores = self.tape.values(expr.root(), chunk);
            let (roots, residuals) = (&mut self.seed[..CHUNK], &mut self.residual[..CHUNK]);
            match &mut self.given {
                Some(given) => loss = given.expand(simd, scores, weight, roots, residuals),
                None => log_loss::expand(simd, scores, [target, weight], roots, residuals),
            }
            &self.seed.as_chunks().0[0]
        };
        self.tape.backward(simd, chunk, seed);
        if !self.parameters.copies().is_empty() {
            self.tape.absorb(simd, &self.parameters);
        }
        loss
    }

    /// The columns of the Jacobian, and then the residual.
    fn columns<'a>(tape: &'a Tape<T>, positions: &[usize], residual: &'a [T]) -> Vec<&'a Lanes<T>> {
        positions.iter().map(|&position| tape.adjoint(position)).chain(residual.first_chunk()).collect()
    }

    /// The normal equations over some chunks. `visit` sees each chunk once it is differentiated.
    fn block(
        &mut self,
        expr: &Expr,
        chunks: Range<usize>,
        mut visit: impl FnMut(&Tape<T>, &[&Lanes<T>], usize),
    ) -> NormalEquations {
        let (simd, count) = (self.data.simd, self.parameters.count());
        let mut equations = NormalEquations::new(count, T::PRECISION.epsilon());
        self.tape.set_constants(simd, expr);
        self.gram.reset::<S>(count + 1, count + 1, true);
        let mut loss = 0.0;
        for index in chunks {
            loss += self.differentiate(expr, index);
            if !loss.is_finite() {
                *equations.entry(count, count) = f64::INFINITY;
                return equations;
            }
            let columns = Self::columns(&self.tape, self.parameters.positions(), &self.residual);
            self.gram.add(simd, &columns, &columns);
            visit(&self.tape, &columns, index);
        }
        vectorized!(simd, {
            for row in 0..=count {
                for column in 0..=row {
                    *equations.entry(row, column) = self.gram.sum(simd, row, column);
                }
            }
        });
        if self.data.loss != Loss::Squared {
            *equations.entry(count, count) = loss;
        }
        equations
    }

    /// Each feature adds one column to the Jacobian. What that column gains is its product with
    /// the residual, after both lose their part in the span of the columns already there.
    fn probe(&mut self, probe: &Probe<'_>, features: &[Lanes<T>]) -> Vec<PredictedGain> {
        let (data, simd, count) = (self.data, self.data.simd, probe.parameters.count());
        self.record(probe.expr, &probe.parameters, Some(probe.node));
        let (mut joined, mut cross) = take(&mut self.probed);
        joined.fit(probe.features.len() * CHUNK);
        let mut norms = vec![0.0; probe.features.len()];
        cross.reset::<S>(norms.len(), count + 1, false);
        let equations = self.block(probe.expr, 0..data.count(), |tape, columns, index| {
            let joined = &mut joined.as_chunks_mut::<CHUNK>().0[..norms.len()];
            vectorized!(simd, {
                let mut slope = *tape.adjoint(probe.node);
                if probe.join == Join::Multiply {
                    lanes!(simd, &mut slope, slope, value in tape.values(probe.node, data.chunk(index)) => slope * value);
                }
                for ((joined, norm), feature) in joined.iter_mut().zip(&mut norms).zip(probe.features.clone()) {
                    let mut squares = Vector::<S, T>::splat(simd, T::default());
                    lanes!(simd, joined, _, slope in slope, g in features[feature * data.count() + index] => {
                        squares = (slope * g).mul_add(slope * g, squares);
                        slope * g
                    });
                    *norm += squares.reduce_sum().wide();
                }
            });
            cross.add(simd, &joined.iter().collect::<Vec<_>>(), columns);
        });
        let mut promises = vec![PredictedGain::default(); norms.len()];
        if !equations.loss().is_finite() {
            return promises;
        }
        let factor = equations.factor();
        let mut overlap = vec![0.0; count + 1];
        vectorized!(simd, {
            for (feature, (promise, &norm)) in promises.iter_mut().zip(&norms).enumerate() {
                for (column, overlap) in overlap.iter_mut().enumerate() {
                    *overlap = cross.sum(simd, feature, column);
                }
                factor.forward(&mut overlap);
                let (mut length, mut product) = (norm, overlap[count]);
                for (overlap, residual) in overlap.iter().zip(factor.projected_residual()) {
                    length -= overlap * overlap;
                    product -= overlap * residual;
                }
                if length > 100.0 * T::PRECISION.epsilon() * norm && product.is_finite() {
                    *promise = PredictedGain {
                        gain: product * product / length / equations.loss(),
                        coefficient: product / length,
                    };
                }
            }
        });
        self.probed = (joined, cross);
        promises
    }
}

impl<S: Isa, T: Real> LeastSquares for Workspace<'_, S, T> {
    fn linearise(&mut self, expr: &Expr) -> NormalEquations {
        let (data, chunks) = (self.data, self.data.count());
        if chunks <= BLOCK_CHUNKS {
            return self.block(expr, 0..chunks, |_, _, _| ());
        }
        let recorded = || {
            let mut workspace = data.workspace();
            workspace.record(expr, &self.parameters, None);
            workspace
        };
        let firsts = (0..chunks).into_par_iter().step_by(BLOCK_CHUNKS);
        let blocks: Vec<_> = firsts
            .map_init(recorded, |workspace, first| {
                workspace.block(expr, first..chunks.min(first + BLOCK_CHUNKS), |_, _, _| ())
            })
            .collect();
        let mut total = NormalEquations::new(self.parameters.count(), T::PRECISION.epsilon());
        blocks.iter().for_each(|block| total.add(block));
        total
    }

    fn assess(&mut self, expr: &Expr) -> (f64, bool) {
        let simd = self.data.simd;
        self.tape.set_constants(simd, expr);
        // For each divisor, whether it has been at most zero, and at least zero.
        let mut divisors: Vec<_> = self.tape.divisors().map(|position| (position, false, false)).collect();
        let mut loss = 0.0;
        for index in 0..self.data.count() {
            loss += self.evaluate(expr, index);
            vectorized!(simd, {
                for (position, low, high) in &mut divisors {
                    let values = self.tape.values(*position, self.data.chunk(index));
                    let (mut least, mut most) =
                        (Vector::<S, T>::splat(simd, values[0]), Vector::<S, T>::splat(simd, values[0]));
                    for values in values.chunks_exact(Vector::<S, T>::LEN) {
                        let values = Vector::<S, T>::from_slice(simd, values);
                        (least, most) = (least.min(values), most.max(values));
                    }
                    *low |= least.simd_le(T::default()).any_true();
                    *high |= most.simd_ge(T::default()).any_true();
                }
            });
        }
        (
            if loss.is_finite() { loss } else { f64::INFINITY },
            divisors.iter().any(|&(_, low, high)| low && high),
        )
    }
}
