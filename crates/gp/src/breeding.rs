//! Where a generation's children come from.
//!
//! Each child has a random stream of its own, and each source's children keep their order, so a
//! generation does not depend on the number of threads.

use evolute_core::{BackendError, Expr, Fit, Loss, Rng, Scaling};
use rayon::prelude::*;

use crate::archive::Archive;
use crate::child::{Child, Gate, parameters};
use crate::grammar::Grammar;
use crate::problem::Problem;
use crate::{Form, Technique, probes, registers, relaxation, seeds, variation};

/// The share of varied children that come from crossover.
const CROSSOVER: f64 = 0.25;
/// The chance of one more mutation.
const MUTATE_AGAIN: f64 = 0.2;
/// Children of crossover and mutation in each generation on a CPU. A wider device has more of every kind.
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

type Crossover = fn(&Grammar, &Expr, &Expr, &mut Rng) -> Expr;
type Mutation = fn(&Grammar, &Expr, &mut Rng) -> Expr;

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
    /// The island's number.
    pub island: usize,
    pub generation: u64,
    /// Generations since the last restart.
    pub age: u64,
}

impl Breeder<'_> {
    /// Children of forms that have not been fitted before.
    pub fn children(&self) -> Result<Vec<Child>, BackendError> {
        let Problem { profile, start, linear_models, .. } = self.problem;
        // The first two wait for the device, while the host's threads go on with the others.
        let ((relaxed, brooded), (varied, probed)) = self.both(
            || (profile.time("relax", || self.relaxed()), profile.time("score broods", || self.brooded())),
            || (profile.time("vary", || self.varied()), profile.time("probe", || self.probed())),
        );
        let mut children: Vec<Child> = [relaxed?, varied, probed, brooded?].into_iter().flatten().collect();
        let linear =
            linear_models.iter().filter(|_| self.archive.is_empty() && self.problem.uses(Technique::Seeds));
        let given = start.iter().filter(|_| self.generation == 0);
        children.extend(linear.chain(given).filter_map(|seed| self.gate.admit(seed)));
        Ok(children)
    }

    fn both<A: Send, B: Send>(&self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        if self.problem.job.overlap { rayon::join(a, b) } else { (a(), b()) }
    }

    fn stream(&self, source: Source, slot: usize) -> Rng {
        let search = (self.island as u64) << 32 | self.problem.part as u64;
        let path = [search, self.generation, source as u64, slot as u64];
        Rng::stream(self.problem.job.settings.seed, &path)
    }

    /// How many times to use a technique that needs parents.
    fn slots(&self, technique: Technique, count: usize) -> usize {
        if self.problem.uses(technique) && !self.archive.is_empty() { count } else { 0 }
    }

    /// `count` grown to the device, or 0 under the log loss, for a technique that rests on least squares.
    fn if_squared(&self, count: usize) -> usize {
        if self.problem.loss == Loss::Squared { count * self.problem.job.scale() } else { 0 }
    }

    fn parent(&self, rng: &mut Rng) -> &Expr {
        &self.archive.select(self.gate.largest, rng).expr
    }

    /// Children of crossover and mutation, or random formulas when there are no parents yet.
    fn varied(&self) -> Vec<Child> {
        let grammar = self.grammar;
        let (crossover, mutate): (Crossover, Mutation) = match grammar.form {
            Form::Tree => (variation::crossover, variation::mutate),
            Form::Registers => (registers::crossover, registers::mutate),
        };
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
            let mut child = if rng.chance(CROSSOVER) && self.problem.uses(Technique::Crossover) {
                crossover(grammar, parent, self.parent(rng), rng)
            } else {
                mutate(grammar, parent, rng)
            };
            while rng.chance(MUTATE_AGAIN) {
                child = mutate(grammar, &child, rng);
            }
            child
        };
        (0..VARIED * self.problem.job.scale())
            .into_par_iter()
            .filter_map(|slot| self.gate.admit(&child(slot)))
            .collect()
    }

    fn probed(&self) -> Vec<Child> {
        // Probes run on the host, so they grow less than the rest.
        let (grammar, slots) =
            (self.grammar, self.slots(Technique::Probes, PROBES * self.problem.job.scale().isqrt()));
        let feature = |slot| {
            let rng = &mut self.stream(Source::Features, slot);
            probes::feature(grammar, self.parent(rng), rng)
        };
        let features: Vec<Expr> = (0..3 * slots).into_par_iter().map(feature).collect();
        let probe = |slot| {
            let mut rng = self.stream(Source::Probes, slot);
            (probes::probe(grammar, self.parent(&mut rng), FEATURES_PER_PROBE, features.len(), &mut rng), rng)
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
        let single_edit: Mutation = match self.grammar.form {
            Form::Tree => variation::single_edit,
            Form::Registers => registers::single_edit,
        };
        let brood = |slot| {
            let mut rng = self.stream(Source::Broods, slot);
            let parent = self.parent(&mut rng);
            (0..BROOD_SIZE).map(move |_| {
                let edited = single_edit(self.grammar, parent, &mut rng);
                (self.grammar.form.compile(&edited), edited)
            })
        };
        let slots = self.slots(Technique::Broods, self.if_squared(BROODS));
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
    fn relaxed(&self) -> Result<Vec<Child>, BackendError> {
        let (grammar, power_law) = (self.grammar, &self.problem.power_law);
        if grammar.positive.is_empty() {
            return Ok(Vec::new());
        }
        let seeds = self.if_squared(if self.age == 0 { FIRST_SEEDS } else { SEEDS });
        let seeds = if self.problem.uses(Technique::Seeds) { seeds } else { 0 };
        let parents = self.slots(Technique::Relaxation, RELAXED * self.problem.job.scale());
        let start = |slot: usize| {
            let rng = &mut self.stream(Source::Relaxation, slot);
            let expr = match slot {
                _ if slot >= seeds => relaxation::relax(grammar, self.parent(rng), rng),
                0 if self.age == 0 => power_law.clone(),
                _ => variation::maybe_offset(seeds::two_power_laws(grammar, power_law, rng), rng),
            };
            let expr = grammar.parametrise(&expr)?;
            let parameters = parameters(&expr, grammar.form);
            Some(Fit { steps: 12, tolerance: 0.01, ..Fit::new(expr, parameters) })
        };
        let mut fits: Vec<Fit> = (0..seeds + parents).into_par_iter().filter_map(start).collect();
        self.problem.screen.fit(&mut fits)?;
        let rounded = |(slot, fit): (usize, &Fit)| {
            relaxation::roundings(grammar, &fit.expr, &mut self.stream(Source::Rounding, slot))
        };
        let fitted = fits.par_iter().enumerate().filter(|(_, fit)| fit.loss.is_finite());
        Ok(fitted.flat_map_iter(rounded).filter_map(|expr| self.gate.admit(&expr)).collect())
    }
}
