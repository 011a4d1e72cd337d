//! Subtrees that differ only a little in their constants, which a register program can compute once.

use evolute_core::{Expr, Node};

use super::Site;
use crate::config::TUNING;

/// An earlier subtree that is nearly a copy of this one.
pub(super) fn earlier_copy(site: &Site<'_>) -> Option<Expr> {
    let span = site.genotype.span(site.root);
    let (earlier, own) = (&site.genotype.nodes()[..span.start], &site.genotype.nodes()[span]);
    let is_alike = |pair: (&Node, &Node)| match pair {
        (Node::Const(a), Node::Const(b)) => (a - b).abs() <= TUNING.forms.copy_tolerance * a.abs(),
        (a, b) => a == b,
    };
    let copy =
        earlier.windows(own.len()).find(|&other| other != own && other.iter().zip(own).all(is_alike))?;
    Some(Expr::new(copy.to_vec()))
}
