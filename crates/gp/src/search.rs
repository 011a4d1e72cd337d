//! One generation of the search: breed, put in normal form, skip what is known, fit on a few
//! rows, confirm on more, and archive.
//!
//! Every stage is a batch. Each child has a random stream of its own, and batches are absorbed in
//! order, so the result does not depend on the number of threads.

use std::collections::HashSet;

use evolute_core::{BackendError, Expr, Fit, Node, Op, Parameters, Program, Rng, Search, mix, small_power};
use rayon::prelude::*;

use crate::archive::{Archive, Front, Member, niche};
use crate::grammar::Grammar;
use crate::problem::Problem;
use crate::{Technique, knob, probes, relaxation, seeds, variation};

/// The constants that the search fits: all but round exponents, which are structure.
pub(crate) fn parameters(expr: &Expr) -> Parameters {
    Parameters::of(expr, |position, value| !(expr.is_exponent(position) && small_power(value).is_some()))
}

/// The sources of children, each with random streams of its own.
#[derive(Clone, Copy)]
enum Source {
    Variation,
    Features,
    Probes,
    Broods,
    Relaxation,
    Rounding,
}

/// All that changes from one generation to the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub generation: u64,
    /// The generation of the last restart.
    started: u64,
    /// The generation at which the archive's best score last fell by much, and that score.
    improved: (u64, f64),
    archive: Archive,
    seen: HashSet<u64>,
    /// The best of every restart, without and with a pole.
    pub best: [Front; 2],
    pub fitted: u64,
    /// The generation at which the smallest exact formula so far was found, and its size.
    exact: Option<(u64, usize)>,
}

pub(crate) struct TreeSearch<'a> {
    pub problem: &'a Problem<'a>,
    pub grammar: &'a Grammar,
    pub state: State,
}

/// A formula in normal form that has not been fitted before.
struct Child {
    fit: Fit,
    niche: u32,
    fingerprint: u64,
}

impl Search for TreeSearch<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        let mut children = self.relaxed();
        children.extend(self.varied());
        if !self.state.archive.is_empty() {
            children.extend(self.probed());
            children.extend(self.brooded()?);
        }
        children.retain(|child| {
            self.state.seen.insert(child.fingerprint) || !self.problem.settings.uses(Technique::Memory)
        });
        self.state.fitted += children.len() as u64;
        self.absorb(children);
        self.state.generation += 1;
        self.restart_if_stagnant();
        Ok(())
    }

    fn solved(&self) -> bool {
        self.state
            .exact
            .is_some_and(|(found, _)| self.state.generation > found + knob!("LINGER", 12.0) as u64)
    }
}

impl TreeSearch<'_> {
    fn stream(&self, source: Source, slot: usize) -> Rng {
        Rng::stream(self.problem.settings.seed, &[0, self.state.generation, source as u64, slot as u64])
    }

    fn slots(&self, technique: Technique, count: f64) -> usize {
        if self.problem.settings.uses(technique) { count as usize } else { 0 }
    }

    fn parent(&self, rng: &mut Rng) -> &Expr {
        &self.state.archive.select(rng).expr
    }

    /// Children of crossover and mutation, or random formulas when there are no parents yet.
    fn varied(&self) -> Vec<Child> {
        let grammar = self.grammar;
        let child = |slot: usize| {
            let rng = &mut self.stream(Source::Variation, slot);
            if self.state.archive.is_empty() || rng.chance(knob!("FRESH", 0.03)) {
                return if slot == 0 { Expr::constant(0.0) } else { grammar.tree(1 + rng.below(4), rng) };
            }
            let parent = self.parent(rng);
            let mut child =
                if rng.chance(knob!("CROSS", 0.25)) && self.problem.settings.uses(Technique::Crossover) {
                    variation::crossover(grammar, parent, self.parent(rng), rng)
                } else {
                    variation::mutate(grammar, parent, rng)
                };
            while rng.chance(knob!("AGAIN", 0.2)) {
                child = variation::mutate(grammar, &child, rng);
            }
            child
        };
        (0..knob!("VARIED", 256.0) as usize)
            .into_par_iter()
            .filter_map(|slot| self.admit(&child(slot)))
            .collect()
    }

    fn probed(&self) -> Vec<Child> {
        let (grammar, slots) = (self.grammar, self.slots(Technique::Probes, knob!("PROBES", 64.0)));
        let feature = |slot| {
            let rng = &mut self.stream(Source::Features, slot);
            probes::feature(grammar, self.parent(rng), rng)
        };
        let features: Vec<Expr> =
            (0..slots.min(1) * knob!("FEATURES", 192.0) as usize).into_par_iter().map(feature).collect();
        let (asked, mut streams): (Vec<_>, Vec<_>) = (0..slots)
            .map(|slot| {
                let mut rng = self.stream(Source::Probes, slot);
                (
                    probes::probe(
                        self.parent(&mut rng),
                        knob!("WINDOW", 36.0) as usize,
                        features.len(),
                        &mut rng,
                    ),
                    rng,
                )
            })
            .unzip();
        let promises = self.problem.probe.probe(&asked, &features);
        (&asked, promises, &mut streams)
            .into_par_iter()
            .filter_map(|(probe, promises, rng)| {
                self.admit(&probes::child(grammar, probe, &promises, &features, rng)?)
            })
            .collect()
    }

    /// The best of many single edits of each of some parents, as the device scores them unfitted.
    fn brooded(&self) -> Result<Vec<Child>, BackendError> {
        let size = knob!("BROOD", 16.0) as usize;
        let brood = |slot| {
            let mut rng = self.stream(Source::Broods, slot);
            let parent = self.parent(&mut rng);
            (0..size).map(move |_| {
                let edited = variation::single_edit(self.grammar, parent, &mut rng);
                (Program::compile(&edited), edited)
            })
        };
        let (programs, edits): (Vec<_>, Vec<_>) = (0..self.slots(Technique::Broods, knob!("BROODS", 32.0)))
            .into_par_iter()
            .flat_map_iter(brood)
            .unzip();
        let scalings = self.problem.scorer.scalings(&programs)?;
        let best = |(edits, scalings): (&[Expr], &[evolute_core::Scaling])| {
            let mut ranked: Vec<_> =
                edits.iter().zip(scalings).filter(|(_, scaling)| scaling.loss.is_finite()).collect();
            ranked.sort_by(|a, b| a.1.loss.total_cmp(&b.1.loss));
            ranked
                .into_iter()
                .take(3)
                .find_map(|(edited, scaling)| self.admit(&(edited.clone() * scaling.scale + scaling.offset)))
        };
        Ok(edits.par_chunks(size).zip(scalings.par_chunks(size)).filter_map(best).collect())
    }

    /// Seeds and parents whose exponents are fitted as real numbers and then rounded.
    fn relaxed(&self) -> Vec<Child> {
        let (grammar, age) = (self.grammar, self.state.generation - self.state.started);
        if grammar.positive.is_empty() {
            return Vec::new();
        }
        let seeds =
            self.slots(Technique::Seeds, if age < 4 { knob!("SEEDS0", 32.0) } else { knob!("SEEDS", 2.0) });
        let parents = if self.state.archive.is_empty() {
            0
        } else {
            self.slots(Technique::Relaxation, knob!("RELAX", 6.0))
        };
        let start = |slot: usize| {
            let rng = &mut self.stream(Source::Relaxation, slot);
            let expr = match slot {
                _ if slot >= seeds => relaxation::relax(grammar, self.parent(rng), rng),
                0 if age == 0 => self.problem.power_law.clone(),
                _ => seeds::two_power_laws(grammar, &self.problem.power_law, rng),
            };
            let expr = grammar.algebra.parametrise(&expr)?;
            // Without the offset, which lets a power law flatten into a logarithm.
            let parameters = parameters(&expr);
            Some(Fit { steps: knob!("RSTEPS", 12.0) as usize, tolerance: 0.01, ..Fit::new(expr, parameters) })
        };
        let mut fits: Vec<Fit> = (0..seeds + parents).into_par_iter().filter_map(start).collect();
        self.problem.screen.fit(&mut fits);
        let rounded = |(slot, fit): (usize, &Fit)| {
            relaxation::roundings(grammar, &fit.expr, &mut self.stream(Source::Rounding, slot))
        };
        fits.par_iter()
            .enumerate()
            .filter(|(_, fit)| fit.loss.is_finite())
            .flat_map_iter(rounded)
            .filter_map(|expr| self.admit(&expr))
            .collect()
    }

    /// The normal form of `bred`, if it is within the limits and new.
    fn admit(&self, bred: &Expr) -> Option<Child> {
        let (problem, settings) = (self.problem, self.problem.settings);
        let expr = self.grammar.algebra.parametrise(bred)?;
        let largest = self.state.exact.map_or(problem.max_size, |(_, size)| size);
        if expr.size() > largest || !settings.operators.admit(expr.nodes()) {
            return None;
        }
        let parameters = parameters(&expr);
        let fingerprint = fingerprint(&expr, &parameters);
        if parameters.count() > problem.max_parameters
            || (settings.uses(Technique::Memory) && self.state.seen.contains(&fingerprint))
        {
            return None;
        }
        let niche = if settings.uses(Technique::Niches) { niche(&expr) } else { 0 };
        let rival =
            self.state.archive.rival(niche, expr.size()).map_or(f64::INFINITY, |rival| rival.screened);
        let steps = if settings.uses(Technique::Constants) { knob!("STEPS", 6.0) as usize } else { 0 };
        let fit = Fit {
            steps,
            tolerance: knob!("TOL", 0.003),
            bar: rival * knob!("BAR", 1.05),
            ..Fit::new(expr, parameters)
        };
        Some(Child { fit, niche, fingerprint })
    }

    /// Fits the children, and archives those that beat their rivals.
    fn absorb(&mut self, children: Vec<Child>) {
        let problem = self.problem;
        let (mut fits, niches): (Vec<Fit>, Vec<u32>) =
            children.into_iter().map(|child| (child.fit, child.niche)).unzip();
        problem.screen.fit(&mut fits);
        let archive = &self.state.archive;
        let promising = |(fit, niche): &(Fit, u32)| {
            let beats = |rival: &Member| {
                problem.score(fit)
                    < problem.score_of(rival.screened, rival.expr.size(), rival.pole) + problem.slack
            };
            fit.loss.is_finite()
                && fit.loss <= fit.bar
                && archive.rival(*niche, fit.expr.size()).is_none_or(beats)
        };
        let (mut fits, niches): (Vec<Fit>, Vec<u32>) = fits.into_iter().zip(niches).filter(promising).unzip();
        let screened: Vec<f64> = fits.iter().map(|fit| fit.loss).collect();
        for (fit, &niche) in fits.iter_mut().zip(&niches) {
            fit.bar = archive
                .rival(niche, fit.expr.size())
                .map_or(f64::INFINITY, |rival| rival.loss * knob!("BAR2", 1.0));
            fit.tolerance = knob!("TOL2", 0.0005);
        }
        problem.confirm.fit(&mut fits);
        for ((fit, niche), screened) in fits.into_iter().zip(niches).zip(screened) {
            if fit.loss.is_finite() && fit.loss <= fit.bar {
                let member = Member {
                    score: problem.score(&fit),
                    loss: fit.loss,
                    pole: fit.pole,
                    screened: screened.max(problem.floor),
                    expr: fit.expr,
                };
                self.state
                    .archive
                    .offer(niche, &Member { loss: member.loss.max(problem.floor), ..member.clone() });
                let smaller = self.state.exact.is_none_or(|(_, size)| member.expr.size() < size);
                if self.state.best[usize::from(member.pole)].offer(&member)
                    && smaller
                    && problem.is_exact(&member)
                {
                    self.state.exact = Some((self.state.generation, member.expr.size()));
                }
            }
        }
    }

    fn restart_if_stagnant(&mut self) {
        let state = &mut self.state;
        let Some(best) = state.archive.overall.members().last() else { return };
        if state.generation == state.started + 1 || best.score < state.improved.1 - knob!("PROGRESS", 0.01) {
            state.improved = (state.generation, best.score);
        }
        let patience = knob!("PATIENCE", 100.0) as u64;
        if state.generation - state.improved.0 > patience
            && state.exact.is_none()
            && self.problem.settings.uses(Technique::Restarts)
        {
            (state.archive, state.started) = (Archive::default(), state.generation);
            state.seen.clear();
        }
    }
}

/// A hash of the formula's shape and of roughly where its inner constants start. The same shape
/// from another start may reach another optimum, so it counts as another formula.
fn fingerprint(expr: &Expr, parameters: &Parameters) -> u64 {
    let periodic = expr.nodes().iter().any(|node| matches!(node, Node::Op(Op::Sin | Op::Cos | Op::Tan)));
    let shape = expr.nodes().iter().enumerate().fold(0, |hash: u64, (position, node)| {
        let word = match *node {
            Node::Const(value) if expr.is_exponent(position) && small_power(value).is_some() => {
                value.to_bits()
            }
            Node::Const(_) => 0,
            Node::Var(column) => 256 + u64::from(column),
            Node::Op(op) => 1 + u64::from(op.opcode()),
        };
        mix(hash, word)
    });
    // The sign and the leading bits of the binary exponent.
    let dropped = if periodic { knob!("DROPP", 52.0) } else { knob!("DROP", 54.0) } as u32;
    let inner = parameters.positions()[parameters.linear()..]
        .iter()
        .filter_map(|&position| expr.constant_at(position));
    inner.fold(shape, |hash, value| mix(hash, value.to_bits() >> dropped))
}
