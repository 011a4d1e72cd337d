//! Crossover and the mutations of trees. They work on any tree, and leave tidying to the simplifier.

use evolute_core::{Expr, Node, Op, Rng, Symmetry};

use super::Grammar;
use super::exponents::round_exponent;
use crate::genome::is_fitted_exponent;

/// Where a new constant term starts. It is solved for at once, but 0 would be simplified away.
pub(crate) const SMALL_OFFSET: f64 = 1e-6;

/// The root of a random subtree that depends on the inputs, or of the whole formula.
pub(crate) fn site(expr: &Expr, rng: &mut Rng) -> usize {
    random_node(expr, rng, |_, node| {
        !matches!(node, Node::Const(_) | Node::Op(Op::Less | Op::LessEqual | Op::Equal))
    })
    .unwrap_or(expr.root())
}

/// The position of a random node among those that are `wanted`, if any is.
pub(crate) fn random_node(expr: &Expr, rng: &mut Rng, wanted: impl Fn(usize, Node) -> bool) -> Option<usize> {
    let mut positions = (0..expr.size()).filter(|&position| wanted(position, expr.nodes()[position]));
    let count = positions.clone().count();
    positions.nth(rng.below(count.max(1)))
}

/// `expr` with `edit` of the subtree at `root` in its place.
pub(crate) fn edit(expr: &Expr, root: usize, edit: impl FnOnce(Expr) -> Expr) -> Expr {
    expr.replace(root, &edit(expr.subtree(root)))
}

/// A part of `donor` in place of a part of `parent`, or added to it, or multiplying it.
pub(super) fn crossover(grammar: &Grammar, parent: &Expr, donor: &Expr, rng: &mut Rng) -> Expr {
    let graft = donor.subtree(site(donor, rng));
    match rng.below(4) {
        0 => parent.clone() + graft,
        1 => edit(parent, site(parent, rng), |subtree| grammar.combine(subtree, graft, rng)),
        _ => parent.replace(site(parent, rng), &graft),
    }
}

type Mutation = fn(&Grammar, &Expr, &mut Rng) -> Option<Expr>;

/// One random mutation of `parent`.
pub(super) fn mutate(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Expr {
    let mutations: [(Mutation, f64); 13] = [
        (toggle_offset, 1.0),
        (regrow, 1.0),
        (insert, 2.0),
        (wrap, 2.0),
        (curve, 1.5),
        (hoist, 1.5),
        (prune, 2.0),
        (change_variable, 1.0),
        (change_operator, 1.0),
        (change_exponent, 1.0),
        (perturb_constant, 0.5),
        (regroup, 0.5),
        (relocate, 1.0),
    ];
    loop {
        if let Some(child) = rng.pick_weighted(&mutations)(grammar, parent, rng) {
            return child;
        }
    }
}

/// Whether a formula in parametrised form has a constant term.
fn has_offset(expr: &Expr) -> bool {
    matches!(expr.nodes(), [.., Node::Const(_), Node::Op(Op::Add)])
}

/// `expr`, as often as not with a constant term.
pub(crate) fn maybe_offset(expr: Expr, rng: &mut Rng) -> Expr {
    if rng.chance(0.5) { expr + SMALL_OFFSET } else { expr }
}

fn toggle_offset(_: &Grammar, parent: &Expr, _: &mut Rng) -> Option<Expr> {
    Some(if has_offset(parent) { parent.subtree(parent.root() - 2) } else { parent.clone() + SMALL_OFFSET })
}

fn regrow(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    Some(parent.replace(site(parent, rng), &grammar.tree(1 + rng.below(3), rng)))
}

fn insert(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    Some(edit(parent, site(parent, rng), |subtree| {
        grammar.combine(subtree, grammar.tree(1 + rng.below(2), rng), rng)
    }))
}

fn wrap(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    Some(edit(parent, site(parent, rng), |subtree| wrapped(grammar, subtree, rng)))
}

/// A function of `subtree`, scaled to its size.
pub(crate) fn wrapped(grammar: &Grammar, subtree: Expr, rng: &mut Rng) -> Expr {
    let wrapped = grammar.wrap(subtree.clone(), rng);
    let scale = grammar.spread(&subtree, &mut rng.clone()).size() / grammar.spread(&wrapped, rng).size();
    wrapped * scale
}

fn curve(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let root = site(parent, rng);
    Some(parent.replace(root, &curved(grammar, parent.subtree(root), rng)?))
}

/// `subtree` curved a little, so that a fit starts from its values.
pub(crate) fn curved(grammar: &Grammar, subtree: Expr, rng: &mut Rng) -> Option<Expr> {
    let spread = grammar.spread(&subtree, rng);
    let rate = rng.sign() * rng.uniform(0.1, 1.0) / spread.size();
    let op = grammar.operator(rng);
    Some(match op {
        Op::Tanh if rng.chance(0.5) => (subtree * rate).apply(op, &[]) / rate,
        Op::Tanh => {
            let rate = rng.uniform(0.5, 2.0) / spread.width();
            ((subtree - spread.mean) * rate).apply(op, &[]) / rate + spread.mean
        }
        Op::Exp if rng.chance(0.5) => ((subtree * rate).apply(op, &[]) - 1.0) / rate,
        Op::Exp => (subtree / spread.mean - 1.0).apply(op, &[]) * spread.mean,
        Op::Log => (subtree * (rate / 2.0) + 1.0).apply(op, &[]) / (rate / 2.0),
        Op::Sqrt => (subtree / spread.mean * 2.0 - 1.0).apply(op, &[]) * spread.mean,
        Op::Pow => (subtree / spread.mean).pow(rng.uniform(0.8, 1.2)) * spread.mean,
        Op::Div if rng.chance(0.5) => Expr::constant(spread.mean) / (subtree / -spread.mean + 2.0),
        Op::Div => subtree.clone() / (subtree * (rate / 2.0) + 1.0),
        Op::Add => subtree + 0.01 * rate.recip(),
        Op::Mul => ((subtree + spread.mean) / (2.0 * spread.mean)).pow(2.0) * spread.mean,
        _ if is_straight_near_zero(op) => (subtree * rate).apply(op, &[]) / rate,
        _ => return None,
    })
}

/// Says whether `op` is odd and rises through zero at a finite slope, as `sin` and `erf` do.
fn is_straight_near_zero(op: Op) -> bool {
    op.properties().symmetry == Symmetry::Odd
        && (f64::MIN_POSITIVE..f64::INFINITY).contains(&op.partials([0.0; 3], 0.0)[0])
}

/// Puts one of an operator's arguments in its place.
fn hoist(_: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let root = random_node(parent, rng, |_, node| matches!(node, Node::Op(op) if !op.is_comparison()))?;
    let last = root - 1;
    let first = parent.nodes()[root].arity() > 1 && (parent.is_exponent(last) || rng.chance(0.5));
    Some(parent.replace(root, &parent.subtree(if first { parent.span(last).start - 1 } else { last })))
}

/// Puts a subtree's mean in its place.
fn prune(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let root =
        [site(parent, rng), site(parent, rng)].into_iter().min_by_key(|&root| parent.span(root).len())?;
    Some(edit(parent, root, |subtree| Expr::constant(grammar.spread(&subtree, rng).mean)))
}

fn change_variable(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let position = random_node(parent, rng, |_, node| matches!(node, Node::Var(_)))?;
    let column = parent.subtree(position).variables().next()?;
    let variable = match grammar.products.as_ref().and_then(|products| products.twin(column, rng)) {
        Some(twin) if rng.chance(0.7) => Expr::variable(twin),
        _ => grammar.variable(rng),
    };
    Some(parent.replace(position, &variable))
}

fn change_operator(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let changeable = |op: Op| !(op.is_comparison() || matches!(op, Op::Where | Op::Pow));
    let position = random_node(parent, rng, |_, node| matches!(node, Node::Op(op) if changeable(op)))?;
    let mut nodes = parent.nodes().to_vec();
    let op = grammar.operator(rng);
    if !changeable(op) || op.arity() != nodes[position].arity() || Node::Op(op) == nodes[position] {
        return None;
    }
    nodes[position] = Node::Op(op);
    Some(Expr::new(nodes))
}

/// Rounds a fitted exponent, or raises a factor to another power.
fn change_exponent(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let fitted = |position, _| is_fitted_exponent(parent, position);
    if let Some(position) = random_node(parent, rng, fitted)
        && rng.chance(0.7)
    {
        let step = *rng.pick(&[0.5, 1.0]);
        return Some(round_exponent(
            grammar,
            parent,
            position,
            |exponent| (exponent / step).round() * step,
            rng,
        ));
    }
    Some(edit(parent, site(parent, rng), |subtree| {
        let exponent = *rng.pick(&[2.0, 2.0, -1.0, 0.5, 1.5, 3.0, -2.0, -0.5]);
        let scale = grammar.spread(&subtree, rng).mean.abs().powf(1.0 - exponent);
        subtree.pow(exponent) * scale
    }))
}

/// Moves a constant far enough to leave a local optimum.
fn perturb_constant(_: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let position = random_node(parent, rng, |position, node| {
        matches!(node, Node::Const(_)) && !parent.is_exponent(position)
    })?;
    Some(perturbed(parent, position, rng))
}

/// `parent` with the constant at `position` far from where it was.
pub(crate) fn perturbed(parent: &Expr, position: usize, rng: &mut Rng) -> Expr {
    let sign = if rng.chance(0.25) { -1.0 } else { 1.0 };
    let value = parent.constant_at(position).expect("a constant") * (sign * rng.normal().exp());
    parent.replace(position, &Expr::constant(value.clamp(f64::MIN, f64::MAX)))
}

/// The same values with other brackets, from which other formulas are one edit away.
fn regroup(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let root = if rng.chance(0.5) { parent.root() } else { site(parent, rng) };
    let subtree = parent.subtree(root);
    let regrouped =
        if rng.chance(0.5) { grammar.algebra.factorise(&subtree) } else { grammar.algebra.expand(&subtree) };
    Some(parent.replace(root, &regrouped?))
}

/// Moves or copies a subtree to elsewhere in the formula, which covers rotations.
fn relocate(grammar: &Grammar, parent: &Expr, rng: &mut Rng) -> Option<Expr> {
    let root = site(parent, rng);
    let part = parent.subtree(root);
    let mean = grammar.spread(&part, rng).mean;
    let rest = if rng.chance(0.6) { parent.replace(root, &Expr::constant(mean)) } else { parent.clone() };
    Some(edit(&rest, site(&rest, rng), |subtree| match rng.below(3) {
        0 => grammar.combine(subtree, part, rng),
        1 => part,
        _ => grammar.product(subtree, part / mean, rng),
    }))
}
