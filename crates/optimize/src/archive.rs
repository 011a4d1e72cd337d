//! The evaluations so far. Models are fitted to them, and a point that is among them is not evaluated again.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::ranking::score::Outputs;

/// The archive is full at this many evaluations, or at this many coordinates.
const MOST_EVALUATIONS: usize = 20_000;
const MOST_COORDINATES: usize = 1_000_000;

/// `PointOutputs` is what one point gave. A point that failed may lack its constraints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PointOutputs {
    /// These are to be minimised, whatever the user asked for.
    pub objectives: Vec<f64>,
    pub inequalities: Vec<f64>,
    pub equalities: Vec<f64>,
}

impl PointOutputs {
    pub fn at(row: usize, outputs: &Outputs) -> Self {
        let [objectives, inequalities, equalities] =
            [&outputs.objectives, &outputs.inequalities, &outputs.equalities]
                .map(|columns| columns.iter().map(|column| column[row]).collect());
        Self { objectives, inequalities, equalities }
    }

    pub fn failed(objectives: usize) -> Self {
        Self { objectives: vec![f64::NAN; objectives], inequalities: Vec::new(), equalities: Vec::new() }
    }

    /// Returns the objectives, then the inequalities, then the equalities.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.objectives.iter().chain(&self.inequalities).chain(&self.equalities).copied()
    }

    pub fn is_finite(&self) -> bool {
        self.values().all(f64::is_finite)
    }

    /// Returns the `rows` as columns, with NaN for each constraint that one lacks.
    pub fn columns(rows: &[Self]) -> Outputs {
        let columns = |part: fn(&Self) -> &Vec<f64>| {
            let width = rows.iter().map(|row| part(row).len()).max().unwrap_or(0);
            let column =
                |at: usize| rows.iter().map(|row| part(row).get(at).copied().unwrap_or(f64::NAN)).collect();
            (0..width).map(column).collect()
        };
        Outputs {
            objectives: columns(|row| &row.objectives),
            inequalities: columns(|row| &row.inequalities),
            equalities: columns(|row| &row.equalities),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Evaluation {
    /// These are the user's variables, as they were told.
    pub variables: Vec<f64>,
    /// These are their coordinates.
    pub point: Vec<f64>,
    pub outputs: PointOutputs,
}

/// `Key` is the bits of a [snapped](crate::Space::snapped) point, with one kind of 0.
pub(crate) type Key = Vec<u64>;

pub(crate) fn key(point: &[f64]) -> Key {
    point.iter().map(|position| (position + 0.0).to_bits()).collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<Evaluation>", into = "Vec<Evaluation>")]
pub(crate) struct Archive {
    evaluations: Vec<Evaluation>,
    positions: HashMap<Key, usize>,
}

impl Archive {
    pub fn is_full(&self) -> bool {
        let width = self.evaluations.first().map_or(0, |first| first.variables.len());
        self.evaluations.len() >= MOST_EVALUATIONS || self.evaluations.len() * width >= MOST_COORDINATES
    }

    /// Adds an evaluation, unless the archive is full.
    pub fn push(&mut self, evaluation: Evaluation) {
        if !self.is_full() {
            self.positions.insert(key(&evaluation.point), self.evaluations.len());
            self.evaluations.push(evaluation);
        }
    }

    /// Returns the latest evaluation of a snapped `point`.
    pub fn find(&self, point: &[f64]) -> Option<&Evaluation> {
        self.positions.get(&key(point)).map(|&at| &self.evaluations[at])
    }

    /// Returns the finest step between told values of each coordinate, if some point has been told twice. Settings
    /// are then being rounded, and a point within half a step of a known one would become that one.
    pub fn resolution(&self) -> Option<Vec<f64>> {
        let step = |at: usize| {
            let mut values: Vec<f64> = self.iter().map(|evaluation| evaluation.point[at]).collect();
            values.sort_unstable_by(f64::total_cmp);
            values
                .windows(2)
                .map(|pair| pair[1] - pair[0])
                .filter(|gap| *gap > 0.0)
                .reduce(f64::min)
                .unwrap_or(0.0)
        };
        (self.distinct() < self.len()).then(|| (0..self[0].point.len()).map(step).collect())
    }

    /// Returns the number of different points.
    pub fn distinct(&self) -> usize {
        self.positions.len()
    }
}

impl std::ops::Deref for Archive {
    type Target = [Evaluation];

    fn deref(&self) -> &[Evaluation] {
        &self.evaluations
    }
}

impl From<Vec<Evaluation>> for Archive {
    fn from(evaluations: Vec<Evaluation>) -> Self {
        let mut archive = Self::default();
        evaluations.into_iter().for_each(|evaluation| archive.push(evaluation));
        archive
    }
}

impl From<Archive> for Vec<Evaluation> {
    fn from(archive: Archive) -> Self {
        archive.evaluations
    }
}
