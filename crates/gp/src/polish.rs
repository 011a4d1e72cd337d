//! Takes one formula from the search to what the user would see: refitted, snapped, spelled, and checked
//! against every rule as it then stands.
//!
//! Everything here is in float64 and in the table's own units.

use evolute_core::{
    BackendError, Data, Expr, Fitter, Loss, Node, Observations, Op, Precision, TargetSummary,
};

use crate::choice::{LeftOut, fitted};
use crate::domain::Domain;
use crate::gauge::Gauge;
use crate::snap::{Snapper, free};
use crate::spelling::respell;
use crate::translated::Translated;
use crate::{Form, Host, Hurry, Job, Settings, Technique, child, template};

/// A formula that keeps the rules.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Formula {
    /// As it is fitted.
    pub bred: Expr,
    /// As it is shown, over the table's columns.
    pub shown: Expr,
    /// Of what is shown.
    pub cost: usize,
    /// As a squared error.
    pub loss: f64,
    /// For each trend.
    pub proved: Vec<bool>,
}

/// A formula to finish.
pub(crate) struct Finalist {
    pub expr: Expr,
    /// Whether it is one of the linear models, which keep every term: many weak effects together
    /// can beat a few strong ones.
    pub linear: bool,
    /// Its score in the search. The lowest is finished first.
    pub score: f64,
}

/// A finished formula, with what the choice needs to know of it.
pub(crate) struct Candidate {
    pub formula: Formula,
    /// Its left-out loss, less its loss.
    pub optimism: f64,
    pub kurtosis: f64,
    pub pole: bool,
    pub linear: bool,
}

/// Fits constants to the domain's sample.
pub(crate) struct Polisher<'a> {
    pub domain: &'a Domain,
    pub settings: &'a Settings,
    pub cpu: &'a dyn Host,
    hurry: &'a Hurry,
    pub fitter: Translated<dyn Fitter>,
    smooth: Option<Translated<dyn Fitter>>,
    pub target: TargetSummary,
    pub gauge: Gauge,
    /// The best prediction for all rows.
    pub constant: f64,
    /// What a template's search starts from.
    pub starts: template::Starts,
    /// The loss that rounding leaves.
    floor: f64,
    /// The loss of an exact formula, allowing for data that was written with 11 digits.
    pub exact: f64,
}

impl<'a> Polisher<'a> {
    pub fn new(data: Observations<'_>, domain: &'a Domain, job: Job<'a>) -> Result<Self, BackendError> {
        let Job { settings, cpu, hurry, .. } = job;
        let (target, sample) = (TargetSummary::of(data.without_columns()), &domain.sample);
        let (gauge, constant) = Gauge::of(data, sample, &target, cpu)?;
        let floor = gauge.floor(sample, &target, Precision::F64, cpu)?;
        let translated = |data: Data<'_>, gauge: Gauge| Translated {
            inner: cpu.fitter(data, Precision::F64),
            form: settings.form.clone(),
            gauge,
        };
        let squared = |data: Data<'_>| {
            translated(Data { columns: data.inputs(), loss: &Loss::Squared, ..data }, Gauge::PLAIN)
        };
        let starts = settings
            .form
            .template()
            .map(|template| template::starts(template, sample, settings.seed, cpu, &hurry.halt()));
        Ok(Self {
            domain,
            settings,
            cpu,
            hurry,
            fitter: sample.all(|data| translated(data, gauge)),
            smooth: gauge.has_corner().then(|| sample.all(squared)),
            target,
            gauge,
            constant,
            starts: starts.transpose()?.unwrap_or_default(),
            floor,
            exact: floor.max(1e-20 * target.variance()),
        })
    }

    /// Whether `expr`, once finished, keeps the rules and fits to rounding.
    pub fn is_exact(&self, expr: Expr) -> bool {
        self.polish(expr, false).is_some_and(|candidate| candidate.formula.loss <= self.exact)
    }

    /// `linear` is as in [`Finalist`].
    pub fn polish(&self, expr: Expr, linear: bool) -> Option<Candidate> {
        let (form, algebra) = (&self.settings.form, &self.domain.algebra);
        let is_lawful = |bred: &Expr| {
            let whole = [form.whole(bred).into_owned()];
            self.keeps_form(&whole[0])
                && self.domain.trends.sample(&whole, self.cpu).is_ok_and(|keeps| keeps[0])
        };
        let snapper = Snapper {
            fitter: &self.fitter,
            smooth: self.smooth.as_ref().map(|smooth| smooth as _),
            gauge: self.gauge,
            algebra,
            form,
            is_lawful: &is_lawful,
            hurry: self.hurry,
            rows: self.domain.sample.count(),
            floor: self.floor,
            variance: self.target.variance(),
        };
        let expr = if form.template().is_some() { expr } else { self.domain.straightened(&expr) };
        let expr = form.rewrite(&expr, |part| algebra.parametrise(part))?;
        let parameters = child::parameters(&expr, form);
        let mut fit = snapper.refit(expr, parameters, 30);
        if !fit.loss.is_finite() {
            return None;
        }
        if (!linear || fit.loss <= self.exact) && self.settings.uses(Technique::Snapping) {
            fit.parameters = free(&fit.expr, form);
            fit = snapper.snap(fit);
        }
        let expr = form.shorten(&fit.expr, |part| algebra.present(part));
        // Before respelling, since intervals do not know that `x*x` has one sign.
        let pole = fit.pole || self.domain.has_pole(&form.whole(&expr));
        self.candidate(respell(&expr, &self.settings.operators), fit.loss, pole, linear)
    }

    /// `bred` with what the choice needs, if it keeps the rules. `loss` is on the sample.
    pub fn candidate(&self, bred: Expr, loss: f64, pole: bool, linear: bool) -> Option<Candidate> {
        let form = &self.settings.form;
        if bred.variables().next().is_none() && form.template().is_none() {
            return None;
        }
        let constants = fitted(&bred, form);
        let formula = self.formula(bred, loss)?;
        let LeftOut { loss: left_out, kurtosis } = match self.gauge == Gauge::PLAIN {
            true => LeftOut::of(&self.fitter.influence(&formula.bred, &constants), self.target.variance()),
            false => LeftOut::generalised(loss, constants.count(), self.domain.sample.count()),
        };
        // A template is what the user asked for, even on too few rows to test it.
        let left_out = if form.template().is_some() { left_out.min(f64::MAX.sqrt()) } else { left_out };
        let optimism = (left_out - loss).max(0.0);
        left_out.is_finite().then_some(Candidate { formula, optimism, kurtosis, pole, linear })
    }

    /// `bred` as it would be shown, if that keeps every rule.
    pub fn formula(&self, bred: Expr, loss: f64) -> Option<Formula> {
        let Settings { form, rules, max_size, .. } = self.settings;
        let whole = if form.template().is_some() { signs_joined(&form.whole(&bred)) } else { bred.clone() };
        let shown = rules.dimensions.as_ref().map(|dimensions| dimensions.dress(&whole)).unwrap_or(whole);
        let (cost, limited) = match form {
            Form::Template(_) => (rules.costs.of(shown.nodes()), self.settings.cost(&bred)),
            _ => (self.settings.cost(&shown), self.settings.cost(&shown)),
        };
        (limited <= *max_size && self.keeps_form(&shown)).then_some(())?;
        let proved = self.domain.trends.judge(&shown, self.cpu)?;
        Some(Formula { bred, shown, cost, loss, proved })
    }

    fn keeps_form(&self, whole: &Expr) -> bool {
        let rules = &self.settings.rules;
        rules.nesting_in(whole).or(rules.lacking_in(whole)).is_none()
            && rules.strict().is_none_or(|dimensions| dimensions.is_consistent(whole))
    }
}

/// `expr` with a negative number for each negated one, and `a - 2*b` for `a + -2*b`.
fn signs_joined(expr: &Expr) -> Expr {
    // Each subtree, and whether it is a product that its first node leads.
    let join = |node: Node, mut below: Vec<(Vec<Node>, bool)>| {
        let leads = below.is_empty() || (matches!(node, Node::Op(Op::Mul | Op::Div)) && below[0].1);
        let last = below.last_mut().map(|(nodes, leads)| (&mut nodes[..], *leads));
        let node = match (node, last) {
            (Node::Op(Op::Neg), Some(([Node::Const(value)], _))) => {
                return (vec![Node::Const(-*value)], true);
            }
            (Node::Op(op @ (Op::Add | Op::Sub)), Some(([Node::Const(value), ..], true))) if *value < 0.0 => {
                *value = -*value;
                Node::Op(if op == Op::Add { Op::Sub } else { Op::Add })
            }
            _ => node,
        };
        (below.into_iter().flat_map(|(nodes, _)| nodes).chain([node]).collect(), leads)
    };
    Expr::new(expr.fold(join).0)
}
