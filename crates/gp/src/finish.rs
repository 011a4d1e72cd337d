//! Turns the search's best formulas into the front that the user sees, and recommends one.
//!
//! Everything here is in float64 and in the table's own units.

use evolute_core::{
    Algebra, BackendError, Data, Expr, Fit, Fitter, Interval, Precision, Program, Target, reference,
};
use rayon::prelude::*;

use crate::choice::{Entry, LeftOut, fitted, lengths};
use crate::poles::Neighbours;
use crate::rows::{Rows, rounding_loss};
use crate::snap::{Snapper, free};
use crate::spelling::respell;
use crate::stress::Stress;
use crate::{Host, Settings, Technique, child};

/// A fit this close may keep a pole: it is exact for a table that was written with four digits.
const NEARLY_EXACT: f64 = 1e-7;

/// A member of the front.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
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
    sample: Rows,
    settings: &'a Settings,
    cpu: &'a dyn Host,
    ranges: Vec<Interval>,
    algebra: Algebra,
    fitter: Box<dyn Fitter>,
    pub target: Target,
    /// The loss that rounding leaves.
    floor: f64,
    /// The loss of an exact formula, allowing for data that was written with 11 digits.
    exact: f64,
}

impl<'a> Finisher<'a> {
    pub fn new(data: Data<'a>, sample: Rows, settings: &'a Settings, cpu: &'a dyn Host) -> Self {
        let ranges: Vec<Interval> =
            data.columns.par_iter().map(|column| Interval::around(column.iter().copied())).collect();
        let algebra = Algebra::new(ranges.iter().map(|range| range.low >= 0.0).collect());
        let fitter = sample.all(|data| cpu.fitter(data, Precision::F64));
        let target = Target::of(data);
        let floor = rounding_loss(&target, Precision::F64);
        Self {
            data,
            sample,
            settings,
            cpu,
            ranges,
            algebra,
            fitter,
            target,
            floor,
            exact: floor.max(1e-20 * target.variance()),
        }
    }

    /// Whether simplifying `expr` keeps its value. In a table's own units, a high power of a large
    /// number needs a coefficient that float64 cannot hold.
    pub fn can_hold(&self, expr: &Expr) -> bool {
        let row = self.sample.row(0);
        let value = reference::value(expr, &row);
        let same = |simpler: Expr| {
            (reference::value(&simpler, &row) - value).abs()
                <= 1e-6 * (value.abs() + self.target.variance().sqrt())
        };
        self.algebra.parametrise(expr).is_some_and(same)
    }

    /// Whether `expr`, once finished, is within the limits and fits to rounding.
    pub fn is_exact(&self, expr: Expr) -> bool {
        self.polish(Finalist { expr, linear: false })
            .is_some_and(|candidate| candidate.formula.loss <= self.exact)
    }

    pub fn finish(&self, finalists: Vec<Finalist>) -> Result<Finished, BackendError> {
        let mut candidates = vec![self.mean()];
        candidates.par_extend(
            finalists.into_par_iter().with_max_len(1).filter_map(|finalist| self.polish(finalist)),
        );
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
        let size = ranked[0].formula.expr.size();
        let missed = refused.into_iter().map(|candidate| candidate.formula).filter(|other| {
            (other.expr.size() < size && other.loss < 1.1 * loss)
                || (other.expr.size() <= 12 && other.loss < 0.1 * loss)
        });
        let (front, recommended) =
            front(ranked.into_iter().map(|candidate| candidate.formula).collect(), self.exact);
        Ok(Finished {
            front,
            recommended,
            left_out,
            singular: missed.min_by_key(|formula| formula.expr.size()),
        })
    }

    fn losses<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<f64>, BackendError> {
        let programs: Vec<Program> = exprs.into_iter().map(Program::compile).collect();
        self.cpu.load(self.data, Precision::F64)?.losses(&programs)
    }

    fn has_pole(&self, expr: &Expr) -> bool {
        Neighbours::new(&self.sample, &self.ranges).has_pole(expr)
    }

    /// The formula that every other has to beat, which is always a candidate.
    fn mean(&self) -> Candidate {
        let (expr, loss) = (Expr::constant(self.target.mean()), self.target.variance());
        let kurtosis = LeftOut::of(&self.fitter.influence(&expr, &child::parameters(&expr)), loss).kurtosis;
        let rows = self.data.target.len() as f64;
        let optimism = loss * ((rows / (rows - 1.0)).powi(2) - 1.0);
        Candidate { formula: Formula { expr, loss }, optimism, kurtosis, pole: false, linear: true }
    }

    fn polish(&self, Finalist { expr, linear }: Finalist) -> Option<Candidate> {
        let variance = self.target.variance();
        let snapper = Snapper {
            fitter: &*self.fitter,
            algebra: &self.algebra,
            rows: self.sample.count(),
            floor: self.floor,
            variance,
        };
        let expr = self.algebra.parametrise(&expr)?;
        let parameters = child::parameters(&expr);
        let mut fit = snapper.refit(expr, parameters, 30);
        if !fit.loss.is_finite() {
            return None;
        }
        if (!linear || fit.loss <= self.exact) && self.settings.uses(Technique::Snapping) {
            fit.parameters = free(&fit.expr);
            fit = snapper.snap(fit);
        }
        let expr = respell(&self.algebra.present(&fit.expr), &self.settings.operators);
        if expr.size() > self.settings.max_size || expr.variables().next().is_none() {
            return None;
        }
        let LeftOut { loss: left_out, kurtosis } =
            LeftOut::of(&self.fitter.influence(&expr, &fitted(&expr)), variance);
        let (optimism, pole) = ((left_out - fit.loss).max(0.0), fit.pole || self.has_pole(&expr));
        left_out.is_finite().then_some(Candidate {
            formula: Formula { expr, loss: fit.loss },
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
            Stress::new(&self.sample, self.settings).handicaps(&formulas, self.cpu, Precision::F64)?;
        let entries = candidates.iter().zip(handicaps).map(|(candidate, handicap)| {
            let Candidate { formula: Formula { ref expr, loss }, optimism, kurtosis, linear, .. } =
                *candidate;
            let unexplained =
                ((loss + optimism) * handicap).max(self.exact) / self.target.variance().max(self.exact);
            Entry { expr, constants: fitted(expr), unexplained, kurtosis, linear }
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
            let steps = if self.data.target.len() > self.sample.count() { 2 } else { 20 };
            let fit = Fit { steps, ..Fit::new(formula.expr.clone(), free(&formula.expr)) };
            let expr = self.cpu.fitter(self.data, Precision::F64).fit_one(fit).expr;
            let loss = self.losses([&expr])?[0];
            if loss < formula.loss && (*pole || !self.has_pole(&expr)) {
                *formula = Formula { expr, loss };
            }
        }
        Ok(())
    }
}

/// A front around the first of `ranked`, and its place. From the smallest up, each other formula
/// joins if that leaves every member more accurate than all smaller ones. Within a size, rank decides.
fn front(mut ranked: Vec<Formula>, exact: f64) -> (Vec<Formula>, usize) {
    ranked[1..].sort_by_key(|formula| formula.expr.size());
    let clearly_better = |larger: &Formula, smaller: &Formula| {
        larger.expr.size() > smaller.expr.size()
            && larger.loss.max(exact) < smaller.loss.max(exact) * (1.0 - 1e-9)
    };
    let mut front: Vec<Formula> = Vec::new();
    for formula in ranked {
        if front.iter().all(|member| clearly_better(member, &formula) || clearly_better(&formula, member)) {
            front.push(formula);
        }
    }
    let size = front[0].expr.size();
    front.sort_by_key(|formula| formula.expr.size());
    let recommended = front.partition_point(|formula| formula.expr.size() < size);
    (front, recommended)
}
