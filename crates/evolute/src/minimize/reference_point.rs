//! Tells whether a run that resumes has the functions of the run that wrote its checkpoint.
//!
//! A file cannot hold a function, but it can hold a point and what the functions gave there. They are called
//! at that point again. If the values differ they are called a few times more, since their noise may explain it.

use evolute_core::{Digits, print_number};
use evolute_optimize::Outputs;
use serde::{Deserialize, Serialize};

/// Values that have not changed after this many calls are taken to have no noise.
const LEAST_CALLS: usize = 3;
const MOST_CALLS: usize = 16;
/// The best of many noisy values is a lucky one, so it may be this many standard deviations from their mean.
const DEVIATIONS: f64 = 6.0;
/// Another machine may round differently, by this share of a value that was computed in float32.
const VALUE_ROUNDING: f64 = 1e-6;
/// In float64 it may differ by this share of the terms that were added up.
const TERM_ROUNDING: f64 = 1e-13;

/// A point, and the objectives and constraints that were told for it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ReferencePoint {
    point: Vec<f64>,
    values: Vec<f64>,
    /// How many of the last values are inequalities and equalities, if the constraints are among them.
    constraints: Option<[usize; 2]>,
    /// The values of the run's first reference point, which show the scale of those that have since come near 0.
    first: Vec<f64>,
}

impl ReferencePoint {
    /// Makes the point in this `row` of `outputs`, unless a function failed there. It follows an `earlier`
    /// one.
    pub fn new(point: &[f64], outputs: &Outputs, row: usize, earlier: Option<&Self>) -> Option<Self> {
        let values: Vec<f64> = outputs.columns().map(|column| column[row]).collect();
        if values.iter().any(|value| value.is_nan()) {
            return None;
        }
        let first = earlier.map(|earlier| &earlier.first).filter(|first| first.len() == values.len());
        let first = first.unwrap_or(&values).clone();
        Some(Self { point: point.to_vec(), values, constraints: Some(counts(outputs)), first })
    }

    /// Makes a reference point that knows only the objectives.
    pub fn of_objectives(point: Vec<f64>, values: Vec<f64>) -> Self {
        Self { point, first: values.clone(), values, constraints: None }
    }

    /// Returns how the functions that `evaluate` calls differ from those that were told, as the end of a
    /// sentence.
    pub fn difference<E>(
        &self,
        noisy: bool,
        mut evaluate: impl FnMut(&[f64]) -> Result<Outputs, E>,
    ) -> Result<Option<String>, E> {
        let mut draws: Vec<Vec<f64>> = Vec::new();
        let mut difference = "the functions fail at its best point, or give NaN there".to_owned();
        for call in 1..=MOST_CALLS {
            let outputs = evaluate(&self.point)?;
            let values: Vec<f64> = outputs.columns().flatten().copied().collect();
            if !values.iter().any(|value| value.is_nan()) {
                if let Some([inequalities, equalities]) = self.constraints
                    && [inequalities, equalities] != counts(&outputs)
                {
                    let [new_inequalities, new_equalities] = counts(&outputs);
                    return Ok(Some(format!(
                        "its functions gave {inequalities} inequalities and {equalities} equalities, and these give \
                         {new_inequalities} and {new_equalities}"
                    )));
                }
                draws.push(values);
            }
            let mut varies = noisy;
            if !draws.is_empty() {
                let samples =
                    (0..self.values.len().min(draws[0].len())).map(|at| (at, Repeats::of(&draws, at)));
                let Some((at, repeats)) =
                    samples.into_iter().find(|(at, repeats)| !self.agrees(*at, repeats))
                else {
                    return Ok(None);
                };
                let kind = if at < outputs.objectives.len() { "objective" } else { "constraint" };
                let [old, new] =
                    [self.values[at], repeats.mean].map(|v| print_number(v, Digits::Significant(9)));
                difference =
                    format!("it is from another {kind}, which gave {old} at its best point, and not {new}");
                varies |= repeats.deviation > 0.0;
            }
            if call >= LEAST_CALLS && !varies {
                break;
            }
        }
        Ok(Some(difference))
    }

    fn agrees(&self, at: usize, repeats: &Repeats) -> bool {
        let stored = self.values[at];
        let first = self.first[at];
        if !stored.is_finite() || !repeats.mean.is_finite() {
            return stored == repeats.mean;
        }
        let first = if first.is_finite() { first } else { stored };
        // A large constant term must not hide a change in the rest.
        let size = if first == stored { stored.abs() } else { stored.abs().min((first - stored).abs()) };
        let rounding = VALUE_ROUNDING * size + TERM_ROUNDING * first.abs().max(stored.abs());
        (repeats.mean - stored).abs() <= rounding + DEVIATIONS * repeats.deviation
    }
}

/// Repeated values of one function.
struct Repeats {
    mean: f64,
    deviation: f64,
}

impl Repeats {
    /// Sums are taken around the first value, so equal values have a deviation of exactly 0.
    fn of(draws: &[Vec<f64>], at: usize) -> Self {
        let origin = draws[0][at];
        let count = draws.len() as f64;
        if !origin.is_finite() {
            return Self { mean: origin, deviation: 0.0 };
        }
        let shift = draws.iter().map(|draw| draw[at] - origin).sum::<f64>() / count;
        let squares: f64 = draws.iter().map(|draw| (draw[at] - origin - shift).powi(2)).sum();
        Self { mean: origin + shift, deviation: (squares / (count - 1.0).max(1.0)).sqrt() }
    }
}

fn counts(outputs: &Outputs) -> [usize; 2] {
    [outputs.inequalities.len(), outputs.equalities.len()]
}
