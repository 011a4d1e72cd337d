//! Brood selection (Tackett, 1994): the device scores many single edits of a parent with linear scaling
//! alone (Keijzer, 2003), and only the best is fitted.

use evolute_core::{BackendError, Expr, OwnedData, Rng, Scaling};
use rayon::prelude::*;

use super::{Generation, Source, Stream};
use crate::config::TUNING;
use crate::problem::{Child, Problem};
use crate::variation::Grammar;
use crate::variation::trees::has_offset;

pub(super) struct Broods {
    /// How many there are in a generation. There are none unless linear scaling gives the best fit, as a genotype.
    count: usize,
}

impl Source for Broods {
    const NAME: &'static str = "broods";
    type State = ();

    fn prepare(problem: &Problem<'_>, _: &OwnedData) -> Self {
        let can_scale =
            problem.objective.loss_traits().is_least_squares && problem.genome().takes_any_formula();
        Self { count: if can_scale { TUNING.sources.broods * problem.scale } else { 0 } }
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        if self.count == 0 || !generation.has_parents() {
            return Ok(Vec::new());
        }
        let size = TUNING.sources.brood_size;
        let brood = |slot| {
            let mut rng = generation.stream(Stream::Broods, slot);
            let parent = generation.parent(&mut rng);
            (0..size).map(move |_| {
                let edit = single_edit(generation.grammar, parent, &mut rng);
                (generation.grammar.genome.compile(&edit), edit)
            })
        };
        let (programs, edits): (Vec<_>, Vec<_>) =
            (0..generation.allowance(Self::NAME, self.count, TUNING.budget.fits_per_brood))
                .into_par_iter()
                .flat_map_iter(brood)
                .unzip();
        let scalings = generation.problem.evaluator.scorer.scalings(&programs)?;
        let broods = edits.par_chunks(size).zip(scalings.par_chunks(size));
        Ok(broods.filter_map(|(edits, scalings)| best_of(edits, scalings, generation)).collect())
    }
}

/// One edit of `parent`, with its dimensions repaired if the grammar keeps them and that can be done.
fn single_edit(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Expr {
    let edit = grammar.single_edit(parent, rng);
    let repaired =
        grammar.products.as_ref().and_then(|products| products.repair(&edit, products.target, rng));
    repaired.unwrap_or(edit)
}

/// The best of a brood's `edits` that the filter admits, at its best scale.
fn best_of(edits: &[Expr], scalings: &[Scaling], generation: &Generation<'_>) -> Option<Child> {
    let mut ranked: Vec<_> =
        edits.iter().zip(scalings).filter(|(_, scaling)| scaling.loss.is_finite()).collect();
    ranked.sort_by(|(_, a), (_, b)| a.loss.total_cmp(&b.loss));
    ranked.into_iter().take(TUNING.sources.brood_tries).find_map(|(edit, scaling)| {
        let offset = if has_offset(edit) { scaling.offset } else { 0.0 };
        generation.filter.admit(&(edit.clone() * scaling.scale + offset))
    })
}
