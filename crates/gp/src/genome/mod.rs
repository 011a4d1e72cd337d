//! What is bred: a tree, a register program, or the holes of a template.
//!
//! A *genotype* is what the search varies and stores, and its *phenotype* is the formula over the table's
//! columns. Both are an [`Expr`], so the archive and the checkpoints need know nothing of the genome. The
//! rest of the crate asks [`Genome`] what it needs to know, and does not ask which one it is.

mod constants;
mod signs;
mod template;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use evolute_core::{Algebra, Expr, Interval, Lowered, Node, Op, Steps};

pub(crate) use constants::{HIGH_POWER, is_fitted_exponent, is_round, is_round_exponent};
pub use template::{Slot, Template};

/// This is beyond every real column, so the variables from here on can stand for other values.
pub(crate) const PAST_COLUMNS: usize = 1 << 30;

/// The representation of formulas in a search.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Genome {
    /// A genotype is the formula's tree.
    #[default]
    Tree,
    /// It is a register program: a repeated subtree is computed once, counts once, and has one set of constants.
    Registers,
    /// It is a tree for each hole of this template, and the template's constants.
    Template(Arc<Template>),
}

/// A finished formula's sizes, with each node at its cost.
pub(crate) struct Sizes {
    /// The size that the user is shown.
    pub shown: usize,
    /// The size that is held to the user's limit.
    pub limited: usize,
}

impl Genome {
    /// The template, for the two jobs that only a template has: its calibration and its holes' grammars.
    pub(crate) fn template(&self) -> Option<&Template> {
        match self {
            Genome::Template(template) => Some(template),
            Genome::Tree | Genome::Registers => None,
        }
    }

    /// Whether every formula over the columns is a genotype. Only then may the search make whole formulas,
    /// rescale them or their columns, or answer with a constant.
    pub(crate) fn takes_any_formula(&self) -> bool {
        self.template().is_none()
    }

    /// Whether there is a shape to search for, and not only constants to fit.
    pub(crate) fn has_open_shape(&self) -> bool {
        self.template().is_none_or(|template| !template.arities.is_empty())
    }

    /// The columns that say which of a template's groups a row is in.
    pub(crate) fn indicators(&self) -> Range<usize> {
        self.template().map_or(0..0, Template::indicators)
    }

    /// The simplifier of genotypes, for columns that have these `ranges`.
    pub(crate) fn algebra(&self, ranges: &[Interval]) -> Algebra {
        match self.template() {
            Some(template) => template.algebra(ranges),
            None => Algebra::new(ranges.iter().map(|range| range.low >= 0.0).collect()),
        }
    }

    /// The formula over the table's columns.
    pub(crate) fn phenotype<'e>(&self, genotype: &'e Expr) -> Cow<'e, Expr> {
        match self.template() {
            Some(template) => Cow::Owned(template.lower(genotype).expr),
            None => Cow::Borrowed(genotype),
        }
    }

    /// The phenotype as the user sees it. A template is shown as it was written, not simplified.
    pub(crate) fn shown(&self, genotype: &Expr) -> Expr {
        match self.template() {
            Some(template) => signs::joined(&template.lower(genotype).expr),
            None => genotype.clone(),
        }
    }

    /// The phenotype, with the place in `genotype` from which each node comes.
    pub(crate) fn traced(&self, genotype: &Expr) -> Lowered {
        match self.template() {
            Some(template) => template.lower(genotype),
            None => Lowered::new(genotype.nodes().iter().copied().zip((0..).map(Some)).collect()),
        }
    }

    /// The traced phenotype in built-in operators, unless that is `genotype` itself.
    pub(crate) fn lower(&self, genotype: &Expr) -> Option<Lowered> {
        let differs = self.template().is_some() || genotype.defined().next().is_some();
        differs.then(|| self.traced(genotype).inlined())
    }

    /// What fills each hole of a template.
    pub(crate) fn holes(&self, genotype: &Expr) -> Vec<Expr> {
        self.template().into_iter().flat_map(|template| template.holes(genotype)).collect()
    }

    /// The positions of the part that is varied: that `hole` of a template, or else the whole genotype.
    pub(crate) fn span(&self, genotype: &Expr, hole: usize) -> Range<usize> {
        match self.template() {
            Some(template) => template.spans(genotype).swap_remove(hole),
            None => 0..genotype.size(),
        }
    }

    /// The part at [`Genome::span`].
    pub(crate) fn part<'e>(&self, genotype: &'e Expr, hole: usize) -> Cow<'e, Expr> {
        match self.template() {
            Some(_) => Cow::Owned(genotype.subtree(self.span(genotype, hole).end - 1)),
            None => Cow::Borrowed(genotype),
        }
    }

    /// `genotype` with this `part` in place of its own.
    pub(crate) fn with_part(&self, genotype: &Expr, hole: usize, part: Expr) -> Expr {
        match self.template() {
            Some(_) => genotype.replace(self.span(genotype, hole).end - 1, &part),
            None => part,
        }
    }

    /// `parts`, which are over the variables of that `hole` of `genotype`, over the table's columns.
    pub(crate) fn over_columns<'e>(
        &self,
        parts: &'e [Expr],
        genotype: &Expr,
        hole: usize,
    ) -> Cow<'e, [Expr]> {
        match self.template() {
            Some(template) => parts.iter().map(|part| template.feature(genotype, hole, part)).collect(),
            None => Cow::Borrowed(parts),
        }
    }

    /// The nodes that count towards the size of `genotype`, in no useful order.
    pub(crate) fn nodes<'e>(&self, genotype: &'e Expr) -> Cow<'e, [Node]> {
        self.nodes_of_all(std::slice::from_ref(genotype))
    }

    /// The same for the parts of a classifier, among which a register program shares its values.
    pub(crate) fn nodes_of_all<'e>(&self, parts: &'e [Expr]) -> Cow<'e, [Node]> {
        match (self, parts) {
            (Genome::Tree, [only]) => only.nodes().into(),
            (Genome::Tree, _) => parts.iter().flat_map(Expr::nodes).copied().collect(),
            (Genome::Template(template), _) => {
                let genotype = &parts[0];
                template
                    .spans(genotype)
                    .into_iter()
                    .flat_map(|span| &genotype.nodes()[span])
                    .copied()
                    .collect()
            }
            (Genome::Registers, _) => {
                let Steps { shared, outputs, .. } = Steps::of(parts, PAST_COLUMNS);
                shared.iter().chain(&outputs).flat_map(Expr::nodes).copied().collect()
            }
        }
    }

    /// The nodes that the search chose, in postfix order, with a reused value written out at each use.
    pub(crate) fn chosen_nodes<'e>(&self, genotype: &'e Expr) -> Cow<'e, [Node]> {
        match self.template() {
            Some(_) => self.nodes(genotype),
            None => genotype.nodes().into(),
        }
    }

    /// The sizes of `genotype`, which is `shown` so. A template's own nodes are shown, but not limited.
    pub(crate) fn sizes(&self, genotype: &Expr, shown: &Expr, cost: impl Fn(&[Node]) -> usize) -> Sizes {
        match self.template() {
            Some(_) => Sizes { shown: cost(shown.nodes()), limited: cost(&self.nodes(genotype)) },
            None => {
                let size = cost(&self.nodes(shown));
                Sizes { shown: size, limited: size }
            }
        }
    }

    /// `genotype` with `rewrite` of each piece that can be rewritten by itself.
    pub(crate) fn rewrite(&self, genotype: &Expr, rewrite: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
        match self {
            Genome::Tree => rewrite(genotype),
            Genome::Registers => rewrite_keeping_sums(genotype, rewrite),
            Genome::Template(template) => {
                let holes: Option<Vec<Expr>> = template.holes(genotype).map(|hole| rewrite(&hole)).collect();
                Some(Template::pack(holes?, &template.values(genotype)))
            }
        }
    }

    /// The shorter of `rewrite` of the whole, where that is a genotype, and [`Genome::rewrite`].
    pub(crate) fn shorten(&self, genotype: &Expr, rewrite: impl Fn(&Expr) -> Expr) -> Expr {
        let piecewise = || self.rewrite(genotype, |part| Some(rewrite(part))).expect("no rewriting fails");
        match self {
            Genome::Tree => rewrite(genotype),
            Genome::Registers => {
                std::cmp::min_by_key(rewrite(genotype), piecewise(), |expr| self.nodes(expr).len())
            }
            Genome::Template(_) => piecewise(),
        }
    }
}

/// `rewrite` of a register program. A reused sum is rewritten by itself and stays whole, since the
/// simplifier would merge or scale each copy of it to suit its place.
fn rewrite_keeping_sums(program: &Expr, rewrite: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    let Steps { shared, outputs, .. } = Steps::of(std::slice::from_ref(program), PAST_COLUMNS);
    let expand = |expr: &Expr, steps: &[Expr]| {
        expr.substitute(|at| {
            at.checked_sub(PAST_COLUMNS).map_or(Expr::variable(at), |step| steps[step].clone())
        })
    };
    // What stands for each step during the rewriting, and after it.
    let (mut during, mut after) = (Vec::new(), Vec::new());
    for (index, step) in shared.iter().enumerate() {
        let step = expand(step, &during);
        if matches!(step.nodes().last(), Some(Node::Op(Op::Add | Op::Sub))) {
            after.push(expand(&rewrite(&step)?, &after));
            during.push(Expr::variable(PAST_COLUMNS + index));
        } else {
            // It is written out in place, so nothing refers to it afterwards.
            after.push(Expr::constant(0.0));
            during.push(step);
        }
    }
    Some(expand(&rewrite(&expand(&outputs[0], &during))?, &after))
}
