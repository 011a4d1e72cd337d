//! Additions chosen by the gradient.
//!
//! Joining a feature to a node of a fitted formula adds one column to its Jacobian, and a few dot
//! products then say how much refitting every constant would gain (the score test of statistics).
//! So dozens of features are tried at a node for the price of one fit.

use evolute_core::{Expr, Join, Node, Op, PredictedGain, Probe, Rng};

use crate::grammar::Grammar;
use crate::variation::{edit, random_node, site};

/// A random feature: a variable, a product, a function of one, or a part of `donor`.
pub(crate) fn feature(grammar: &Grammar, donor: &Expr, rng: &mut Rng) -> Expr {
    let feature = any_feature(grammar, &grammar.part(donor), rng);
    grammar.pure(feature, rng)
}

/// If the grammar keeps dimensions and `probe` adds to a part that has one, gives it new features of that dimension.
pub(crate) fn suit(
    grammar: &Grammar,
    probe: &mut Probe<'_>,
    features: &mut Vec<Expr>,
    rng: &mut Rng,
) -> Option<()> {
    const TRIED: usize = 12;
    let products = grammar.products.as_ref().filter(|_| probe.join == Join::Add)?;
    let dimension = products.dimension(&probe.expr.subtree(probe.node)).filter(|found| !found.is_pure())?;
    let first = features.len();
    for shared in probe.features.clone().take(TRIED) {
        let (product, _) = products.product(dimension, None, rng)?;
        features.push(if rng.chance(0.5) { product } else { product * features[shared].clone() });
    }
    probe.features = first..features.len();
    Some(())
}

fn any_feature(grammar: &Grammar, donor: &Expr, rng: &mut Rng) -> Expr {
    let powers = grammar.operators.has(Op::Pow) || grammar.operators.has(Op::Log);
    match rng.below(16) {
        0 => Expr::constant(1.0),
        1..=3 => grammar.variable(rng),
        4 | 5 if powers && !grammar.positive.is_empty() => {
            Expr::variable(*rng.pick(&grammar.positive)).apply(Op::Log, &[])
        }
        4..=8 => grammar.monomial(rng),
        9..=11 => grammar.wrap(grammar.tree(1, rng), rng),
        12 => grammar.tree(2 + rng.below(2), rng),
        13 => grammar.product(donor.subtree(site(donor, rng)), grammar.variable(rng), rng),
        _ => donor.subtree(site(donor, rng)),
    }
}

/// A probe of a random node of `parent`, with a run of `count` of the `total` features.
pub(crate) fn probe<'a>(
    grammar: &Grammar,
    parent: &'a Expr,
    count: usize,
    total: usize,
    rng: &mut Rng,
) -> Probe<'a> {
    let span = grammar.span(parent);
    let joinable = |position: usize, node| {
        span.contains(&position)
            && !parent.is_exponent(position)
            && !matches!(node, Node::Op(op) if op.is_comparison())
    };
    let node = random_node(parent, rng, joinable).filter(|_| rng.chance(0.85)).unwrap_or(span.end - 1);
    let first = rng.below(total - count + 1);
    let join = if rng.chance(0.5) { Join::Add } else { Join::Multiply };
    Probe {
        expr: parent,
        parameters: crate::child::parameters(parent, &grammar.form),
        node,
        join,
        features: first..first + count,
    }
}

/// The parent with the feature that promises most for its size.
pub(crate) fn child(
    grammar: &Grammar,
    probe: &Probe<'_>,
    promises: &[PredictedGain],
    features: &[Expr],
    rng: &mut Rng,
) -> Option<Expr> {
    let worth = |(promise, feature): &(&PredictedGain, &Expr)| {
        -(1.0 - promise.gain.min(0.999_999)).ln() / (feature.size() as f64 + 3.0)
    };
    let candidates =
        promises.iter().zip(&features[probe.features.clone()]).filter(|(promise, _)| promise.gain > 0.0);
    let (&PredictedGain { coefficient, .. }, feature) =
        candidates.max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
    let change = feature.clone() * coefficient;
    // Every way to multiply has the same slope where the new constant is 0.
    Some(edit(probe.expr, probe.node, |subtree| match (probe.join, feature.nodes().last(), rng.below(4)) {
        (Join::Add, ..) => subtree + change,
        (_, Some(Node::Op(Op::Log)), way) => {
            let base = feature.subtree(feature.root() - 1);
            let whole = if coefficient.abs() < 1.0 { coefficient.signum() } else { coefficient.round() };
            let exponent = if way < 2 && grammar.operators.has(Op::Pow) { coefficient } else { whole };
            let mean = grammar.spread(&base, rng).mean;
            subtree * (base / mean).pow(exponent)
        }
        (_, _, way) => {
            let mean = grammar.spread(&change, rng).mean;
            match way {
                0 if grammar.operators.has(Op::Exp) => subtree * (change - mean).apply(Op::Exp, &[]),
                1 if grammar.divides() => subtree / (change * -1.0 + (1.0 + mean)),
                2 => subtree * change / mean,
                _ => subtree * (change + (1.0 - mean)),
            }
        }
    }))
}
