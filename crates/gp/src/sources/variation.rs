//! Children of crossover and mutation, and a few random formulas: the classic genetic programming of Koza (1992).

use evolute_core::{BackendError, Expr, OwnedData, Rng};
use rayon::prelude::*;

use super::{Generation, Source, Stream};
use crate::config::{TUNING, Technique};
use crate::problem::{Child, Problem};
use crate::variation::trees::{maybe_offset, perturbed};

pub(super) struct Variation;

impl Source for Variation {
    const NAME: &'static str = "variation";
    const SPARES_THE_HOST: bool = true;
    type State = ();

    fn prepare(_: &Problem<'_>, _: &OwnedData) -> Self {
        Self
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        let child = |slot: usize| {
            let rng = &mut generation.stream(Stream::Variation, slot);
            let genotype = if generation.has_parents() && !rng.chance(TUNING.sources.newcomer_share) {
                offspring(generation, rng)
            } else if slot == 0 && generation.problem.genome().takes_any_formula() {
                // The constant is always admitted, so there are parents after one generation.
                Expr::constant(0.0)
            } else {
                newcomer(generation, rng)
            };
            generation.admit(&genotype, rng)
        };
        Ok((0..TUNING.sources.varied * generation.problem.scale).into_par_iter().filter_map(child).collect())
    }
}

/// A child of one or two parents.
fn offspring(generation: &Generation<'_>, rng: &mut Rng) -> Expr {
    let tuning = &TUNING.sources;
    let grammar = generation.grammar;
    let parent = generation.parent(rng);
    let named: Vec<usize> = grammar.genome.named_constants(parent).collect();
    if !named.is_empty() && rng.chance(tuning.named_constant_share) {
        return perturbed(parent, *rng.pick(&named), rng);
    }
    let part = grammar.part(parent);
    let mut child = if rng.chance(tuning.crossover_share) && generation.problem.uses(Technique::Crossover) {
        grammar.crossover(&part, &grammar.part(generation.parent(rng)), rng)
    } else {
        grammar.mutate(&part, rng)
    };
    while rng.chance(tuning.mutate_again) {
        child = grammar.mutate(&child, rng);
    }
    grammar.with_part(parent, child)
}

/// A random formula, or a template with one in a hole.
fn newcomer(generation: &Generation<'_>, rng: &mut Rng) -> Expr {
    let grammar = generation.grammar;
    let tree = grammar.tree(1 + rng.below(4), rng);
    if grammar.genome.takes_any_formula() {
        return maybe_offset(tree, rng);
    }
    let host = if generation.has_parents() {
        generation.parent(rng)
    } else {
        rng.pick(generation.problem.objective.calibrated_genotypes())
    };
    // The template's constants suit the values that the hole has now, so the tree is brought near those.
    let old = grammar.spread(&grammar.part(host), rng);
    let new = grammar.spread(&tree, rng);
    let part = if rng.chance(0.5) {
        tree * (old.mean / new.mean)
    } else {
        (tree - new.mean) * (0.1 * old.size() / new.size()) + old.mean
    };
    grammar.with_part(host, part)
}
