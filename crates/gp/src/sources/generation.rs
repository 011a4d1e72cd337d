//! What a source sees of the search.

use evolute_core::{Expr, Rng};

use super::{Stream, Yields};
use crate::archive::Archive;
use crate::config::{TUNING, Technique};
use crate::problem::{CandidateFilter, Child, Problem, Wide};
use crate::variation::Grammar;

/// One generation on one island.
pub(crate) struct Generation<'a> {
    pub problem: &'a Problem<'a>,
    /// The grammar whose turn it is.
    pub grammar: &'a Grammar,
    /// The members that may be parents under that grammar.
    pub parents: &'a Archive,
    pub filter: CandidateFilter<'a>,
    /// The size of the smallest exact formula, if one has been found.
    pub exact_size: Option<usize>,
    /// What each source's children have come to on this island.
    pub yields: &'a Yields,
    /// The island's number.
    pub island: usize,
    /// The generations since the search began.
    pub number: u64,
    /// The generations since the last restart.
    pub age: u64,
}

impl Generation<'_> {
    /// The random numbers for one `slot` of a source, which no other child shares.
    pub(super) fn stream(&self, stream: Stream, slot: usize) -> Rng {
        let search = (self.island as u64) << 32 | self.problem.part as u64;
        Rng::stream(self.problem.job.settings.seed, &[search, self.number, stream as u64, slot as u64])
    }

    /// How many of its `usual` tries the source of this `name` has earned, if a child of it costs so many `fits`.
    pub(super) fn allowance(&self, name: &str, usual: usize, fits: f64) -> usize {
        let work = fits * self.yields.get(name).fitted as f64;
        (usual as f64 * self.merit(name, work)).round() as usize
    }

    /// The multiple of its usual share that the source of this `name` gets after so much `work`.
    pub(super) fn merit(&self, name: &str, work: f64) -> f64 {
        if !self.problem.uses(Technique::Budgets) {
            return 1.0;
        }
        let tuning = &TUNING.budget;
        let least = if self.may_be_exact() { tuning.least_merit_if_exact } else { tuning.least_merit };
        self.yields.merit(name, work).clamp(least, tuning.most_merit)
    }

    /// Whether the target has digits enough to follow a law exactly.
    pub(super) fn may_be_exact(&self) -> bool {
        self.problem.sparse.as_ref().is_some_and(|workspace| workspace.sample.may_be_exact)
    }

    /// Whether the data may be exact, or some parent fits them as a law would. On other tables, a product with
    /// poles only threads the largest rows.
    pub(super) fn may_follow_a_law(&self) -> bool {
        self.problem.may_follow_a_law(self.parents.overall.best())
    }

    /// The device's screener, if it has work in this generation. An island that follows none has other sources to make
    /// time for.
    pub(super) fn wide(&self) -> Option<&Wide> {
        let has_turn = self.problem.follows || (self.number + 1).is_multiple_of(TUNING.device.pace);
        self.problem.wide.as_ref().filter(|_| has_turn && self.may_follow_a_law() && !self.problem.is_cut())
    }

    /// There are none in the first generation after a start.
    pub(super) fn has_parents(&self) -> bool {
        !self.parents.is_empty()
    }

    /// A parent drawn by tournament. There must be [some](Generation::has_parents).
    pub(super) fn parent(&self, rng: &mut Rng) -> &Expr {
        &self.parents.select(self.filter.size_limit, rng).expr
    }

    /// The child that `genotype` makes, once its dimensions are repaired if the grammar keeps them.
    pub(super) fn admit(&self, genotype: &Expr, rng: &mut Rng) -> Option<Child> {
        match &self.grammar.products {
            Some(products) => self.filter.admit(&products.repair(genotype, products.target, rng)?),
            None => self.filter.admit(genotype),
        }
    }
}
