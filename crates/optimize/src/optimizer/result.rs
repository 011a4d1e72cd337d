//! The best point and the Pareto front, in the user's variables and with the user's signs.

use super::Optimizer;
use crate::ranking::evaluated_point::EvaluatedPoint;
use crate::ranking::front::undominated;
use crate::ranking::score::{Score, TIE};

/// `Solution` is a point and what it gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Solution {
    /// This holds the value of each variable.
    pub x: Vec<f64>,
    /// This holds the value of each objective.
    pub values: Vec<f64>,
    /// This is the sum of the amounts by which it breaks the constraints: 0 if it is feasible.
    pub violation: f64,
}

impl Optimizer {
    fn solution<'a>(&self, point: &[f64], values: impl Iterator<Item = &'a f64>, score: Score) -> Solution {
        // A told point comes back as it was told, which its logarithm may not give to the last digit.
        let told = self.archive.find(&self.space.snapped(point)).filter(|_| !self.space.is_plain());
        let x = told.map_or_else(|| self.space.variables(point), |told| told.variables.clone());
        Solution { x, values: values.map(|&value| self.signed(value)).collect(), violation: score.violation }
    }

    /// Returns the first objective's value at the best point, if that is known to be feasible.
    pub fn feasible_value(&self) -> Option<f64> {
        let best = self.leader()?;
        if best.score.violation != 0.0 || self.is_probing() {
            return None;
        }
        Some(self.signed(best.score.value))
    }

    /// Returns the best point, if any was finite. Of a front, it is the one nearest to having the best of
    /// each objective, measured in their ranges.
    pub fn best(&self) -> Option<Solution> {
        let front = self.front();
        let ends = |objective: usize| {
            let values = || front.iter().map(|solution| self.signed(solution.values[objective]));
            (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max))
        };
        let ends: Vec<_> = (0..self.settings.objectives).map(ends).collect();
        let distance = |solution: &Solution| {
            let shares = solution.values.iter().zip(&ends).filter(|(_, (low, high))| low < high);
            shares
                .map(|(&value, (low, high))| ((self.signed(value) - low) / (high - low)).powi(2))
                .sum::<f64>()
        };
        front.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).cloned().or_else(|| {
            let best = self.leader()?;
            let values = std::iter::once(&best.score.value).chain(&best.others);
            Some(Solution {
                violation: self.violation(best),
                ..self.solution(&best.point, values, best.score)
            })
        })
    }

    /// Returns the violation of `best` in the constraints' own units, and not in those by which it is ranked.
    fn violation(&self, best: &EvaluatedPoint) -> f64 {
        if best.score.violation == 0.0 || best.inequalities.len() + best.equalities.len() == 0 {
            return best.score.violation;
        }
        // `min` makes NaN the largest violation.
        best.outputs()
            .excesses(0, |equality| self.tolerance_of(equality))
            .fold(0.0, |sum, excess| sum + excess)
            .min(f64::MAX)
            + TIE
    }

    /// Returns the Pareto front: the feasible points that no other beats in all objectives. With one
    /// objective it is empty.
    pub fn front(&self) -> Vec<Solution> {
        if self.settings.objectives == 1 {
            return Vec::new();
        }
        let population = self.run.iter().flat_map(|run| run.method().front());
        let unreported = self.unreported_members();
        undominated(population.chain(&self.other_front).chain(&unreported), |member| &member.objectives)
            .iter()
            .map(|member| self.solution(&member.point, member.objectives.iter(), member.score))
            .collect()
    }
}
