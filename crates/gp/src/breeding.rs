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
/// The share of a template's varied children in which one of its own constants moves.
const JOLT: f64 = 0.1;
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
        let Problem { profile, start, openings, exponentials, .. } = self.problem;
        // The first two wait for the device, while the host's threads go on with the others.
        let ((relaxed, brooded), (varied, probed)) = self.both(
            || (profile.time("relax", || self.relaxed()), profile.time("score broods", || self.brooded())),
            || (profile.time("vary", || self.varied()), profile.time("probe", || self.probed())),
        );
        let mut children: Vec<Child> = [relaxed?, varied, probed, brooded?].into_iter().flatten().collect();
        let openings = openings
            .iter()
            .chain(exponentials)
            .filter(|_| self.archive.is_empty() && self.problem.uses(Technique::Seeds));
        let given = start.iter().filter(|_| self.generation == 0);
        children.extend(openings.chain(given).filter_map(|seed| self.gate.admit(seed)));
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

    /// `count` grown to the device, for a technique that makes or rescales whole formulas, unless a
    /// template stands in its way or the loss does not `suit` it.
    fn if_whole(&self, count: usize, suits: bool) -> usize {
        if suits && self.grammar.form.template().is_none() { count * self.problem.job.scale() } else { 0 }
    }

    fn parent(&self, rng: &mut Rng) -> &Expr {
        &self.archive.select(self.gate.largest, rng).expr
    }

    /// The child that `bred` makes, once its dimensions are right if the grammar keeps them.
    fn admit(&self, bred: &Expr, rng: &mut Rng) -> Option<Child> {
        match &self.grammar.products {
            Some(products) => self.gate.admit(&products.repair(bred, products.target, rng)?),
            None => self.gate.admit(bred),
        }
    }

    /// A random formula, or a template with one in a hole.
    fn newcomer(&self, rng: &mut Rng) -> Expr {
        let grammar = self.grammar;
        let tree = grammar.tree(1 + rng.below(4), rng);
        if grammar.form.template().is_none() {
            return variation::maybe_offset(tree, rng);
        }
        let host = if self.archive.is_empty() { rng.pick(&self.problem.openings) } else { self.parent(rng) };
        // The template's constants suit the values that the hole has now.
        let (old, new) = (grammar.spread(&grammar.part(host), rng), grammar.spread(&tree, rng));
        let part = match rng.chance(0.5) {
            true => tree * (old.mean / new.mean),
            false => (tree - new.mean) * (0.1 * old.size() / new.size()) + old.mean,
        };
        grammar.with_part(host, part)
    }

    /// Children of crossover and mutation, or random formulas when there are no parents yet.
    fn varied(&self) -> Vec<Child> {
        let grammar = self.grammar;
        let (crossover, mutate): (Crossover, Mutation) = match grammar.form {
            Form::Registers => (registers::crossover, registers::mutate),
            _ => (variation::crossover, variation::mutate),
        };
        let child = |slot: usize, rng: &mut Rng| {
            if self.archive.is_empty() || rng.chance(0.03) {
                // The constant is admitted, so there are parents after one generation.
                let constant = slot == 0 && grammar.form.template().is_none();
                return if constant { Expr::constant(0.0) } else { self.newcomer(rng) };
            }
            let parent = self.parent(rng);
            let named: Vec<usize> = grammar.form.named(parent).collect();
            if !named.is_empty() && rng.chance(JOLT) {
                return variation::jolted(parent, *rng.pick(&named), rng);
            }
            let part = grammar.part(parent);
            let mut child = if rng.chance(CROSSOVER) && self.problem.uses(Technique::Crossover) {
                crossover(grammar, &part, &grammar.part(self.parent(rng)), rng)
            } else {
                mutate(grammar, &part, rng)
            };
            while rng.chance(MUTATE_AGAIN) {
                child = mutate(grammar, &child, rng);
            }
            grammar.with_part(parent, child)
        };
        let admitted = |slot: usize| {
            let rng = &mut self.stream(Source::Variation, slot);
            self.admit(&child(slot, rng), rng)
        };
        (0..VARIED * self.problem.job.scale()).into_par_iter().filter_map(admitted).collect()
    }

    fn probed(&self) -> Vec<Child> {
        // Probes run on the host, so they grow less than the rest.
        let (grammar, slots) =
            (self.grammar, self.slots(Technique::Probes, PROBES * self.problem.job.scale().isqrt()));
        let feature = |slot| {
            let rng = &mut self.stream(Source::Features, slot);
            probes::feature(grammar, self.parent(rng), rng)
        };
        let mut features: Vec<Expr> = (0..3 * slots).into_par_iter().map(feature).collect();
        let probe = |slot| {
            let mut rng = self.stream(Source::Probes, slot);
            (probes::probe(grammar, self.parent(&mut rng), FEATURES_PER_PROBE, features.len(), &mut rng), rng)
        };
        let (mut asked, mut streams): (Vec<_>, Vec<_>) = (0..slots).map(probe).unzip();
        for (probe, rng) in asked.iter_mut().zip(&mut streams) {
            probes::suit(grammar, probe, &mut features, rng);
        }
        // A hole's arguments may hold constants, which differ little from one parent to another.
        let placed =
            grammar.form.template().zip(self.archive.overall.members().last()).map(|(template, best)| {
                features
                    .iter()
                    .map(|feature| template.feature(&best.expr, grammar.hole, feature))
                    .collect::<Vec<_>>()
            });
        let promises = self.problem.probe.probe(&asked, placed.as_ref().unwrap_or(&features));
        (&asked, promises, &mut streams)
            .into_par_iter()
            .filter_map(|(probe, promises, rng)| {
                self.admit(&probes::child(grammar, probe, &promises, &features, rng)?, rng)
            })
            .collect()
    }

    /// The best of many single edits of each of some parents, as the device scores them unfitted.
    fn brooded(&self) -> Result<Vec<Child>, BackendError> {
        let single_edit: Mutation = match self.grammar.form {
            Form::Registers => registers::single_edit,
            _ => variation::single_edit,
        };
        let brood = |slot| {
            let mut rng = self.stream(Source::Broods, slot);
            let parent = self.parent(&mut rng);
            (0..BROOD_SIZE).map(move |_| {
                let edited = single_edit(self.grammar, parent, &mut rng);
                let products = self.grammar.products.as_ref();
                let edited =
                    products.and_then(|all| all.repair(&edited, all.target, &mut rng)).unwrap_or(edited);
                (self.grammar.form.compile(&edited), edited)
            })
        };
        let slots = self.slots(Technique::Broods, self.if_whole(BROODS, self.problem.loss == Loss::Squared));
        let (programs, edits): (Vec<_>, Vec<_>) = (0..slots).into_par_iter().flat_map_iter(brood).unzip();
        let scalings = if slots == 0 { Vec::new() } else { self.problem.scorer.scalings(&programs)? };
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
        let first = self.age == 0 || (self.age == 1 && grammar.products.is_some());
        let seeds =
            self.if_whole(if first { FIRST_SEEDS } else { SEEDS }, self.problem.loss != Loss::Logistic);
        let seeds = if self.problem.uses(Technique::Seeds) { seeds } else { 0 };
        let parents = self.slots(Technique::Relaxation, RELAXED * self.problem.job.scale());
        let start = |slot: usize| {
            let rng = &mut self.stream(Source::Relaxation, slot);
            let expr = match slot {
                _ if slot >= seeds => {
                    let parent = self.parent(rng);
                    grammar.with_part(parent, relaxation::relax(grammar, &grammar.part(parent), rng))
                }
                0 if self.age == 0 => power_law.clone(),
                _ => variation::maybe_offset(seeds::two_power_laws(grammar, power_law, rng), rng),
            };
            let expr = grammar.parametrise(&expr)?;
            let parameters = parameters(&expr, &grammar.form);
            Some(Fit { steps: 12, tolerance: 0.01, ..Fit::new(expr, parameters) })
        };
        let mut fits: Vec<Fit> = (0..seeds + parents).into_par_iter().filter_map(start).collect();
        self.problem.screen.fit(&mut fits)?;
        let rounded = |(slot, fit): (usize, &Fit)| {
            let mut rng = self.stream(Source::Rounding, slot);
            let parts = relaxation::roundings(grammar, &grammar.part(&fit.expr), &mut rng);
            parts.map(|part| self.admit(&grammar.with_part(&fit.expr, part), &mut rng))
        };
        let fitted = fits.par_iter().enumerate().filter(|(_, fit)| fit.loss.is_finite());
        Ok(fitted.flat_map_iter(rounded).flatten().collect())
    }
}
