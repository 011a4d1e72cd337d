//! Turns the search's best formulas into the front that the user sees, and recommends one.
//!
//! Everything here is in float64 and in the table's own units.

use evolute_core::{BackendError, Data, Expr, Fit, Fitter, Parameters, Precision, Program, Target};
use rayon::prelude::*;

use crate::choice::{Entry, LeftOut, fitted, front, lengths};
use crate::domain::Domain;
use crate::rows::rounding_loss;
use crate::snap::{Snapper, free};
use crate::spelling::respell;
use crate::stress::Stress;
use crate::{Host, Settings, Technique, child};

/// A fit this close may keep a pole: it is exact for a table that was written with four digits.
const NEARLY_EXACT: f64 = 1e-7;

/// A member of the front.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Formula {
    /// The formula over the table's columns.
    pub expr: Expr,
    /// Its weighted mean squared error on every row.
    pub loss: f64,
}

/// A formula to finish.
pub(crate) struct Finalist {
    pub expr: Expr,
    /// Whether it is one of the linear models, which keep every term: many weak effects together
    /// can beat a few strong ones.
    pub linear: bool,
}

/// A finished formula, with what the choice needs to know of it.
struct Candidate {
    formula: Formula,
    /// Its left-out loss, less its loss.
    optimism: f64,
    kurtosis: f64,
    pole: bool,
    linear: bool,
}

pub(crate) struct Finished {
    pub front: Vec<Formula>,
    pub recommended: usize,
    /// The recommended formula's loss with each row left out in turn.
    pub left_out: f64,
    /// A short formula that would have been a rival, but for its pole.
    pub singular: Option<Formula>,
}

/// The table as the finish sees it. Constants are fitted to a sample of the rows, and those of the
/// recommended formula then to all.
pub(crate) struct Finisher<'a> {
    data: Data<'a>,
    domain: &'a Domain,
    settings: &'a Settings,
    cpu: &'a dyn Host,
    fitter: Box<dyn Fitter>,
    pub target: Target,
    /// The loss that rounding leaves.
    floor: f64,
    /// The loss of an exact formula, allowing for data that was written with 11 digits.
    exact: f64,
}

impl<'a> Finisher<'a> {
    pub fn new(data: Data<'a>, domain: &'a Domain, settings: &'a Settings, cpu: &'a dyn Host) -> Self {
        let fitter = domain.sample.all(|data| cpu.fitter(data, Precision::F64));
        let target = Target::of(data);
        let floor = rounding_loss(&target, Precision::F64);
        Self {
            data,
            domain,
            settings,
            cpu,
            fitter,
            target,
            floor,
            exact: floor.max(1e-20 * target.variance()),
        }
    }

    /// Whether `expr`, once finished, is within the limits and fits to rounding.
    pub fn is_exact(&self, expr: Expr) -> bool {
        self.polish(Finalist { expr, linear: false })
            .is_some_and(|candidate| candidate.formula.loss <= self.exact)
    }

    /// The `given` formulas also compete as they are, so that finishing them again loses nothing.
    pub fn finish<'e>(
        &self,
        finalists: Vec<Finalist>,
        given: impl Iterator<Item = &'e Expr>,
    ) -> Result<Finished, BackendError> {
        let mut candidates = vec![self.mean()];
        candidates.par_extend(
            finalists.into_par_iter().with_max_len(1).filter_map(|finalist| self.polish(finalist)),
        );
        let as_given = |expr: &Expr| {
            let loss = self.fitter.linearise(expr, &Parameters::default()).loss();
            self.candidate(expr.clone(), loss, self.domain.has_pole(expr), false)
        };
        candidates
            .extend(given.filter(|expr| self.settings.operators.admit(expr.nodes())).filter_map(as_given));
        let losses = self.losses(candidates.iter().map(|candidate| &candidate.formula.expr))?;
        candidates.iter_mut().zip(losses).for_each(|(candidate, loss)| candidate.formula.loss = loss);
        candidates.retain(|candidate| candidate.formula.loss.is_finite());
        let nearly_exact = self.exact.max(NEARLY_EXACT * self.target.variance());
        let refused: Vec<Candidate> = candidates
            .extract_if(.., |candidate| candidate.pole && candidate.formula.loss > nearly_exact)
            .collect();
        let mut ranked = self.rank(candidates)?;
        self.converge(&mut ranked[0])?;
        let (loss, left_out) = (ranked[0].formula.loss, ranked[0].formula.loss + ranked[0].optimism);
        let size = |formula: &Formula| self.settings.form.size(&formula.expr);
        let chosen = size(&ranked[0].formula);
        let missed = refused.into_iter().map(|candidate| candidate.formula).filter(|other| {
            (size(other) < chosen && other.loss < 1.1 * loss)
                || (size(other) <= 12 && other.loss < 0.1 * loss)
        });
        let (front, recommended) =
            front(ranked.into_iter().map(|candidate| candidate.formula).collect(), |formula| {
                (size(formula), formula.loss.max(self.exact))
            });
        Ok(Finished { front, recommended, left_out, singular: missed.min_by_key(size) })
    }

    fn losses<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<f64>, BackendError> {
        let programs: Vec<Program> = exprs.into_iter().map(Program::compile).collect();
        self.cpu.load(self.data, Precision::F64)?.losses(&programs)
    }

    /// The formula that every other has to beat, which is always a candidate.
    fn mean(&self) -> Candidate {
        let (expr, loss) = (Expr::constant(self.target.mean()), self.target.variance());
        let kurtosis =
            LeftOut::of(&self.fitter.influence(&expr, &child::parameters(&expr, self.settings.form)), loss)
                .kurtosis;
        let rows = self.data.target.len() as f64;
        let optimism = loss * ((rows / (rows - 1.0)).powi(2) - 1.0);
        Candidate { formula: Formula { expr, loss }, optimism, kurtosis, pole: false, linear: true }
    }

    fn polish(&self, Finalist { expr, linear }: Finalist) -> Option<Candidate> {
        let (variance, form, algebra) = (self.target.variance(), self.settings.form, &self.domain.algebra);
        let snapper = Snapper {
            fitter: &*self.fitter,
            algebra,
            form,
            rows: self.domain.sample.count(),
            floor: self.floor,
            variance,
        };
        let expr = form.rewrite(&expr, |part| algebra.parametrise(part))?;
        let parameters = child::parameters(&expr, self.settings.form);
        let mut fit = snapper.refit(expr, parameters, 30);
        if !fit.loss.is_finite() {
            return None;
        }
        if (!linear || fit.loss <= self.exact) && self.settings.uses(Technique::Snapping) {
            fit.parameters = free(&fit.expr, self.settings.form);
            fit = snapper.snap(fit);
        }
        let expr = form.shorten(&fit.expr, |part| algebra.present(part));
        // Before respelling, since intervals do not know that `x*x` has one sign.
        let pole = fit.pole || self.domain.has_pole(&expr);
        self.candidate(respell(&expr, &self.settings.operators), fit.loss, pole, linear)
    }

    /// `expr` with what the choice needs, if it is within the limits. `loss` is on the sample.
    fn candidate(&self, expr: Expr, loss: f64, pole: bool, linear: bool) -> Option<Candidate> {
        if self.settings.form.size(&expr) > self.settings.max_size || expr.variables().next().is_none() {
            return None;
        }
        let LeftOut { loss: left_out, kurtosis } = LeftOut::of(
            &self.fitter.influence(&expr, &fitted(&expr, self.settings.form)),
            self.target.variance(),
        );
        let optimism = (left_out - loss).max(0.0);
        left_out.is_finite().then_some(Candidate {
            formula: Formula { expr, loss },
            optimism,
            kurtosis,
            pole,
            linear,
        })
    }

    /// The candidates in order of description length.
    fn rank(&self, candidates: Vec<Candidate>) -> Result<Vec<Candidate>, BackendError> {
        let formulas: Vec<(&Expr, f64)> = candidates
            .iter()
            .map(|Candidate { formula, .. }| (&formula.expr, formula.loss.max(self.exact)))
            .collect();
        let handicaps =
            Stress::new(&self.domain.sample, self.settings).handicaps(&formulas, self.cpu, Precision::F64)?;
        let entries = candidates.iter().zip(handicaps).map(|(candidate, handicap)| {
            let Candidate { formula: Formula { ref expr, loss }, optimism, kurtosis, linear, .. } =
                *candidate;
            let unexplained =
                ((loss + optimism) * handicap).max(self.exact) / self.target.variance().max(self.exact);
            let nodes = self.settings.form.nodes(std::slice::from_ref(expr));
            Entry { nodes, constants: fitted(expr, self.settings.form), unexplained, kurtosis, linear }
        });
        let lengths = lengths(&entries.collect::<Vec<_>>(), self.data.target.len(), self.data.columns.len());
        let mut ranked: Vec<(f64, Candidate)> = lengths.into_iter().zip(candidates).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(ranked.into_iter().map(|(_, candidate)| candidate).collect())
    }

    /// Takes the constants to their optimum on every row.
    fn converge(&self, Candidate { formula, pole, .. }: &mut Candidate) -> Result<(), BackendError> {
        if formula.loss > self.exact {
            // From so near the optimum each step gains several digits.
            let steps = if self.data.target.len() > self.domain.sample.count() { 2 } else { 20 };
            let fit =
                Fit { steps, ..Fit::new(formula.expr.clone(), free(&formula.expr, self.settings.form)) };
            let expr = self.cpu.fitter(self.data, Precision::F64).fit_one(fit).expr;
            let loss = self.losses([&expr])?[0];
            if loss < formula.loss && (*pole || !self.domain.has_pole(&expr)) {
                *formula = Formula { expr, loss };
            }
        }
        Ok(())
    }
}
