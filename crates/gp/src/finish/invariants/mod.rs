//! From the finalists of each pivot to formulas that stay constant along each run.
//!
//! 1. The finalists are split into terms, which join a library of short products in one pool.
//! 2. `sums` finds the sums of those that vary far less on the rows than on shuffled rows. An identity varies on neither.
//! 3. Each is fitted to the least `distance` of the rows from their level sets. That is the same for every function
//!    of an invariant, so the shortest form wins.
//! 4. The one with the shortest description is recommended.

mod distance;
mod sums;

use std::collections::HashSet;

use evolute_core::{BackendError, Expr, Rng, Stop};
use rayon::prelude::*;

use super::terms::{Points, Term};
use super::{Finalists, SearchResult, Solution};
use crate::config::TUNING;
use crate::job::{Job, Step};
use crate::series::LevelSets;
use distance::{Candidate, Fitter};
use sums::Sums;

/// So many of the best sums are tried with a term fewer, and rounded.
const REFINED: usize = 12;

/// Chooses among the invariants of `sets`. Each of the `finalists` has a pivot, which was held at a value.
pub(crate) fn choose(
    sets: &LevelSets,
    pivots: &[(usize, f64)],
    finalists: &[Finalists],
    job: &Job<'_>,
    stop: Stop,
) -> Result<SearchResult, BackendError> {
    let shuffled = sets.shuffled(&mut Rng::stream(job.settings.seed, &[1]));
    let both = Vec::from_iter(
        sets.columns.iter().zip(&shuffled).map(|(own, shuffled)| [&own[..], shuffled].concat()),
    );
    let points = Points::new(sets.columns.clone(), job);
    let fitter = Fitter::new(sets, shuffled, &points);
    let mut terms = pool(&points, pivots, finalists);
    terms.retain(|term| fitter.is_smooth(term));
    let values = points.values_on(&both, &Vec::from_iter(terms.iter().map(|term| &term.expr)))?;
    let sums = Sums::new(sets, terms, values);

    let fit = |(index, sum): (usize, &Vec<(Term, f64)>)| {
        if index > 0 && job.overtime.cuts(Step::Snapping) { None } else { fitter.fit(sum.clone()) }
    };
    let mut candidates: Vec<Candidate> = sums.best().par_iter().enumerate().filter_map(fit).collect();
    rank(&mut candidates);
    let mut leader = f64::INFINITY;
    while let Some(best) = candidates.first().filter(|best| best.length < leader) {
        leader = best.length;
        let pruned = Vec::from_iter(candidates.iter().take(REFINED).flat_map(Candidate::prunings));
        candidates.par_extend(pruned.par_iter().enumerate().filter_map(fit));
        rank(&mut candidates);
    }
    Ok(result(&candidates, &fitter, &points, stop))
}

/// The terms that vary within a run, the cheapest first.
fn pool(points: &Points<'_>, pivots: &[(usize, f64)], finalists: &[Finalists]) -> Vec<Term> {
    let tuning = &TUNING.invariants;
    let mut seen = HashSet::new();
    let mut terms = points.library(5 * tuning.library);
    terms.retain(|term| term.inner.is_empty());
    terms.truncate(tuning.library);
    terms.retain(|term| seen.insert(term.shape));
    for (&(pivot, held), finalists) in pivots.iter().zip(finalists) {
        let without_pivot = |term: Term| {
            points.term(
                &term
                    .expr
                    .substitute(|at| if at == pivot { Expr::constant(held) } else { Expr::variable(at) }),
            )
        };
        let found = points.terms_of(finalists).into_iter().flatten().filter_map(without_pivot);
        terms.extend(found.filter(|term| seen.insert(term.shape)).take(tuning.found.div_ceil(pivots.len())));
    }
    terms.retain(|term| {
        term.expr.variables().any(|variable| pivots.iter().any(|(pivot, _)| *pivot == variable))
    });
    terms.sort_by(|a, b| a.price.total_cmp(&b.price));
    terms
}

fn rank(candidates: &mut Vec<Candidate>) {
    candidates.sort_by(|a, b| a.length.total_cmp(&b.length));
    let mut seen = HashSet::new();
    candidates
        .retain(|candidate| seen.insert(Vec::from_iter(candidate.sum.iter().map(|(term, _)| term.shape))));
}

fn result(candidates: &[Candidate], fitter: &Fitter<'_>, points: &Points<'_>, stop: Stop) -> SearchResult {
    let settings = points.job.settings;
    let solution = |candidate: &Candidate| {
        let formula = points.sum(candidate.sum.iter().map(|(term, coefficient)| (term, *coefficient)));
        Solution {
            cost: settings.cost(&formula),
            parts: vec![formula],
            loss: candidate.loss,
            ..Solution::default()
        }
    };
    let allowed = Vec::from_iter(
        candidates.iter().map(|own| (solution(own).cost, own)).filter(|(size, _)| *size <= settings.max_size),
    );
    let Some(&(_, best)) = allowed.first() else { return SearchResult::of(Vec::new(), 0, Vec::new(), stop) };
    let shown = |candidate: &Candidate| solution(&fitter.rounded(candidate));
    let recommended = shown(best);
    let rivals = allowed[1..]
        .iter()
        .take(TUNING.rivals.most)
        .take_while(|(_, own)| own.length <= best.length + TUNING.systems.rival_margin);
    let rivals = rivals
        .map(|(_, own)| shown(own))
        .filter(|own| !fitter.is_restatement(&own.parts[0], &recommended.parts[0]))
        .collect();

    // Each smaller member of the front is the likeliest up to its size.
    let mut front = vec![recommended.clone()];
    for (size, candidate) in allowed {
        if size < front[0].cost && candidate.loss > 2.0 * front[0].loss {
            front.insert(0, solution(candidate));
        }
    }
    let is_exact = recommended.loss.sqrt() < 10.0 * TUNING.invariants.least_distance;
    let place = front.len() - 1;
    SearchResult::of(front, place, rivals, super::judged(stop, is_exact))
}
