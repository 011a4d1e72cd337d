//! What is known of evaluated points, and how they are ranked.
//!
//! A smaller violation of the constraints wins, and then a smaller value (Deb, 2000). Violations up
//! to a level count as none (Takahama and Sakai, 2006), which gives an equality some width.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// This is what a strict inequality adds to the difference of its sides, so that equal sides break it.
pub const TIE: f64 = f64::MIN_POSITIVE;
/// Beside equalities, such a tie is ranked as this violation. A level would otherwise admit it to the last.
const TIE_VIOLATION: f64 = 0.01;

/// `Outputs` holds what a batch of points gave. Each column has a number for each point.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outputs {
    /// This holds a column for each objective. A point with a value that is not finite loses to every other.
    pub objectives: Vec<Vec<f64>>,
    /// This holds a column for each quantity that must be at most 0.
    pub inequalities: Vec<Vec<f64>>,
    /// This holds a column for each quantity that must be 0.
    pub equalities: Vec<Vec<f64>>,
}

/// A vector converts to the values of one objective, without constraints.
impl From<Vec<f64>> for Outputs {
    fn from(objective: Vec<f64>) -> Self {
        Self { objectives: vec![objective], ..Self::default() }
    }
}

impl Outputs {
    /// Returns the objectives, then the inequalities, then the equalities.
    pub fn columns(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.objectives.iter().chain(&self.inequalities).chain(&self.equalities)
    }

    /// Returns the inequalities, then the equalities.
    pub(crate) fn constraints(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.inequalities.iter().chain(&self.equalities)
    }

    /// Returns by how much a point breaks each of the constraints, where each equality has a `tolerance`.
    pub(crate) fn excesses(
        &self,
        point: usize,
        tolerance: impl Fn(usize) -> f64,
    ) -> impl Iterator<Item = f64> {
        let above = self.inequalities.iter().map(move |column| column[point]);
        let beside =
            self.equalities.iter().enumerate().map(move |(at, column)| column[point].abs() - tolerance(at));
        above.chain(beside).map(|amount| if amount <= 0.0 { 0.0 } else { amount })
    }

    /// Returns the score of each point, with each constraint's violation in a `unit` of its own.
    pub(crate) fn scores(&self, tolerance: impl Fn(usize) -> f64, unit: impl Fn(usize) -> f64) -> Vec<Score> {
        let weighed = |(constraint, excess): (usize, f64)| match excess {
            0.0 => 0.0,
            TIE if !self.equalities.is_empty() => TIE_VIOLATION,
            _ => excess / unit(constraint) + TIE,
        };
        let score = |point: usize| {
            if !self.objectives.iter().all(|column| column[point].is_finite()) {
                return Score::WORST;
            }
            let excesses = self.excesses(point, &tolerance).enumerate().map(weighed);
            // `min` makes NaN the largest violation.
            let violation = excesses.fold(0.0, |sum, excess| sum + excess).min(f64::MAX);
            Score { violation, value: self.objectives[0][point] }
        };
        (0..self.objectives[0].len()).map(score).collect()
    }
}

/// A score is all that methods compare of a point. Neither part is ever NaN.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Score {
    pub violation: f64,
    pub value: f64,
}

impl Score {
    /// This is the score of a point whose value is not finite.
    pub const WORST: Self = Self { violation: f64::INFINITY, value: f64::INFINITY };

    pub fn mean(scores: &[Self]) -> Self {
        let mean =
            |part: fn(&Self) -> f64| scores.iter().map(|score| part(score) / scores.len() as f64).sum();
        Self { violation: mean(|score| score.violation), value: mean(|score| score.value) }
    }

    pub fn is_finite(self) -> bool {
        self.value.is_finite()
    }

    /// Returns whether both are finite, and differ by at most `share` of their size. Values count as at least
    /// `least_size`, because searches for a minimum of 0 end at tiny values that are unlike each other.
    pub fn is_near(self, other: Self, share: f64, least_size: f64) -> bool {
        let near = |a: f64, b: f64, least: f64| (a - b).abs() <= share * a.abs().min(b.abs()).max(least);
        near(self.value, other.value, least_size) && near(self.violation, other.violation, 0.0)
    }
}

/// Under the epsilon-level comparison, a violation up to this counts as none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EpsilonLevel(pub f64);

impl EpsilonLevel {
    pub const STRICT: Self = Self(0.0);

    #[inline]
    pub fn admits(self, score: Score) -> bool {
        score.violation <= self.0
    }

    #[inline]
    pub fn beats(self, a: Score, b: Score) -> bool {
        if self.by_value(a, b) { a.value < b.value } else { a.violation < b.violation }
    }

    #[inline]
    pub fn order(self, a: Score, b: Score) -> Ordering {
        if self.by_value(a, b) { a.value.total_cmp(&b.value) } else { a.violation.total_cmp(&b.violation) }
    }

    /// Returns how far `b` is behind `a`, in whatever decides between them. 0 if neither is finite.
    pub fn gap(self, a: Score, b: Score) -> f64 {
        let gap = if self.by_value(a, b) { b.value - a.value } else { b.violation - a.violation };
        if gap.is_nan() { 0.0 } else { gap }
    }

    #[inline]
    fn by_value(self, a: Score, b: Score) -> bool {
        a.violation == b.violation || (self.admits(a) && self.admits(b))
    }

    /// Returns the position of the first of the best `scores`, of which there is at least one.
    pub fn best(self, scores: &[Score]) -> usize {
        (1..scores.len()).fold(0, |best, at| if self.beats(scores[at], scores[best]) { at } else { best })
    }

    /// Returns the positions of `scores`, best first.
    pub fn ranking(self, scores: &[Score]) -> Vec<usize> {
        let mut ranking: Vec<usize> = (0..scores.len()).collect();
        ranking.sort_by(|&a, &b| self.order(scores[a], scores[b]));
        ranking
    }

    /// Returns the level after a generation in `dimensions`. It falls only while the population keeps up with
    /// it, so that the objective still has a say along the constraint. Below `least` it is strict.
    pub fn tightened(self, scores: &[Score], dimensions: usize, least: f64) -> Self {
        let admitted = || scores.iter().filter(|score| self.admits(**score));
        if self == Self::STRICT || 4 * admitted().count() < scores.len() {
            return self;
        }
        let widest = admitted().fold(0.0, |widest, score| score.violation.max(widest));
        let level = widest.min(self.0 * (1.0 - 1.0 / (8.0 + 2.0 * dimensions as f64)));
        if level > least { Self(level) } else { Self::STRICT }
    }
}
