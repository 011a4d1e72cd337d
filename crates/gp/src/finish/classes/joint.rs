//! From a search for each class to a front of whole classifiers, and one to recommend.
//!
//! A formula of each class gives a set of terms, whose coefficients are fitted together under the
//! softmax. Dropping the least useful terms again and again leads from there to shorter classifiers.

use evolute_core::{BackendError, Covariance, Expr, Node, Observations};
use rayon::prelude::*;

use super::assess::assess;
use super::softmax::{Entry, Sample, Softmax};
use super::starts::Start;
use super::terms::Terms;
use crate::config::{Settings, TUNING};
use crate::data::{Domain, entropy};
use crate::finish::Solution;
use crate::finish::front::{Standing, front_around_first};
use crate::job::{Job, Step};

#[derive(Default)]
pub(crate) struct Joined {
    /// It is empty if no classifier keeps the limits.
    pub front: Vec<Solution>,
    pub recommended: usize,
    pub expected_loss: f64,
    /// The number of rows on which that loss was checked.
    pub held_out: usize,
}

struct Candidate {
    model: Softmax,
    /// The mean loss with each row left out in turn.
    leave_one_out: f64,
    /// Twice its description length in nats. Less is better.
    length: f64,
}

/// The candidates of one start, each a pruning of the one before.
struct Descent<'a> {
    start: &'a Start,
    candidates: Vec<Candidate>,
    /// That of the last candidate, for as long as it may be pruned.
    covariance: Option<Covariance>,
}

struct Joiner<'a> {
    terms: &'a Terms<'a>,
    sample: Sample<'a>,
    /// The first class that has a formula: of two classes, only the second has.
    first: usize,
    job: &'a Job<'a>,
}

/// The rows of the domain's sample from `training` on were held out of the search. If the joint fits are cut
/// short, the scores that `unjoined` gives compete with them.
pub(crate) fn join(
    starts: &[Start],
    unjoined: impl FnOnce() -> Vec<Expr>,
    data: Observations<'_>,
    classes: usize,
    domain: &Domain,
    training: usize,
    job: &Job<'_>,
) -> Result<Joined, BackendError> {
    let terms = Terms::of(starts.iter().flat_map(|start| start.formulas.iter().flatten()), domain, job)?;
    let rows = domain.sample.count();
    let labels: Vec<usize> = domain.sample.target.iter().map(|&label| label as usize).collect();
    let mut weights = domain.sample.weights.clone().unwrap_or_else(|| vec![1.0; rows]);
    let mean: f64 = weights.iter().map(|weight| weight / rows as f64).sum();
    weights.iter_mut().for_each(|weight| *weight /= mean);
    let sample = Sample {
        terms: &terms.columns,
        labels: &labels,
        weights: &weights,
        classes,
        overtime: &job.overtime,
    };
    let joiner = Joiner {
        terms: &terms,
        sample: sample.first(rows.min(TUNING.rows.joint_fit)),
        first: usize::from(classes == 2),
        job,
    };
    let keeps_limits = |parts: &[Expr]| {
        let Settings { rules, max_size, .. } = job.settings;
        parts.iter().all(|part| job.settings.cost(part) <= *max_size && rules.nesting_in(part).is_none())
    };
    let parts = |model: &Softmax| terms.formulas(model, joiner.first, classes);
    let mut ranked = joiner.candidates(starts);
    ranked.sort_by(|a, b| a.length.total_cmp(&b.length));
    let first = ranked.iter().position(|candidate| keeps_limits(&parts(&candidate.model)));
    let mut ranked = ranked.split_off(first.unwrap_or(ranked.len()));
    let Some(best) = ranked.first_mut() else { return Ok(Joined::default()) };

    let mut expected_loss = best.leave_one_out;
    let mut held_out = 0;
    let mut refitted = best.model.clone();
    if refitted.fit(sample.first(training), 0).is_some()
        && let Some(loss) = refitted.total_loss(sample, training..rows)
    {
        // With no rows held out this is NaN, which `max` passes over.
        expected_loss = expected_loss.max(loss / weights[training..].iter().sum::<f64>());
        held_out = rows - training;
        if refitted.fit(sample, 0).is_some() && keeps_limits(&parts(&refitted)) {
            best.model = refitted;
        }
    }
    let unjoined = job.overtime.has_cut_finish().then(unjoined).filter(|parts| keeps_limits(parts));
    let rival = unjoined.map(|parts| assess(parts, data, classes, job)).transpose()?;
    let measure = |(rank, Candidate { model, leave_one_out, .. }): (usize, &Candidate)| {
        let is_needed = rank == 0 || model.entries.iter().all(|entry| entry.term == 0);
        if !is_needed && job.overtime.cuts(Step::Scoring) {
            return None;
        }
        let parts = parts(model);
        let expected_loss = leave_one_out.is_finite().then_some(*leave_one_out);
        keeps_limits(&parts).then(|| Ok(Solution { expected_loss, ..assess(parts, data, classes, job)? }))
    };
    let mut solutions: Vec<Solution> =
        ranked.par_iter().enumerate().filter_map(measure).collect::<Result<_, BackendError>>()?;
    if let Some(rival) = rival {
        // Akaike's allowance for constants that were fitted to the same rows.
        let constants =
            rival.parts.iter().flat_map(Expr::nodes).filter(|node| matches!(node, Node::Const(_)));
        let expected = rival.loss + constants.count() as f64 / data.rows() as f64;
        if expected < expected_loss {
            expected_loss = expected;
            held_out = 0;
            solutions.insert(0, rival);
        }
    }
    solutions.retain(|solution| solution.loss.is_finite());
    if solutions.is_empty() {
        return Ok(Joined::default());
    }
    solutions[0].expected_loss = expected_loss.is_finite().then_some(expected_loss);
    let standings =
        Vec::from_iter(solutions.iter().map(|solution| Standing::of(solution.cost, solution.loss)));
    let (places, recommended) = front_around_first(&standings);
    let front = places.into_iter().map(|place| solutions[place].clone()).collect();
    Ok(Joined { front, recommended, expected_loss, held_out })
}

impl Joiner<'_> {
    /// In the order of their starts, of which the first has the constants alone. Every start has its first
    /// candidate before any is pruned, since in overtime those matter most.
    fn candidates(&self, starts: &[Start]) -> Vec<Candidate> {
        let descent = |start| Descent { start, candidates: Vec::new(), covariance: None };
        let mut descents: Vec<Descent<'_>> = starts.iter().map(descent).collect();
        descents.iter_mut().par_bridge().for_each(|descent| self.extend(descent));
        descents.par_iter_mut().with_max_len(1).for_each(|descent| {
            while descent.covariance.is_some() {
                self.extend(descent);
            }
        });
        if descents[0].candidates.is_empty() {
            descents[0].candidates.push(self.frequencies());
        }
        descents.into_iter().flat_map(|descent| descent.candidates).collect()
    }

    /// The constants alone, without a fit, since there must be a classifier however late it is.
    fn frequencies(&self) -> Candidate {
        let Sample { labels, weights, classes, .. } = self.sample;
        // Half a row more keeps the constant of a class finite even if these rows lack it.
        let mut totals = vec![0.5; classes];
        labels.iter().zip(weights).for_each(|(&label, weight)| totals[label] += weight);
        let entry = |class: usize| Entry { class, term: 0, coefficient: (totals[class] / totals[0]).ln() };
        let model = Softmax { entries: (self.first..classes).map(entry).collect(), ridge: 1.0 };
        let total: f64 = totals.iter().sum();
        let leave_one_out = entropy(totals.iter().map(|own| own / total));
        Candidate { model, leave_one_out, length: 2.0 * leave_one_out * labels.len() as f64 }
    }

    /// Adds the next candidate, unless there is none or no time for it.
    fn extend(&self, descent: &mut Descent<'_>) {
        let fitted = match descent.candidates.last().zip(descent.covariance.take()) {
            _ if self.sample.overtime.cuts(Step::Refitting) => None,
            Some((last, covariance)) => self.shortened(last.model.clone(), covariance),
            None => self.fullest(descent.start),
        };
        if let Some((model, covariance)) = fitted
            && let Some(candidate) = self.candidate(model, &covariance)
        {
            descent.candidates.push(candidate);
            if descent.candidates.len() <= descent.start.prunings {
                descent.covariance = Some(covariance);
            }
        }
    }

    /// The model with all the terms of `start` that the limit on size allows.
    fn fullest(&self, start: &Start) -> Option<(Softmax, Covariance)> {
        let mut entries = Vec::new();
        for (class, formulas) in (self.first..).zip(&start.formulas) {
            let mut terms: Vec<usize> =
                formulas.iter().flat_map(|formula| self.terms.places(formula, start.offsets)).collect();
            if start.offsets {
                terms.push(0);
            }
            terms.sort_unstable();
            terms.dedup();
            entries.extend(terms.into_iter().map(|term| Entry { class, term, coefficient: 0.0 }));
        }
        let (mut model, mut covariance) = Softmax::new(entries, self.sample)?;
        let too_large =
            |model: &Softmax, class: usize| self.size(model, Some(class)) > self.job.settings.max_size;
        if self.prune(&mut model, &mut covariance, too_large) {
            covariance = model.fit(self.sample, 1)?;
        }
        Some((model, covariance))
    }

    fn shortened(&self, mut model: Softmax, mut covariance: Covariance) -> Option<(Softmax, Covariance)> {
        let size = (TUNING.classes.kept_share * self.size(&model, None) as f64) as usize;
        if !self.prune(&mut model, &mut covariance, |model, _| self.size(model, None) > size) {
            return None;
        }
        let covariance = model.fit(self.sample, 1)?;
        Some((model, covariance))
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
                Some((at, _)) if !self.sample.overtime.cuts(Step::Refitting) => {
                    model.drop_entry(at, covariance)
                }
                _ => return model.entries.len() < count,
            }
        }
    }

    fn candidate(&self, model: Softmax, covariance: &Covariance) -> Option<Candidate> {
        let shape: f64 = model.entries.iter().map(|entry| self.terms.all[entry.term].shape_price).sum();
        let leave_one_out = model.leave_one_out_loss(self.sample, covariance)?;
        let reading = TUNING.prices.readability * self.size(&model, None) as f64 / self.sample.classes as f64;
        // A heavy row is still one observation, so uneven weights are worth fewer rows (Kish, 1965).
        let weights = self.sample.weights;
        let trust = weights.len() as f64 / evolute_core::dot(weights, weights);
        let length = TUNING.classes.shape_share * shape + 2.0 * trust * leave_one_out * (1.0 + reading);
        Some(Candidate { model, leave_one_out: leave_one_out / self.sample.labels.len() as f64, length })
    }
}
