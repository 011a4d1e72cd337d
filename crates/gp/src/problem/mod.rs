//! What stays fixed while one part of a formula is searched for on one device.
//!
//! A [`Problem`] joins the objective's evaluator to the grammars, the limits and the linear models. It says
//! what a fit scores and in which niche, and its [`CandidateFilter`] says which children are worth fitting.

mod filter;
mod linear_models;
mod wide;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use evolute_core::{Backend, BackendError, Expr, Fit, OwnedData, Precision};

use crate::archive::{Member, Niche};
use crate::config::{Settings, TUNING, Technique};
use crate::data::{LoweringFitter, inputs, stratified_sample};
use crate::finish::choice::Shape;
use crate::genome::Genome;
use crate::job::{Job, Step, scale_of};
use crate::objective::{Evaluator, Objective};
use crate::sparse::Workspace;
use crate::variation::Grammar;
pub(crate) use filter::{CandidateFilter, Child, Claim, shape_hash};
pub(crate) use wide::Wide;

pub(crate) struct Problem<'a> {
    pub objective: &'a dyn Objective,
    pub job: &'a Job<'a>,
    /// Which part of the formula is sought. It also names the random streams.
    pub part: usize,
    /// The factor by which a generation grows to fill the device.
    pub scale: usize,
    /// Whether its island follows another, and so leaves to that one all the work that is the host's.
    pub follows: bool,
    /// Whether that island is done, so that this one's generation is of no more use.
    pub is_recalled: AtomicBool,
    /// Whether the host breeds a generation while the device fits the one before.
    pub overlaps: bool,
    pub evaluator: Evaluator,
    /// The grammars with which the generations breed in turn. They share one simplifier.
    grammars: Vec<Grammar>,
    /// The best linear model with each number of variables, if the genome takes them.
    pub linear_models: Vec<Expr>,
    /// What sparse regressions work with, if they can make genotypes.
    pub sparse: Option<Workspace<'a>>,
    /// The part of the device that screens their terms, if there is one.
    pub wide: Option<Wide>,
    pub most_constants: usize,
    /// The number of confirming rows.
    pub rows: usize,
    /// The number of inputs.
    pub columns: usize,
}

/// What a formula pays for its shape.
pub(crate) struct Complexity {
    pub shape: Shape,
    /// What it must save in deviance to be worth its shape.
    pub penalty: f64,
}

impl<'a> Problem<'a> {
    /// The problem of one `part` of `objective`, whose `evaluator` has these confirming `rows` on `device`.
    pub fn new(
        objective: &'a dyn Objective,
        part: usize,
        evaluator: Evaluator,
        rows: &OwnedData,
        device: &dyn Backend,
        follows: bool,
    ) -> Result<Self, BackendError> {
        let job = objective.job();
        let settings = job.settings;
        let least_constants = 2 + settings.genome.named_constant_count();
        let most_constants = (rows.count() / TUNING.fitting.rows_per_constant).max(least_constants);
        let (grammars, linear_models) = match settings.genome.template() {
            Some(template) => {
                let fullest = &objective.calibrated_genotypes()[0];
                (
                    Grammar::of_holes(template, fullest, rows, &objective.domain().algebra, settings),
                    Vec::new(),
                )
            }
            None => {
                let grammar = Grammar::new(rows, settings);
                let share = TUNING.rows.forward_selection / objective.parts();
                let sample =
                    stratified_sample(rows, share.clamp(TUNING.rows.probing, 2 * TUNING.rows.confirming));
                let fitter = LoweringFitter::on_host(&sample, Precision::F64, evaluator.scale.transform, job);
                // Each term takes four nodes.
                let most_terms = (settings.max_size / 4).min(most_constants - 1);
                let models =
                    linear_models::by_forward_selection(&grammar, &fitter, most_terms, &job.overtime);
                (taking_turns(grammar, settings), models)
            }
        };
        let has_sparse = settings.genome.takes_any_formula()
            && objective.loss_traits().predicts_the_target
            && rows.count() >= TUNING.sparse.least_rows;
        let sparse = if has_sparse {
            let columns = sparse_columns(&grammars[0].variables, &linear_models);
            Some(Workspace::new(rows, &columns, &evaluator.rescaling, job))
        } else {
            None
        };
        Ok(Self {
            objective,
            sparse,
            wide: if has_sparse { Wide::of(device)? } else { None },
            job,
            part,
            scale: scale_of(device),
            follows,
            is_recalled: false.into(),
            overlaps: !device.is_host() && !follows,
            evaluator,
            grammars,
            linear_models,
            most_constants,
            rows: rows.count(),
            columns: rows.inputs().len(),
        })
    }

    /// Whether a generation must end now.
    pub fn is_cut(&self) -> bool {
        self.is_recalled.load(Relaxed) || self.job.overtime.cuts(Step::Searching)
    }

    pub fn uses(&self, technique: Technique) -> bool {
        self.job.settings.uses(technique)
    }

    pub fn genome(&self) -> &'a Genome {
        &self.job.settings.genome
    }

    /// Whether the data may be exact, or the `best` formula fits them as a law would.
    pub fn may_follow_a_law(&self, best: Option<&Member>) -> bool {
        let loose = TUNING.noise.loose_fit * self.evaluator.scale.baseline;
        self.sparse.as_ref().is_some_and(|workspace| workspace.sample.may_be_exact)
            || best.is_some_and(|best| best.loss < loose)
    }

    /// The first grammar, for what all of them have in common.
    pub fn grammar(&self) -> &Grammar {
        &self.grammars[0]
    }

    /// The grammar that breeds this many generations after a start.
    pub fn grammar_at(&self, age: u64) -> &Grammar {
        &self.grammars[age as usize % self.grammars.len()]
    }

    /// The genotypes that every start begins with: the linear models, or a template with simple holes.
    pub fn initial_population(&self) -> impl Iterator<Item = &Expr> {
        self.linear_models.iter().chain(self.objective.calibrated_genotypes())
    }

    /// The greatest size of a genotype in parametrised form.
    pub fn max_size(&self) -> usize {
        let shown = self.job.settings.max_size;
        shown.max((2 * shown + 2).min(TUNING.growth.parametrised_allowance))
    }

    /// Whether `genotype` keeps the columns' dimensions, where the search tells such formulas apart.
    fn is_consistent(&self, genotype: &Expr) -> Option<bool> {
        match &self.job.settings.rules.dimensions {
            Some(dimensions) if self.genome().takes_any_formula() => Some(dimensions.is_consistent(genotype)),
            _ => None,
        }
    }

    /// The niche of `genotype`, unless its constants make it break a trend.
    pub fn niche(&self, genotype: &Expr) -> Niche {
        let Settings { genome, rules, .. } = self.job.settings;
        if !rules.required.is_empty() && rules.lacking_in(&genome.phenotype(genotype)).is_some() {
            return Niche::INFEASIBLE;
        }
        let niche = if self.uses(Technique::Niches) {
            Niche::of(&genome.chosen_nodes(genotype))
        } else {
            Niche::default()
        };
        if self.is_consistent(genotype) == Some(true) { niche.consistent() } else { niche }
    }

    /// Whether each fit keeps every trend, as far as a sample shows.
    pub fn keep_trends(&self, fits: &[&Fit]) -> Result<Vec<bool>, BackendError> {
        if self.job.settings.rules.trends.is_empty() {
            return Ok(vec![true; fits.len()]);
        }
        let formulas: Vec<Expr> =
            fits.iter().map(|fit| self.restore(&self.genome().phenotype(&fit.expr))).collect();
        self.objective.domain().trends.sample(&formulas, self.job.cpu)
    }

    /// Whether `fit` has a wave that is too fast for the rows, and is not close enough to vouch for it.
    pub fn has_unresolved_wave(&self, fit: &Fit) -> bool {
        let is_close = fit.loss < TUNING.forms.fast_wave_unexplained * self.evaluator.scale.baseline;
        !is_close && self.grammar().has_fast_wave(&fit.expr)
    }

    /// Whether a divisor of `fit` passes through zero among the rows.
    pub fn has_pole(&self, fit: &Fit) -> bool {
        fit.pole || (self.genome().takes_any_formula() && self.grammar().has_hidden_pole(&fit.expr))
    }

    pub fn complexity(&self, fit: &Fit) -> Complexity {
        let nodes = self.genome().nodes(&fit.expr);
        let size = self.job.settings.rules.costs.of(&nodes);
        let shape = Shape::of(&nodes, &fit.parameters, size, self.columns);
        let length = TUNING.archive.price_per_node * size as f64;
        let is_inconsistent = self.is_consistent(&fit.expr) == Some(false);
        let dimensions = if is_inconsistent { TUNING.prices.inconsistent_dimensions } else { 0.0 };
        Complexity {
            shape: Shape { price: shape.price + dimensions, ..shape },
            penalty: (TUNING.archive.shape_share * shape.price + length + dimensions) / self.rows as f64,
        }
    }

    /// An estimate of the description length by which the finish will choose, if it chooses so.
    pub fn estimated_length(&self, shape: Shape, loss: f64) -> Option<f64> {
        let is_regression = self.objective.loss_traits().predicts_the_target;
        is_regression.then(|| shape.estimated_length(loss / self.evaluator.scale.baseline, self.rows))
    }

    /// The loss of `fit`, or the floor if that is greater.
    pub fn floored_loss(&self, fit: &Fit) -> f64 {
        fit.loss.max(self.evaluator.scale.floor)
    }

    /// The factor of the extrapolation penalty for each fit.
    pub fn extrapolation_factors(&self, fits: &[&Fit]) -> Result<Vec<f64>, BackendError> {
        let formulas: Vec<(&Expr, f64)> =
            fits.iter().map(|fit| (&fit.expr, self.floored_loss(fit))).collect();
        self.evaluator.extrapolation.factors(&formulas, self.job.cpu, self.evaluator.rescaling.precision)
    }

    /// The loss that counts in the archive, with the penalties for `extrapolation` and for a pole.
    pub fn penalised_loss(&self, fit: &Fit, extrapolation: f64) -> f64 {
        self.floored_loss(fit) * extrapolation * if fit.pole { TUNING.archive.pole_factor } else { 1.0 }
    }

    /// A genotype of the search, in the table's own units.
    pub fn restore(&self, genotype: &Expr) -> Expr {
        self.evaluator.rescaling.restore(genotype)
    }

    /// Whether float64 can hold `member` in the table's own units.
    pub fn can_restore(&self, member: &Member) -> bool {
        self.evaluator.rescaling.is_absent()
            || self.objective.domain().can_hold(&self.restore(&member.expr), self.evaluator.scale.spread)
    }

    /// Whether `member` is exact, with too few constants to be so by interpolating.
    pub fn is_exact(&self, member: &Member) -> bool {
        let constants = self.genome().searched_constants(&member.expr).count();
        self.rows >= constants + TUNING.exactness.spare_rows
            && self.objective.is_exact(&self.restore(&member.expr), member.loss, self.evaluator.scale.floor)
    }
}

/// The columns of sparse regressions: all `variables`, or of too many those that the `linear_models` take first.
fn sparse_columns(variables: &[usize], linear_models: &[Expr]) -> Vec<usize> {
    let most = TUNING.sparse.most_variables;
    match linear_models.iter().take(most).next_back() {
        Some(model) if variables.len() > most => inputs::read_by([model]),
        _ => variables.iter().copied().take(most).collect(),
    }
}

/// The grammars of successive generations. Where dimensions are known, most generations keep them, and
/// unless that is a rule the others look for a law whose constants have dimensions of their own.
fn taking_turns(grammar: Grammar, settings: &Settings) -> Vec<Grammar> {
    let keeping = match &settings.rules.dimensions {
        Some(dimensions) if settings.uses(Technique::Dimensions) => grammar.keeping(dimensions),
        _ => None,
    };
    match keeping {
        Some(keeping) if settings.rules.strict().is_some() => vec![keeping],
        Some(keeping) => vec![grammar, keeping.clone(), keeping],
        None => vec![grammar],
    }
}
