//! What is bred: a tree, a program in which a repeated subtree is one value, or the holes of a template.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use evolute_core::{Expr, Lowered, Node, Op, Parameters, Program, Steps};

use crate::Template;

/// Beyond every real column, so that the variables from here on can stand for other values.
pub(crate) const PAST_COLUMNS: usize = 1 << 30;

/// Between generations each is kept as an [`Expr`].
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Form {
    /// Trees.
    #[default]
    Tree,
    /// Register programs. A repeated subtree is computed once, counts once, and has one set of constants.
    Registers,
    /// Trees for the holes of this template, and its constants.
    Template(Arc<Template>),
}

impl Form {
    pub(crate) fn template(&self) -> Option<&Template> {
        if let Form::Template(template) = self { Some(template) } else { None }
    }

    /// The columns that say which of a template's groups a row is in.
    pub(crate) fn indicators(&self) -> Range<usize> {
        self.template().map_or(0..0, Template::indicators)
    }

    /// The positions of a template's own constants.
    pub(crate) fn named(&self, bred: &Expr) -> impl Iterator<Item = usize> + use<> {
        (self.template().map_or(bred.size(), |template| template.place(bred, 0))..bred.size()).step_by(2)
    }

    /// The formula over the table's columns.
    pub(crate) fn whole<'e>(&self, bred: &'e Expr) -> Cow<'e, Expr> {
        self.template().map_or(Cow::Borrowed(bred), |template| Cow::Owned(template.lower(bred).expr))
    }

    /// The same, with where each node comes from.
    pub(crate) fn traced(&self, bred: &Expr) -> Lowered {
        let same = || Lowered::new(bred.nodes().iter().copied().zip((0..).map(Some)).collect());
        self.template().map_or_else(same, |template| template.lower(bred))
    }

    /// The same in built-in operators, unless that is `bred` itself.
    pub(crate) fn lower(&self, bred: &Expr) -> Option<Lowered> {
        (self.template().is_some() || bred.defined().next().is_some()).then(|| self.traced(bred).inlined())
    }

    /// The nodes that count, in no useful order.
    pub(crate) fn nodes<'e>(&self, parts: &'e [Expr]) -> Cow<'e, [Node]> {
        match (self, parts) {
            (Form::Tree, [only]) => only.nodes().into(),
            (Form::Tree, _) => parts.iter().flat_map(Expr::nodes).copied().collect(),
            (Form::Template(template), _) => template
                .spans(&parts[0])
                .into_iter()
                .flat_map(|span| &parts[0].nodes()[span])
                .copied()
                .collect(),
            (Form::Registers, _) => {
                let Steps { shared, outputs, .. } = Steps::of(parts, PAST_COLUMNS);
                shared.iter().chain(&outputs).flat_map(Expr::nodes).copied().collect()
            }
        }
    }

    pub(crate) fn size(&self, expr: &Expr) -> usize {
        self.nodes(std::slice::from_ref(expr)).len()
    }

    /// The constants for which `free(position, value)` holds.
    pub(crate) fn parameters(&self, expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Parameters {
        match self {
            Form::Tree => Parameters::of(expr, free),
            Form::Registers => Parameters::tied(expr, free),
            Form::Template(template) => template.parameters(expr, free),
        }
    }

    /// `rewrite` of `expr`. A reused sum is rewritten by itself and stays whole, since the
    /// simplifier would merge or scale each copy of it to suit its place.
    pub(crate) fn rewrite(&self, expr: &Expr, rewrite: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
        if let Form::Template(template) = self {
            let holes: Option<Vec<Expr>> = template.holes(expr).map(|hole| rewrite(&hole)).collect();
            return Some(Template::pack(holes?, &template.values(expr)));
        } else if *self == Form::Tree {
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
    pub(crate) fn shorten(&self, expr: &Expr, rewrite: impl Fn(&Expr) -> Expr) -> Expr {
        let stepwise = || self.rewrite(expr, |part| Some(rewrite(part))).expect("no rewriting fails");
        match self {
            Form::Tree => rewrite(expr),
            Form::Registers => std::cmp::min_by_key(rewrite(expr), stepwise(), |expr| self.size(expr)),
            Form::Template(_) => stepwise(),
        }
    }

    pub(crate) fn compile(&self, expr: &Expr) -> Program {
        match self {
            Form::Registers => Program::sharing(expr),
            _ => Program::compile(&self.whole(expr)),
        }
    }
}
