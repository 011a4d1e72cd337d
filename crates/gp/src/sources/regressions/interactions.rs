//! A parent with the best product of two curves as a new term, or in place of its weakest ones, as in MARS (Friedman,
//! 1991).
//!
//! This is for tables that follow no law. There a term gains little, so it is screened on many rows.

use evolute_core::{BackendError, Expr, Rng};

use super::opening::Opening;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::data::Spacing;
use crate::sources::shapes::{Axis, Motif};
use crate::sources::{Generation, Stream};
use crate::sparse::{Found, Pool, Sample, Scan, Stepwise, Workspace, some_of, terms};

const MOTIFS: [Motif; 7] = [
    Motif::Hinge,
    Motif::Clamp,
    Motif::Corner,
    Motif::Step,
    Motif::Gaussian,
    Motif::Tanh,
    Motif::Exponential,
];

pub(in crate::sources) struct Interactions;

impl Strategy for Interactions {
    const NAME: &'static str = "interactions";
    const STREAM: Stream = Stream::Interactions;
    const SHARE: f64 = 0.2;

    fn sample<'w, 'a>(workspace: &'w Workspace<'a>) -> &'w Sample<'a> {
        &workspace.large_sample
    }

    fn suits(generation: &Generation<'_>) -> bool {
        let loose = TUNING.sparse.loose_fit * generation.problem.evaluator.scale.baseline;
        generation.parents.overall.best().is_some_and(|best| best.loss > loose)
    }

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let tuning = &TUNING.sparse;
        let sample = attempt.sample;
        let Some(parent) = attempt.parent() else { return Ok(Vec::new()) };
        let mut opening = Opening::at(&parent, parent.root(), attempt);
        opening.terms.push(Expr::constant(1.0));

        let rng = &mut attempt.rng;
        let curves = curves(sample, rng);
        let mut left = vec![Expr::constant(1.0)];
        left.extend(opening.terms.iter().flat_map(terms::factors));
        left.extend((0..sample.columns.len()).map(Expr::variable));
        let chosen = rng.sample(curves.len(), curves.len().min(tuning.scanned_curves));
        left.extend(chosen.into_iter().map(|place| curves[place].clone()));
        let mut right = curves;
        for pool in [&attempt.library.short_monomials, &attempt.library.short_factors] {
            right.extend(some_of(pool, tuning.scanned_curves, rng).formulas().cloned());
        }
        let [left, right] = [left, right].map(|formulas| Pool::of_equals(formulas, sample));
        attempt.effort.work += tuning.work_per_library;

        let mut stepwise = Stepwise::new(sample, &opening.goal, &opening.terms, &mut attempt.effort, rng)?;
        stepwise.trust_every_row();
        stepwise.add_best_of(&[Scan::products(&left?, &right?)])?;
        Ok(stepwise.finish())
    }
}

/// Some curves of each variable.
fn curves(sample: &Sample<'_>, rng: &mut Rng) -> Vec<Expr> {
    let motifs = Vec::from_iter(MOTIFS.into_iter().filter(|motif| motif.is_allowed(sample.operators)));
    let count = TUNING.sparse.curves / (sample.columns.len() * motifs.len()).max(1);
    let mut curves = Vec::new();
    for (column, values) in sample.columns.iter().enumerate() {
        let Some(spacing) = Spacing::of(values[..values.len().min(TUNING.sparse.rows)].to_vec()) else {
            continue;
        };
        let axis = Axis { column, spacing };
        if axis.spacing.count() >= TUNING.shapes.least_values {
            motifs.iter().for_each(|motif| {
                curves.extend(motif.curves(&axis, count.min(axis.spacing.count() * 3), rng))
            });
        }
    }
    curves
}
