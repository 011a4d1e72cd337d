//! Multinomial logistic regression in which each class has terms of its own.
//!
//! Classes that can be separated have no best coefficients, so there is a ridge, whose strength
//! maximises the evidence (MacKay, 1992). The loss on new rows is estimated by one Newton step for
//! each row left out (Rad and Maleki, 2020).
//!
//! Whatever passes over the rows gives `None` if overtime cuts it short.

use std::ops::Range;

use evolute_core::{Cholesky, NormalEquations, dot};
use rayon::prelude::*;

use crate::job::{Overtime, Step};

/// Rows in one task.
const BLOCK: usize = 512;
/// A row's curvature between two classes is ignored below this, which skips most pairs of classes.
const FLAT: f64 = 1e-4;
/// The ridge on a class's constant, which is only there to keep it finite.
const FAINT: f64 = 1e-3;

/// Rows with their classes.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    /// A column for each term, with a mean square of 1. The first is all ones.
    pub terms: &'a [Vec<f64>],
    pub labels: &'a [usize],
    /// With mean 1.
    pub weights: &'a [f64],
    pub classes: usize,
    pub overtime: &'a Overtime,
}

impl Sample<'_> {
    pub fn first(self, rows: usize) -> Self {
        Self { labels: &self.labels[..rows], weights: &self.weights[..rows], ..self }
    }
}

/// One term of one class's score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Entry {
    pub class: usize,
    pub term: usize,
    pub coefficient: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Softmax {
    /// In order of class.
    pub entries: Vec<Entry>,
    pub ridge: f64,
}

/// The inverse of the curvature of the penalised loss, row by row.
pub(super) type Covariance = Vec<Vec<f64>>;

/// One row as a model sees it.
struct Row {
    /// The value of each entry's term.
    values: Vec<f64>,
    scores: Vec<f64>,
    chances: Vec<f64>,
    label: usize,
    weight: f64,
}

/// Sets `chances` to the softmax of `scores`, and returns the log loss of `label`.
pub(super) fn log_loss(scores: &[f64], label: usize, chances: &mut [f64]) -> f64 {
    let top = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let odds = |score: &f64| if score - top < -40.0 { 0.0 } else { (score - top).exp() };
    chances.iter_mut().zip(scores).for_each(|(chance, score)| *chance = odds(score));
    let total: f64 = chances.iter().sum();
    chances.iter_mut().for_each(|chance| *chance /= total);
    top - scores[label] + total.ln()
}

impl Softmax {
    /// The best model with these entries, of which the coefficients are 0.
    pub fn new(entries: Vec<Entry>, sample: Sample<'_>) -> Option<(Self, Covariance)> {
        // Far from the optimum there are many steps and no pair of classes is skipped, so few rows go first.
        let few = sample.labels.len() / 6;
        let mut model = match few >= 3 * entries.len().max(50) {
            true => Self::new(entries, sample.first(few))?.0,
            false => Self { entries, ridge: 1.0 },
        };
        let covariance = model.fit(sample, 6)?;
        Some((model, covariance))
    }

    /// Takes the coefficients to their optimum, and with `rounds` above 0 the ridge too.
    pub fn fit(&mut self, sample: Sample<'_>, rounds: usize) -> Option<Covariance> {
        let mut covariance = self.descend(sample)?;
        for _ in 0..rounds {
            let ridged = || self.entries.iter().enumerate().filter(|(_, entry)| entry.term > 0);
            let determined: f64 = ridged().map(|(at, _)| 1.0 - self.ridge * covariance[at][at]).sum();
            let squares: f64 = ridged().map(|(_, entry)| entry.coefficient.powi(2)).sum();
            let best = (determined / squares).clamp(1e-4, 1e3);
            if best.is_nan() || (best / self.ridge).ln().abs() < 0.4 {
                break;
            }
            self.ridge = best;
            covariance = self.descend(sample)?;
        }
        Some(covariance)
    }

    /// Newton's method with step halving.
    fn descend(&mut self, sample: Sample<'_>) -> Option<Covariance> {
        /// A step that promises less than this many nats over all rows is the last.
        const CONVERGED: f64 = 0.1;
        let count = self.entries.len();
        let (mut loss, mut factor) = (self.penalised(sample)?, self.factor(sample)?);
        for _ in 0..50 {
            let (from, step) = (self.entries.clone(), factor.step(count));
            let mut improved = false;
            for halvings in 0..20 {
                for ((entry, from), change) in self.entries.iter_mut().zip(&from).zip(&step) {
                    entry.coefficient = from.coefficient + change * 0.5_f64.powi(halvings);
                }
                let next = self.penalised(sample)?;
                if next <= loss {
                    (loss, improved) = (next, true);
                    break;
                }
            }
            if !improved {
                self.entries = from;
            }
            if !improved || factor.gain(count) < 2.0 * CONVERGED {
                break;
            }
            factor = self.factor(sample)?;
        }
        let column = |index| (!sample.overtime.cuts(Step::Refitting)).then(|| factor.covariance(index));
        (0..count).into_par_iter().map(column).collect()
    }

    fn ridge_on(&self, entry: &Entry) -> f64 {
        if entry.term == 0 { FAINT } else { self.ridge }
    }

    fn penalised(&self, sample: Sample<'_>) -> Option<f64> {
        let penalty: f64 =
            self.entries.iter().map(|entry| self.ridge_on(entry) * entry.coefficient.powi(2)).sum();
        Some(self.total_loss(sample, 0..sample.labels.len())? + penalty / 2.0)
    }

    /// The weighted sum of the log loss over `rows`.
    pub fn total_loss(&self, sample: Sample<'_>, rows: Range<usize>) -> Option<f64> {
        let totals = self.blocks(sample, rows, || 0.0, |total, row, loss| *total += row.weight * loss)?;
        Some(totals.into_iter().sum())
    }

    /// Folds each block of `rows`, with each row's loss.
    fn blocks<T: Send>(
        &self,
        sample: Sample<'_>,
        rows: Range<usize>,
        start: impl Fn() -> T + Sync,
        add: impl Fn(&mut T, &Row, f64) + Sync,
    ) -> Option<Vec<T>> {
        let block = |first: usize| {
            if sample.overtime.cuts(Step::Refitting) {
                return None;
            }
            let (values, scores) = (vec![0.0; self.entries.len()], vec![0.0; sample.classes]);
            let mut row = Row { values, chances: scores.clone(), scores, label: 0, weight: 0.0 };
            let mut total = start();
            for index in first..rows.end.min(first + BLOCK) {
                row.scores.fill(0.0);
                for (entry, value) in self.entries.iter().zip(&mut row.values) {
                    *value = sample.terms[entry.term][index];
                    row.scores[entry.class] += entry.coefficient * *value;
                }
                (row.label, row.weight) = (sample.labels[index], sample.weights[index]);
                let loss = log_loss(&row.scores, row.label, &mut row.chances);
                add(&mut total, &row, loss);
            }
            Some(total)
        };
        rows.clone().into_par_iter().step_by(BLOCK).map(block).collect()
    }

    /// Where each class's entries lie.
    fn spans(&self, classes: usize) -> Vec<Range<usize>> {
        let start = |class: usize| self.entries.partition_point(|entry| entry.class < class);
        (0..classes).map(|class| start(class)..start(class + 1)).collect()
    }

    /// The factor of the curvature, with the slope beside it.
    fn factor(&self, sample: Sample<'_>) -> Option<Cholesky> {
        let (count, spans) = (self.entries.len(), self.spans(sample.classes));
        let add = |sums: &mut Vec<f64>, row: &Row, _| {
            let (curvature, slope) = sums.split_at_mut(count * count);
            for (class, span) in spans.iter().enumerate() {
                axpy(&mut slope[span.clone()], row.error(class), &row.values[span.clone()]);
                for (other, across) in spans[..=class].iter().enumerate() {
                    let bend = row.bend(class, other);
                    for at in span.clone().filter(|_| bend.abs() > FLAT) {
                        let across = across.start..across.end.min(at + 1);
                        axpy(
                            &mut curvature[at * count..][across.clone()],
                            bend * row.values[at],
                            &row.values[across],
                        );
                    }
                }
            }
        };
        let mut sums = vec![0.0; (count + 1) * count];
        let blocks = self.blocks(sample, 0..sample.labels.len(), || sums.clone(), add)?;
        blocks.iter().for_each(|block| axpy(&mut sums, 1.0, block));
        let mut equations = NormalEquations::new(count, f64::EPSILON);
        for (at, entry) in self.entries.iter().enumerate() {
            (at..=count).for_each(|row| *equations.entry(row, at) = sums[row * count + at]);
            *equations.entry(at, at) += self.ridge_on(entry);
            *equations.entry(count, at) -= self.ridge_on(entry) * entry.coefficient;
        }
        Some(equations.factor())
    }

    /// The weighted sum of the log loss, with each row in turn left out of the fit.
    pub fn left_out(&self, sample: Sample<'_>, covariance: &Covariance) -> Option<f64> {
        /// The shift solves `shift = spread * (bend * shift - error)`. Iterating so often caps the
        /// effect of a row that alone decides a coefficient.
        const ITERATIONS: usize = 12;
        let spans = self.spans(sample.classes);
        let add = |total: &mut f64, row: &Row, loss: f64| {
            if loss < 1e-7 {
                return;
            }
            let in_play = |class: &usize| {
                *class == row.label || row.chances[*class] > 1e-3 * (1.0 - row.chances[row.label])
            };
            let classes: Vec<usize> = (0..sample.classes).filter(in_play).collect();
            let between = |a: usize, b: usize| {
                let across = spans[b].clone();
                spans[a]
                    .clone()
                    .map(|at| {
                        row.values[at] * dot(&covariance[at][across.clone()], &row.values[across.clone()])
                    })
                    .sum()
            };
            let spread: Vec<f64> =
                classes.iter().flat_map(|&a| classes.iter().map(move |&b| between(a, b))).collect();
            let (mut shift, mut pull) = (vec![0.0; classes.len()], vec![0.0; classes.len()]);
            for _ in 0..ITERATIONS {
                for (pull, &a) in pull.iter_mut().zip(&classes) {
                    *pull = classes.iter().zip(&shift).map(|(&b, shift)| row.bend(a, b) * shift).sum::<f64>()
                        - row.error(a);
                }
                // Adding one number to every score changes nothing, so the pulls must add up to 0.
                let mean = pull.iter().sum::<f64>() / pull.len() as f64;
                pull.iter_mut().for_each(|pull| *pull -= mean);
                shift
                    .iter_mut()
                    .zip(spread.chunks(classes.len()))
                    .for_each(|(shift, spread)| *shift = dot(spread, &pull));
            }
            let scores: Vec<f64> =
                classes.iter().zip(&shift).map(|(&class, shift)| row.scores[class] + shift).collect();
            let label = classes.partition_point(|class| *class < row.label);
            *total += row.weight * log_loss(&scores, label, &mut pull).max(loss);
        };
        Some(self.blocks(sample, 0..sample.labels.len(), || 0.0, add)?.into_iter().sum())
    }

    /// Drops one entry, and moves the others to their optimum in the quadratic model of the loss.
    pub fn drop_entry(&mut self, index: usize, covariance: &mut Covariance) {
        let (mut column, dropped) = (covariance.remove(index), self.entries.remove(index));
        let inverse = Some(column.remove(index).recip()).filter(|inverse| inverse.is_finite()).unwrap_or(0.0);
        for ((entry, row), shared) in self.entries.iter_mut().zip(covariance).zip(&column) {
            row.remove(index);
            axpy(row, -shared * inverse, &column);
            entry.coefficient -= shared * inverse * dropped.coefficient;
        }
    }
}

impl Row {
    /// Minus the slope of the weighted loss by a class's score.
    fn error(&self, class: usize) -> f64 {
        self.weight * (f64::from(class == self.label) - self.chances[class])
    }

    /// Its curvature by the scores of two classes.
    fn bend(&self, a: usize, b: usize) -> f64 {
        self.weight * self.chances[a] * (f64::from(a == b) - self.chances[b])
    }
}

fn axpy(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

#[cfg(test)]
mod tests {
    use evolute_core::Rng;

    use super::*;

    #[test]
    fn the_left_out_loss_is_that_of_really_leaving_rows_out() {
        let (rows, rng) = (90, &mut Rng::stream(1, &[]));
        let mut terms = vec![vec![1.0; rows]];
        terms.extend((0..3).map(|_| (0..rows).map(|_| rng.normal()).collect::<Vec<f64>>()));
        let label = |row: usize| (1.0 + terms[1][row] + 0.7 * rng.normal()).round().clamp(0.0, 2.0) as usize;
        let (labels, weights): (Vec<usize>, _) = ((0..rows).map(label).collect(), vec![1.0; rows]);
        let overtime = &Overtime::default();
        let sample = Sample { terms: &terms, labels: &labels, weights: &weights, classes: 3, overtime };
        let entries = (0..12).map(|at| Entry { class: at / 4, term: at % 4, coefficient: 0.0 }).collect();
        let mut model = Softmax { entries, ridge: 1.0 };
        let covariance = model.fit(sample, 0).unwrap();
        let without = |row: usize| {
            let (mut refitted, mut weights) = (model.clone(), weights.clone());
            weights[row] = 0.0;
            (0..3).for_each(|_| drop(refitted.fit(Sample { weights: &weights, ..sample }, 0)));
            refitted.total_loss(sample, row..row + 1).unwrap()
        };
        let (fitted, real) =
            (model.total_loss(sample, 0..rows).unwrap(), (0..rows).map(without).sum::<f64>());
        assert!(real > fitted + 4.0);
        assert!((model.left_out(sample, &covariance).unwrap() - real).abs() < 0.1 * (real - fitted));
    }
}
