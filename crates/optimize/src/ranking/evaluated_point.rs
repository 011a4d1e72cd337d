//! A point that is kept with its score, such as the best so far.

use serde::{Deserialize, Serialize};

use crate::ranking::score::{Outputs, Score};

/// `EvaluatedPoint` is a point in the methods' coordinates, with what it gave.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EvaluatedPoint {
    pub point: Vec<f64>,
    pub score: Score,
    /// These are the objectives after the first.
    pub others: Vec<f64>,
    /// These are the constraints' values, unless the score is a mean of repeats.
    #[serde(default)]
    pub inequalities: Vec<f64>,
    #[serde(default)]
    pub equalities: Vec<f64>,
}

impl EvaluatedPoint {
    pub fn new(point: Vec<f64>, score: Score) -> Self {
        Self { point, score, others: Vec::new(), inequalities: Vec::new(), equalities: Vec::new() }
    }

    /// Returns the point in this `row` of `values`.
    pub fn at(row: usize, point: Vec<f64>, score: Score, values: &Outputs) -> Self {
        let [others, inequalities, equalities] =
            [&values.objectives[1..], &values.inequalities, &values.equalities]
                .map(|columns| columns.iter().map(|column| column[row]).collect());
        Self { point, score, others, inequalities, equalities }
    }

    /// Returns its first objective and its constraints, as a batch of one point.
    pub fn outputs(&self) -> Outputs {
        let [objectives, inequalities, equalities] =
            [&[self.score.value][..], &self.inequalities, &self.equalities]
                .map(|values| values.iter().map(|&value| vec![value]).collect());
        Outputs { objectives, inequalities, equalities }
    }
}
