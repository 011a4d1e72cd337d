//! A parent with one of its sums taken out, to be found again.

use evolute_core::{BackendError, Expr, Rng};

use super::plain_terms::plain_terms;
use super::wrappers::all_wrappers;
use super::{Attempt, remainder};
use crate::genome::Genome;
use crate::sparse::{Goal, Sample, Sum, terms};

pub(super) struct Opening {
    pub goal: Goal,
    /// The terms of the sum, without their coefficients.
    pub terms: Vec<Expr>,
}

impl Opening {
    /// The opening of `parent` at the subtree that has this `root`.
    pub fn at(parent: &Expr, root: usize, attempt: &mut Attempt<'_>) -> Self {
        let sample = attempt.sample;
        let content = parent.subtree(root);
        let context = parent.replace(root, &attempt.sample.hole());
        let bare = |term: &Expr| sample.algebra.simplify(&terms::product(terms::factors(term)));
        Self {
            goal: attempt.goal(context, &content),
            terms: terms::terms(&content).iter().map(bare).collect(),
        }
    }

    /// An opening of some parent, most often of the whole, with its terms thinned and its rows reweighed.
    pub fn for_a_new_term(attempt: &mut Attempt<'_>) -> Result<Option<Self>, BackendError> {
        let Some(parent) = attempt.parent() else { return Ok(None) };
        let root = if attempt.rng.chance(0.75) {
            parent.root()
        } else {
            *attempt.rng.pick(&terms::sum_roots(&parent))
        };
        let mut opening = Self::at(&parent, root, attempt);
        opening.thin(&mut attempt.rng);
        opening.terms.push(Expr::constant(1.0));
        opening.reweigh(attempt)?;
        Ok(Some(opening))
    }

    /// A hole for a new term: in a parent, beside its plain terms, or for the whole target.
    pub fn of_any_kind(attempt: &mut Attempt<'_>) -> Result<Option<Self>, BackendError> {
        let sample = attempt.sample;
        let mut goal = match attempt.rng.below(10) {
            0 | 1 => return Self::for_a_new_term(attempt),
            2..=4 => {
                let Some(goal) = remainder::goal(attempt)? else { return Ok(None) };
                goal
            }
            5..=7 => {
                let Some(kept) = plain_terms(attempt)? else { return Ok(None) };
                attempt.wrapped_goal(kept + sample.hole())
            }
            8 => {
                let contexts = all_wrappers(&attempt.wrapped_goal(sample.hole()), sample);
                let context = attempt.rng.pick(&contexts).clone();
                attempt.wrapped_goal(context)
            }
            _ => attempt.wrapped_goal(sample.hole()),
        };
        if attempt.rng.chance(0.85) {
            attempt.weigh_relatively(&mut goal);
        }
        Ok(Some(Self { goal, terms: vec![Expr::constant(1.0)] }))
    }

    /// An opening of some parent where its fitted constants crowd, as they do in an imitation of one part of a law. It
    /// comes with the plain factors of a term that it has dropped.
    pub fn at_an_imitation(attempt: &mut Attempt<'_>) -> Result<Option<(Self, Option<Expr>)>, BackendError> {
        let Some(parent) = attempt.parent() else { return Ok(None) };
        let crowding = |root: usize| {
            let part = parent.subtree(root);
            let constants = Genome::Tree.free_constants(&part).count() as f64;
            let size = part.size() as f64;
            // Other kinds of opening are of the whole.
            (root, (constants + size / 8.0).powi(2) / size * if root == parent.root() { 0.3 } else { 1.0 })
        };
        let root =
            attempt.rng.pick_weighted(&Vec::from_iter(terms::sum_roots(&parent).into_iter().map(crowding)));
        let mut opening = Self::at(&parent, root, attempt);
        let residual = opening.residual(attempt.sample)?;
        let rng = &mut attempt.rng;
        let (kept, dropped): (Vec<Expr>, Vec<Expr>) =
            opening.terms.into_iter().partition(|term| is_plain(term) && rng.chance(0.8));
        opening.terms = kept;
        opening.terms.push(Expr::constant(1.0));
        let mut factors = if dropped.is_empty() { Vec::new() } else { terms::factors(rng.pick(&dropped)) };
        factors.retain(|factor| is_plain(factor) && rng.chance(0.8));
        if rng.chance(0.4) {
            // As in iteratively reweighted least squares, the rows on which the parent is nearly right then count most.
            attempt.weigh(&mut opening.goal, &residual);
        } else {
            opening.reweigh(attempt)?;
        }
        Ok(Some((opening, (!factors.is_empty()).then(|| terms::product(factors)))))
    }

    /// A guess at what multiplies a new term, if anything does.
    pub fn factor(&self, attempt: &mut Attempt<'_>) -> Result<Option<Expr>, BackendError> {
        let Attempt { sample, library, rng, .. } = attempt;
        Ok(match rng.below(8) {
            0 => Some(Expr::variable(rng.below(sample.columns.len()))),
            1 => Some(rng.pick(&self.terms).clone()),
            2..=4 => self.goal.envelope(&self.residual(sample)?, &library.variables, sample),
            _ => None,
        })
    }

    /// Drops some of the terms, since a parent's are often imitations. Those with inner constants most often are.
    pub fn thin(&mut self, rng: &mut Rng) {
        match rng.below(4) {
            0 => {}
            1 => self.terms.retain(is_plain),
            2 => self.terms.retain(|term| rng.chance(if is_plain(term) { 0.8 } else { 0.4 })),
            _ => self.terms.retain(|term| {
                terms::factors(term).iter().all(terms::is_power_of_variable) && is_plain(term)
            }),
        }
    }

    /// By chance, makes each row count by the size of what the terms leave there, or by that of the target.
    pub fn reweigh(&mut self, attempt: &mut Attempt<'_>) -> Result<(), BackendError> {
        let sizes = match attempt.rng.below(4) {
            0 => {
                attempt.weigh_relatively(&mut self.goal);
                return Ok(());
            }
            1 | 2 => self.residual(attempt.sample)?,
            _ => return Ok(()),
        };
        attempt.weigh(&mut self.goal, &sizes);
        Ok(())
    }

    /// What the terms leave of the goal.
    fn residual(&self, sample: &Sample<'_>) -> Result<Vec<f64>, BackendError> {
        Ok(Sum::new(sample, &self.goal, &self.terms)?.projection().residual().to_vec())
    }
}

/// Whether `term` has no constant that would be fitted.
pub(super) fn is_plain(term: &Expr) -> bool {
    Genome::Tree.free_constants(term).count() == 0
}
