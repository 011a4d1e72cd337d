//! How a repeated subtree counts: as so many more nodes, or as one value that is used again.

use std::borrow::Cow;

use evolute_core::{Expr, Node, Op, Parameters, Program, Steps};

/// Beyond every real column, so that the variables from here on can stand for other values.
pub(crate) const PAST_COLUMNS: usize = 1 << 30;

/// What is bred. Between generations both are kept as an [`Expr`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// Trees.
    #[default]
    Tree,
    /// Register programs. A repeated subtree is computed once, counts once, and has one set of constants.
    Registers,
}

impl Form {
    /// The nodes that count, in no useful order.
    pub(crate) fn nodes(self, parts: &[Expr]) -> Cow<'_, [Node]> {
        match (self, parts) {
            (Form::Tree, [only]) => only.nodes().into(),
            (Form::Tree, _) => parts.iter().flat_map(Expr::nodes).copied().collect(),
            (Form::Registers, _) => {
                let Steps { shared, outputs, .. } = Steps::of(parts, PAST_COLUMNS);
                shared.iter().chain(&outputs).flat_map(Expr::nodes).copied().collect()
            }
        }
    }

    pub(crate) fn size(self, expr: &Expr) -> usize {
        self.nodes(std::slice::from_ref(expr)).len()
    }

    /// The constants for which `free(position, value)` holds.
    pub(crate) fn parameters(self, expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Parameters {
        match self {
            Form::Tree => Parameters::of(expr, free),
            Form::Registers => Parameters::tied(expr, free),
        }
    }

    /// `rewrite` of `expr`. A reused sum is rewritten by itself and stays whole, since the
    /// simplifier would merge or scale each copy of it to suit its place.
    pub(crate) fn rewrite(self, expr: &Expr, rewrite: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
        if self == Form::Tree {
            return rewrite(expr);
        }
        let Steps { shared, outputs, .. } = Steps::of(std::slice::from_ref(expr), PAST_COLUMNS);
        let expand = |expr: &Expr, steps: &[Expr]| {
            expr.substitute(|at| {
                at.checked_sub(PAST_COLUMNS).map_or(Expr::variable(at), |step| steps[step].clone())
            })
        };
        // What stands for each step during the rewriting, and after it.
        let (mut during, mut after) = (Vec::new(), Vec::new());
        for (index, step) in shared.iter().enumerate() {
            let step = expand(step, &during);
            let is_sum = matches!(step.nodes().last(), Some(Node::Op(Op::Add | Op::Sub)));
            after.push(if is_sum { expand(&rewrite(&step)?, &after) } else { Expr::constant(0.0) });
            during.push(if is_sum { Expr::variable(PAST_COLUMNS + index) } else { step });
        }
        Some(expand(&rewrite(&expand(&outputs[0], &during))?, &after))
    }

    /// The shorter of `rewrite` of the whole and [`Form::rewrite`].
    pub(crate) fn shorten(self, expr: &Expr, rewrite: impl Fn(&Expr) -> Expr) -> Expr {
        let stepwise =
            (self == Form::Registers).then(|| self.rewrite(expr, |part| Some(rewrite(part)))).flatten();
        let whole = rewrite(expr);
        stepwise.filter(|stepwise| self.size(stepwise) < self.size(&whole)).unwrap_or(whole)
    }

    pub(crate) fn compile(self, expr: &Expr) -> Program {
        match self {
            Form::Tree => Program::compile(expr),
            Form::Registers => Program::sharing(expr),
        }
    }
}
