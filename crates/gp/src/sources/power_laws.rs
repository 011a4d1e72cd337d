//! Formulas whose exponents are fitted as real numbers and then rounded: seeds, and relaxed parents.
//!
//! By Buckingham's theorem, a law that holds in any units is a product of powers of the inputs
//! times a function of other such products. So the seeds are the best single power law, and that
//! times one function of a second power law. Seeds and parents share one batch on the device.

use evolute_core::{BackendError, Expr, Fit, OwnedData, Rng};
use rayon::prelude::*;

use super::log_linear::LogLinear;
use super::{Generation, Source, Stream};
use crate::config::{TUNING, Technique};
use crate::problem::{Child, Problem};
use crate::variation::Grammar;
use crate::variation::exponents::{power_law, relax, roundings};
use crate::variation::trees::maybe_offset;

pub(super) struct PowerLaws {
    /// The product of powers of the positive variables that fits best in log space, if the search has seeds.
    best: Option<Expr>,
}

impl Source for PowerLaws {
    const NAME: &'static str = "power-laws";
    type State = ();

    fn prepare(problem: &Problem<'_>, rows: &OwnedData) -> Self {
        let has_seeds = problem.uses(Technique::Seeds)
            && problem.objective.loss_traits().predicts_the_target
            && problem.genome().takes_any_formula();
        Self { best: has_seeds.then(|| best_power_law(problem, rows)) }
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        let Generation { problem, grammar, .. } = *generation;
        if grammar.positive.is_empty() {
            return Ok(Vec::new());
        }
        let seeds = self.seed_count(generation);
        let relaxes = problem.uses(Technique::Relaxation) && generation.has_parents();
        let usual = if relaxes { TUNING.sources.relaxed_parents * problem.scale } else { 0 };
        let parents = generation.allowance(Self::NAME, usual, TUNING.budget.fits_per_power_law);
        let unfitted = |slot: usize| {
            let rng = &mut generation.stream(Stream::Relaxation, slot);
            let genotype = match &self.best {
                Some(best) if slot == 0 && generation.age == 0 => best.clone(),
                Some(best) if slot < seeds => maybe_offset(two_power_laws(grammar, best, rng), rng),
                _ => {
                    let parent = generation.parent(rng);
                    grammar.with_part(parent, relax(grammar, &grammar.part(parent), rng))
                }
            };
            let fit = grammar.genome.fit_of(grammar.parametrise(&genotype)?);
            Some(Fit {
                steps: TUNING.fitting.relaxed_steps,
                tolerance: TUNING.fitting.relaxed_tolerance,
                ..fit
            })
        };
        let mut fits: Vec<Fit> = (0..seeds + parents).into_par_iter().filter_map(unfitted).collect();
        problem.evaluator.screen.fit(&mut fits)?;

        let rounded = |(slot, fit): (usize, &Fit)| {
            let mut rng = generation.stream(Stream::Rounding, slot);
            let parts = roundings(grammar, &grammar.part(&fit.expr), &mut rng);
            parts.map(|part| generation.admit(&grammar.with_part(&fit.expr, part), &mut rng))
        };
        let fitted = fits.par_iter().enumerate().filter(|(_, fit)| fit.loss.is_finite());
        Ok(fitted.flat_map_iter(rounded).flatten().collect())
    }
}

impl PowerLaws {
    fn seed_count(&self, generation: &Generation<'_>) -> usize {
        if self.best.is_none() {
            return 0;
        }
        // Where grammars take turns, the one that keeps dimensions has its first in the second generation.
        let is_first = generation.age == 0 || (generation.age == 1 && generation.grammar.products.is_some());
        let count = if is_first { TUNING.sources.first_seeds } else { TUNING.sources.later_seeds };
        count * generation.problem.scale
    }
}

fn best_power_law(problem: &Problem<'_>, rows: &OwnedData) -> Expr {
    let variables = LogLinear::affordable(&problem.grammar().positive);
    let fit = LogLinear::fit(problem, rows, variables, f64::ln);
    let mut product = Expr::constant(fit.offset.exp());
    for (&column, exponent) in variables.iter().zip(fit.slopes) {
        product = product * Expr::variable(column).pow(exponent);
    }
    product
}

/// A power law, which is usually `best`, with a random function of a second one.
fn two_power_laws(grammar: &Grammar, best: &Expr, rng: &mut Rng) -> Expr {
    let inner = if rng.chance(0.5) {
        power_law(grammar, 0.5, rng)
    } else {
        grammar.monomial(rng) * power_law(grammar, 0.01, rng)
    };
    let mut outer = if rng.chance(0.7) { best.clone() } else { power_law(grammar, 0.01, rng) };
    if let Some(products) = grammar.products_by_chance(0.7, rng)
        && let Some((consistent, size)) = products.product(products.target, None, rng)
    {
        outer = consistent / size * power_law(grammar, 0.01, rng);
    }
    match rng.below(8) {
        0 if grammar.products.is_some() => outer * (inner + 1.0),
        0 => outer + inner,
        1 | 2 => {
            let size = grammar.spread(&inner, rng).size();
            let bracket = inner * (*rng.pick(&[1.0, -0.2]) / size) + 1.0;
            outer * bracket.pow(*rng.pick(&[-1.0, -1.0, -0.5, 0.5, 2.0, -2.0, -0.9]))
        }
        3 => grammar.product(outer, grammar.wrap(inner, rng) + rng.sign(), rng),
        _ => outer * grammar.wrap(inner, rng),
    }
}
