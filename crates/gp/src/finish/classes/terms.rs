//! The terms of the searches' formulas, as columns for a joint fit, and the way back to formulas.

use evolute_core::{BackendError, Expr, Node, Op, Parameters, Precision, Program};
use rayon::prelude::*;

use super::softmax::{Entry, Softmax};
use crate::config::Settings;
use crate::data::{Domain, ExtrapolationPenalty};
use crate::finish::price::shape_price;
use crate::finish::respell;
use crate::job::{Job, Step};

pub(super) struct Term {
    expr: Expr,
    /// The nodes that it adds to a formula, with its coefficient and its plus sign.
    pub size: usize,
    /// What its shape costs, in units of chi-squared.
    pub shape_price: f64,
    mean: f64,
    deviation: f64,
}

/// Every term that some class may use. The first is the constant. Each other comes twice: centred,
/// and then as it is, for a formula that has no constant term.
pub(super) struct Terms<'a> {
    pub all: Vec<Term>,
    /// The values of each on the domain's sample, with a mean square of 1.
    pub columns: Vec<Vec<f64>>,
    domain: &'a Domain,
    job: &'a Job<'a>,
}

impl<'a> Terms<'a> {
    /// The distinct terms of `formulas`, less those that are constant, have a pole, or are not
    /// finite on or just outside the sample.
    pub fn of<'f>(
        formulas: impl Iterator<Item = &'f Expr>,
        domain: &'a Domain,
        job: &'a Job<'a>,
    ) -> Result<Self, BackendError> {
        let mut exprs: Vec<Expr> = Vec::new();
        for term in formulas.flat_map(|formula| split(formula, domain)) {
            if !exprs.contains(&term) {
                exprs.push(term);
            }
        }
        let rows = domain.sample.count();
        let genome = &job.settings.genome;
        let at_unit_loss: Vec<(&Expr, f64)> = exprs.iter().map(|expr| (expr, 1.0)).collect();
        let penalties = ExtrapolationPenalty::of_log_odds(&domain.sample, job.settings).factors(
            &at_unit_loss,
            job.cpu,
            Precision::F64,
        )?;
        let columns: Vec<&[f64]> = domain.sample.columns.iter().map(Vec::as_slice).collect();
        let term = |expr: Expr, values: Vec<f64>, penalty: f64| {
            let mean: f64 = values.iter().map(|value| value / rows as f64).sum();
            let largest = values.iter().fold(0.0, |most, value| value.abs().max(most));
            let squares: f64 = values.iter().map(|value| ((value - mean) / largest).powi(2)).sum();
            let deviation = largest * (squares / rows as f64).sqrt();
            let varies = deviation.is_finite() && deviation > 1e-11 * mean.abs();
            if !varies || penalty > 1.0 || domain.has_pole(&expr) {
                return None;
            }
            let scaled = respell(&expr, &job.settings.operators) * 1.0;
            let nodes = genome.nodes(&scaled);
            let price = match expr.size() {
                1 => 0.0,
                _ => shape_price(&nodes, &genome.searched_constants(&scaled), domain.sample.columns.len()),
            };
            Some([(mean, deviation), (0.0, deviation.hypot(mean))].map(|(mean, deviation)| {
                let column: Vec<f64> = values.iter().map(|value| (value - mean) / deviation).collect();
                (
                    Term {
                        size: job.settings.rules.costs.of(&nodes) + 1,
                        expr: expr.clone(),
                        shape_price: price,
                        mean,
                        deviation,
                    },
                    column,
                )
            }))
        };
        let one = Term { expr: Expr::constant(1.0), size: 1, shape_price: 0.0, mean: 0.0, deviation: 1.0 };
        let evaluated = |(expr, penalty): (Expr, f64)| {
            let values = job.cpu.evaluate(&[Program::compile(&expr)], &columns, rows, Precision::F64)?;
            Ok(term(expr, values, penalty))
        };
        let wanted = (exprs, penalties).into_par_iter().filter(|_| !job.overtime.cuts(Step::Refitting));
        let terms = wanted.map(evaluated).collect::<Result<Vec<_>, BackendError>>()?;
        let (all, columns) =
            [(one, vec![1.0; rows])].into_iter().chain(terms.into_iter().flatten().flatten()).unzip();
        Ok(Self { all, columns, domain, job })
    }

    /// The places of the terms of `formula` that were kept.
    pub fn places(&self, formula: &Expr, centred: bool) -> Vec<usize> {
        let place = |expr: Expr| self.all.iter().position(|term| term.expr == expr);
        split(formula, self.domain)
            .into_iter()
            .filter_map(place)
            .map(|at| at + usize::from(!centred))
            .collect()
    }

    /// The formula of each class from `first` on, in the table's own units.
    pub fn formulas(&self, model: &Softmax, first: usize, classes: usize) -> Vec<Expr> {
        // Only differences between scores matter, so a term that every class has can leave the first.
        let common = |term: usize| {
            let uses: Vec<&Entry> = model.entries.iter().filter(|entry| entry.term == term).collect();
            if uses.len() == classes { uses[0].coefficient } else { 0.0 }
        };
        let sum = |class: usize| {
            let mut sum = Expr::constant(0.0);
            let mut offset = 0.0;
            for entry in model.entries.iter().filter(|entry| entry.class == class) {
                let term = &self.all[entry.term];
                let coefficient = (entry.coefficient - common(entry.term)) / term.deviation;
                if entry.term == 0 {
                    offset += coefficient;
                } else {
                    sum = sum + term.expr.clone() * coefficient;
                    offset -= coefficient * term.mean;
                }
            }
            (sum, offset)
        };
        let (_, first_offset) = sum(0);
        let formula = |(expr, offset): (Expr, f64)| {
            // So little in a score is rounding, and changes no probability.
            let offset = if (offset - first_offset).abs() > 1e-12 { offset - first_offset } else { 0.0 };
            let Settings { genome, operators, .. } = self.job.settings;
            respell(&genome.shorten(&(expr + offset), |part| self.domain.algebra.simplify(part)), operators)
        };
        (first..classes).map(sum).map(formula).collect()
    }
}

/// The top-level terms of `formula` that depend on the inputs, each without its coefficient.
fn split(formula: &Expr, domain: &Domain) -> Vec<Expr> {
    let Some(expr) = domain.algebra.parametrise(formula) else { return Vec::new() };
    let mut terms = Vec::new();
    let mut end = expr.size();
    while end > 0 {
        if matches!(expr.nodes()[end - 1], Node::Op(Op::Add | Op::Sub | Op::Neg)) {
            end -= 1;
            continue;
        }
        let mut term = expr.subtree(end - 1);
        end -= term.size();
        let constants = Parameters::of(&term, |_, _| true);
        constants.positions()[..constants.linear()]
            .iter()
            .for_each(|&position| term.set_constant(position, 1.0));
        if term.variables().next().is_some() {
            terms.push(domain.algebra.simplify(&term));
        }
    }
    terms
}
