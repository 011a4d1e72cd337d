//! Finds the answer to a noisy problem, where the best value seen is mostly luck.
//!
//! Now and then a few candidates are each evaluated many times. The answer is the one with the best
//! mean, where averages of good points get the benefit of the doubt, since they cancel noise.

use serde::{Deserialize, Serialize};

use crate::method::Evaluated;
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::score::{EpsilonLevel, Score};
use crate::space::Space;

const CANDIDATES: u64 = 4;
/// A re-evaluation takes one evaluation for so many that were made before it.
const COST: u64 = 16;
const MOST_REPEATS: u64 = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Noise {
    /// This is the mean of the better half of the latest generation.
    centre: Vec<f64>,
    /// This is the mean of those centres since the last re-evaluation.
    average: Vec<f64>,
    /// This counts the centres in that mean.
    generations: u32,
    #[serde(rename = "luckiest")]
    best_observed: Option<EvaluatedPoint>,
    #[serde(rename = "last_contest")]
    last_reevaluation: u64,
    /// The winner's values in that re-evaluation had this variance.
    variance: f64,
}

impl Noise {
    pub fn observe(&mut self, space: &Space, level: EpsilonLevel, evaluated: &Evaluated<'_>) {
        let n = space.dimensions();
        let ranking = level.ranking(evaluated.scores);
        let first = ranking[0];
        let half = &ranking[..ranking.len().div_ceil(2)];
        let mean = |at: usize| {
            half.iter().map(|row| evaluated.points[row * n + at]).sum::<f64>() / half.len() as f64
        };
        self.centre = (0..n).map(|at| space.clamp(at, mean(at))).collect();
        self.average.resize(n, 0.0);
        self.generations += 1;
        for (at, average) in self.average.iter_mut().enumerate() {
            *average = space.clamp(at, *average + (self.centre[at] - *average) / f64::from(self.generations));
        }
        if self
            .best_observed
            .as_ref()
            .is_none_or(|best| EpsilonLevel::STRICT.beats(evaluated.scores[first], best.score))
        {
            self.best_observed = Some(EvaluatedPoint::new(
                evaluated.points[first * n..][..n].to_vec(),
                evaluated.scores[first],
            ));
        }
    }

    /// Takes a model's `estimate` of the best point as the candidate, in place of averages of a population.
    pub fn trust(&mut self, estimate: &[f64]) {
        self.centre = estimate.to_vec();
        self.average = estimate.to_vec();
    }

    /// Returns whether `scores` vary no more than the noise alone would make them, so that ranks say little.
    pub fn dominates(&self, scores: &[Score]) -> bool {
        variance(scores) < self.variance * (1.0 + 3.0 * (2.0 / scores.len() as f64).sqrt())
    }

    pub fn has_reevaluated(&self) -> bool {
        self.last_reevaluation > 0
    }

    fn repeats(evaluations: u64) -> u64 {
        (evaluations / (COST * CANDIDATES)).clamp(2, MOST_REPEATS)
    }

    /// Returns the evaluations to keep for a last re-evaluation, out of `budget`.
    pub fn reserve(budget: u64) -> u64 {
        CANDIDATES * Self::repeats(budget)
    }

    /// Returns the points of a re-evaluation, if one is due after `evaluations` with `left` to go.
    pub fn reevaluations(
        &self,
        incumbent: Option<&EvaluatedPoint>,
        evaluations: u64,
        left: u64,
    ) -> Option<Vec<f64>> {
        let best_observed = self.best_observed.as_ref()?;
        let reserve = Self::reserve(evaluations.saturating_add(left));
        let last = left <= reserve;
        let repeats = if last { left / CANDIDATES } else { Self::repeats(evaluations) };
        let due = last || (2 * evaluations >= 3 * self.last_reevaluation && left > 3 * reserve);
        let candidates =
            [&self.average, &self.centre, &incumbent.unwrap_or(best_observed).point, &best_observed.point];
        if !due || repeats == 0 {
            return None;
        }
        Some(candidates.map(|point| point.repeat(repeats as usize)).concat())
    }

    /// Returns the winner of a re-evaluation, with its mean score.
    pub fn select(&mut self, evaluated: &Evaluated<'_>, evaluations: u64) -> EvaluatedPoint {
        let repeats = evaluated.scores.len() / CANDIDATES as usize;
        let means: Vec<Score> = evaluated.scores.chunks(repeats).map(Score::mean).collect();
        let best = EpsilonLevel::STRICT.best(&means);
        let variance = variance(&evaluated.scores[best * repeats..][..repeats]);
        *self = Self { last_reevaluation: evaluations, variance, ..Self::default() };
        // Two standard errors of the difference of two means.
        let margin = 2.0 * (2.0 * variance / repeats as f64).sqrt();
        let close = |mean: &Score| {
            mean.violation <= means[best].violation && mean.value <= means[best].value + margin
        };
        let winner = means.iter().position(close).unwrap_or(best);
        let n = evaluated.points.len() / evaluated.scores.len();
        EvaluatedPoint::new(evaluated.points[winner * repeats * n..][..n].to_vec(), means[winner])
    }
}

fn variance(scores: &[Score]) -> f64 {
    let mean = scores.iter().map(|score| score.value).sum::<f64>() / scores.len() as f64;
    scores.iter().map(|score| (score.value - mean).powi(2)).sum::<f64>() / (scores.len() - 1).max(1) as f64
}
