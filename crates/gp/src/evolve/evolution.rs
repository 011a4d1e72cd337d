//! One generation of the search: breed, screen on a few rows, confirm on more, and archive. Every stage is
//! one batch.
//!
//! While a device of its own fits one generation, the host breeds the next from the archive as it
//! was before. The lag is always one generation, so the result does not depend on who is faster.

use std::mem::take;

use evolute_core::{Backend, BackendError, Expr, Fit};
use rayon::prelude::*;

use super::state::State;
use super::{claims, schedule};
use crate::archive::{Key, Member, Niche};
use crate::config::{TUNING, Technique};
use crate::finish::choice::Shape;
use crate::objective::{Loaded, Objective};
use crate::problem::{CandidateFilter, Child, Complexity, Problem, shape_hash};
use crate::sources::{Generation, MIGRANTS, Origin, Proposal, SourceStates, Sources};

/// The fewest children in one task of the host's, for work that is quick on each.
const TASK: usize = 128;

/// One part of the formula, ready to be searched for on one device.
pub(super) struct Prepared<'a> {
    pub problem: Problem<'a>,
    sources: Sources,
}

impl<'a> Prepared<'a> {
    pub fn new(
        objective: &'a dyn Objective,
        part: usize,
        device: &dyn Backend,
        follows: bool,
    ) -> Result<Self, BackendError> {
        let Loaded { evaluator, rows } = objective.load(part, device)?;
        let problem = Problem::new(objective, part, evaluator, &rows, device, follows)?;
        Ok(Self { sources: Sources::prepare(&problem, &rows), problem })
    }
}

/// One island's search for one part of the formula.
pub(super) struct Evolution<'a> {
    problem: &'a Problem<'a>,
    sources: &'a Sources,
    island: usize,
    state: &'a mut State,
}

/// Children to fit together.
#[derive(Default)]
struct Batch {
    fits: Vec<Fit>,
    /// Where each came from, if that is known.
    origins: Vec<Option<Origin>>,
}

/// A fitted child that beat its elite on both sets of rows.
struct Survivor {
    fit: Fit,
    /// Its loss on the screening rows.
    screened_loss: f64,
    origin: Option<Origin>,
}

impl<'a> Evolution<'a> {
    pub fn new(prepared: &'a Prepared<'a>, island: usize, state: &'a mut State) -> Self {
        Self { problem: &prepared.problem, sources: &prepared.sources, island, state }
    }

    /// Makes one generation. If the device fails, the state can still go on elsewhere.
    pub fn step(&mut self) -> Result<(), BackendError> {
        self.rescore()?;
        // The sources change their states while the rest is only read, so those are held apart meanwhile.
        let mut source_states = take(&mut self.state.sources);
        let outcome = self.breed_and_fit(&mut source_states);
        self.state.sources = source_states;
        outcome?;

        self.state.generation += 1;
        if !self.problem.follows {
            schedule::restart_if_stagnant(self.state, self.problem);
        }
        // The root is sent the best of all islands, so only its answer is the search's.
        if self.island == 0 {
            schedule::settle_if_unchanged(self.state, self.problem);
        }
        if self.state.archive.is_empty() || self.state.seen.len() > TUNING.archive.most_seen {
            self.state.seen.clear();
        }
        Ok(())
    }

    fn breed_and_fit(&mut self, source_states: &mut SourceStates) -> Result<(), BackendError> {
        let generation = self.state.generation;
        let mut batch = match self.state.waiting.take() {
            Some(waiting) => {
                let known = take(&mut self.state.waiting_origins).into_iter().map(Some);
                let origins = known.chain(std::iter::repeat(None)).take(waiting.len()).collect();
                Batch { fits: self.unfitted(waiting), origins }
            }
            None => {
                let proposals = self.breed(generation, source_states)?;
                self.batch_of(proposals)?
            }
        };
        let arrivals = take(&mut self.state.arrivals);
        let filter = self.filter(generation);
        let migrants = arrivals.iter().filter_map(|arrival| filter.admit(arrival)).collect();
        self.add_unseen(&mut batch, &MIGRANTS, migrants);

        let Batch { fits, origins } = batch;
        let (survivors, next) = if self.problem.overlaps && !self.state.archive.is_empty() {
            rayon::join(|| self.survivors(fits, &origins), || Some(self.breed(generation + 1, source_states)))
        } else {
            (self.survivors(fits, &origins), None)
        };
        let survivors = survivors?;
        self.problem.job.profile.time("archive", || self.absorb(survivors))?;
        self.state.fitted += origins.len() as u64;
        for origin in origins.iter().flatten() {
            self.state.yields.of(origin).fitted += 1;
        }

        if let Some(proposals) = next {
            let Batch { fits, origins } = self.batch_of(proposals?)?;
            self.state.waiting = Some(fits.into_iter().map(|fit| fit.expr).collect());
            self.state.waiting_origins = origins.into_iter().flatten().collect();
        }
        Ok(())
    }

    /// Fits and scores the members again, if they come from a device that saw other rows. If this
    /// device fails, the state is as it was.
    pub fn rescore(&mut self) -> Result<(), BackendError> {
        let problem = self.problem;
        if self.state.scale != 0 && self.state.scale != problem.scale {
            let old = &*self.state;
            let members = old.archive.members().chain(old.best.members()).chain(old.runners_up());
            let mut confirmed = self.unfitted(members.map(|member| member.expr.clone()).collect());
            for fit in &mut confirmed {
                fit.steps = TUNING.fitting.child_steps;
                fit.tolerance = TUNING.fitting.confirming_tolerance;
            }
            let mut screened = confirmed.clone();
            problem.evaluator.screen.fit(&mut screened)?;
            problem.evaluator.confirm.fit(&mut confirmed)?;
            let survivors = confirmed
                .into_iter()
                .zip(screened)
                .filter(|(fit, screened)| (fit.loss + screened.loss).is_finite())
                .map(|(fit, screened)| Survivor {
                    fit,
                    screened_loss: problem.floored_loss(&screened),
                    origin: None,
                })
                .collect();
            let mut state = State {
                generation: old.generation,
                started: old.started,
                followed_start: old.followed_start,
                improved: (old.generation, f64::INFINITY),
                fitted: old.fitted,
                sources: old.sources.clone(),
                yields: old.yields.clone(),
                // It is exact in float64, on whichever rows it is scored.
                exact: old.claimed_exact.as_ref().map(|member| (old.generation, member.size)),
                claimed_exact: old.claimed_exact.clone(),
                ..State::default()
            };
            Evolution { problem, sources: self.sources, island: self.island, state: &mut state }
                .absorb(survivors)?;
            let nominees = self.unfitted(old.nominees.members().map(|member| member.expr.clone()).collect());
            claims::nominate_all(nominees, problem, &mut state)?;
            *self.state = state;
        }
        self.state.scale = problem.scale;
        Ok(())
    }

    /// Requests to fit genotypes that have passed the filter before.
    fn unfitted(&self, genotypes: Vec<Expr>) -> Vec<Fit> {
        let genome = self.problem.genome();
        genotypes.into_par_iter().with_min_len(TASK).map(|genotype| genome.fit_of(genotype)).collect()
    }

    fn filter(&self, generation: u64) -> CandidateFilter<'_> {
        CandidateFilter {
            settings: self.problem.job.settings,
            grammar: self.problem.grammar(),
            size_limit: schedule::size_limit(self.state, self.problem, generation - self.state.started),
            most_constants: self.problem.most_constants,
            seen: &self.state.seen,
        }
    }

    /// Asks every source for the children of the generation with this `number`.
    fn breed(&self, number: u64, source_states: &mut SourceStates) -> Result<Vec<Proposal>, BackendError> {
        let age = number - self.state.started;
        let grammar = self.problem.grammar_at(age);
        let consistent = grammar.products.is_some().then(|| self.state.archive.consistent());
        let generation = Generation {
            problem: self.problem,
            grammar,
            parents: consistent.as_ref().unwrap_or(&self.state.archive),
            filter: self.filter(number),
            exact_size: self.state.exact_size(),
            yields: &self.state.yields,
            island: self.island,
            number,
            age,
        };
        self.sources.propose(&generation, source_states)
    }

    fn batch_of(&mut self, proposals: Vec<Proposal>) -> Result<Batch, BackendError> {
        claims::examine(&proposals, self.problem, self.state)?;
        let mut batch = Batch::default();
        for Proposal { source, children, screened } in proposals {
            if screened > 0 {
                self.state.yields.of(&source.into()).screened += screened;
            }
            self.add_unseen(&mut batch, &source.into(), children);
        }
        Ok(batch)
    }

    /// Adds those `children` that are new, even to each other, and remembers them.
    fn add_unseen(&mut self, batch: &mut Batch, origin: &Origin, children: Vec<Child>) {
        let remembers = self.problem.uses(Technique::Memory);
        for child in children {
            if !remembers || self.state.seen.insert(child.fingerprint) {
                batch.fits.push(child.fit);
                batch.origins.push(Some(origin.clone()));
            }
        }
    }

    /// The loss that `fit` must beat, given which `score` of the elite in its niche counts. Where screening sees every
    /// row, a place on the shortlist is enough.
    fn cutoff(&self, fit: &Fit, score: impl Fn(&Member) -> f64) -> f64 {
        let problem = self.problem;
        let Complexity { shape, penalty } = problem.complexity(fit);
        let Some(elite) = self.state.archive.elite(problem.niche(&fit.expr), shape.size) else {
            return f64::INFINITY;
        };
        let for_archive = problem.objective.loss_at(score(elite) - penalty);
        if problem.rows > TUNING.rows.screening
            || shape.size > TUNING.archive.shortlist_size
            || self.state.answer.is_none()
        {
            return for_archive;
        }
        let length =
            self.state.shortlist.cutoff(Key { shape: shape_hash(&fit.expr), constants: shape.constants });
        for_archive.max(problem.evaluator.scale.baseline * shape.unexplained_at(length, problem.rows))
    }

    /// Screens the children on the device, and confirms those that beat their elite there.
    fn survivors(
        &self,
        mut fits: Vec<Fit>,
        origins: &[Option<Origin>],
    ) -> Result<Vec<Survivor>, BackendError> {
        let problem = self.problem;
        let tuning = &TUNING.fitting;
        let beats =
            |fit: &Fit, cutoff: f64| fit.loss.is_finite() && problem.penalised_loss(fit, 1.0) <= cutoff;

        let steps = if problem.uses(Technique::Constants) { tuning.child_steps } else { 0 };
        fits.par_iter_mut().with_min_len(TASK).for_each(|fit| {
            fit.steps = steps;
            fit.tolerance = tuning.screening_tolerance;
            fit.cutoff = tuning.cutoff_slack * self.cutoff(fit, |elite| elite.screened);
        });
        problem.job.profile.time("screen", || problem.evaluator.screen.fit(&mut fits))?;

        let mut promising = Vec::new();
        let mut screenings = Vec::new();
        for (mut fit, origin) in fits.into_iter().zip(origins) {
            if beats(&fit, fit.cutoff / tuning.cutoff_slack) {
                screenings.push((problem.floored_loss(&fit), origin));
                fit.tolerance = tuning.confirming_tolerance;
                fit.cutoff = self.cutoff(&fit, |elite| elite.score);
                promising.push(fit);
            }
        }
        problem.job.profile.time("confirm", || problem.evaluator.confirm.fit(&mut promising))?;

        let confirmed = promising.into_iter().zip(screenings).filter(|(fit, _)| beats(fit, fit.cutoff));
        Ok(confirmed
            .map(|(fit, (screened_loss, origin))| Survivor { fit, screened_loss, origin: origin.clone() })
            .collect())
    }

    /// Scores the survivors in full, and offers each to the archive and the records.
    fn absorb(&mut self, survivors: Vec<Survivor>) -> Result<(), BackendError> {
        let problem = self.problem;
        let deviance = |loss: f64| problem.objective.deviance(loss);
        let fits: Vec<&Fit> = survivors.iter().map(|survivor| &survivor.fit).collect();
        let extrapolation_factors = problem.extrapolation_factors(&fits)?;
        let keep_trends = problem.keep_trends(&fits)?;
        for (index, Survivor { mut fit, screened_loss, origin }) in survivors.into_iter().enumerate() {
            if problem.has_unresolved_wave(&fit) {
                continue;
            }
            fit.pole = problem.has_pole(&fit);
            let niche = if keep_trends[index] { problem.niche(&fit.expr) } else { Niche::INFEASIBLE };
            let Complexity { shape, penalty } = problem.complexity(&fit);
            let penalised_loss = problem.penalised_loss(&fit, extrapolation_factors[index]);
            let score = deviance(penalised_loss) + penalty;
            let screened = score + deviance(screened_loss) - deviance(problem.floored_loss(&fit));
            let member = Member { expr: fit.expr, size: shape.size, loss: fit.loss, score, screened };
            if niche != Niche::INFEASIBLE && !fit.pole {
                self.shortlist(&member, shape, penalised_loss);
            }
            let kept = self.keep(&member, niche, fit.parameters.count(), fit.pole);
            if let Some(origin) = &origin {
                let counts = self.state.yields.of(origin);
                counts.archived += u64::from(kept.in_archive);
                counts.improved += u64::from(kept.on_best_front);
            }
        }
        Ok(())
    }

    /// Offers `member` to the shortlist, and takes note if it is a new answer.
    fn shortlist(&mut self, member: &Member, shape: Shape, penalised_loss: f64) {
        let state = &mut *self.state;
        let Some(length) = self.problem.estimated_length(shape, penalised_loss) else { return };
        if state.answer.is_none_or(|(_, best)| length < best - TUNING.restarts.least_change) {
            state.answer = Some((state.generation, length));
        }
        let key = Key { shape: shape_hash(&member.expr), constants: shape.constants };
        if shape.size <= TUNING.archive.shortlist_size
            && length < state.shortlist.cutoff(key)
            && self.problem.can_restore(member)
        {
            state.shortlist.offer(length, key, member);
        }
    }

    /// Offers `member`, which has so many fitted `constants`, to the archive and to the records.
    fn keep(&mut self, member: &Member, niche: Niche, constants: usize, has_pole: bool) -> Kept {
        let state = &mut *self.state;
        let elite_score = state.archive.elite(niche, member.size).map_or(f64::INFINITY, |elite| elite.score);
        let has_few_constants = (1..=state.by_constant_count.len()).contains(&constants);
        let is_plain = member.size <= TUNING.archive.short_size && has_few_constants && !has_pole;
        let mut kept = Kept::default();
        if (member.score >= elite_score && !is_plain) || !self.problem.can_restore(member) {
            return kept;
        }
        kept.in_archive = state.archive.offer(niche, member);
        if niche == Niche::INFEASIBLE {
            return kept;
        }
        if is_plain {
            state.by_constant_count[constants - 1].offer(member);
        }
        let is_record = if has_pole { state.with_poles.offer(member) } else { state.best.offer(member) };
        kept.on_best_front = is_record && !has_pole;
        let is_smallest = state.exact_size().is_none_or(|smallest| member.size < smallest);
        if is_record && is_smallest && self.problem.is_exact(member) {
            state.exact = Some((state.generation, member.size));
        }
        kept
    }
}

/// Where a member was taken.
#[derive(Default)]
struct Kept {
    in_archive: bool,
    on_best_front: bool,
}
