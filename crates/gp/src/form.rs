//! How a repeated subtree counts: as so many more nodes, or as one value that is used again.

use std::borrow::Cow;

use evolute_core::{Expr, Node, Parameters, Program, Steps};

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

    pub(crate) fn compile(self, expr: &Expr) -> Program {
        match self {
            Form::Tree => Program::compile(expr),
            Form::Registers => Program::sharing(expr),
        }
    }
}
