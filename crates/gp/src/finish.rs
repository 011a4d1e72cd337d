//! Turns the search's best formulas into the front that the user sees, and recommends one.
//!
//! Everything here is in float64 and in the table's own units.

use evolute_core::{
    Algebra, Backend, BackendError, Data, Differentiator, Expr, Fit, Fitter, Interval, Precision, Program,
    Target,
};
use rayon::prelude::*;

use crate::poles::Neighbours;
use crate::rows::{Rows, rounding_loss};
use crate::snap::{Snapper, free};
use crate::spelling::respell;
use crate::{Settings, Technique, knob, search};

/// A member of the front.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    /// The formula over the table's columns.
    pub expr: Expr,
    /// Its weighted mean squared error on every row.
    pub loss: f64,
}

/// A finished formula, with what the choice needs to know of it.
struct Candidate {
    formula: Formula,
    constants: usize,
    /// The loss if each row were left out of the fit of the constants in turn.
    left_out: f64,
    pole: bool,
}

/// How the error on new data was estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Validation {
    /// On this many rows that the search never saw, with constants fitted to the others.
    HeldOut(usize),
    /// By leaving out each row in turn. The formula's shape was chosen on all of them, so it is optimistic.
    LeaveOneOut,
}

pub(crate) struct Finished {
    pub front: Vec<Formula>,
    pub recommended: usize,
    pub left_out: f64,
}

pub(crate) fn finish(
    found: Vec<Expr>,
    data: Data<'_>,
    sample: &Rows,
    settings: &Settings,
    cpu: &(impl Backend + Differentiator),
) -> Result<Finished, BackendError> {
    let ranges: Vec<Interval> =
        data.columns.par_iter().map(|column| Interval::around(column.iter().copied())).collect();
    let algebra = Algebra::new(ranges.iter().map(|range| range.low >= 0.0).collect());
    let fitter: Box<dyn Fitter> = sample.all(|data| cpu.fitter(data, Precision::F64));
    let floor = rounding_loss(data, Precision::F64);
    let snapper = Snapper { fitter: &*fitter, algebra: &algebra, rows: sample.count(), floor };
    let neighbours = Neighbours::new(sample, &ranges);
    let polish = |expr: Expr| -> Option<Candidate> {
        let expr = algebra.parametrise(&expr)?;
        let parameters = search::parameters(&expr);
        let mut fit = snapper.refit(expr, parameters, 30);
        if !fit.loss.is_finite() {
            return None;
        }
        if settings.uses(Technique::Snapping) {
            fit.parameters = free(&fit.expr);
            fit = snapper.snap(fit);
        }
        let expr = respell(&algebra.present(&fit.expr), &settings.operators);
        let parameters = free(&expr);
        let influence = fitter.influence(&expr, &parameters);
        let left_out =
            influence.iter().map(|row| (row.residual / (1.0 - row.leverage).max(1e-6)).powi(2)).sum::<f64>()
                / influence.len() as f64;
        let pole = fit.pole || neighbours.has_pole(&expr);
        (expr.size() <= settings.max_size).then(|| Candidate {
            formula: Formula { expr, loss: fit.loss },
            constants: parameters.count(),
            left_out,
            pole,
        })
    };
    let mut candidates: Vec<Candidate> = found.into_par_iter().with_max_len(1).filter_map(polish).collect();
    let target = Target::of(data);
    let rows = data.target.len() as f64;
    let left_out = target.variance() * (rows / (rows - 1.0).max(1.0)).powi(2);
    let mean = Formula { expr: Expr::constant(target.mean()), loss: target.variance() };
    candidates.insert(0, Candidate { formula: mean, constants: 1, left_out, pole: false });

    let scorer = cpu.load(data, Precision::F64)?;
    let programs: Vec<Program> =
        candidates.iter().map(|candidate| Program::compile(&candidate.formula.expr)).collect();
    for (candidate, loss) in candidates.iter_mut().zip(scorer.losses(&programs)?) {
        candidate.left_out += loss - candidate.formula.loss;
        candidate.formula.loss = loss;
    }
    let exact = floor.max(1e-20 * target.variance());
    candidates.retain(|candidate| {
        candidate.formula.loss.is_finite()
            && (!candidate.pole || candidate.formula.loss <= exact.max(1e-11 * target.variance()))
    });
    candidates.sort_by(|a, b| {
        a.formula.expr.size().cmp(&b.formula.expr.size()).then(a.formula.loss.total_cmp(&b.formula.loss))
    });
    let mut best = f64::INFINITY;
    candidates.retain(|candidate| {
        let better = candidate.formula.loss.max(exact) < best * (1.0 - 1e-9);
        best = best.min(candidate.formula.loss.max(exact));
        better
    });
    let length = |candidate: &Candidate| {
        let n = rows.min(knob!("NCAP", 5000.0));
        n * candidate.left_out.max(exact).ln()
            + knob!("CNODE", 2.0) * candidate.formula.expr.size() as f64
            + knob!("CCONST", 2.0) * candidate.constants as f64
    };
    let recommended = (0..candidates.len())
        .min_by(|&a, &b| length(&candidates[a]).total_cmp(&length(&candidates[b])))
        .unwrap_or(0);
    if std::env::var_os("DUMP").is_some() {
        for c in &candidates {
            eprintln!("DUMP {} {} {:e} {:e}", c.formula.expr.size(), c.constants, c.formula.loss, c.left_out);
        }
    }
    let _: Option<Fit> = None;
    Ok(Finished {
        left_out: candidates[recommended].left_out,
        front: candidates.into_iter().map(|candidate| candidate.formula).collect(),
        recommended,
    })
}
