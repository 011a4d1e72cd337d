//! One generation of the search: breed, fit on a few rows, confirm on more, archive, and now and
//! then start afresh. Every stage is one batch.

use std::collections::HashSet;

use evolute_core::{BackendError, Expr, Fit, Search};

use crate::Technique;
use crate::archive::{Archive, Front, Member, niche};
use crate::breeding::Breeder;
use crate::child::Gate;
use crate::grammar::Grammar;
use crate::problem::Problem;

/// The most Levenberg-Marquardt steps for a child, at each stage.
const STEPS: usize = 6;
/// Generations after a start before stagnation counts.
const YOUTH: u64 = 40;

/// Generations spent looking for a shorter form of an exact formula.
const LINGER: u64 = 12;
/// Formulas up to this size are also kept by their number of constants.
const SHORT: usize = 15;
/// The memory is cleared at this many formulas, so that a long run does not grow.
const MOST_SEEN: usize = 1 << 21;

/// All that changes from one generation to the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    generation: u64,
    /// The generation of the last restart.
    started: u64,
    /// The generation at which the archive's best score last fell by much, and that score.
    improved: (u64, f64),
    archive: Archive,
    seen: HashSet<u64>,
    /// The best of every restart, without a pole.
    pub best: Front,
    /// The same with a pole, which only an exact formula may keep.
    singular: Front,
    /// The best short formulas with one, two, three and four constants. One with fewer constants
    /// than another of its size rarely fits as closely, but may be the law.
    frugal: [Front; 4],
    pub fitted: u64,
    /// The generation at which the smallest exact formula so far was found, and its size.
    exact: Option<(u64, usize)>,
}

impl State {
    /// The formulas that are worth finishing.
    pub fn finalists(&self) -> Vec<&Expr> {
        let mut finalists = Vec::new();
        let unrivalled = |member: &&Member| {
            self.best.best_within(member.expr.size()).is_none_or(|rival| member.score < rival.score)
        };
        let fronts = [&self.best].into_iter().chain(&self.frugal);
        for member in fronts.flat_map(Front::members).chain(self.singular.members().iter().filter(unrivalled))
        {
            if !finalists.contains(&&member.expr) {
                finalists.push(&member.expr);
            }
        }
        finalists
    }
}

pub(crate) struct TreeSearch<'a> {
    pub problem: &'a Problem<'a>,
    pub grammar: &'a Grammar,
    pub state: State,
}

impl Search for TreeSearch<'_> {
    fn step(&mut self) -> Result<(), BackendError> {
        let Self { problem, grammar, ref state } = *self;
        let gate = Gate {
            grammar,
            largest: self.largest(),
            most_constants: problem.most_constants,
            seen: &state.seen,
        };
        let breeder = Breeder {
            problem,
            grammar,
            archive: &state.archive,
            gate,
            generation: state.generation,
            age: state.generation - state.started,
        };
        let mut children = breeder.children()?;
        if problem.settings.uses(Technique::Memory) {
            children.retain(|child| self.state.seen.insert(child.fingerprint));
        }
        self.state.fitted += children.len() as u64;
        self.absorb(children.into_iter().map(|child| child.fit).collect())?;
        self.state.generation += 1;
        if self.stagnant() && problem.settings.uses(Technique::Restarts) {
            (self.state.archive, self.state.started) = (Archive::default(), self.state.generation);
        }
        if self.state.archive.is_empty() || self.state.seen.len() > MOST_SEEN {
            self.state.seen.clear();
        }
        Ok(())
    }

    fn solved(&self) -> bool {
        self.state.exact.is_some_and(|(found, _)| self.state.generation > found + LINGER)
    }
}

impl TreeSearch<'_> {
    /// The largest formula that may be bred. It starts low after each restart, so that short
    /// formulas are explored before long imitations crowd them out. Seeds may be of any size.
    fn largest(&self) -> usize {
        let age = (self.state.generation - self.state.started) as f64;
        let grown = (10.0 + 2.5 * self.problem.columns.min(8) as f64 + 0.3 * age).max(age - 24.0) as usize;
        match self.state.exact {
            Some((_, size)) => size,
            None if age > 0.0 && self.problem.settings.uses(Technique::Growth) => {
                grown.min(self.problem.max_size)
            }
            None => self.problem.max_size,
        }
    }

    fn niche(&self, expr: &Expr) -> u32 {
        if self.problem.settings.uses(Technique::Niches) { niche(expr) } else { 0 }
    }

    /// The loss that `fit` must beat, given the `score` of its rival in its niche.
    fn bar(&self, fit: &Fit, score: impl Fn(&Member) -> f64) -> f64 {
        let rival = self.state.archive.rival(self.niche(&fit.expr), fit.expr.size());
        rival.map_or(f64::INFINITY, |rival| (score(rival) - self.problem.charge(fit)).exp())
    }

    /// Fits the children, and archives those that beat their rivals.
    fn absorb(&mut self, mut fits: Vec<Fit>) -> Result<(), BackendError> {
        /// The linear model of a first step promises a little less than several steps give.
        const DOUBT: f64 = 1.05;
        let problem = self.problem;
        let beats = |fit: &Fit, bar: f64| fit.loss.is_finite() && problem.handicapped(fit, 1.0) <= bar;
        for fit in &mut fits {
            fit.steps = if problem.settings.uses(Technique::Constants) { STEPS } else { 0 };
            (fit.tolerance, fit.bar) = (3e-3, DOUBT * self.bar(fit, |rival| rival.screened));
        }
        problem.screen.fit(&mut fits);
        fits.retain(|fit| beats(fit, fit.bar / DOUBT));
        let screened: Vec<f64> = fits.iter().map(|fit| fit.loss.max(problem.floor)).collect();
        for fit in &mut fits {
            (fit.tolerance, fit.bar) = (5e-4, self.bar(fit, |rival| rival.score));
        }
        problem.confirm.fit(&mut fits);
        let (fits, screened): (Vec<Fit>, Vec<f64>) =
            fits.into_iter().zip(screened).filter(|(fit, _)| beats(fit, fit.bar)).unzip();
        let handicaps = problem.handicaps(&fits)?;
        for ((fit, screened), handicap) in fits.into_iter().zip(screened).zip(handicaps) {
            let score = problem.handicapped(&fit, handicap).ln() + problem.charge(&fit);
            let screened = score + (screened / fit.loss.max(problem.floor)).ln();
            self.keep(
                &Member { expr: fit.expr, loss: fit.loss, score, screened },
                fit.parameters.count(),
                fit.pole,
            );
        }
        Ok(())
    }

    fn keep(&mut self, member: &Member, constants: usize, pole: bool) {
        let (niche, size) = (self.niche(&member.expr), member.expr.size());
        let state = &mut self.state;
        let rival = state.archive.rival(niche, size).map_or(f64::INFINITY, |rival| rival.score);
        let short = size <= SHORT && !pole && (1..=state.frugal.len()).contains(&constants);
        if (member.score >= rival && !short) || !self.problem.can_restore(member) {
            return;
        }
        state.archive.offer(niche, member);
        if short {
            state.frugal[constants - 1].offer(member);
        }
        let record = if pole { &mut state.singular } else { &mut state.best }.offer(member);
        if record && state.exact.is_none_or(|(_, smallest)| size < smallest) && self.problem.is_exact(member)
        {
            state.exact = Some((state.generation, size));
        }
    }

    /// A close fit that is not exact is usually an imitation of a law, which more nodes only
    /// refine. A loose fit is usually all that noisy data allows. So the closer the fit, the more
    /// progress is demanded, and the sooner.
    fn stagnant(&mut self) -> bool {
        let state = &mut self.state;
        let Some(best) = state.archive.overall.members().last() else { return false };
        let unexplained = (best.loss / self.problem.variance).clamp(1e-6, 0.5);
        let young = state.generation - state.started < YOUTH;
        if young || best.score < state.improved.1 - 0.005 * unexplained.ln().powi(2) {
            state.improved = (state.generation, best.score);
        }
        let patience = (30.0 + 600.0 * unexplained.sqrt()) as u64;
        state.generation - state.improved.0 > patience && state.exact.is_none()
    }
}
