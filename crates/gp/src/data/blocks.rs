//! Scores and fits formulas on every row of a table, with only a block of it copied at a time.
//!
//! A block holds the columns that the formulas read, and runs of rows from all over the table. So where
//! time runs out, the blocks that were done are a fair sample even of a sorted table.

use std::borrow::Cow;

use evolute_core::{
    BackendError, BatchFitter, Data, Expr, Feature, Fit, LeastSquares, NormalEquations, Observations,
    Parameters, Precision, Program,
};
use rayon::prelude::*;

use super::inputs;
use crate::job::{Host, Overtime, Step};

/// The rows in a run.
const RUN: usize = 512;
/// The cells in a block, unless that leaves it fewer than `LEAST_ROWS`.
const CELLS: usize = 1 << 19;
const LEAST_ROWS: usize = 4096;
/// What a backend keeps for each row besides its inputs.
const BACKEND_COLUMNS: usize = 3;

pub(crate) struct Blocks<'a> {
    data: Observations<'a>,
    /// The inputs that are read, in order.
    read: Vec<usize>,
    count: usize,
    heaviest: f64,
    overtime: &'a Overtime,
}

impl<'a> Blocks<'a> {
    /// For these formulas over the inputs of `data`, and work that keeps `more` numbers for each row.
    pub fn new<'e>(
        data: Observations<'a>,
        exprs: impl IntoIterator<Item = &'e Expr>,
        more: usize,
        overtime: &'a Overtime,
    ) -> Self {
        let read = inputs::read_by(exprs);
        let count = data.rows().div_ceil((CELLS / (read.len() + more)).max(LEAST_ROWS));
        let heaviest = data.weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        Self { data, read, count, heaviest, overtime }
    }

    /// One of those formulas, over the columns of a block.
    pub fn narrowed(&self, expr: &Expr) -> Expr {
        inputs::narrowed(expr, &self.read)
    }

    /// What `work` makes of each block, with the block's share of the weight. In overtime only the first is
    /// sure to be among them, and the shares are of those that are.
    pub fn map<T: Send>(&self, work: impl Fn(Data<'_>) -> T + Sync) -> Vec<(f64, T)> {
        let wanted =
            (0..self.count).into_par_iter().filter(|&at| at == 0 || !self.overtime.cuts(Step::Scoring));
        let mut done: Vec<(f64, T)> = wanted.map(|index| self.on_block(index, &work)).collect();
        let total: f64 = done.iter().map(|(weight, _)| weight).sum();
        done.iter_mut().for_each(|(weight, _)| *weight /= total);
        done
    }

    fn on_block<T>(&self, index: usize, work: impl Fn(Data<'_>) -> T) -> (f64, T) {
        let Observations { columns, target, weights, loss } = self.data;
        let cells = |feature: Feature<'a>| -> Cow<'a, [f64]> {
            if self.count == 1 {
                return feature.part(0..target.len());
            }
            let mut cells = Vec::with_capacity(target.len() / self.count + RUN);
            for first in (index * RUN..target.len()).step_by(self.count * RUN) {
                cells.extend_from_slice(&feature.part(first..target.len().min(first + RUN)));
            }
            cells.into()
        };
        let features =
            self.read.iter().map(|&input| &columns[input]).chain(&columns[self.data.inputs().len()..]);
        let columns: Vec<_> = features.copied().map(cells).collect();
        let columns: Vec<&[f64]> = columns.iter().map(AsRef::as_ref).collect();
        let target = cells(Feature::new(target, None));
        let weights = weights.map(|all| cells(Feature::new(all, None)));
        let weight = match &weights {
            Some(weights) => weights.iter().map(|weight| weight / self.heaviest).sum(),
            None => target.len() as f64,
        };
        (
            weight.max(f64::MIN_POSITIVE),
            work(Data { columns: &columns, target: &target, weights: weights.as_deref(), loss }),
        )
    }

    /// The weighted mean loss of each of `exprs`, which are among its formulas.
    fn losses(&self, exprs: &[&Expr], cpu: &dyn Host) -> Result<Vec<f64>, BackendError> {
        let programs: Vec<Program> =
            exprs.iter().map(|expr| Program::compile(&self.narrowed(expr))).collect();
        let mut totals = vec![0.0; exprs.len()];
        for (share, losses) in self.map(|block| cpu.load(block, Precision::F64)?.losses(&programs)) {
            totals.iter_mut().zip(losses?).for_each(|(total, loss)| *total += share * loss);
        }
        Ok(totals)
    }
}

/// Every row of a table, on the host and in float64.
#[derive(Clone, Copy)]
pub(crate) struct AllRows<'a> {
    pub data: Observations<'a>,
    pub cpu: &'a dyn Host,
    pub overtime: &'a Overtime,
}

impl AllRows<'_> {
    /// The weighted mean loss of each formula, which is infinite unless it is finite on every row.
    pub fn losses<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<f64>, BackendError> {
        let exprs: Vec<&Expr> = exprs.into_iter().collect();
        Blocks::new(self.data, exprs.iter().copied(), BACKEND_COLUMNS, self.overtime).losses(&exprs, self.cpu)
    }
}

impl BatchFitter for AllRows<'_> {
    /// It does not look for poles.
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        for fit in fits {
            let blocks = Blocks::new(self.data, [&fit.expr], BACKEND_COLUMNS, self.overtime);
            let parameters = fit.parameters.clone();
            self.data.loss.minimise(&mut Fitting { blocks, parameters, cpu: self.cpu }, fit);
        }
        Ok(())
    }
}

struct Fitting<'a> {
    blocks: Blocks<'a>,
    parameters: Parameters,
    cpu: &'a dyn Host,
}

impl LeastSquares for Fitting<'_> {
    /// Sums that lack some rows have an infinite loss, so that the fit takes no step by them.
    fn linearise(&mut self, expr: &Expr) -> NormalEquations {
        let expr = self.blocks.narrowed(expr);
        let count = self.parameters.count();
        let parts = self
            .blocks
            .map(|block| self.cpu.fitter(block, Precision::F64).linearise(&expr, &self.parameters));
        let mut total = NormalEquations::new(count, f64::EPSILON);
        if parts.len() < self.blocks.count {
            total.mark_incomplete();
        }
        for (share, part) in parts {
            total.add_share(share, &part);
        }
        total
    }

    fn assess(&mut self, expr: &Expr) -> (f64, bool) {
        (self.blocks.losses(&[expr], self.cpu).map_or(f64::INFINITY, |losses| losses[0]), false)
    }
}
