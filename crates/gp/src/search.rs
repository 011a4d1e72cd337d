//! One generation of the search: breed, fit on a few rows, confirm on more, archive, and now and
//! then start afresh. Every stage is one batch.
//!
//! While a device of its own fits one generation, the host breeds the next from the archive as it
//! was before. The lag is always one generation, so the result does not depend on who is faster.

use evolute_core::{BackendError, Expr, Fit};
use rayon::prelude::*;

use crate::Technique;
use crate::archive::{Archive, Member, OUTLAWS};
use crate::breeding::Breeder;
use crate::child::{Child, Gate, refit};
use crate::problem::Problem;
use crate::state::State;

/// The most Levenberg-Marquardt steps for a child, at each stage.
const STEPS: usize = 6;
/// Generations after a start before stagnation counts.
const YOUTH: u64 = 40;
/// Formulas up to this size are also kept by their number of constants.
const SHORT: usize = 15;
/// The memory is cleared at this many formulas, so that a long run does not grow.
const MOST_SEEN: usize = 1 << 21;

/// One island's search for one part of the formula.
pub(crate) struct Evolution<'a> {
    problem: &'a Problem<'a>,
    island: usize,
    state: &'a mut State,
}

/// A fitted child that beat its rival on both sets of rows.
struct Survivor {
    fit: Fit,
    /// Its loss on the few rows.
    screened: f64,
}

impl<'a> Evolution<'a> {
    pub fn new(problem: &'a Problem<'a>, island: usize, state: &'a mut State) -> Self {
        Self { problem, island, state }
    }

    /// One generation. If the device fails, the state can still go on elsewhere.
    pub fn step(&mut self) -> Result<(), BackendError> {
        self.rescore()?;
        let (problem, generation) = (self.problem, self.state.generation);
        let mut fits = match self.state.waiting.take() {
            Some(waiting) => self.refits(waiting),
            None => self.remember(self.breed(generation)?),
        };
        let (arrivals, gate) = (std::mem::take(&mut self.state.arrivals), self.gate(generation));
        let admitted = arrivals.iter().filter_map(|arrival| gate.admit(arrival)).collect();
        fits.extend(self.remember(admitted));
        let count = fits.len() as u64;
        let (survivors, next) = if problem.job.overlap && !self.state.archive.is_empty() {
            rayon::join(|| self.survivors(fits), || Some(self.breed(generation + 1)))
        } else {
            (self.survivors(fits), None)
        };
        let survivors = survivors?;
        problem.profile.time("archive", || self.absorb(survivors))?;
        self.state.fitted += count;
        let next = next.transpose()?.map(|children| self.remember(children));
        self.state.waiting = next.map(|fits| fits.into_iter().map(|fit| fit.expr).collect());
        self.state.generation += 1;
        if self.stagnant() && problem.uses(Technique::Restarts) {
            (self.state.archive, self.state.started) = (Archive::default(), self.state.generation);
            self.state.waiting = None;
        }
        if self.state.archive.is_empty() || self.state.seen.len() > MOST_SEEN {
            self.state.seen.clear();
        }
        Ok(())
    }

    /// Fits and scores the members again, if they come from a device that saw other rows. If this
    /// device fails, the state is as it was.
    pub fn rescore(&mut self) -> Result<(), BackendError> {
        let (problem, scale) = (self.problem, self.problem.job.scale());
        if ![0, scale].contains(&self.state.scale) {
            let State { generation, started, fitted, ref archive, .. } = *self.state;
            let members = archive.members().chain(self.state.finalists()).map(|member| &member.expr);
            let mut fits = self.refits(members.cloned().collect());
            fits.iter_mut().for_each(|fit| (fit.steps, fit.tolerance) = (STEPS, 5e-4));
            let mut screened = fits.clone();
            problem.screen.fit(&mut screened)?;
            problem.confirm.fit(&mut fits)?;
            let finite =
                fits.into_iter().zip(screened).filter(|(fit, few)| (fit.loss + few.loss).is_finite());
            let survivors = finite.map(|(fit, few)| Survivor { fit, screened: few.loss.max(problem.floor) });
            let improved = (generation, f64::INFINITY);
            let mut state = State { generation, started, fitted, improved, ..State::default() };
            Evolution::new(problem, self.island, &mut state).absorb(survivors.collect())?;
            *self.state = state;
        }
        self.state.scale = scale;
        Ok(())
    }

    fn refits(&self, formulas: Vec<Expr>) -> Vec<Fit> {
        formulas.into_par_iter().with_min_len(128).map(|expr| refit(expr, &self.problem.grammar)).collect()
    }

    fn gate(&self, generation: u64) -> Gate<'_> {
        Gate {
            settings: self.problem.job.settings,
            grammar: &self.problem.grammar,
            largest: self.largest(generation - self.state.started),
            most_constants: self.problem.most_constants,
            seen: &self.state.seen,
        }
    }

    fn breed(&self, generation: u64) -> Result<Vec<Child>, BackendError> {
        let (problem, island, gate) = (self.problem, self.island, self.gate(generation));
        let (archive, age) = (&self.state.archive, generation - self.state.started);
        let grammar = problem.grammar_at(age);
        let parents = grammar.products.as_ref().map(|_| archive.consistent());
        let archive = parents.as_ref().unwrap_or(archive);
        Breeder { problem, grammar, archive, gate, island, generation, age }.children()
    }

    /// The fits of those children that are new, even to each other.
    fn remember(&mut self, children: Vec<Child>) -> Vec<Fit> {
        let remembers = self.problem.uses(Technique::Memory);
        let new =
            children.into_iter().filter(|child| !remembers || self.state.seen.insert(child.fingerprint));
        new.map(|child| child.fit).collect()
    }

    /// The largest formula that may be bred. It starts low after each restart, so that short
    /// formulas are explored before long imitations crowd them out. Seeds may be of any size.
    fn largest(&self, age: u64) -> usize {
        let (age, resumed) = (age as f64, self.state.started == 0 && !self.problem.start.is_empty());
        let grown = (10.0 + 2.5 * self.problem.columns.min(8) as f64 + 0.3 * age).max(age - 24.0) as usize;
        match self.state.exact {
            Some((_, size)) => size,
            None if age > 0.0 && !resumed && self.problem.uses(Technique::Growth) => {
                grown.min(self.problem.max_size)
            }
            None => self.problem.max_size,
        }
    }

    /// The loss that `fit` must beat, given the `score` of its rival in its niche.
    fn bar(&self, fit: &Fit, score: impl Fn(&Member) -> f64) -> f64 {
        let (size, charge) = self.problem.charge(fit);
        let rival = self.state.archive.rival(self.problem.niche(&fit.expr), size);
        rival.map_or(f64::INFINITY, |rival| self.problem.loss_at(score(rival) - charge))
    }

    /// Fits the children on the device.
    fn survivors(&self, mut fits: Vec<Fit>) -> Result<Vec<Survivor>, BackendError> {
        /// The linear model of a first step promises a little less than several steps give.
        const DOUBT: f64 = 1.05;
        let problem = self.problem;
        let beats = |fit: &Fit, bar: f64| fit.loss.is_finite() && problem.handicapped(fit, 1.0) <= bar;
        fits.par_iter_mut().with_min_len(128).for_each(|fit| {
            fit.steps = if problem.uses(Technique::Constants) { STEPS } else { 0 };
            (fit.tolerance, fit.cutoff) = (3e-3, DOUBT * self.bar(fit, |rival| rival.screened));
        });
        problem.profile.time("fit on few rows", || problem.screen.fit(&mut fits))?;
        fits.retain(|fit| beats(fit, fit.cutoff / DOUBT));
        let screened: Vec<f64> = fits.iter().map(|fit| fit.loss.max(problem.floor)).collect();
        for fit in &mut fits {
            (fit.tolerance, fit.cutoff) = (5e-4, self.bar(fit, |rival| rival.score));
        }
        problem.profile.time("fit on more rows", || problem.confirm.fit(&mut fits))?;
        let survivors = fits.into_iter().zip(screened).filter(|(fit, _)| beats(fit, fit.cutoff));
        Ok(survivors.map(|(fit, screened)| Survivor { fit, screened }).collect())
    }

    fn absorb(&mut self, survivors: Vec<Survivor>) -> Result<(), BackendError> {
        let problem = self.problem;
        let handicaps = problem.handicaps(survivors.iter().map(|survivor| &survivor.fit))?;
        let trends = problem.keep_trends(survivors.iter().map(|survivor| &survivor.fit.expr))?;
        for ((Survivor { fit, screened }, handicap), keeps) in
            survivors.into_iter().zip(handicaps).zip(trends)
        {
            let niche = if keeps { problem.niche(&fit.expr) } else { OUTLAWS };
            let (size, charge) = problem.charge(&fit);
            let score = problem.level(problem.handicapped(&fit, handicap)) + charge;
            let screened = score + problem.level(screened) - problem.level(fit.loss.max(problem.floor));
            self.keep(
                &Member { expr: fit.expr, size, loss: fit.loss, score, screened },
                niche,
                fit.parameters.count(),
                fit.pole,
            );
        }
        Ok(())
    }

    fn keep(&mut self, member: &Member, niche: u32, constants: usize, pole: bool) {
        let (state, size) = (&mut *self.state, member.size);
        let rival = state.archive.rival(niche, size).map_or(f64::INFINITY, |rival| rival.score);
        let short = size <= SHORT && !pole && (1..=state.frugal.len()).contains(&constants);
        if (member.score >= rival && !short) || !self.problem.can_restore(member) {
            return;
        }
        state.archive.offer(niche, member);
        if niche == OUTLAWS {
            return;
        } else if short {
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
        let state = &mut *self.state;
        let Some(best) = state.archive.overall.members().last() else { return false };
        let unexplained = (best.loss / self.problem.baseline).clamp(1e-6, 0.5);
        let young = state.generation - state.started < YOUTH;
        if young || best.score < state.improved.1 - 0.005 * unexplained.ln().powi(2) {
            state.improved = (state.generation, best.score);
        }
        let patience = (30.0 + 600.0 * unexplained.sqrt()) as u64;
        state.generation - state.improved.0 > patience && state.exact.is_none()
    }
}
