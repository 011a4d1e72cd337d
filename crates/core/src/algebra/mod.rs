//! Work on formulas that needs no data: simplifying, differentiating and bounding them.
//!
//! [`Algebra`] simplifies a formula in three stages:
//!
//! 1. [`normal_form`] makes it a sum of products of powers, in which like terms and like factors have merged and
//!    constants have folded.
//! 2. [`rewrite`] factorises that, multiplies it out, or moves its constants.
//! 3. [`write`](mod@write) writes it out again, with a constant as its [`ClosedForm`] if that is wanted.
//!
//! The result has the formula's value, up to rounding, wherever the formula is finite at every
//! node. It may be finite in more places: `x/x` becomes 1.
//!
//! [`Expr::derivative`] gives a derivative as a formula, and [`Interval`] bounds a formula over a box of inputs.

mod closed_form;
mod derivative;
mod interval;
mod normal_form;
mod rewrite;
mod write;

pub use closed_form::ClosedForm;
pub use interval::Interval;

use crate::Expr;
use normal_form::Sum;
use write::{Style, write};

/// The simplifier holds what it may assume of the inputs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Algebra {
    positive: Vec<bool>,
    keeps_products: bool,
}

impl Algebra {
    /// Makes an algebra in which column `i` is positive if `positive[i]`, so that `sqrt(x**2)` is `x`.
    pub fn new(positive: Vec<bool>) -> Self {
        Self { positive, keeps_products: false }
    }

    /// If `keeps`, a product to a power that is no multiple of a half stays whole. A dimensionless
    /// group then has one exponent, and not one for each of its factors.
    pub fn keeping_products(self, keeps: bool) -> Self {
        Self { keeps_products: keeps, ..self }
    }

    /// Returns a short form of `expr`, with plain numbers for constants.
    pub fn simplify(&self, expr: &Expr) -> Expr {
        self.rewritten(expr, Style::Short, |sum| sum.move_constants()).unwrap_or_else(|| expr.clone())
    }

    /// Returns the form to show a reader: as [`Algebra::simplify`], with common factors taken out where that
    /// is shorter, and constants such as `1/(4*pi)` spelled out.
    pub fn present(&self, expr: &Expr) -> Expr {
        let plain = self.rewritten(expr, Style::Spelled, |sum| sum.move_constants());
        let factored = self.rewritten(expr, Style::Spelled, |sum| {
            sum.factorise();
            sum.move_constants();
        });
        [plain, factored].into_iter().flatten().min_by_key(Expr::size).unwrap_or_else(|| expr.clone())
    }

    /// Returns `expr` with a coefficient wherever one can change its values, even if it is 1 at present, and
    /// none where it would be redundant. Formulas that differ only in their inputs' units, or in the order of
    /// terms and factors, come out with the same shape. It gives nothing if a constant part is not finite.
    pub fn parametrise(&self, expr: &Expr) -> Option<Expr> {
        self.rewritten(expr, Style::Parametric, |_| ())
    }

    /// Works as [`Algebra::parametrise`], with factors that terms share taken out of them.
    pub fn factorise(&self, expr: &Expr) -> Option<Expr> {
        self.rewritten(expr, Style::Parametric, Sum::factorise)
    }

    /// Works as [`Algebra::parametrise`], with the top-level terms multiplied out once.
    pub fn expand(&self, expr: &Expr) -> Option<Expr> {
        self.rewritten(expr, Style::Parametric, Sum::expand)
    }

    fn rewritten(&self, expr: &Expr, style: Style, rewrite: impl FnOnce(&mut Sum)) -> Option<Expr> {
        let mut sum = Sum::of(expr, &self.positive, self.keeps_products);
        rewrite(&mut sum);
        let written = write(&sum, style);
        let mut constants = (0..written.size()).filter_map(|position| written.constant_at(position));
        if constants.all(f64::is_finite) { Some(written) } else { None }
    }
}
