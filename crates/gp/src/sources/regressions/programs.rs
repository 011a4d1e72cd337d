//! Parents and transforms of the target, with terms that islands of programs have evolved on a GPU.
//!
//! The host sets many goals, the device evolves them all in one launch, and the host regresses on the elites.

use evolute_core::islands::Habitat;
use evolute_core::{BackendError, Expr, OwnedData};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::leads::{Lead, Leads};
use super::opening::Opening;
use super::{Attempt, workspace};
use crate::config::TUNING;
use crate::problem::{Child, Problem};
use crate::sources::{Generation, Source, Stream};
use crate::sparse::{Found, Islands, Stepwise, Sum, terms};

pub(in crate::sources) struct Programs;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::sources) struct Memory {
    leads: Leads,
    screened: u64,
}

/// One goal for some of the islands.
struct Assignment<'a> {
    attempt: Attempt<'a>,
    opening: Opening,
    /// What multiplies every program.
    factor: Option<Expr>,
}

impl Source for Programs {
    const NAME: &'static str = "programs";
    const SPARES_THE_HOST: bool = true;
    type State = Memory;

    fn prepare(_: &Problem<'_>, _: &OwnedData) -> Self {
        Self
    }

    fn screened(memory: &Memory) -> u64 {
        memory.screened
    }

    fn propose(&self, generation: &Generation<'_>, memory: &mut Memory) -> Result<Vec<Child>, BackendError> {
        let (Some(workspace), Some(wide)) = (workspace(generation), generation.wide()) else {
            return Ok(Vec::new());
        };
        let tuning = &TUNING.programs;
        let goals = tuning.least_goals.max(wide.breadth / tuning.islands_per_goal);
        let job = generation.problem.job;
        let islands = Islands::over(&workspace.sample);
        let library = workspace.library()?;
        let assign = |slot: usize| {
            let mut attempt =
                Attempt::new(generation, workspace, library, generation.stream(Stream::Programs, slot));
            if attempt.rng.chance(tuning.lead_share) {
                attempt.lead = memory.leads.draw(attempt.sample, &mut attempt.rng);
            }
            Assignment::new(attempt, &islands)
        };
        let assigned = (0..goals).into_par_iter().with_max_len(1).map(assign);
        let (assignments, habitats): (Vec<Assignment<'_>>, Vec<Habitat>) =
            assigned.filter_map(Result::transpose).collect::<Result<_, BackendError>>()?;
        if habitats.is_empty() {
            return Ok(Vec::new());
        }

        let seed = generation.stream(Stream::Programs, goals).bits() as u32;
        let is_cut = || generation.problem.is_cut();
        let evolve = || islands.evolve(&habitats, (&*wide.screener, wide.breadth), seed, &is_cut);
        let evolved = job.profile.time("evolve", evolve)?;

        let outcomes = (assignments, evolved.elites).into_par_iter().with_max_len(1);
        let (children, leads): (Vec<Vec<Child>>, Vec<Option<Lead>>) =
            outcomes.map(|(assignment, elites)| assignment.conclude(&elites)).collect::<Result<_, _>>()?;
        memory.screened += evolved.count;
        memory.leads.renew(leads.into_iter().flatten());
        Ok(children.into_iter().flatten().collect())
    }
}

impl<'a> Assignment<'a> {
    fn new(mut attempt: Attempt<'a>, islands: &Islands<'_>) -> Result<Option<(Self, Habitat)>, BackendError> {
        let (opening, factor) = if attempt.rng.chance(TUNING.programs.imitation_share) {
            let Some(mending) = Opening::at_an_imitation(&mut attempt)? else { return Ok(None) };
            mending
        } else {
            let Some(opening) = Opening::of_any_kind(&mut attempt)? else { return Ok(None) };
            let factor = if attempt.rng.chance(0.3) { opening.factor(&mut attempt)? } else { None };
            (opening, factor)
        };
        let is_seeded = attempt.rng.chance(TUNING.programs.seeded_share);
        let seeds = if is_seeded { seeds(&mut attempt) } else { Vec::new() };
        let habitat = islands.habitat(&opening.goal, &opening.terms, factor.as_ref(), &seeds)?;
        Ok(Some((Self { attempt, opening, factor }, habitat)))
    }

    /// The children that its `elites` give, and the best formula as a lead.
    fn conclude(mut self, elites: &[Expr]) -> Result<(Vec<Child>, Option<Lead>), BackendError> {
        if self.attempt.generation.problem.is_cut() {
            return Ok((Vec::new(), None));
        }
        let (best, others) = elites.split_at(elites.len().min(TUNING.programs.regressed_elites));
        let found = self.regress(best)?;
        let mut children = self.attempt.children(&found);
        for terms in others.iter().filter_map(|elite| self.terms_with(elite)) {
            let formula = Sum::new(self.attempt.sample, &self.opening.goal, &terms)?.formula();
            children.extend(self.attempt.child(&formula, false));
        }
        Ok((children, found.first().and_then(|best| Lead::new(&best.formula, self.attempt.sample))))
    }

    /// The formulas of `elites` once their constants are fitted in float64, from the best down.
    fn regress(&mut self, elites: &[Expr]) -> Result<Vec<Found>, BackendError> {
        let sums = Vec::from_iter(elites.iter().filter_map(|elite| self.terms_with(elite)));
        let (attempt, goal) = (&mut self.attempt, &self.opening.goal);
        let mut found = Vec::new();
        for terms in sums {
            let stepwise =
                Stepwise::new(attempt.sample, goal, &terms, &mut attempt.effort, &mut attempt.rng)?;
            found.extend(stepwise.pruned().into_iter().next());
        }
        found.sort_by(|a, b| a.length.total_cmp(&b.length));
        if let Some(best) = found.first().filter(|best| best.is_close && !best.is_exact)
            && attempt.rng.chance(TUNING.programs.completed_share)
        {
            let completed = attempt.regress(goal, &best.terms.clone(), Vec::new())?;
            found.splice(..0, completed.into_iter().take(1));
            return Ok(found);
        }
        attempt.settled(goal, found)
    }

    /// The opening's terms, and those of `elite`.
    fn terms_with(&self, elite: &Expr) -> Option<Vec<Expr>> {
        let sum = self.attempt.sample.algebra.parametrise(elite)?;
        let bare = |term: &Expr| terms::product(self.factor.iter().cloned().chain(terms::factors(term)));
        Some(self.opening.terms.iter().cloned().chain(terms::terms(&sum).iter().map(bare)).collect())
    }
}

/// Some parts of the parents.
fn seeds(attempt: &mut Attempt<'_>) -> Vec<Expr> {
    let mut seeds = attempt.inherited_factors();
    let terms = attempt.parent().as_ref().map_or_else(Vec::new, terms::terms);
    seeds.extend(terms.iter().map(|term| terms::product(terms::factors(term))));
    seeds
}
