//! One attempt of a strategy, and the steps that strategies share.

use std::collections::HashSet;

use evolute_core::{BackendError, Expr, Outer, Rng};

use super::opening::Opening;
use crate::config::TUNING;
use crate::genome::{Genome, is_round};
use crate::problem::{CandidateFilter, Child, Claim};
use crate::sources::Generation;
use crate::sparse::{
    Effort, Found, Goal, Library, Sample, Scan, Stepwise, Workspace, power_law, terms, with_round_constants,
};

/// What one attempt works with.
pub(in crate::sources) struct Attempt<'a> {
    pub generation: &'a Generation<'a>,
    pub workspace: &'a Workspace<'a>,
    pub sample: &'a Sample<'a>,
    pub library: &'a Library,
    /// How many attempts this source made before.
    pub number: u64,
    /// The formula that is every parent, if the archive's are not to be.
    pub lead: Option<&'a Expr>,
    pub rng: Rng,
    pub effort: Effort,
}

impl<'a> Attempt<'a> {
    /// A source's first attempt, on the small sample. The attempts of a generation share the workspace's `library`, which
    /// each would otherwise make for itself the first time.
    pub fn new(
        generation: &'a Generation<'a>,
        workspace: &'a Workspace<'a>,
        library: &'a Library,
        rng: Rng,
    ) -> Self {
        let sample = &workspace.sample;
        Self { generation, workspace, sample, library, number: 0, lead: None, rng, effort: Effort::default() }
    }

    /// The children that the first few of these `formulas` make.
    pub fn children(&self, formulas: &[Found]) -> Vec<Child> {
        let child = |found: &Found| self.child(&found.formula, found.is_exact);
        formulas.iter().filter_map(child).take(TUNING.sparse.children).collect()
    }

    /// The child that a `formula` over the sample makes, if it passes the filter.
    pub fn child(&self, formula: &Expr, is_exact: bool) -> Option<Child> {
        let Self { generation, sample, .. } = self;
        if sample.operators.has_reserved(formula.nodes()) && !sample.is_close(formula) {
            return None;
        }
        let filter = CandidateFilter {
            // A sum comes whole, so it need not wait for the limit on size to grow.
            size_limit: generation.exact_size.unwrap_or(generation.problem.max_size()),
            // An exact formula's shape may have been fitted before, and have lost in float32.
            seen: if is_exact { &HashSet::new() } else { generation.filter.seen },
            ..generation.filter
        };
        let genotype = sample.give(formula);
        let factorised = || filter.admit(&generation.grammar.algebra.factorise(&genotype)?);
        let claim = if is_exact { Claim::Exact } else { Claim::RoundConstants };
        Some(Child { claim, ..filter.admit(&genotype).or_else(factorised)? })
    }

    /// A parent over the sample's variables, if one is soon found. Attempts are few, so it is chosen more strictly than a
    /// child's. Its constants are rounded where they can be, and its brackets are often multiplied out.
    pub fn parent(&mut self) -> Option<Expr> {
        let Self { generation, sample, rng, .. } = self;
        let limit = generation.problem.max_size();
        let mut entrant = || generation.parents.select(limit, rng);
        let mut winner =
            || (0..TUNING.sparse.tournament).map(|_| entrant()).min_by(|a, b| a.score.total_cmp(&b.score));
        let parent = self.lead.cloned().or_else(|| (0..4).find_map(|_| sample.take(&winner()?.expr)))?;
        self.effort.work += TUNING.sparse.work_per_parent;
        let parent = sample.algebra.parametrise(&with_round_constants(&parent, sample))?;
        if rng.chance(0.4) { sample.algebra.expand(&parent) } else { Some(parent) }
    }

    /// The factors of some parents' terms, other than powers of variables.
    pub fn inherited_factors(&mut self) -> Vec<Expr> {
        let parents = Vec::from_iter((0..TUNING.sparse.donors).filter_map(|_| self.parent()));
        let factors = parents.iter().flat_map(terms::terms).flat_map(|term| terms::factors(&term));
        factors.filter(|factor| !terms::is_power_of_variable(factor)).collect()
    }

    /// The power laws in a parent's terms, with the squares and reciprocals that a transform would make of them.
    pub fn inherited_powers(&mut self) -> Vec<Expr> {
        let terms = self.parent().as_ref().map_or_else(Vec::new, terms::terms);
        let law = |term: &Expr| power_law(&terms::rounded_exponents(term, self.sample.columns.len()));
        let laws = terms.iter().map(law).filter(|law| law.size() > 3).take(2);
        laws.flat_map(|law| [1.0, 2.0, -1.0, -2.0].map(|exponent| law.clone().pow(exponent))).collect()
    }

    /// The goal of the hole in `context`, which now holds `content`. All the context's constants may change.
    pub fn goal(&mut self, context: Expr, content: &Expr) -> Goal {
        self.effort.work += TUNING.sparse.work_per_goal;
        let fitted = Genome::Tree.searched_constants(&context);
        Goal::new(self.sample, context, Some(content), fitted.positions())
    }

    /// The same for a hole that holds nothing yet. Round exponents but 0 stay, and so does each coefficient of 1.
    pub fn wrapped_goal(&mut self, context: Expr) -> Goal {
        self.effort.work += TUNING.sparse.work_per_goal;
        let is_fitted = |position: &usize| match context.constant_at(*position) {
            Some(value) if context.is_exponent(*position) => value == 0.0 || !is_round(value),
            Some(value) => value.abs() != 1.0 && value.abs() != self.sample.target_scale,
            None => false,
        };
        let fitted = Vec::from_iter((0..context.size()).filter(is_fitted));
        Goal::new(self.sample, context, None, &fitted)
    }

    /// The formulas of a regression for `goal` that starts from some `terms`, and is offered some `leaves`.
    pub fn regress(
        &mut self,
        goal: &Goal,
        terms: &[Expr],
        leaves: Vec<Expr>,
    ) -> Result<Vec<Found>, BackendError> {
        let tuning = &TUNING.sparse;
        // Only a positive variable can have a real exponent.
        let positive_share =
            self.sample.positive(&self.library.variables).len() as f64 / self.library.variables.len() as f64;
        let relaxes =
            terms.len() < tuning.most_relaxed_terms && self.rng.chance(tuning.relaxed_share * positive_share);
        let mut stepwise = Stepwise::new(self.sample, goal, terms, &mut self.effort, &mut self.rng)?;
        stepwise.suggest(leaves);
        if relaxes {
            stepwise.grow_relaxed(self.library)?;
        }
        stepwise.grow(self.library, if relaxes { tuning.steps_after_relaxing } else { tuning.most_steps })?;
        stepwise.complete_nearby(self.library)?;
        let found = stepwise.finish();
        self.settled(goal, found)
    }

    /// What was `found` for `goal`, after its best terms have been fitted again at the context's new constants.
    ///
    /// The old ones were fitted beside an imitation, so the goal was linearised far off. Some terms only made up for
    /// that, and now go.
    pub fn settled(&mut self, goal: &Goal, mut found: Vec<Found>) -> Result<Vec<Found>, BackendError> {
        let mut was_exact = false;
        for _ in 0..TUNING.sparse.settling_steps {
            let is_unsettled = |best: &&Found| goal.moves_context() && best.is_close && !was_exact;
            let Some(best) = found.first().filter(is_unsettled) else { break };
            was_exact = best.is_exact;
            let mut next = self.wrapped_goal(best.context.clone());
            if goal.is_product() {
                next = next.into_product(self.sample, 0.1);
            } else {
                self.weigh_relatively(&mut next);
            }
            let again =
                Stepwise::new(self.sample, &next, &best.terms, &mut self.effort, &mut self.rng)?.pruned();
            if again.first().is_none_or(|next| was_exact && !next.is_exact) {
                break;
            }
            found = again;
        }
        Ok(found)
    }

    /// The formulas of a regression that adds the best of `scans` to an `opening`, and goes on if that gains much.
    pub(super) fn extend(
        &mut self,
        opening: &Opening,
        scans: &[Scan<'_>],
    ) -> Result<Vec<Found>, BackendError> {
        let Opening { goal, terms } = opening;
        let mut stepwise = Stepwise::new(self.sample, goal, terms, &mut self.effort, &mut self.rng)?;
        if stepwise.add_best_of(scans)? > TUNING.sparse.promising_saving {
            stepwise.grow(self.library, TUNING.sparse.most_steps)?;
        }
        let found = stepwise.finish();
        self.settled(goal, found)
    }

    /// Makes each row of `goal` count by its own entry in `sizes`, above a floor that is chosen at random.
    pub fn weigh(&mut self, goal: &mut Goal, sizes: &[f64]) {
        goal.weigh_by(sizes, *self.rng.pick(&TUNING.sparse.floor_quantiles));
    }

    /// Makes each row of `goal` count by a relative error: that of the target, or that of the hole.
    pub fn weigh_relatively(&mut self, goal: &mut Goal) {
        if self.rng.chance(TUNING.sparse.own_error_shares[usize::from(self.sample.may_be_exact)]) {
            goal.weigh_by_content(self.sample, *self.rng.pick(&TUNING.sparse.floor_quantiles));
        } else {
            self.weigh(goal, &goal.target.clone());
        }
    }

    /// Whether the operators can spell `outer`.
    pub fn allows(&self, outer: Outer) -> bool {
        let operators = self.sample.operators;
        match outer {
            Outer::Plain => true,
            Outer::Reciprocal => operators.divides(),
            Outer::Function(op) => operators.admit(self.sample.hole().apply(op, &[]).nodes()),
        }
    }
}
