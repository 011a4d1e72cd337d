//! Finds the answer to a noisy problem, where the best value seen is mostly luck.
//!
//! Now and then a few contenders are each evaluated many times. The answer is the one with the best
//! mean, where averages of good points get the benefit of the doubt, since they cancel noise.

use serde::{Deserialize, Serialize};

use crate::method::Told;
use crate::optimizer::Best;
use crate::score::{Level, Score};
use crate::space::Space;

const CONTENDERS: u64 = 4;
/// A contest takes one evaluation for so many that were made before it.
const COST: u64 = 16;
const MOST_REPEATS: u64 = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Noise {
    /// The mean of the better half of the latest generation.
    centre: Vec<f64>,
    /// The mean of those centres since the last contest, and how many there were.
    average: Vec<f64>,
    generations: u32,
    luckiest: Option<Best>,
    last_contest: u64,
    /// Of the winner's values in that contest.
    variance: f64,
}

impl Noise {
    pub fn observe(&mut self, space: &Space, level: Level, told: &Told<'_>) {
        let (n, ranking) = (space.dimensions(), level.ranking(told.scores));
        let (first, half) = (ranking[0], &ranking[..ranking.len().div_ceil(2)]);
        let mean =
            |at: usize| half.iter().map(|row| told.points[row * n + at]).sum::<f64>() / half.len() as f64;
        self.centre = (0..n).map(|at| space.clamp(at, mean(at))).collect();
        self.average.resize(n, 0.0);
        self.generations += 1;
        for (at, average) in self.average.iter_mut().enumerate() {
            *average = space.clamp(at, *average + (self.centre[at] - *average) / f64::from(self.generations));
        }
        if self.luckiest.as_ref().is_none_or(|best| Level::STRICT.beats(told.scores[first], best.score)) {
            self.luckiest = Some(Best::new(told.points[first * n..][..n].to_vec(), told.scores[first]));
        }
    }

    /// Whether `scores` vary no more than the noise alone would make them, so that ranks say little.
    pub fn drowns(&self, scores: &[Score]) -> bool {
        variance(scores) < self.variance * (1.0 + 3.0 * (2.0 / scores.len() as f64).sqrt())
    }

    pub fn has_judged(&self) -> bool {
        self.last_contest > 0
    }

    fn repeats(evaluations: u64) -> u64 {
        (evaluations / (COST * CONTENDERS)).clamp(2, MOST_REPEATS)
    }

    /// The evaluations to keep for a last contest, out of `budget`.
    pub fn reserve(budget: u64) -> u64 {
        CONTENDERS * Self::repeats(budget)
    }

    /// The points of a contest, if one is due after `evaluations` with `left` to go.
    pub fn contest(&self, champion: Option<&Best>, evaluations: u64, left: u64) -> Option<Vec<f64>> {
        let luckiest = self.luckiest.as_ref()?;
        let reserve = Self::reserve(evaluations.saturating_add(left));
        let last = left <= reserve;
        let repeats = if last { left / CONTENDERS } else { Self::repeats(evaluations) };
        let due = last || (2 * evaluations >= 3 * self.last_contest && left > 3 * reserve);
        let contenders = [&self.average, &self.centre, &champion.unwrap_or(luckiest).point, &luckiest.point];
        (due && repeats > 0).then(|| contenders.map(|point| point.repeat(repeats as usize)).concat())
    }

    /// The winner of a contest, with its mean score.
    pub fn judge(&mut self, told: &Told<'_>, evaluations: u64) -> Best {
        let repeats = told.scores.len() / CONTENDERS as usize;
        let mean = |scores: &[Score]| {
            let mean =
                |part: fn(&Score) -> f64| scores.iter().map(|score| part(score) / repeats as f64).sum();
            Score { violation: mean(|score| score.violation), value: mean(|score| score.value) }
        };
        let means: Vec<Score> = told.scores.chunks(repeats).map(mean).collect();
        let best = Level::STRICT.best(&means);
        let variance = variance(&told.scores[best * repeats..][..repeats]);
        *self = Self { last_contest: evaluations, variance, ..Self::default() };
        // Two standard errors of the difference of two means.
        let doubt = 2.0 * (2.0 * variance / repeats as f64).sqrt();
        let close =
            |mean: &Score| mean.violation <= means[best].violation && mean.value <= means[best].value + doubt;
        let winner = means.iter().position(close).unwrap_or(best);
        let n = told.points.len() / told.scores.len();
        Best::new(told.points[winner * repeats * n..][..n].to_vec(), means[winner])
    }
}

fn variance(scores: &[Score]) -> f64 {
    let mean = scores.iter().map(|score| score.value).sum::<f64>() / scores.len() as f64;
    scores.iter().map(|score| (score.value - mean).powi(2)).sum::<f64>() / (scores.len() - 1).max(1) as f64
}
