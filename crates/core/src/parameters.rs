//! Which constants of a formula are fitted, and which of those it is linear in.

use crate::{Expr, Node, Op};

/// The constants to fit. The coefficients of the top-level terms come first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    positions: Vec<usize>,
    /// For each constant that is not linear, the coefficient of the term that it lies in.
    owners: Vec<Option<usize>>,
    copies: Vec<(usize, usize)>,
}

impl Parameters {
    /// The constants of `expr` for which `free(position, value)` holds.
    pub fn of(expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Self {
        let is_free = |position| expr.constant_at(position).is_some_and(|value| free(position, value));
        let mut positions = Vec::with_capacity(expr.size() / 2 + 1);
        let mut inner = Vec::new();
        // In postfix order, walking back from the root meets each sum and then its terms.
        let mut end = expr.size();
        while end > 0 {
            if matches!(expr.nodes()[end - 1], Node::Op(Op::Add | Op::Sub | Op::Neg)) {
                end -= 1;
                continue;
            }
            let term = expr.span(end - 1);
            let coefficient = coefficient(expr, end - 1, &is_free);
            let owner = coefficient.map(|_| positions.len());
            positions.extend(coefficient);
            end = term.start;
            inner.extend(
                term.filter(|&position| is_free(position) && Some(position) != coefficient)
                    .map(|position| (position, owner)),
            );
        }
        positions.extend(inner.iter().map(|&(position, _)| position));
        Self { positions, owners: inner.into_iter().map(|(_, owner)| owner).collect(), copies: Vec::new() }
    }

    /// As [`Parameters::of`], but a subtree that is repeated is one reused value, so each constant
    /// in it is one parameter. The parameter stands in the first of them, and has copies.
    pub fn tied(expr: &Expr, free: impl Fn(usize, f64) -> bool) -> Self {
        let nodes = expr.nodes();
        let mut leaders: Vec<usize> = (0..nodes.len()).collect();
        // A constant is in a repeated subtree exactly when the subtree of its parent is repeated.
        let parents = expr.arguments().into_iter().enumerate().filter(|(root, arguments)| {
            arguments[..nodes[*root].arity()].iter().any(|&argument| expr.constant_at(argument).is_some())
        });
        let spans: Vec<_> = parents.map(|(root, _)| expr.span(root)).collect();
        for (index, span) in spans.iter().enumerate() {
            if let Some(first) =
                spans[..index].iter().find(|first| nodes[(*first).clone()] == nodes[span.clone()])
            {
                span.clone()
                    .zip(first.clone())
                    .for_each(|(copy, original)| leaders[copy] = leaders[original]);
            }
        }
        let is_free = |position: usize| expr.constant_at(position).is_some_and(|value| free(position, value));
        let copies: Vec<usize> = (0..nodes.len()).filter(|&at| leaders[at] != at && is_free(at)).collect();
        let is_tied = |at: usize| copies.iter().any(|&copy| copy == at || leaders[copy] == at);
        let mut parameters = Self::of(expr, |position, value| free(position, value) && !is_tied(position));
        for &copy in &copies {
            let index =
                parameters.positions.iter().position(|at| *at == leaders[copy]).unwrap_or_else(|| {
                    parameters.positions.push(leaders[copy]);
                    parameters.owners.push(None);
                    parameters.positions.len() - 1
                });
            parameters.copies.push((copy, index));
        }
        parameters
    }

    /// The position of each further copy of a parameter, and that parameter's index. It is never linear.
    #[inline]
    pub fn copies(&self) -> &[(usize, usize)] {
        &self.copies
    }

    /// The present value of each parameter in `expr`.
    pub fn values(&self, expr: &Expr) -> Vec<f64> {
        self.positions.iter().filter_map(|&position| expr.constant_at(position)).collect()
    }

    /// Writes `values` into `expr`, unless one is not finite, and says whether it did.
    pub fn store(&self, expr: &mut Expr, values: &[f64]) -> bool {
        let finite = values.iter().all(|value| value.is_finite());
        if finite {
            self.positions
                .iter()
                .zip(values)
                .for_each(|(&position, &value)| expr.set_constant(position, value));
            self.copies.iter().for_each(|&(position, index)| expr.set_constant(position, values[index]));
        }
        finite
    }

    /// Where each constant stands in the formula.
    #[inline]
    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    /// How many constants there are.
    #[inline]
    pub fn count(&self) -> usize {
        self.positions.len()
    }

    /// How many of the first constants the formula is linear in, all at once.
    #[inline]
    pub fn linear(&self) -> usize {
        self.positions.len() - self.owners.len()
    }

    /// The linear constant that multiplies the term in which the other constant `index` lies.
    pub fn owner(&self, index: usize) -> Option<usize> {
        self.owners[index - self.linear()]
    }
}

/// A free constant that multiplies the whole subtree at `root`.
fn coefficient(expr: &Expr, root: usize, is_free: &impl Fn(usize) -> bool) -> Option<usize> {
    let left = || expr.span(root - 1).start - 1;
    match expr.nodes()[root] {
        Node::Op(Op::Mul) => {
            coefficient(expr, left(), is_free).or_else(|| coefficient(expr, root - 1, is_free))
        }
        Node::Op(Op::Div) => coefficient(expr, left(), is_free),
        Node::Op(Op::Neg) => coefficient(expr, root - 1, is_free),
        _ => is_free(root).then_some(root),
    }
}
