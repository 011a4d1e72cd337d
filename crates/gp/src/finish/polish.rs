//! Takes one formula from the search to what the user would see: refitted, snapped, spelled, and checked
//! against every rule as it then stands.

use evolute_core::{BackendError, Data, Expr, Fitter, Loss, Observations, Precision, TargetSummary};

use super::leave_one_out::LeaveOneOut;
use super::snap::Snapper;
use super::spelling::respell;
use crate::config::{Settings, TUNING, Technique};
use crate::data::{Domain, LossTransform, LoweringFitter};
use crate::job::Job;

/// A formula that keeps the rules.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Formula {
    /// The formula as it is fitted.
    pub genotype: Expr,
    /// The formula as it is shown, over the table's columns.
    pub shown: Expr,
    /// The size of what is shown, with each node at its cost.
    pub cost: usize,
    /// Its loss, as a squared error.
    pub loss: f64,
    /// For each trend, whether it is proved.
    pub proved: Vec<bool>,
}

/// A polished formula, with what the choice needs to know of it.
pub(super) struct Candidate {
    pub formula: Formula,
    /// Its leave-one-out loss, less its loss.
    pub optimism: f64,
    /// The kurtosis of its leave-one-out errors.
    pub kurtosis: f64,
    pub has_pole: bool,
    pub is_linear_model: bool,
}

/// Fits constants to the domain's sample.
pub(crate) struct Polisher<'a> {
    pub job: &'a Job<'a>,
    pub domain: Domain,
    pub fitter: LoweringFitter<dyn Fitter>,
    /// A fitter under the squared loss, if the job's loss has a corner.
    smooth: Option<LoweringFitter<dyn Fitter>>,
    pub target: TargetSummary,
    pub transform: LossTransform,
    /// The best prediction for all rows.
    pub constant: f64,
    /// The loss that rounding leaves.
    floor: f64,
    /// The greatest loss of an exact formula.
    pub exact_loss: f64,
}

impl<'a> Polisher<'a> {
    pub fn new(data: Observations<'_>, domain: Domain, job: &'a Job<'a>) -> Result<Self, BackendError> {
        let target = TargetSummary::of(data.without_columns());
        let (transform, constant) = LossTransform::of(data, &domain.sample, &target, job.cpu)?;
        let floor = transform.floor(&domain.sample, &target, Precision::F64, job.cpu)?;
        let under_squared_loss = |data: Data<'_>| {
            let data = Data { columns: data.inputs(), loss: &Loss::Squared, ..data };
            LoweringFitter::new(job.cpu.fitter(data, Precision::F64), LossTransform::IDENTITY, job)
        };
        Ok(Self {
            job,
            fitter: LoweringFitter::on_host(&domain.sample, Precision::F64, transform, job),
            smooth: transform.has_corner().then(|| domain.sample.with_data(under_squared_loss)),
            domain,
            target,
            transform,
            constant,
            floor,
            exact_loss: floor.max(TUNING.exactness.exact * target.variance()),
        })
    }

    /// Whether `genotype`, once polished, keeps the rules and fits to rounding.
    pub fn is_exact(&self, genotype: &Expr) -> bool {
        self.polish(genotype, false).is_some_and(|candidate| candidate.formula.loss <= self.exact_loss)
    }

    /// The polished `genotype`, if it is finite and keeps the rules. Unless it is exact, a linear model keeps
    /// every term, since many weak effects together can beat a few strong ones.
    pub(super) fn polish(&self, genotype: &Expr, is_linear_model: bool) -> Option<Candidate> {
        let settings = self.job.settings;
        let genome = &settings.genome;
        let algebra = &self.domain.algebra;
        let keeps_rules = |genotype: &Expr| {
            let phenotype = [genome.phenotype(genotype).into_owned()];
            self.keeps_structural_rules(&phenotype[0])
                && self.domain.trends.sample(&phenotype, self.job.cpu).is_ok_and(|keeps| keeps[0])
        };
        let snapper = Snapper {
            fitter: &self.fitter,
            smooth: self.smooth.as_ref().map(|smooth| smooth as _),
            transform: self.transform,
            algebra,
            genome,
            keeps_rules: &keeps_rules,
            overtime: &self.job.overtime,
            rows: self.domain.sample.count(),
            floor: self.floor,
            variance: self.target.variance(),
        };

        let genotype = if genome.takes_any_formula() {
            self.domain.with_linear_indicators(genotype)
        } else {
            genotype.clone()
        };
        let genotype = genome.rewrite(&genotype, |part| algebra.parametrise(part))?;
        let parameters = genome.searched_constants(&genotype);
        let mut fit = snapper.refit(genotype, parameters, TUNING.finish.polishing_steps);
        if !fit.loss.is_finite() {
            return None;
        }
        if (!is_linear_model || fit.loss <= self.exact_loss) && settings.uses(Technique::Snapping) {
            fit.parameters = genome.free_constants(&fit.expr);
            fit = snapper.snap(fit);
        }
        let genotype = genome.shorten(&fit.expr, |part| algebra.present(part));
        // This comes before respelling, since intervals do not know that `x*x` has one sign.
        let has_pole = fit.pole || self.domain.has_pole(&genome.phenotype(&genotype));
        let candidate = self.candidate(respell(&genotype, &settings.operators), fit.loss, has_pole)?;
        Some(Candidate { is_linear_model, ..candidate })
    }

    /// `genotype` as it stands, with what the choice needs, if it keeps the rules. `loss` is on the sample.
    pub(super) fn candidate(&self, genotype: Expr, loss: f64, has_pole: bool) -> Option<Candidate> {
        let genome = &self.job.settings.genome;
        if genome.takes_any_formula() && genotype.variables().next().is_none() {
            // The best constant is a candidate already.
            return None;
        }
        let constants = genome.counted_constants(&genotype);
        let formula = self.formula(genotype, loss)?;
        let mut leave_one_out = if self.transform.is_identity() {
            LeaveOneOut::of(&self.fitter.influence(&formula.genotype, &constants), self.target.variance())
        } else {
            LeaveOneOut::generalised(loss, constants.count(), self.domain.sample.count())
        };
        if !genome.takes_any_formula() {
            // There is no constant to fall back on, so the user's shape stands even on too few rows to test it.
            leave_one_out.loss = leave_one_out.loss.min(f64::MAX.sqrt());
        }
        if !leave_one_out.loss.is_finite() {
            return None;
        }
        let optimism = (leave_one_out.loss - loss).max(0.0);
        Some(Candidate {
            formula,
            optimism,
            kurtosis: leave_one_out.kurtosis,
            has_pole,
            is_linear_model: false,
        })
    }

    /// `genotype` as it would be shown, if that keeps every rule.
    pub(super) fn formula(&self, genotype: Expr, loss: f64) -> Option<Formula> {
        let Settings { genome, rules, max_size, .. } = self.job.settings;
        let mut shown = genome.shown(&genotype);
        if let Some(dimensions) = &rules.dimensions {
            shown = dimensions.with_unit_factors(&shown);
        }
        let sizes = genome.sizes(&genotype, &shown, |nodes| rules.costs.of(nodes));
        if sizes.limited > *max_size || !self.keeps_structural_rules(&shown) {
            return None;
        }
        let proved = self.domain.trends.judge(&shown, self.job.cpu)?;
        Some(Formula { genotype, shown, cost: sizes.shown, loss, proved })
    }

    /// Whether `phenotype` keeps the rules that do not depend on the values of its constants.
    fn keeps_structural_rules(&self, phenotype: &Expr) -> bool {
        let rules = &self.job.settings.rules;
        rules.nesting_in(phenotype).is_none()
            && rules.lacking_in(phenotype).is_none()
            && rules.strict().is_none_or(|dimensions| dimensions.is_consistent(phenotype))
    }
}
