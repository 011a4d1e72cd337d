//! Common curves of one variable, with inner constants that are scanned and not guessed.
//!
//! A fit finds a peak, a knot or a frequency only from nearby, so random constants mostly miss them. Here each
//! `motif` is tried over a grid (`scan`). Just after a start, a table that one variable mostly explains gets the
//! best sums and products of a few motifs (`pursuit`). From then on, each generation adds a motif to a few parents,
//! much as MARS adds hinges (Friedman, 1991).

mod motif;
mod pursuit;
mod scan;

use std::collections::HashSet;

use evolute_core::{BackendError, Expr, Node, OwnedData, Rng, TargetSummary};
use rayon::prelude::*;

use super::{Generation, Source, Stream};
use crate::config::TUNING;
use crate::data::Spacing;
use crate::problem::{CandidateFilter, Child, Problem};
use crate::variation::trees::{SMALL_OFFSET, random_node};
pub(super) use motif::{Axis, Motif};
use pursuit::Pursuit;
use scan::{Host, Scan, clamped};

pub(super) struct Shapes {
    /// The variables with enough distinct values to show a curve. There are none under a template.
    axes: Vec<Axis>,
    /// The motifs that the operators can spell, with their odds.
    motifs: Vec<(Motif, f64)>,
    /// The constant formula from which an offset starts.
    offset: Expr,
    /// The number of screening rows.
    rows: usize,
}

impl Source for Shapes {
    const NAME: &'static str = "shapes";
    type State = ();

    fn prepare(problem: &Problem<'_>, rows: &OwnedData) -> Self {
        let tuning = &TUNING.shapes;
        let variables =
            if problem.genome().takes_any_formula() { &problem.grammar().variables[..] } else { &[] };
        let sampled = (tuning.most_axis_values / variables.len().max(1)).clamp(64, TUNING.rows.probing);
        let axis = |&column: &usize| {
            let spacing = Spacing::of(rows.columns[column].iter().copied().take(sampled).collect())?;
            (spacing.count() >= tuning.least_values).then_some(Axis { column, spacing })
        };
        let operators = &problem.job.settings.operators;
        let predicts_the_target = problem.objective.loss_traits().predicts_the_target;
        let mean = if predicts_the_target { rows.with_data(TargetSummary::of).mean() } else { 0.0 };
        Self {
            axes: variables.iter().filter_map(axis).collect(),
            motifs: Motif::ALL.into_iter().filter(|(motif, _)| motif.is_allowed(operators)).collect(),
            offset: Expr::constant(if mean == 0.0 { SMALL_OFFSET } else { mean }),
            rows: rows.count().min(TUNING.rows.screening),
        }
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        let problem = generation.problem;
        let exact_loss = TUNING.exactness.worth_testing * problem.evaluator.scale.floor;
        let is_exact = generation.parents.overall.best().is_some_and(|best| best.loss <= exact_loss);
        if is_exact || self.axes.is_empty() || self.motifs.is_empty() {
            return Ok(Vec::new());
        }
        // A motif comes whole, so it need not wait for the limit on size to grow. The memory knows a constant only
        // roughly, so it would take a peak in the right place for one that was tried elsewhere.
        let filter =
            CandidateFilter { size_limit: problem.max_size(), seen: &HashSet::new(), ..generation.filter };
        let rng = &mut generation.stream(Stream::Shapes, 0);
        let mut formulas = Vec::new();
        // The first generation is left to the seeds, which solve many exact laws at once.
        let is_first_start = generation.age == generation.number;
        if generation.age == 1 && (is_first_start || rng.chance(TUNING.shapes.pursuit_after_restart)) {
            formulas = self.pursued(problem, &filter, rng)?;
        }
        // Where the grammar keeps dimensions, a curve of one variable seldom would.
        if generation.has_parents() && generation.grammar.products.is_none() {
            let scanned = |slot| self.scanned(generation, &mut generation.stream(Stream::Shapes, 1 + slot));
            let slots = (0..TUNING.shapes.scans * problem.scale.isqrt()).into_par_iter();
            formulas.par_extend(slots.filter_map(scanned));
        }
        let children = formulas.iter().filter_map(|formula| filter.admit(formula));
        Ok(children.map(|child| Child { fingerprint: rng.bits(), ..child }).collect())
    }
}

impl Shapes {
    /// The formulas of a pursuit along the only variable, or along one that explains most of the target.
    fn pursued(
        &self,
        problem: &Problem<'_>,
        filter: &CandidateFilter<'_>,
        rng: &mut Rng,
    ) -> Result<Vec<Expr>, BackendError> {
        let pursuit = Pursuit { problem, filter, rows: self.rows, offset: &self.offset };
        let axis = match &self.axes[..] {
            [only] => Some(only),
            _ => pursuit.leading_axis(&self.some_axes(rng), rng),
        };
        axis.map_or(Ok(Vec::new()), |axis| pursuit.formulas(axis, rng))
    }

    /// A parent with the best curve of a random motif, as a new term or as a factor of one, or else with a clamp.
    fn scanned(&self, generation: &Generation<'_>, rng: &mut Rng) -> Option<Expr> {
        let problem = generation.problem;
        if rng.chance(TUNING.shapes.clamp_share) {
            return self.with_clamp(generation.parent(rng), problem, rng);
        }
        let axes = self.some_axes(rng);
        let mut scan = Scan::default();
        let motif = rng.pick_weighted(&self.motifs);
        scan.add(motif, &axes, TUNING.shapes.curves / axes.len(), &problem.job.settings.operators, rng);
        let parent = generation.parent(rng);
        let host = match rng.below(4) {
            0 | 1 => Host::beside(parent),
            2 => Host::beside_times(parent, generation.grammar.variable(rng)),
            _ => Host::within(parent, |terms| terms.remove(rng.below(terms.len()))),
        };
        let found = scan.run(&[host], problem).into_iter().flatten().next()?;
        Some(found.formula)
    }

    /// `parent` with one of its variables made to level off.
    fn with_clamp(&self, parent: &Expr, problem: &Problem<'_>, rng: &mut Rng) -> Option<Expr> {
        let axis_at = |node: Node| {
            let Node::Var(column) = node else { return None };
            let place = self.axes.binary_search_by_key(&(column as usize), |axis| axis.column).ok()?;
            Some(&self.axes[place])
        };
        let position = random_node(parent, rng, |_, node| axis_at(node).is_some())?;
        clamped(parent, position, axis_at(parent.nodes()[position])?, problem, rng)
    }

    /// As many random axes as one scan takes.
    fn some_axes(&self, rng: &mut Rng) -> Vec<&Axis> {
        let count = self.axes.len().min(TUNING.shapes.most_axes);
        rng.sample(self.axes.len(), count).into_iter().map(|index| &self.axes[index]).collect()
    }
}
