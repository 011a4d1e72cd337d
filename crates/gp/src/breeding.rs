//! Where a generation's children come from.
//!
//! Each child has a random stream of its own, and each source's children keep their order, so a
//! generation does not depend on the number of threads.

use evolute_core::{BackendError, Expr, Fit, Program, Rng, Scaling};
use rayon::prelude::*;

use crate::archive::Archive;
use crate::child::{Child, Gate, parameters};
use crate::grammar::Grammar;
use crate::problem::Problem;
use crate::{Technique, probes, relaxation, seeds, variation};

/// The share of varied children that come from crossover.
const CROSSOVER: f64 = 0.25;
/// The chance of one more mutation.
const MUTATE_AGAIN: f64 = 0.2;
/// Children of crossover and mutation in each generation.
const VARIED: usize = 224;
/// Probes in each generation.
const PROBES: usize = 48;
const FEATURES_PER_PROBE: usize = 36;
const BROOD_SIZE: usize = 16;
/// Broods in each generation.
const BROODS: usize = 8;
/// Seeds in the first generation after a start.
const FIRST_SEEDS: usize = 96;
/// Seeds in each later one.
const SEEDS: usize = 4;
/// Parents relaxed in each generation.
const RELAXED: usize = 14;

/// The names of the random streams.
#[derive(Clone, Copy)]
enum Source {
    Variation,
    Features,
    Probes,
    Broods,
    Relaxation,
    Rounding,
}

/// One generation's view of the search.
pub(crate) struct Breeder<'a> {
    pub problem: &'a Problem<'a>,
    pub grammar: &'a Grammar,
    pub archive: &'a Archive,
    pub gate: Gate<'a>,
    pub generation: u64,
    /// Generations since the last restart.
    pub age: u64,
}

impl Breeder<'_> {
    /// Children of forms that have not been fitted before.
    pub fn children(&self) -> Result<Vec<Child>, BackendError> {
        let mut children = self.relaxed();
        children.extend(self.varied());
        if !self.archive.is_empty() {
            children.extend(self.probed());
            children.extend(self.brooded()?);
        } else if self.problem.settings.uses(Technique::Seeds) {
            children.extend(self.problem.linear_models.iter().filter_map(|model| self.gate.admit(model)));
        }
        Ok(children)
    }

    fn stream(&self, source: Source, slot: usize) -> Rng {
        Rng::stream(self.problem.settings.seed, &[0, self.generation, source as u64, slot as u64])
    }

    fn slots(&self, technique: Technique, count: usize) -> usize {
        if self.problem.settings.uses(technique) { count } else { 0 }
    }

    fn parent(&self, rng: &mut Rng) -> &Expr {
        &self.archive.select(self.gate.largest, rng).expr
    }

    /// Children of crossover and mutation, or random formulas when there are no parents yet.
    fn varied(&self) -> Vec<Child> {
        let grammar = self.grammar;
        let child = |slot: usize| {
            let rng = &mut self.stream(Source::Variation, slot);
            if self.archive.is_empty() || rng.chance(0.03) {
                // The constant is always admitted, so there are parents after one generation.
                return if slot == 0 {
                    Expr::constant(0.0)
                } else {
                    variation::maybe_offset(grammar.tree(1 + rng.below(4), rng), rng)
                };
            }
            let parent = self.parent(rng);
            let mut child = if rng.chance(CROSSOVER) && self.problem.settings.uses(Technique::Crossover) {
                variation::crossover(grammar, parent, self.parent(rng), rng)
            } else {
                variation::mutate(grammar, parent, rng)
            };
            while rng.chance(MUTATE_AGAIN) {
                child = variation::mutate(grammar, &child, rng);
            }
            child
        };
        (0..VARIED).into_par_iter().filter_map(|slot| self.gate.admit(&child(slot))).collect()
    }

    fn probed(&self) -> Vec<Child> {
        let (grammar, slots) = (self.grammar, self.slots(Technique::Probes, PROBES));
        let feature = |slot| {
            let rng = &mut self.stream(Source::Features, slot);
            probes::feature(grammar, self.parent(rng), rng)
        };
        let features: Vec<Expr> = (0..3 * slots).into_par_iter().map(feature).collect();
        let probe = |slot| {
            let mut rng = self.stream(Source::Probes, slot);
            (probes::probe(self.parent(&mut rng), FEATURES_PER_PROBE, features.len(), &mut rng), rng)
        };
        let (asked, mut streams): (Vec<_>, Vec<_>) = (0..slots).map(probe).unzip();
        let promises = self.problem.probe.probe(&asked, &features);
        (&asked, promises, &mut streams)
            .into_par_iter()
            .filter_map(|(probe, promises, rng)| {
                self.gate.admit(&probes::child(grammar, probe, &promises, &features, rng)?)
            })
            .collect()
    }

    /// The best of many single edits of each of some parents, as the device scores them unfitted.
    fn brooded(&self) -> Result<Vec<Child>, BackendError> {
        let brood = |slot| {
            let mut rng = self.stream(Source::Broods, slot);
            let parent = self.parent(&mut rng);
            (0..BROOD_SIZE).map(move |_| {
                let edited = variation::single_edit(self.grammar, parent, &mut rng);
                (Program::compile(&edited), edited)
            })
        };
        let slots = self.slots(Technique::Broods, BROODS);
        let (programs, edits): (Vec<_>, Vec<_>) = (0..slots).into_par_iter().flat_map_iter(brood).unzip();
        let scalings = self.problem.scorer.scalings(&programs)?;
        let scaled = |(edited, scaling): (&Expr, &Scaling)| {
            edited.clone() * scaling.scale + if variation::has_offset(edited) { scaling.offset } else { 0.0 }
        };
        let best = |(edits, scalings): (&[Expr], &[Scaling])| {
            let mut ranked: Vec<_> =
                edits.iter().zip(scalings).filter(|(_, scaling)| scaling.loss.is_finite()).collect();
            ranked.sort_by(|a, b| a.1.loss.total_cmp(&b.1.loss));
            ranked.into_iter().take(3).find_map(|edit| self.gate.admit(&scaled(edit)))
        };
        Ok(edits.par_chunks(BROOD_SIZE).zip(scalings.par_chunks(BROOD_SIZE)).filter_map(best).collect())
    }

    /// Seeds and parents whose exponents are fitted as real numbers and then rounded.
    fn relaxed(&self) -> Vec<Child> {
        let (grammar, power_law) = (self.grammar, &self.problem.power_law);
        if grammar.positive.is_empty() {
            return Vec::new();
        }
        let seeds = self.slots(Technique::Seeds, if self.age == 0 { FIRST_SEEDS } else { SEEDS });
        let parents = if self.archive.is_empty() { 0 } else { self.slots(Technique::Relaxation, RELAXED) };
        let start = |slot: usize| {
            let rng = &mut self.stream(Source::Relaxation, slot);
            let expr = match slot {
                _ if slot >= seeds => relaxation::relax(grammar, self.parent(rng), rng),
                0 if self.age == 0 => power_law.clone(),
                _ => variation::maybe_offset(seeds::two_power_laws(grammar, power_law, rng), rng),
            };
            let expr = grammar.algebra.parametrise(&expr)?;
            let parameters = parameters(&expr);
            Some(Fit { steps: 12, tolerance: 0.01, ..Fit::new(expr, parameters) })
        };
        let mut fits: Vec<Fit> = (0..seeds + parents).into_par_iter().filter_map(start).collect();
        self.problem.screen.fit(&mut fits);
        let rounded = |(slot, fit): (usize, &Fit)| {
            relaxation::roundings(grammar, &fit.expr, &mut self.stream(Source::Rounding, slot))
        };
        let fitted = fits.par_iter().enumerate().filter(|(_, fit)| fit.loss.is_finite());
        fitted.flat_map_iter(rounded).filter_map(|expr| self.gate.admit(&expr)).collect()
    }
}
