//! Passes over all the rows of a table, a block at a time, so that a halt can end one in its middle.
//!
//! Each block is copied for the processor when its turn comes, so no second copy of the table is held.

use std::ops::Range;

use evolute_core::{
    Data, Differentiator, Expr, Fit, Fitter, Halt, LeastSquares, NormalEquations, Parameters, Precision,
};
use rayon::prelude::*;

const BLOCK: usize = 8192;

pub(crate) struct AllRows<'a> {
    pub data: Data<'a>,
    processor: &'a dyn Differentiator,
    /// These are the rows of each block, and their share of the total weight.
    blocks: Vec<(Range<usize>, f64)>,
    pub total_weight: f64,
}

impl<'a> AllRows<'a> {
    pub fn new(data: Data<'a>, processor: &'a dyn Differentiator) -> Self {
        let count = data.target.len();
        let largest = data.weights.map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max));
        let weight = |rows: &Range<usize>| match data.weights {
            Some(weights) => weights[rows.clone()].iter().map(|weight| weight / largest).sum(),
            None => rows.len() as f64,
        };
        let total: f64 = weight(&(0..count));
        let block = |first: usize| {
            let rows = first..count.min(first + BLOCK);
            let share = weight(&rows) / total;
            (rows, share)
        };
        let blocks = (0..count).step_by(BLOCK).map(block).collect();
        Self { data, processor, blocks, total_weight: total * largest }
    }

    fn fitter(&self, rows: &Range<usize>, weights: Option<&[f64]>) -> Box<dyn Fitter> {
        let columns: Vec<&[f64]> = self.data.columns.iter().map(|column| &column[rows.clone()]).collect();
        let target = &self.data.target[rows.clone()];
        let weights = weights.map(|weights| &weights[rows.clone()]);
        self.processor.fitter(Data { columns: &columns, target, weights, ..self.data }, Precision::F64)
    }

    /// Returns the target less the value of `expr` on each row, unless `halt` comes first.
    pub fn residuals(&self, expr: &Expr, halt: &Halt) -> Option<Vec<f64>> {
        let block = |(rows, _): &(Range<usize>, f64)| {
            if halt.is_due() {
                return None;
            }
            let influences = self.fitter(rows, None).influence(expr, &Parameters::default());
            Some(influences.into_iter().map(|row| row.residual).collect::<Vec<f64>>())
        };
        Some(self.blocks.par_iter().map(block).collect::<Option<Vec<_>>>()?.concat())
    }

    fn linearise(&self, expr: &Expr, parameters: &Parameters, halt: &Halt) -> Option<NormalEquations> {
        let block = |(rows, _): &(Range<usize>, f64)| {
            (!halt.is_due()).then(|| self.fitter(rows, self.data.weights).linearise(expr, parameters))
        };
        let parts: Vec<NormalEquations> = self.blocks.par_iter().map(block).collect::<Option<_>>()?;
        let mut total = NormalEquations::new(parameters.count(), f64::EPSILON);
        for (part, (_, share)) in parts.iter().zip(&self.blocks) {
            total.add_share(*share, part);
        }
        Some(total)
    }

    /// Returns the weighted mean loss, unless `halt` comes first.
    pub fn loss(&self, expr: &Expr, halt: &Halt) -> Option<f64> {
        self.linearise(expr, &Parameters::default(), halt).map(|equations| equations.loss())
    }

    /// Runs `fit` as far as `halt` allows. If not even one pass is made, its loss is infinite.
    pub fn fit(&self, fit: &mut Fit, halt: &Halt) {
        let parameters = fit.parameters.clone();
        self.data
            .loss
            .minimise(&mut Passes { blocks: self, parameters, halt, least_loss: f64::INFINITY }, fit);
    }
}

/// This is one fit under way. A pass that is cut short counts as a step that failed.
struct Passes<'a> {
    blocks: &'a AllRows<'a>,
    parameters: Parameters,
    halt: &'a Halt,
    least_loss: f64,
}

impl LeastSquares for Passes<'_> {
    fn linearise(&mut self, expr: &Expr) -> NormalEquations {
        let equations = self.blocks.linearise(expr, &self.parameters, self.halt).unwrap_or_else(|| {
            let mut failed = NormalEquations::new(self.parameters.count(), f64::EPSILON);
            failed.mark_incomplete();
            failed
        });
        self.least_loss = self.least_loss.min(equations.loss());
        equations
    }

    /// Poles are left to the search's sample, which has each column's extremes.
    fn assess(&mut self, expr: &Expr) -> (f64, bool) {
        (self.blocks.loss(expr, self.halt).unwrap_or(self.least_loss), false)
    }
}
