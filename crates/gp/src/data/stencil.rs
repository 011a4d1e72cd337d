//! Rows on which a formula is called at several places, and a fixed sum of its values is fitted.
//!
//! The weak form of a differential equation is such a sum, and so is the difference between two rows of a run. The
//! sum is written out as one formula whose copies share their constants, so every backend fits it with its usual kernels.

use std::mem::replace;

use evolute_core::{BackendError, BatchFitter, Expr, Fit, Lowered, Node, Op, Parameters, Traced};
use rayon::prelude::*;

#[derive(Clone, Debug)]
pub(crate) struct Stencil {
    /// The value at each place is multiplied by its factor.
    pub factors: Vec<f64>,
    /// These are all the variables at the first place, then all at the second, and so on.
    pub columns: Vec<Vec<f64>>,
}

impl Stencil {
    pub fn variables(&self) -> usize {
        self.columns.len() / self.factors.len()
    }

    pub fn at_first_place(&self) -> &[Vec<f64>] {
        &self.columns[..self.variables()]
    }

    /// Each variable at all places, one place after another.
    pub fn at_all_places(&self) -> Vec<Vec<f64>> {
        let of_variable = |variable: usize| {
            self.columns.iter().skip(variable).step_by(self.variables()).flatten().copied().collect()
        };
        (0..self.variables()).map(of_variable).collect()
    }

    /// The sum on each row, of `values` [at all places](Self::at_all_places).
    pub fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; values.len() / self.factors.len()];
        for (&factor, values) in self.factors.iter().zip(values.chunks(sums.len().max(1))) {
            evolute_core::axpy(&mut sums, factor, values);
        }
        sums
    }

    /// A fitter of formulas over the variables, around an `inner` one that has the stencil's columns.
    pub fn around(&self, inner: Box<dyn BatchFitter>) -> Box<dyn BatchFitter> {
        Box::new(StencilFitter { inner, factors: self.factors.clone(), variables: self.variables() })
    }
}

struct StencilFitter {
    inner: Box<dyn BatchFitter>,
    factors: Vec<f64>,
    variables: usize,
}

impl StencilFitter {
    fn lower(&self, expr: &Expr) -> Lowered {
        let mut traced = Traced::with_capacity(self.factors.len() * (expr.size() + 3));
        for (place, &factor) in self.factors.iter().enumerate() {
            let moved = |node: &Node| match *node {
                Node::Var(variable) => Node::Var(variable + (place * self.variables) as u32),
                other => other,
            };
            traced.extend(expr.nodes().iter().map(moved).zip((0..).map(Some)));
            traced.extend([(Node::Const(factor), None), (Node::Op(Op::Mul), None)]);
            if place > 0 {
                traced.push((Node::Op(Op::Add), None));
            }
        }
        Lowered::new(traced)
    }
}

impl BatchFitter for StencilFitter {
    fn fit(&self, fits: &mut [Fit]) -> Result<(), BackendError> {
        let lower = |fit: &mut Fit| {
            let lowered = self.lower(&fit.expr);
            let parameters = lowered.parameters(&fit.parameters);
            (replace(&mut fit.expr, lowered.expr), replace(&mut fit.parameters, parameters))
        };
        let originals: Vec<(Expr, Parameters)> = fits.par_iter_mut().with_min_len(128).map(lower).collect();
        let result = self.inner.fit(fits);
        for (fit, (mut expr, parameters)) in fits.iter_mut().zip(originals) {
            parameters.store(&mut expr, &fit.parameters.values(&fit.expr));
            (fit.expr, fit.parameters) = (expr, parameters);
        }
        result
    }
}
