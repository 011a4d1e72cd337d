//! Additions chosen by the gradient.
//!
//! Joining a feature to a node of a fitted formula adds one column to its Jacobian, and a few dot
//! products then say how much refitting every constant would gain (Rao's score test).
//! So dozens of features are tried at a node for the price of one fit.

use evolute_core::{BackendError, Expr, Join, Node, Op, OwnedData, PredictedGain, Probe, Rng};
use rayon::prelude::*;

use super::{Generation, Source, Stream};
use crate::config::TUNING;
use crate::problem::{Child, Problem};
use crate::variation::Grammar;
use crate::variation::trees::{edit, random_node, site};

pub(super) struct Probes;

impl Source for Probes {
    const NAME: &'static str = "probes";
    type State = ();

    fn prepare(_: &Problem<'_>, _: &OwnedData) -> Self {
        Self
    }

    fn propose(&self, generation: &Generation<'_>, (): &mut ()) -> Result<Vec<Child>, BackendError> {
        let Generation { problem, grammar, .. } = *generation;
        let Some(best) = generation.parents.overall.best() else { return Ok(Vec::new()) };
        let usual = TUNING.sources.probes * problem.scale.isqrt();
        let count = generation.allowance(Self::NAME, usual, TUNING.budget.fits_per_probe);
        let feature = |slot| {
            let rng = &mut generation.stream(Stream::Features, slot);
            let feature = random_feature(grammar, &grammar.part(generation.parent(rng)), rng);
            grammar.pure(feature, rng)
        };
        let shared = (TUNING.sources.features_made_per_probe * count).max(TUNING.sources.features_per_probe);
        let mut features: Vec<Expr> = (0..shared).into_par_iter().map(feature).collect();
        let mut streams: Vec<Rng> = (0..count).map(|slot| generation.stream(Stream::Probes, slot)).collect();
        let mut probes = Vec::with_capacity(count);
        for rng in &mut streams {
            let mut probe = random_probe(grammar, generation.parent(rng), shared, rng);
            give_features_of_its_dimension(grammar, &mut probe, &mut features, rng);
            probes.push(probe);
        }
        // A hole's arguments may hold constants, which differ little from one parent to another.
        let over_columns = grammar.genome.over_columns(&features, &best.expr, grammar.hole);
        let gains = problem.evaluator.probe.probe(&probes, &over_columns);
        let child = |(probe, gains, rng): (&Probe<'_>, Vec<PredictedGain>, &mut Rng)| {
            generation.admit(&with_best_feature(grammar, probe, &gains, &features, rng)?, rng)
        };
        Ok((&probes, gains, &mut streams).into_par_iter().filter_map(child).collect())
    }
}

/// A variable, a product, a function of one, or a part of `donor`.
fn random_feature(grammar: &Grammar, donor: &Expr, rng: &mut Rng) -> Expr {
    // A logarithm stands for a power of its variable, or for itself.
    let has_logs = grammar.operators.has(Op::Pow) || grammar.operators.has(Op::Log);
    match rng.below(16) {
        0 => Expr::constant(1.0),
        1..=3 => grammar.variable(rng),
        4 | 5 if has_logs && !grammar.positive.is_empty() => {
            Expr::variable(*rng.pick(&grammar.positive)).apply(Op::Log, &[])
        }
        4..=8 => grammar.monomial(rng),
        9..=11 => grammar.wrap(grammar.tree(1, rng), rng),
        12 => grammar.tree(2 + rng.below(2), rng),
        13 => grammar.product(donor.subtree(site(donor, rng)), grammar.variable(rng), rng),
        _ => donor.subtree(site(donor, rng)),
    }
}

/// A probe of a random node of `parent`, with a random run of the first `shared` features.
fn random_probe<'a>(grammar: &Grammar, parent: &'a Expr, shared: usize, rng: &mut Rng) -> Probe<'a> {
    let span = grammar.span(parent);
    let joinable = |position: usize, node| {
        span.contains(&position)
            && !parent.is_exponent(position)
            && !matches!(node, Node::Op(op) if op.is_comparison())
    };
    let node = match random_node(parent, rng, joinable) {
        Some(node) if rng.chance(0.85) => node,
        _ => span.end - 1,
    };
    let count = TUNING.sources.features_per_probe;
    let first = rng.below(shared - count + 1);
    let join = if rng.chance(0.5) { Join::Add } else { Join::Multiply };
    let parameters = grammar.genome.searched_constants(parent);
    Probe { expr: parent, parameters, node, join, features: first..first + count }
}

/// If the grammar keeps dimensions and `probe` adds to a part that has one, gives it new features of that dimension.
fn give_features_of_its_dimension(
    grammar: &Grammar,
    probe: &mut Probe<'_>,
    features: &mut Vec<Expr>,
    rng: &mut Rng,
) {
    let (Some(products), Join::Add) = (&grammar.products, probe.join) else { return };
    let Some(dimension) = products.dimension(&probe.expr.subtree(probe.node)) else { return };
    if dimension.is_pure() {
        return;
    }
    let first = features.len();
    for shared in probe.features.clone().take(TUNING.sources.dimensional_features_per_probe) {
        let Some((product, _)) = products.product(dimension, None, rng) else { return };
        features.push(if rng.chance(0.5) { product } else { product * features[shared].clone() });
    }
    probe.features = first..features.len();
}

/// The probed parent with the feature that gains most for its size, if any gains.
fn with_best_feature(
    grammar: &Grammar,
    probe: &Probe<'_>,
    gains: &[PredictedGain],
    features: &[Expr],
    rng: &mut Rng,
) -> Option<Expr> {
    let worth = |(predicted, feature): &(&PredictedGain, &Expr)| {
        -(1.0 - predicted.gain.min(0.999_999)).ln() / (feature.size() as f64 + 3.0)
    };
    let gaining =
        gains.iter().zip(&features[probe.features.clone()]).filter(|(predicted, _)| predicted.gain > 0.0);
    let (predicted, feature) = gaining.max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
    let way = rng.below(4);
    Some(edit(probe.expr, probe.node, |subtree| match probe.join {
        Join::Add => subtree + feature.clone() * predicted.coefficient,
        Join::Multiply => multiplied(grammar, subtree, feature, predicted.coefficient, way, rng),
    }))
}

/// `subtree` times about `1 + coefficient*feature`, in one of four ways that have the same slope where the
/// coefficient is 0.
fn multiplied(
    grammar: &Grammar,
    subtree: Expr,
    feature: &Expr,
    coefficient: f64,
    way: usize,
    rng: &mut Rng,
) -> Expr {
    if feature.nodes().last() == Some(&Node::Op(Op::Log)) {
        let base = feature.subtree(feature.root() - 1);
        let whole = if coefficient.abs() < 1.0 { coefficient.signum() } else { coefficient.round() };
        let exponent = if way < 2 && grammar.operators.has(Op::Pow) { coefficient } else { whole };
        let mean = grammar.spread(&base, rng).mean;
        return subtree * (base / mean).pow(exponent);
    }
    let change = feature.clone() * coefficient;
    let mean = grammar.spread(&change, rng).mean;
    match way {
        0 if grammar.operators.has(Op::Exp) => subtree * (change - mean).apply(Op::Exp, &[]),
        1 if grammar.operators.divides() => subtree / (change * -1.0 + (1.0 + mean)),
        2 => subtree * change / mean,
        _ => subtree * (change + (1.0 - mean)),
    }
}
