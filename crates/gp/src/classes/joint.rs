//! From a search for each class to a front of whole classifiers, and one to recommend.
//!
//! A formula of each class gives a set of terms, whose coefficients are fitted together under the
//! softmax. Dropping the least useful terms again and again leads from there to shorter classifiers.

use evolute_core::{BackendError, Data, Expr, Precision, Program};
use rayon::prelude::*;

use super::softmax::{Covariance, Entry, Sample, Softmax, log_loss};
use super::terms::Terms;
use crate::choice::{READING, front};
use crate::domain::Domain;
use crate::{Job, Solution};

/// The most rows on which classifiers are compared. The recommended one is then fitted to the whole sample.
pub(super) const JOINT_ROWS: usize = 5000;
/// The share of its nodes that a classifier keeps from one candidate to the next.
const KEPT: f64 = 0.75;
/// The share of its cost that a term's shape is charged, since the ridge already restrains it.
const SHAPE: f64 = 0.7;

/// Where a run of candidates starts: for each class that has a formula, formulas whose terms it may use.
pub(super) struct Start {
    pub formulas: Vec<Vec<Expr>>,
    /// Whether each also has a constant term.
    pub offsets: bool,
    /// How many shorter candidates to make from it.
    pub prunings: usize,
}

pub(super) struct Joined {
    pub front: Vec<Solution>,
    pub recommended: usize,
    pub expected_loss: f64,
}

#[derive(Clone)]
struct Candidate {
    model: Softmax,
    /// The mean loss with each row left out in turn.
    left_out: f64,
    /// Twice its description length in nats. Less is better.
    length: f64,
}

struct Joiner<'a> {
    terms: &'a Terms<'a>,
    sample: Sample<'a>,
    /// The first class that has a formula: of two classes, only the second has.
    first: usize,
    job: Job<'a>,
}

/// The rows of the domain's sample from `training` on were held out of the search.
pub(super) fn join(
    starts: &[Start],
    data: Data<'_>,
    classes: usize,
    domain: &Domain,
    training: usize,
    job: Job<'_>,
) -> Result<Joined, BackendError> {
    let terms = Terms::of(starts.iter().flat_map(|start| start.formulas.iter().flatten()), domain, job)?;
    let rows = domain.sample.count();
    let labels: Vec<usize> = domain.sample.target.iter().map(|&label| label as usize).collect();
    let mut weights = domain.sample.weights.clone().unwrap_or_else(|| vec![1.0; rows]);
    let mean: f64 = weights.iter().map(|weight| weight / rows as f64).sum();
    weights.iter_mut().for_each(|weight| *weight /= mean);
    let sample = Sample { terms: &terms.columns, labels: &labels, weights: &weights, classes };
    let joiner = Joiner {
        terms: &terms,
        sample: sample.first(rows.min(JOINT_ROWS)),
        first: usize::from(classes == 2),
        job,
    };
    let mut ranked: Vec<Candidate> =
        starts.par_iter().with_max_len(1).flat_map_iter(|start| joiner.candidates(start)).collect();
    ranked.sort_by(|a, b| a.length.total_cmp(&b.length));

    let solution = |candidate: &Candidate| {
        assess(terms.formulas(&candidate.model, joiner.first, classes), data, classes, job)
    };
    let solutions: Vec<Solution> = ranked.par_iter().map(solution).collect::<Result<_, _>>()?;
    let valid = |(_, solution): &(Candidate, Solution)| {
        solution.loss.is_finite()
            && solution.parts.iter().all(|part| {
                job.settings.cost(part) <= job.settings.max_size
                    && job.settings.rules.nesting_in(part).is_none()
            })
    };
    let (mut ranked, mut solutions): (Vec<Candidate>, Vec<Solution>) =
        ranked.into_iter().zip(solutions).filter(valid).unzip();
    let best = &mut ranked[0];
    best.model.fit(sample.first(training), 0);
    let held_out: f64 = weights[training..].iter().sum();
    let measured = best.model.total_loss(sample, training..rows) / held_out;
    best.model.fit(sample, 0);
    solutions[0] = solution(best)?;
    let (front, recommended) = front(solutions, |solution| (solution.cost, solution.loss));
    // With no rows held out `measured` is NaN, which `max` passes over.
    Ok(Joined { front, recommended, expected_loss: best.left_out.max(measured) })
}

impl Joiner<'_> {
    fn candidates(&self, start: &Start) -> Vec<Candidate> {
        let mut entries = Vec::new();
        for (class, formulas) in (self.first..).zip(&start.formulas) {
            let mut terms: Vec<usize> = formulas
                .iter()
                .flat_map(|formula| self.terms.places(formula, start.offsets))
                .chain(start.offsets.then_some(0))
                .collect();
            terms.sort_unstable();
            terms.dedup();
            entries.extend(terms.into_iter().map(|term| Entry { class, term, coefficient: 0.0 }));
        }
        let (mut model, mut covariance) = Softmax::new(entries, self.sample);
        let too_large =
            |model: &Softmax, class: usize| self.size(model, Some(class)) > self.job.settings.max_size;
        if self.prune(&mut model, &mut covariance, too_large) {
            covariance = model.fit(self.sample, 1);
        }
        let mut candidates = vec![self.candidate(&model, &covariance)];
        for _ in 0..start.prunings {
            let size = (KEPT * self.size(&model, None) as f64) as usize;
            if !self.prune(&mut model, &mut covariance, |model, _| self.size(model, None) > size) {
                break;
            }
            covariance = model.fit(self.sample, 1);
            candidates.push(self.candidate(&model, &covariance));
        }
        candidates
    }

    /// The size of one class's formula, or of all.
    fn size(&self, model: &Softmax, class: Option<usize>) -> usize {
        let entries = model.entries.iter().filter(|entry| class.is_none_or(|class| entry.class == class));
        // With no constant term, the last term needs no plus sign.
        let unneeded = usize::from(model.entries.iter().all(|entry| entry.term > 0));
        entries.map(|entry| self.terms.all[entry.term].size).sum::<usize>().saturating_sub(unneeded)
    }

    /// Drops the term that saves least for its size (by Wald's test) for as long as some class
    /// `must_shrink`, and says whether it dropped any.
    fn prune(
        &self,
        model: &mut Softmax,
        covariance: &mut Covariance,
        must_shrink: impl Fn(&Softmax, usize) -> bool,
    ) -> bool {
        let count = model.entries.len();
        loop {
            let shrinking: Vec<bool> =
                (0..self.sample.classes).map(|class| must_shrink(model, class)).collect();
            let worth = |(at, entry): (usize, &Entry)| {
                let worth = entry.coefficient.powi(2) / covariance[at][at].max(f64::MIN_POSITIVE);
                (entry.term > 0 && shrinking[entry.class])
                    .then(|| (at, worth / self.terms.all[entry.term].size as f64))
            };
            match model.entries.iter().enumerate().filter_map(worth).min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((at, _)) => model.drop_entry(at, covariance),
                None => return model.entries.len() < count,
            }
        }
    }

    fn candidate(&self, model: &Softmax, covariance: &Covariance) -> Candidate {
        let shape: f64 = model.entries.iter().map(|entry| self.terms.all[entry.term].structure).sum();
        let left_out = model.left_out(self.sample, covariance);
        let reading = READING * self.size(model, None) as f64 / self.sample.classes as f64;
        let length = SHAPE * shape + 2.0 * left_out * (1.0 + reading);
        Candidate { model: model.clone(), left_out: left_out / self.sample.labels.len() as f64, length }
    }
}

/// The loss and accuracy of `parts` on every row.
fn assess(parts: Vec<Expr>, data: Data<'_>, classes: usize, job: Job<'_>) -> Result<Solution, BackendError> {
    const BLOCK: usize = 1 << 14;
    let programs: Vec<Program> = parts.iter().map(Program::compile).collect();
    let (mut scores, mut chances) = (vec![0.0; classes], vec![0.0; classes]);
    let (mut loss, mut right, mut total) = (0.0, 0.0, 0.0);
    for (first, labels) in (0..).step_by(BLOCK).zip(data.target.chunks(BLOCK)) {
        let columns: Vec<&[f64]> =
            data.columns.iter().map(|column| &column[first..][..labels.len()]).collect();
        let values = job.cpu.evaluate(&programs, &columns, labels.len(), Precision::F64)?;
        for (row, &label) in labels.iter().enumerate() {
            let (label, weight) = (label as usize, data.weights.map_or(1.0, |weights| weights[first + row]));
            let scored = scores.iter_mut().skip(classes - parts.len());
            scored.zip(values.chunks(labels.len())).for_each(|(score, part)| *score = part[row]);
            let likeliest = (0..classes).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
            loss += weight * log_loss(&scores, label, &mut chances);
            right += weight * f64::from(likeliest == Some(label));
            total += weight;
        }
    }
    let cost = job.settings.rules.costs.of(&job.settings.form.nodes(&parts));
    Ok(Solution { parts, cost, loss: loss / total, accuracy: Some(right / total), ..Solution::default() })
}
