//! The covariance matrix adaptation evolution strategy, with negative weights, as in Hansen's
//! tutorial (2016). The separable form follows Ros and Hansen (2008).
//!
//! Points are drawn through a Cholesky factor, not an eigendecomposition. That searches as well
//! (Krause, Arbones and Igel, 2016) for a small part of the arithmetic. Matrices of samples hold a
//! row for each coordinate, so that the inner loops run over the population.

use evolute_core::{Generation, Rng};
use serde::{Deserialize, Serialize};

use crate::method::{Context, Evaluated, Method, Status};
use crate::restarts::stagnation::Patience;
use crate::space::Space;

/// Past this, a full matrix takes too long to learn and to factor.
const MOST_FULL: usize = 200;
/// This is the least deviation of an integer, in whole steps. It keeps the neighbouring values in play.
const INTEGER_DEVIATION: f64 = 0.2;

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
            let least = INTEGER_DEVIATION * space.integer_step(at, self.mean[at]);
            let deviation = spread * self.scale[at];
            let limited = deviation.max(least).min((space.high[at] - space.low[at]) / 3.0);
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
        let mut weights = vec![0.0; self.population()];
        for (point, weight) in context.level.ranking(evaluated.scores).into_iter().zip(&self.rates.weights) {
            weights[point] = *weight;
        }
        let missed = self.advance(&weights.iter().map(|weight| weight.max(0.0)).collect::<Vec<_>>());
        self.adapt(weights, missed);
        let is_usable = self.staleness < 0.5 || self.factorize();
        Status::finished_if(!(is_usable && self.limit(context.space)))
    }

    /// The effect of a longer step may stand out from the noise (Hansen and others, 2009).
    fn increase_step_size(&mut self) {
        self.sigma *= 1.2;
    }

    fn patience(&self) -> Option<Patience> {
        Some(Patience { span: 10 + 15 * self.mean.len() / self.population(), spans: 4 })
    }
}

/// Maps the whole line into the bounds: straight in the middle, a parabola at each bound, and
/// mirrored beyond. An optimum on a bound thus becomes a smooth minimum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct BoundTransform {
    low: f64,
    high: f64,
    margin: f64,
}

impl BoundTransform {
    fn new(space: &Space, at: usize) -> Self {
        Self { low: space.low[at], high: space.high[at], margin: space.width(at) / 20.0 }
    }

    #[inline]
    fn apply(self, y: f64) -> f64 {
        let Self { low, high, margin } = self;
        if y >= low + margin && y <= high - margin {
            return y;
        }
        // Measured from the nearer bound, because the other may be too far to keep any digits.
        let (bound, other, inward) = if y < low + margin { (low, high, 1.0) } else { (high, low, -1.0) };
        let length = high - low + 2.0 * margin;
        let depth = (y - bound + inward * margin).abs() % (2.0 * length);
        let depth = depth.min(2.0 * length - depth);
        let rise =
            |depth: f64| if depth < 2.0 * margin { depth * (depth / (4.0 * margin)) } else { depth - margin };
        let x = if 2.0 * depth <= length {
            bound + inward * rise(depth)
        } else {
            other - inward * rise(length - depth)
        };
        x.max(low).min(high)
    }

    fn inverse(self, x: f64) -> f64 {
        let Self { low, high, margin } = self;
        match (x - low, high - x) {
            (rise, _) if rise < margin => low - margin + 2.0 * (margin * rise).sqrt(),
            (_, rise) if rise < margin => high + margin - 2.0 * (margin * rise).sqrt(),
            _ => x,
        }
    }
}

/// Fills `normals` with standard normal numbers, by Marsaglia's polar method.
fn fill_normal(rng: &mut Rng, normals: &mut [f64]) {
    for pair in normals.chunks_mut(2) {
        let (u, v, squares) = loop {
            let (u, v) = (rng.uniform(-1.0, 1.0), rng.uniform(-1.0, 1.0));
            let squares = u * u + v * v;
            if squares < 1.0 && squares > 0.0 {
                break (u, v, squares);
            }
        };
        let factor = (-2.0 * squares.ln() / squares).sqrt();
        pair.iter_mut().zip([u, v]).for_each(|(normal, part)| *normal = part * factor);
    }
}

/// Returns the dot product over the length of `a`, in two chains of additions that the compiler can pair.
#[inline]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<2>(), b[..a.len()].as_chunks::<2>());
    let sums = a.iter().zip(b).fold([0.0; 2], |sums, (a, b)| [sums[0] + a[0] * b[0], sums[1] + a[1] * b[1]]);
    a_rest.iter().zip(b_rest).fold(sums[0] + sums[1], |sum, (a, b)| sum + a * b)
}
