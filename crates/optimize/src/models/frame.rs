//! The part of the space that one proposal looks at: which points its models see, in what units, and where it
//! searches for the best of their worths.

use evolute_core::Rng;

use super::matrix::Matrix;
use crate::archive::Evaluation;
use crate::space::Space;

/// A process is fitted to at most this many points.
pub(super) const MOST_POINTS: usize = 120;
/// The search for the best worth mutates this many of its best candidates.
const PARENTS: usize = 6;
const CHILDREN: usize = 40;
const ROUNDS: i32 = 9;

/// The models of a narrow frame take this many times its reach as their unit.
const LOCAL_UNIT: f64 = 4.0;

pub(super) struct Frame<'a> {
    space: &'a Space,
    centre: &'a [f64],
    pub unordered: Vec<bool>,
    /// A difference of this much in each coordinate counts as 1 in a distance.
    lengths: Vec<f64>,
    /// A difference of this much in each coordinate is 1 in the models' inputs.
    units: Vec<f64>,
    /// Candidates lie between these in each coordinate.
    limits: Vec<[f64; 2]>,
}

impl<'a> Frame<'a> {
    /// Returns the starting box. The objective changes over the `lengths`, which are shares of its widths.
    pub fn whole(space: &'a Space, centre: &'a [f64], lengths: &[f64]) -> Self {
        let n = centre.len();
        let unordered: Vec<bool> = (0..n).map(|at| space.is_unordered(at)).collect();
        let units: Vec<f64> = (0..n).map(|at| if unordered[at] { 1.0 } else { space.width(at) }).collect();
        let limits = (0..n).map(|at| [space.from[at], space.to[at]]).collect();
        let lengths = units.iter().zip(lengths).map(|(unit, length)| unit * length).collect();
        Self { space, centre, unordered, lengths, units, limits }
    }

    /// Looks only within `reach` lengths of the centre in each coordinate, or as far as the next whole numbers.
    pub fn narrow(&mut self, reach: f64) {
        for (at, &centre) in self.centre.iter().enumerate().filter(|&(at, _)| !self.unordered[at]) {
            let least = (1.4 * self.space.integer_step(at, centre)).max(1e-9 * self.space.width(at));
            let reach = (reach * self.lengths[at]).max(least).min(self.space.width(at));
            self.units[at] = (LOCAL_UNIT * reach).min(self.units[at]);
            self.limits[at] = [centre - reach, centre + reach].map(|limit| self.space.clamp(at, limit));
        }
    }

    fn distance_between(&self, a: &[f64], b: &[f64]) -> f64 {
        let apart = |at: usize| if self.unordered[at] { f64::from(a[at] != b[at]) } else { a[at] - b[at] };
        (0..a.len()).map(|at| (apart(at) / self.lengths[at]).powi(2)).sum::<f64>().sqrt()
    }

    pub fn distance(&self, point: &[f64]) -> f64 {
        self.distance_between(point, self.centre)
    }

    /// Returns the positions of the `points`, in the order of their distances from the centre.
    pub fn nearest_first<'p>(&self, points: impl Iterator<Item = &'p Vec<f64>>) -> Vec<usize> {
        let mut distances: Vec<(usize, f64)> = points.map(|point| self.distance(point)).enumerate().collect();
        distances.sort_by(|a, b| a.1.total_cmp(&b.1));
        distances.into_iter().map(|(at, _)| at).collect()
    }

    /// Returns as many of the `rows` as a process takes: the first few, and then each that is farthest from
    /// those before. The thousands of points of a converged search thus count as one.
    pub fn thinned(&self, mut rows: Vec<usize>, evaluations: &[&Evaluation]) -> Vec<usize> {
        if rows.len() <= MOST_POINTS {
            return rows;
        }
        let stride = rows.len().div_ceil(8 * MOST_POINTS);
        let others = rows.split_off(MOST_POINTS / 10).into_iter().step_by(stride);
        let mut others: Vec<(usize, f64)> = others.map(|row| (row, f64::INFINITY)).collect();
        while rows.len() < MOST_POINTS {
            let last = &evaluations[rows[rows.len() - 1]].point;
            for (row, gap) in &mut others {
                *gap = gap.min(self.distance_between(&evaluations[*row].point, last));
            }
            let Some(farthest) = (0..others.len()).max_by(|&a, &b| others[a].1.total_cmp(&others[b].1))
            else {
                break;
            };
            rows.push(others.swap_remove(farthest).0);
        }
        rows
    }

    /// Returns the models' inputs for the `points`, a row each.
    pub fn inputs(&self, points: &[impl AsRef<[f64]>]) -> Matrix {
        Matrix::from_fn(points.len(), self.centre.len(), |row, at| {
            (points[row].as_ref()[at] - self.centre[at]) / self.units[at]
        })
    }

    /// Returns the candidate of the highest worth that `is_new`, from a small evolutionary search.
    pub fn maximize(
        &self,
        worths: impl Fn(&[Vec<f64>]) -> Vec<f64>,
        is_new: impl Fn(&[f64]) -> bool,
        rng: &mut Rng,
    ) -> Option<Vec<f64>> {
        let n = self.centre.len();
        let uniform = |rng: &mut Rng| {
            (0..n)
                .map(|at| self.space.snap(at, rng.uniform(self.limits[at][0], self.limits[at][1])))
                .collect()
        };
        let mut candidates: Vec<Vec<f64>> = (0..4 * CHILDREN)
            .map(|at| if at % 2 == 0 { uniform(rng) } else { self.mutated(self.centre, 0.3, rng) })
            .collect();
        let mut best: Vec<(f64, Vec<f64>)> = Vec::new();
        for round in 0..ROUNDS {
            let found = worths(&candidates).into_iter().zip(candidates);
            let mut ranked: Vec<(f64, Vec<f64>)> = best.into_iter().chain(found).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            ranked.dedup_by(|a, b| a.1 == b.1);
            best = ranked.into_iter().filter(|(_, point)| is_new(point)).take(PARENTS).collect();
            if best.is_empty() {
                return None;
            }
            let reach = 0.4 * 0.7_f64.powi(round);
            candidates = (0..CHILDREN)
                .map(|_| self.mutated(&best[rng.below(best.len()).min(rng.below(best.len()))].1, reach, rng))
                .collect();
        }
        Some(best.swap_remove(0).1)
    }

    /// Moves some coordinates of `point` by up to about `reach` of the frame.
    fn mutated(&self, point: &[f64], reach: f64, rng: &mut Rng) -> Vec<f64> {
        let n = point.len();
        let scale = reach * rng.uniform(-3.0, 0.0).exp();
        let (rate, forced) = (rng.uniform(0.0, 1.0), rng.below(n));
        let moved = |at: usize| {
            let [low, high] = self.limits[at];
            let step = self.space.integer_step(at, point[at]);
            let position = if at != forced && !rng.chance(if self.unordered[at] { 0.1 } else { rate }) {
                point[at]
            } else if self.unordered[at] {
                rng.uniform(low, high)
            } else {
                let nudge = if at == forced { step * rng.sign() } else { 0.0 };
                point[at] + nudge + scale * (high - low) * rng.normal()
            };
            self.space.snap(at, position.max(low).min(high))
        };
        (0..n).map(moved).collect()
    }
}
