//! VkD-CMA (Akimoto and Hansen, 2016), for more variables than a full covariance matrix can serve.
//!
//! Its matrix is `D (I + V' S V) D`: a scale for each coordinate, and a few long directions. Each generation makes
//! the usual update and projects it back onto that form, in time that grows only with the number of variables. A
//! direction is added whenever all that it has are in use. The step size follows two-point adaptation.

use evolute_core::Generation;
use serde::{Deserialize, Serialize};

use super::gaussian::{BoundTransform, fill_normal, limit_deviation};
use crate::method::{Context, Evaluated, Method, Status};
use crate::models::matrix::{Matrix, add, dot, length};
use crate::restarts::stagnation::Patience;
use crate::space::Space;

/// The projection takes time in the square of the population, so a larger one keeps a diagonal matrix.
pub(crate) const MOST_POPULATION: usize = 200;
const MOST_DIRECTIONS: usize = 24;
/// This is the rate at which the ranks of the two test points enter their average.
const SUCCESS_RATE: f64 = 0.3;

/// A direction is in use once it adds this many times the variance of the others.
const IN_USE: f64 = 5.0;
/// This, times the root of the dimensions, damps the changes of the step size.
const DAMPING: f64 = 0.7;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VkdCma {
    transforms: Vec<BoundTransform>,
    /// These are the weights of the better half, which sum to 1.
    weights: Vec<f64>,
    population: usize,
    mean: Vec<f64>,
    sigma: f64,
    /// This is `D`.
    scale: Vec<f64>,
    /// These are the orthonormal rows of `V`, and the variance that `S` adds along each, longest first.
    directions: Matrix,
    excesses: Vec<f64>,
    /// There may be this many directions.
    rank: usize,
    /// The path, the mean's last shift and the population's steps are all over `sigma * scale`.
    path: Vec<f64>,
    shift: Vec<f64>,
    steps: Matrix,
    /// This is how much better the test point along the last shift has been than the one against it.
    success: f64,
}

impl VkdCma {
    pub fn new(space: &Space, start: &[f64], deviations: Vec<f64>, population: usize) -> Self {
        let n = start.len();
        let transforms: Vec<BoundTransform> = (0..n).map(|at| BoundTransform::new(space, at)).collect();
        let logs = (1..=population / 2).map(|rank| ((population + 1) as f64 / (2 * rank) as f64).ln());
        let total: f64 = logs.clone().sum();
        Self {
            mean: transforms.iter().zip(start).map(|(transform, &x)| transform.inverse(x)).collect(),
            transforms,
            weights: logs.map(|log| log / total).collect(),
            population,
            sigma: 1.0,
            scale: deviations,
            directions: Matrix::zeros(0, n),
            excesses: Vec::new(),
            rank: 1,
            path: vec![0.0; n],
            shift: Vec::new(),
            steps: Matrix::default(),
            success: 0.0,
        }
    }

    /// Multiplies `vector` by `(I + V' S V)` to this `power`.
    fn stretch(&self, vector: &mut [f64], power: f64) {
        for (direction, excess) in self.directions.rows().zip(&self.excesses) {
            add(vector, ((1.0 + excess).powf(power) - 1.0) * dot(direction, vector), direction);
        }
    }

    /// Makes the rank-one and the rank-mu update from the `parents`' steps, and projects the result.
    fn adapt(&mut self, parents: &Matrix) -> Option<()> {
        let (n, k) = (self.mean.len() as f64, self.rank as f64);
        let effective = dot(&self.weights, &self.weights).recip();
        let rank_one = 2.0 / (n * (k + 1.0) + 2.0 * (k + 2.0) + effective);
        let rank_mu =
            2.0 * (effective - 2.0 + effective.recip()) / (n * (k + 1.0) + 4.0 * (k + 2.0) + effective);
        let rate = rank_one.sqrt();
        // While sigma is growing fast, the path would stretch the matrix as well.
        let gain = if self.success < 0.5 { (rate * (2.0 - rate) * effective).sqrt() } else { 0.0 };
        self.path
            .iter_mut()
            .zip(&self.shift)
            .for_each(|(path, shift)| *path = (1.0 - rate) * *path + gain * shift);

        // The updated matrix is `kept * I + update' update`.
        let kept = 1.0 - rank_one - rank_mu;
        let mut update = self.directions.with_rows_scaled(|at| (kept * self.excesses[at]).sqrt());
        parents
            .with_rows_scaled(|at| (rank_mu * self.weights[at]).sqrt())
            .rows()
            .for_each(|row| update.push(row));
        update.push(&Vec::from_iter(self.path.iter().map(|path| rank_one.sqrt() * path)));
        let (variances, mixes) = update.times_transpose(&update).eigen()?;
        let longest: Vec<usize> =
            (0..variances.len()).rev().take(self.rank).filter(|&at| variances[at] > 1e-14).collect();
        let rest: f64 = variances[..variances.len() - longest.len()].iter().sum();
        let base = kept + rest / (n - k);
        let mixes = Matrix::from_rows(variances.len(), longest.iter().map(|&at| &mixes[at]));
        self.directions = mixes.with_rows_scaled(|row| variances[longest[row]].sqrt().recip()).times(&update);
        self.excesses = longest.iter().map(|&at| ((kept + variances[at] - base) / base).max(0.0)).collect();

        // The scales make the diagonal what the update gives, and the determinant stays as it is.
        let diagonal = |matrix: &Matrix, weight: &dyn Fn(usize) -> f64, mut diagonal: Vec<f64>| {
            for (at, row) in matrix.rows().enumerate() {
                let weight = weight(at);
                diagonal.iter_mut().zip(row).for_each(|(sum, part)| *sum += weight * part * part);
            }
            diagonal
        };
        let wanted = diagonal(&update, &|_| 1.0, vec![kept; self.mean.len()]);
        let given = diagonal(&self.directions, &|at| self.excesses[at], vec![1.0; self.mean.len()]);
        let factors: Vec<f64> =
            wanted.iter().zip(given).map(|(wanted, given)| (wanted / given).sqrt()).collect();
        let growth = (factors.iter().map(|factor| factor.ln()).sum::<f64>() / n).exp();
        for (at, factor) in factors.into_iter().enumerate() {
            self.scale[at] *= factor / growth;
            self.path[at] /= factor;
            self.shift[at] /= factor;
        }
        if self.excesses.get(self.rank - 1).is_some_and(|&least| least > IN_USE) {
            self.rank = (self.rank + self.rank.div_ceil(3)).min(MOST_DIRECTIONS);
        }
        Some(())
    }
}

impl Method for VkdCma {
    fn ask(&mut self, context: &mut Context<'_>, points: &mut Vec<f64>) -> Option<Generation> {
        let n = self.mean.len();
        let mut steps = Matrix::zeros(self.population, n);
        for row in 0..self.population {
            fill_normal(&mut context.rng, &mut steps[row]);
            if row < 2 && !self.shift.is_empty() {
                // The two test points go along the last shift and against it, as far as a sample does.
                let mut whitened = self.shift.clone();
                self.stretch(&mut whitened, -0.5);
                let factor = [1.0, -1.0][row] * (n as f64).sqrt() / length(&whitened);
                steps[row].iter_mut().zip(&self.shift).for_each(|(step, shift)| *step = factor * shift);
            } else {
                self.stretch(&mut steps[row], 0.5);
            }
        }
        let position = |(at, step): (usize, &f64)| {
            self.transforms[at].apply(self.mean[at] + self.sigma * self.scale[at] * step)
        };
        points.clear();
        points.extend(steps.rows().flat_map(|step| step.iter().enumerate().map(position)));
        self.steps = steps;
        None
    }

    fn tell(&mut self, context: &mut Context<'_>, evaluated: &Evaluated<'_>) -> Status {
        let n = self.mean.len();
        let ranking = context.level.ranking(evaluated.scores);
        let parents = Matrix::from_rows(n, ranking[..self.weights.len()].iter().map(|&row| &self.steps[row]));
        let has_tested = !std::mem::replace(&mut self.shift, parents.combine(&self.weights)).is_empty();
        (0..n).for_each(|at| self.mean[at] += self.sigma * self.scale[at] * self.shift[at]);
        if has_tested {
            let [along, against] =
                [0, 1].map(|row| ranking.iter().position(|&ranked| ranked == row).unwrap_or(0) as f64);
            self.success += SUCCESS_RATE * ((against - along) / (self.population - 1) as f64 - self.success);
            self.sigma *= (self.success / (DAMPING * (n as f64).sqrt())).exp();
        }
        if self.adapt(&parents).is_none() {
            return Status::Finished;
        }
        let mut is_moving = false;
        for at in 0..n {
            let limited = limit_deviation(context.space, at, &mut self.mean[at], self.sigma * self.scale[at]);
            self.scale[at] = limited / self.sigma;
            is_moving |= limited > f64::EPSILON * self.mean[at].abs();
        }
        Status::finished_if(!is_moving || !(1e-100..1e100).contains(&self.sigma))
    }

    fn patience(&self) -> Option<Patience> {
        Some(Patience { span: 10 + 15 * self.mean.len() / self.population, spans: 4 })
    }
}
