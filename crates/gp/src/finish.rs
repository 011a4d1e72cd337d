//! Turns the search's best formulas into the front that the user sees, and recommends one.
//!
//! Everything here is in float64 and in the table's own units.

use evolute_core::{Algebra, BackendError, Data, Expr, Fit, Fitter, Interval, Precision, Program, Target};
use rayon::prelude::*;

use crate::choice::{Entry, LeftOut, fitted, lengths};
use crate::poles::Neighbours;
use crate::rows::{Rows, exact_loss, rounding_loss};
use crate::snap::{Snapper, free};
use crate::spelling::respell;
use crate::stress::Stress;
use crate::{Host, Settings, Technique, child};

/// A fit this close may keep a pole: it is exact to the digits of data that went through float32.
const NEARLY_EXACT: f64 = 1e-11;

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
    /// Whether its constants may be dropped and rounded.
    pub snap: bool,
}

/// A finished formula, with what the choice needs to know of it.
struct Candidate {
    formula: Formula,
    /// Its left-out loss, less its loss.
    optimism: f64,
    kurtosis: f64,
    pole: bool,
}

pub(crate) struct Finished {
    pub front: Vec<Formula>,
    pub recommended: usize,
    /// The recommended formula's loss with each row left out in turn.
    pub left_out: f64,
}

/// Constants are fitted to `sample`, and those of the recommended formula then to all of `data`.
pub(crate) fn finish(
    finalists: Vec<Finalist>,
    data: Data<'_>,
    sample: &Rows,
    settings: &Settings,
    cpu: &dyn Host,
) -> Result<Finished, BackendError> {
    let ranges: Vec<Interval> =
        data.columns.par_iter().map(|column| Interval::around(column.iter().copied())).collect();
    let algebra = Algebra::new(ranges.iter().map(|range| range.low >= 0.0).collect());
    let fitter = sample.all(|data| cpu.fitter(data, Precision::F64));
    let snapper = Snapper {
        fitter: &*fitter,
        algebra: &algebra,
        rows: sample.count(),
        floor: rounding_loss(data, Precision::F64),
    };
    let neighbours = Neighbours::new(sample, &ranges);
    let polished = finalists
        .into_par_iter()
        .with_max_len(1)
        .filter_map(|finalist| polish(finalist, &snapper, &neighbours, settings));
    let (target, rows, exact) = (Target::of(data), data.target.len(), exact_loss(data));
    let mut candidates = vec![mean(&target, &*fitter)];
    candidates.par_extend(polished);

    let losses = |exprs: Vec<&Expr>| {
        cpu.load(data, Precision::F64)?.losses(&exprs.into_iter().map(Program::compile).collect::<Vec<_>>())
    };
    let on_all_rows = losses(candidates.iter().map(|candidate| &candidate.formula.expr).collect())?;
    candidates.iter_mut().zip(on_all_rows).for_each(|(candidate, loss)| candidate.formula.loss = loss);
    candidates.retain(|Candidate { formula, pole, .. }| {
        formula.loss.is_finite() && (!pole || formula.loss <= exact.max(NEARLY_EXACT * target.variance()))
    });

    let formulas: Vec<(&Expr, f64)> = candidates
        .iter()
        .map(|candidate| (&candidate.formula.expr, candidate.formula.loss.max(exact)))
        .collect();
    let handicaps = Stress::new(sample, settings).handicaps(&formulas, cpu, Precision::F64)?;
    let entries =
        candidates.iter().zip(&handicaps).map(|(Candidate { formula, optimism, kurtosis, .. }, handicap)| {
            let unexplained =
                ((formula.loss + optimism) * handicap).max(exact) / target.variance().max(exact);
            Entry { expr: &formula.expr, constants: fitted(&formula.expr), unexplained, kurtosis: *kurtosis }
        });
    let lengths = lengths(&entries.collect::<Vec<_>>(), rows, data.columns.len());
    let mut ranked: Vec<(f64, Candidate)> = lengths.into_iter().zip(candidates).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));

    let best = &mut ranked[0].1;
    if best.formula.loss > exact {
        // From so near the optimum each step gains several digits.
        let steps = if rows > sample.count() { 2 } else { 20 };
        let fit = Fit { steps, ..Fit::new(best.formula.expr.clone(), free(&best.formula.expr)) };
        let expr = cpu.fitter(data, Precision::F64).fit_one(fit).expr;
        let loss = losses(vec![&expr])?[0];
        if loss < best.formula.loss && (best.pole || !neighbours.has_pole(&expr)) {
            best.formula = Formula { expr, loss };
        }
    }
    let left_out = best.formula.loss + best.optimism;
    let (front, recommended) =
        front(ranked.into_iter().map(|(_, candidate)| candidate.formula).collect(), exact);
    Ok(Finished { front, recommended, left_out })
}

/// The formula that every other has to beat, which is always a candidate.
fn mean(target: &Target, fitter: &dyn Fitter) -> Candidate {
    let expr = Expr::constant(target.mean());
    let influence = fitter.influence(&expr, &child::parameters(&expr));
    let rows = influence.len() as f64;
    let optimism = target.variance() * ((rows / (rows - 1.0)).powi(2) - 1.0);
    Candidate {
        formula: Formula { expr, loss: target.variance() },
        optimism,
        kurtosis: LeftOut::of(&influence).kurtosis,
        pole: false,
    }
}

fn polish(
    finalist: Finalist,
    snapper: &Snapper<'_>,
    neighbours: &Neighbours<'_>,
    settings: &Settings,
) -> Option<Candidate> {
    let expr = snapper.algebra.parametrise(&finalist.expr)?;
    let parameters = child::parameters(&expr);
    let mut fit = snapper.refit(expr, parameters, 30);
    if !fit.loss.is_finite() {
        return None;
    }
    if finalist.snap && settings.uses(Technique::Snapping) {
        fit.parameters = free(&fit.expr);
        fit = snapper.snap(fit);
    }
    let expr = respell(&snapper.algebra.present(&fit.expr), &settings.operators);
    if expr.size() > settings.max_size || expr.variables().next().is_none() {
        return None;
    }
    let LeftOut { loss: left_out, kurtosis } = LeftOut::of(&snapper.fitter.influence(&expr, &fitted(&expr)));
    let pole = fit.pole || neighbours.has_pole(&expr);
    left_out.is_finite().then_some(Candidate {
        formula: Formula { expr, loss: fit.loss },
        optimism: (left_out - fit.loss).max(0.0),
        kurtosis,
        pole,
    })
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
