//! Takes one formula from the search to what the user would see: refitted, snapped, spelled, and checked
//! against every rule as it then stands.

use std::sync::Arc;

use evolute_core::{
    BackendError, Data, Expr, Fit, Fitter, Loss, Node, Observations, Op, Precision, TargetSummary,
};

use super::Solution;
use super::choice::Shape;
use super::forms::Forms;
use super::leave_one_out::{LeaveOneOut, Spread};
use super::price::{round_numbers_price, subset_price};
use super::snap::Snapper;
use super::spelling::respell;
use super::weighting::{Pilot, Weighting, matches_every_row};
use crate::config::{NoiseChoice, Settings, TUNING, Technique};
use crate::data::{Domain, LossTransform, LoweringFitter, NoiseShape, mean, mean_weight, predictions};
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
    /// Its loss under the user's weights alone, as a squared error.
    pub loss: f64,
    /// For each trend, whether it is proved.
    pub proved: Vec<bool>,
}

/// A polished formula, with what the choice needs to know of it.
pub(super) struct Candidate {
    pub formula: Formula,
    /// Its loss under the noise model's weights too.
    pub weighted_loss: f64,
    /// The number of its constants that count as fitted.
    pub constants: usize,
    /// Its leave-one-out loss under those weights, less its loss.
    pub optimism: f64,
    /// The kurtosis of its leave-one-out errors.
    pub kurtosis: f64,
    pub has_pole: bool,
    pub is_linear_model: bool,
}

/// How a formula is polished.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Treatment {
    /// Every constant is fitted, and then snapped if it can be.
    Usual,
    /// Unless it is exact, it keeps every term, since many weak effects together can beat a few strong ones.
    LinearModel,
    /// Its round constants stay as they are.
    Nominee,
}

/// Fits constants to the domain's sample.
pub(crate) struct Polisher<'a> {
    pub job: &'a Job<'a>,
    pub domain: Arc<Domain>,
    pub weighting: Weighting,
    /// The weight of each row of the sample under that noise model, unless those are the user's.
    pub weights: Option<Vec<f64>>,
    pub fitter: LoweringFitter<dyn Fitter>,
    /// A fitter under the squared loss, if the job's loss has a corner.
    smooth: Option<LoweringFitter<dyn Fitter>>,
    pub target: TargetSummary,
    pub(super) spread: Spread,
    pub transform: LossTransform,
    /// The best prediction for all rows, under the user's weights alone.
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
            spread: domain.sample.with_data(|data| Spread::of(data, &target)),
            domain: Arc::new(domain),
            weighting: Weighting { is_absolute: job.settings.noise == NoiseChoice::Known, ..Weighting::EVEN },
            weights: None,
            target,
            transform,
            constant,
            floor,
            exact_loss: floor.max(TUNING.exactness.exact * target.variance()),
        })
    }

    /// The same under the weights that follow from the predictions of `pilot`.
    pub fn weighted_by(&self, pilot: &Pilot) -> Result<Self, BackendError> {
        let sample = &self.domain.sample;
        let predictions = predictions(&pilot.phenotype, sample, self.job.cpu)?;
        Ok(self.weighted(pilot.weighting, pilot.weighting.weights(sample, &predictions)))
    }

    /// The same under the weights that follow from the observed target.
    pub fn weighted_by_target(&self, shape: NoiseShape) -> Self {
        self.weighted(Weighting { shape, ..Weighting::EVEN }, shape.weights(&self.domain.sample))
    }

    fn weighted(&self, weighting: Weighting, weights: Vec<f64>) -> Self {
        let job = self.job;
        let (target, spread, fitter) = self.domain.sample.with_data(|data| {
            let data = Data { weights: Some(&weights), ..data };
            let target = TargetSummary::of(data);
            (target, Spread::of(data, &target), job.cpu.fitter(data, Precision::F64))
        });
        let floor = crate::data::squared_rounding(&target, Precision::F64);
        Self {
            job,
            domain: self.domain.clone(),
            weighting,
            weights: Some(weights),
            fitter: LoweringFitter::new(fitter, LossTransform::IDENTITY, job),
            smooth: None,
            target,
            spread,
            transform: LossTransform::IDENTITY,
            constant: self.constant,
            floor,
            exact_loss: floor.max(TUNING.exactness.exact * target.variance()),
        }
    }

    /// Lends the sample to `work`, under the noise model's weights.
    pub(super) fn with_sample<R>(&self, work: impl FnOnce(Data<'_>) -> R) -> R {
        self.domain
            .sample
            .with_data(|data| work(Data { weights: self.weights.as_deref().or(data.weights), ..data }))
    }

    /// The mean of those weights.
    pub(super) fn mean_weight(&self) -> f64 {
        self.weights.as_deref().map_or_else(|| mean_weight(&self.domain.sample), mean)
    }

    /// The shape whose stabilised scale suits the noise model. Its floor is high enough that zero is not far off.
    pub(super) fn stabilising(&self) -> NoiseShape {
        let own = self.weighting.shape;
        NoiseShape {
            floor: own.floor.max(NoiseShape::of_target(own.kind, &self.domain.sample.target).floor),
            ..own
        }
    }

    /// Whether `genotype`, once polished, keeps the rules and is exact.
    pub fn becomes_exact(&self, genotype: &Expr) -> bool {
        self.polish(genotype, Treatment::Usual).is_some_and(|candidate| self.is_exact(&candidate))
    }

    /// Whether `candidate` fits to rounding, on the small rows as well as on the large ones.
    pub(super) fn is_exact(&self, candidate: &Candidate) -> bool {
        let sample = &self.domain.sample;
        // A given loss may be there in order to ignore some rows.
        let fits_each_row = || {
            !self.transform.is_identity()
                || predictions(&candidate.formula.shown, sample, self.job.cpu)
                    .is_ok_and(|values| matches_every_row(&sample.target, &values))
        };
        candidate.weighted_loss <= self.exact_loss && fits_each_row()
    }

    /// `genotype` with a coefficient wherever one can matter, unless a constant part of it is not finite.
    pub(super) fn normal_form(&self, genotype: &Expr) -> Option<Expr> {
        let genome = &self.job.settings.genome;
        let genotype = if genome.takes_any_formula() {
            self.domain.with_linear_indicators(&self.domain.without_idle_abs(genotype))
        } else {
            genotype.clone()
        };
        genome.rewrite(&genotype, |part| self.domain.algebra.parametrise(part))
    }

    /// What the choice would count of a genotype in that form, were none of its constants snapped.
    pub(super) fn shape_of_normal_form(&self, genotype: &Expr) -> Shape {
        let settings = self.job.settings;
        let constants = settings.genome.searched_constants(genotype);
        Shape::of(
            &settings.genome.nodes(genotype),
            &constants,
            settings.cost(genotype),
            self.domain.sample.inputs().len(),
        )
    }

    /// What the choice counts of `candidate`. Its price is that of its normal form, whatever its spelling.
    pub(super) fn shape(&self, candidate: &Candidate) -> Shape {
        let settings = self.job.settings;
        let Formula { genotype, shown, .. } = &candidate.formula;
        let mut shape = self.shape_of_normal_form(self.normal_form(genotype).as_ref().unwrap_or(genotype));
        if candidate.is_linear_model {
            shape.price = subset_price(&settings.genome.nodes(genotype), self.domain.sample.inputs().len());
        }
        // Simplified, a closed form such as `2*pi` is one number.
        shape.price += round_numbers_price(
            &settings.genome.shorten(genotype, |part| self.domain.algebra.simplify(part)),
        );
        if settings.rules.dimensions.as_ref().is_some_and(|dimensions| !dimensions.is_consistent(shown)) {
            shape.price += TUNING.prices.inconsistent_dimensions;
        }
        Shape { size: settings.cost(genotype), constants: candidate.constants, ..shape }
    }

    /// The polished `genotype`, if it is finite and keeps the rules.
    pub(super) fn polish(&self, genotype: &Expr, treatment: Treatment) -> Option<Candidate> {
        let is_linear_model = treatment == Treatment::LinearModel;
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
            spread: &self.spread,
        };

        let genotype = self.normal_form(genotype)?;
        let parameters = match treatment {
            Treatment::Nominee => genome.free_constants(&genotype),
            Treatment::Usual | Treatment::LinearModel => genome.searched_constants(&genotype),
        };
        let mut fit = snapper.refit(genotype, parameters, TUNING.finish.polishing_steps);
        if !fit.loss.is_finite() {
            return None;
        }
        // On centred columns, a linear model's offset is only rounding.
        if let (true, &[.., Node::Const(offset), Node::Op(Op::Add)]) = (is_linear_model, fit.expr.nodes())
            && offset * offset < TUNING.exactness.exact * fit.loss
        {
            fit.expr.set_constant(fit.expr.root() - 1, 0.0);
        }
        let snaps = (!is_linear_model || fit.loss <= self.exact_loss) && settings.uses(Technique::Snapping);
        let snap = |mut fit: Fit| {
            fit.parameters = genome.free_constants(&fit.expr);
            if snaps { snapper.snap(fit) } else { fit }
        };
        let is_allowed =
            |genotype: &Expr| self.formula(respell(genotype, &settings.operators), 0.0).is_some();
        let forms = Forms {
            job: self.job,
            domain: &self.domain,
            fitter: &self.fitter,
            is_allowed: &is_allowed,
            floor: self.floor,
        };
        let fit = forms.settle(fit, &snap)?;
        let genotype = self.with_holes_near_one(forms.present(&fit.expr));
        // This comes before respelling, since intervals do not know that `x*x` has one sign.
        let has_pole = fit.pole || self.domain.has_pole(&genome.phenotype(&genotype));
        let candidate = self.candidate(respell(&genotype, &settings.operators), fit.loss, has_pole)?;
        Some(Candidate { is_linear_model, ..candidate })
    }

    /// The same formula, without a factor that has drifted between a template's constant and a hole, as in `1e-30*f(x)`.
    fn with_holes_near_one(&self, mut genotype: Expr) -> Expr {
        let Some(template) = self.job.settings.genome.template() else { return genotype };
        let values = |genotype: &Expr| {
            predictions(&template.lower(genotype).expr, &self.domain.sample, self.job.cpu).ok()
        };
        for hole in 0..template.arities.len() {
            let rescalings = template.rescalings(&genotype, hole);
            if rescalings.is_empty() {
                continue;
            }
            let Some(old) = values(&genotype) else { continue };
            let is_same =
                |new: Vec<f64>| old.iter().zip(new).all(|(old, new)| (old - new).abs() <= 1e-9 * old.abs());
            if let Some(rescaled) = rescalings.into_iter().find(|new| values(new).is_some_and(is_same)) {
                genotype = rescaled;
            }
        }
        genotype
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
            LeaveOneOut::of(&self.fitter.influence(&formula.genotype, &constants), &self.spread)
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
            weighted_loss: loss,
            constants: constants.count(),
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

    /// `formula` as a member of the front, with nothing yet known of its errors.
    pub(super) fn solution(&self, formula: &Formula) -> Solution {
        Solution {
            parts: vec![formula.shown.clone()],
            cost: formula.cost,
            loss: self.transform.loss(formula.loss),
            holes: self.job.settings.genome.holes(&formula.genotype),
            proved: formula.proved.clone(),
            ..Solution::default()
        }
    }

    /// Whether `phenotype` keeps the rules that do not depend on the values of its constants.
    fn keeps_structural_rules(&self, phenotype: &Expr) -> bool {
        let rules = &self.job.settings.rules;
        rules.nesting_in(phenotype).is_none()
            && rules.lacking_in(phenotype).is_none()
            && rules.strict().is_none_or(|dimensions| dimensions.is_consistent(phenotype))
    }
}
