//! The covariance matrix adaptation evolution strategy, with negative weights, as in Hansen's
//! tutorial (2016). The separable form follows Ros and Hansen (2008).
//!
//! Points are drawn through a Cholesky factor, not an eigendecomposition. That searches as well
//! (Krause, Arbones and Igel, 2016) for a small part of the arithmetic. Matrices of samples hold a
//! row for each coordinate, so that the inner loops run over the population.

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use super::gaussian::{BoundTransform, fill_normal, limit_deviation};
use crate::method::{Context, Evaluated, Method, Status};
use crate::models::matrix::{Matrix, dot, length};
use crate::ranking::score::Score;
use crate::restarts::stagnation::Patience;
use crate::space::Space;

/// Past this, a full matrix takes too long to learn and to factor.
pub(crate) const MOST_FULL: usize = 200;

/// A shape that is taken over keeps this share of its mean variance in every direction.
const LEAST_VARIANCE: f64 = 1e-4;

/// Returns a length that few vectors of so many standard normal numbers exceed.
pub(crate) fn longest_sample(dimensions: usize) -> f64 {
    let n = dimensions as f64;
    n.sqrt() + 2.0 * n / (n + 2.0)
}

pub(crate) fn default_population(dimensions: usize) -> usize {
    4 + (3.0 * (dimensions as f64).ln()) as usize
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct StrategyParameters {
    /// The recombination weights are in order of rank. The positive ones sum to 1.
    weights: Vec<f64>,
    /// This is the variance-effective number of parents.
    parents: f64,
    rank_one: f64,
    rank_mu: f64,
    path: f64,
    sigma_path: f64,
    damping: f64,
}

impl StrategyParameters {
    fn new(dimensions: usize, population: usize, separable: bool) -> Self {
        let n = dimensions as f64;
        let mut weights: Vec<f64> =
            (1..=population).map(|rank| ((population + 1) as f64 / (2 * rank) as f64).ln()).collect();
        let (positive, negative) = weights.split_at_mut(population / 2);
        let total = |weights: &[f64]| weights.iter().sum::<f64>().abs();
        let effective = |weights: &[f64]| total(weights).powi(2) / dot(weights, weights);
        let mu = effective(positive);
        let gain = mu - 1.75 + 1.0 / mu;
        let (rank_one, rank_mu, path) = if separable {
            let path = (1.0 + (1.0 + mu) / n) / (n.sqrt() + (1.0 + 2.0 * mu) / n);
            (1.0 / (n + 2.0 * n.sqrt() + mu / n), gain / (n + 4.0 * n.sqrt() + mu / 2.0), path)
        } else {
            let path = (4.0 + mu / n) / (n + 4.0 + 2.0 * mu / n);
            (2.0 / ((n + 1.3).powi(2) + mu), 2.0 * gain / ((n + 2.0).powi(2) + mu), path)
        };
        let rank_mu = rank_mu.min(0.99 - rank_one);
        // The caps keep the matrix from decaying, the weights in proportion, and the matrix positive.
        let cap = (1.0 + rank_one / rank_mu)
            .min(1.0 + 2.0 * effective(negative) / (mu + 2.0))
            .min((1.0 - rank_one - rank_mu) / (n * rank_mu));
        for (weights, sum) in [(positive, 1.0), (negative, cap)] {
            let factor = sum / total(weights);
            weights.iter_mut().for_each(|weight| *weight *= factor);
        }
        let sigma_path = (mu + 2.0) / (n + mu + 5.0);
        let damping = 1.0 + sigma_path + 2.0 * (((mu - 1.0) / (n + 1.0)).sqrt() - 1.0).max(0.0);
        Self { weights, parents: mu, rank_one, rank_mu, path, sigma_path, damping }
    }
}

/// Draws `mean + sigma * scale * (factor z)`, and maps that into the bounds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CmaEs {
    rates: StrategyParameters,
    separable: bool,
    #[serde(rename = "folds")]
    transforms: Vec<BoundTransform>,
    mean: Vec<f64>,
    sigma: f64,
    scale: Vec<f64>,
    /// This is the lower triangle, row by row. A separable matrix has the diagonal alone.
    covariance: Vec<f64>,
    factor: Vec<f64>,
    path: Vec<f64>,
    sigma_path: Vec<f64>,
    /// This is the share of `sigma_path`'s variance that the generations so far have yet to supply.
    unfilled: f64,
    /// This is the learning that `factor` does not know of yet.
    staleness: f64,
    normals: Vec<f64>,
    steps: Vec<f64>,
}

impl CmaEs {
    /// Starts a run around `start`, with a standard deviation for each coordinate.
    pub fn new(space: &Space, start: &[f64], deviations: Vec<f64>, population: usize) -> Self {
        let n = start.len();
        let separable = n > MOST_FULL;
        let transforms: Vec<BoundTransform> = (0..n).map(|at| BoundTransform::new(space, at)).collect();
        let row = |at: usize| std::iter::repeat_n(0.0, if separable { 0 } else { at }).chain([1.0]);
        let identity: Vec<f64> = (0..n).flat_map(row).collect();
        Self {
            rates: StrategyParameters::new(n, population, separable),
            separable,
            mean: transforms.iter().zip(start).map(|(transform, &x)| transform.inverse(x)).collect(),
            transforms,
            sigma: 1.0,
            scale: deviations,
            covariance: identity.clone(),
            factor: identity,
            path: vec![0.0; n],
            sigma_path: vec![0.0; n],
            unfilled: 1.0,
            staleness: 0.0,
            normals: Vec::new(),
            steps: Vec::new(),
        }
    }

    fn population(&self) -> usize {
        self.rates.weights.len()
    }

    /// Returns whether the distribution can still be used.
    pub fn is_usable(&self) -> bool {
        self.clone().factorize() && (1e-50..1e50).contains(&self.sigma)
    }

    /// Returns the same distribution with more points, which average more noise away.
    pub fn grown(mut self, population: usize) -> Self {
        self.rates = StrategyParameters::new(self.mean.len(), population, self.separable);
        self
    }

    /// Returns the first column that a matrix holds in row `at`, and where it holds that row.
    fn row(&self, at: usize) -> (usize, std::ops::Range<usize>) {
        let first = at * (at + 1) / 2;
        if self.separable { (at, at..at + 1) } else { (0, first..first + at + 1) }
    }

    /// Takes the shape, though not the size, of the ellipsoid that the rows of `axes` span.
    pub fn shaped(self, axes: &Matrix) -> Self {
        let n = self.mean.len();
        let relative = Matrix::from_fn(n, n, |row, at| axes[row][at] / self.scale[at]);
        let shape = relative.transpose_times(&relative);
        let mean_variance = (0..n).map(|at| shape[at][at]).sum::<f64>() / n as f64;
        let entries = (0..n).flat_map(|row| (0..=row).map(move |column| (row, column)));
        let covariance = entries
            .map(|(row, column)| {
                shape[row][column] / mean_variance + LEAST_VARIANCE * f64::from(row == column)
            })
            .collect();
        let mut shaped = Self { covariance, ..self.clone() };
        if shaped.factorize() { shaped } else { self }
    }

    /// Returns the standard normal numbers that would give `point`, were there no bounds.
    pub fn whitened(&self, point: &[f64]) -> Vec<f64> {
        let offset = |at: usize| point[at] - self.transforms[at].apply(self.mean[at]);
        self.normals_of((0..point.len()).map(offset))
    }

    /// Returns the point that is [whitened](Self::whitened) to `normals`.
    pub fn unwhitened(&self, normals: &[f64]) -> Vec<f64> {
        let position = |at: usize| {
            self.transforms[at].apply(self.mean[at]) + self.sigma * self.scale[at] * self.step_of(at, normals)
        };
        (0..normals.len()).map(position).collect()
    }

    fn normals_of(&self, offsets: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut normals = Vec::with_capacity(self.mean.len());
        for (at, offset) in offsets.enumerate() {
            let (first, row) = self.row(at);
            let (diagonal, before) = self.factor[row].split_last().expect("a row has its diagonal");
            normals
                .push((offset / (self.sigma * self.scale[at]) - dot(before, &normals[first..])) / diagonal);
        }
        normals
    }

    fn step_of(&self, at: usize, normals: &[f64]) -> f64 {
        let (first, row) = self.row(at);
        dot(&self.factor[row], &normals[first..])
    }

    /// Makes `point` the `first` of those just asked for, or as much of the way to it as a sample could go
    /// (Hansen, 2011).
    pub fn inject(&mut self, point: &[f64], first: &mut [f64]) {
        let offset = |at: usize| self.transforms[at].inverse(point[at]) - self.mean[at];
        let mut normals = self.normals_of((0..point.len()).map(offset));
        let excess = length(&normals) / longest_sample(point.len());
        if !excess.is_normal() {
            return;
        }
        normals.iter_mut().for_each(|normal| *normal /= excess.max(1.0));
        let population = self.population();
        for at in 0..point.len() {
            let step = self.step_of(at, &normals);
            self.normals[at * population] = normals[at];
            self.steps[at * population] = step;
            first[at] = self.transforms[at].apply(self.mean[at] + self.sigma * self.scale[at] * step);
        }
    }

    /// Learns from the `scores` of the points that were last asked for.
    pub fn update(&mut self, context: &Context<'_>, scores: &[Score]) -> Status {
        let mut weights = vec![0.0; self.population()];
        for (point, weight) in context.level.ranking(scores).into_iter().zip(&self.rates.weights) {
            weights[point] = *weight;
        }
        let missed = self.advance(&weights.iter().map(|weight| weight.max(0.0)).collect::<Vec<_>>());
        self.adapt(weights, missed);
        let is_usable = self.staleness < 0.5 || self.factorize();
        Status::finished_if(!(is_usable && self.limit(context.space)))
    }

    /// Brings the mean to the copy of the box in which the transform is not mirrored, so that a model of the
    /// points and the matrix agree in their directions.
    pub fn unfold(&mut self) {
        for at in 0..self.mean.len() {
            self.mean[at] = self.transforms[at].inverse(self.transforms[at].apply(self.mean[at]));
        }
    }

    /// Moves the mean and the paths. Returns the variance that `path` missed, if it was held back.
    fn advance(&mut self, weights: &[f64]) -> f64 {
        let StrategyParameters { parents, path: rate, sigma_path: sigma_rate, damping, .. } = self.rates;
        let n = self.mean.len() as f64;
        let population = weights.len();
        let gain = |rate: f64| (rate * (2.0 - rate) * parents).sqrt();
        for (path, normals) in self.sigma_path.iter_mut().zip(self.normals.chunks_exact(population)) {
            *path = (1.0 - sigma_rate) * *path + gain(sigma_rate) * dot(weights, normals);
        }
        self.unfilled = if self.unfilled < 1e-9 { 0.0 } else { self.unfilled * (1.0 - sigma_rate).powi(2) };
        let squares = dot(&self.sigma_path, &self.sigma_path);
        // While sigma is growing fast, the path would stretch the matrix as well.
        let held = squares / (1.0 - self.unfilled) > n * (2.0 + 4.0 / (n + 1.0));
        let path_gain = if held { 0.0 } else { gain(rate) };
        for (at, steps) in self.steps.chunks_exact(population).enumerate() {
            let step = dot(weights, steps);
            self.mean[at] += self.sigma * self.scale[at] * step;
            self.path[at] = (1.0 - rate) * self.path[at] + path_gain * step;
        }
        let expected = n.sqrt() * (1.0 - 1.0 / (4.0 * n) + 1.0 / (21.0 * n * n));
        self.sigma *= (sigma_rate / damping * (squares.sqrt() / expected - 1.0)).min(1.0).exp();
        if held { rate * (2.0 - rate) } else { 0.0 }
    }

    fn adapt(&mut self, mut weights: Vec<f64>, missed: f64) {
        let StrategyParameters { rank_one, rank_mu, .. } = self.rates;
        let n = self.mean.len();
        let population = weights.len();
        let decay = 1.0 - rank_one * (1.0 - missed) - rank_mu * weights.iter().sum::<f64>();
        let mut scratch = vec![0.0; population];
        for normals in self.normals.chunks_exact(population) {
            scratch.iter_mut().zip(normals).for_each(|(squares, normal)| *squares += normal * normal);
        }
        // A long bad step could otherwise take away more variance than there is.
        for (weight, squares) in weights.iter_mut().zip(&scratch) {
            *weight *= if *weight < 0.0 { rank_mu * n as f64 / squares } else { rank_mu };
        }
        for (at, steps) in self.steps.chunks_exact(population).enumerate() {
            scratch
                .iter_mut()
                .zip(&weights)
                .zip(steps)
                .for_each(|((out, weight), step)| *out = weight * step);
            let (first, row) = self.row(at);
            let others = self.steps[first * population..].chunks_exact(population).zip(&self.path[first..]);
            let rank_one_factor = rank_one * self.path[at];
            for (entry, (steps, path)) in self.covariance[row].iter_mut().zip(others) {
                *entry = decay * *entry + rank_one_factor * path + dot(&scratch, steps);
            }
        }
        self.staleness += (rank_one + rank_mu) * n as f64;
    }

    /// Computes the Cholesky factor. It returns false if rounding has left the matrix without one.
    fn factorize(&mut self) -> bool {
        self.staleness = 0.0;
        for at in 0..self.mean.len() {
            let (_, row) = self.row(at);
            let (done, factor) = self.factor[..row.end].split_at_mut(row.start);
            let entries = &self.covariance[row];
            let last = factor.len() - 1;
            for column in 0..last {
                let other = &done[column * (column + 1) / 2..][..=column];
                factor[column] = (entries[column] - dot(&factor[..column], other)) / other[column];
            }
            let pivot = entries[last] - dot(&factor[..last], factor);
            if pivot.is_nan() || pivot <= 1e-15 * entries[last] {
                return false;
            }
            factor[last] = pivot.sqrt();
        }
        true
    }

    /// Keeps each deviation in its range. It returns false once none can change its coordinate any more.
    fn limit(&mut self, space: &Space) -> bool {
        let mut moving = false;
        for at in 0..self.mean.len() {
            let (_, row) = self.row(at);
            let spread = self.sigma * self.covariance[row.end - 1].sqrt();
            let deviation = spread * self.scale[at];
            let limited = limit_deviation(space, at, &mut self.mean[at], deviation);
            if limited != deviation {
                self.scale[at] = limited / spread;
            }
            moving |= limited > f64::EPSILON * self.mean[at].abs();
        }
        moving && (1e-100..1e100).contains(&self.sigma)
    }
}

impl Method for CmaEs {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let n = self.mean.len();
        let population = self.population();
        self.normals.resize(n * population, 0.0);
        fill_normal(&mut context.rng, &mut self.normals);
        self.steps.clear();
        self.steps.resize(n * population, 0.0);
        points.resize(n * population, 0.0);
        for at in 0..n {
            let (first, row) = self.row(at);
            let steps = &mut self.steps[at * population..][..population];
            let normals = self.normals[first * population..].chunks_exact(population);
            for (entry, normals) in self.factor[row].iter().zip(normals) {
                steps.iter_mut().zip(normals).for_each(|(step, normal)| *step += entry * normal);
            }
            let mean = self.mean[at];
            let scale = self.sigma * self.scale[at];
            let transform = self.transforms[at];
            for (point, step) in points.chunks_exact_mut(n).zip(steps) {
                point[at] = transform.apply(mean + scale * *step);
            }
        }
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        self.update(context, evaluated.scores)
    }

    /// The effect of a longer step may stand out from the noise (Hansen and others, 2009).
    fn increase_step_size(&mut self) {
        self.sigma *= 1.2;
    }

    fn patience(&self) -> Option<Patience> {
        Some(Patience { span: 8 + 15 * self.mean.len() / self.population(), spans: 3 })
    }
}
