//! Finds the curve of each motif that would gain most beside, or as a factor in, a fitted formula.
//!
//! The gain is that of the score test, so it follows the rows' weights and the loss, and allows for the formula's
//! other constants.

use std::ops::Range;

use evolute_core::{Expr, Join, Node, Op, PredictedGain, Probe, Rng};

use super::motif::{Axis, Motif};
use crate::config::{Operators, TUNING};
use crate::problem::Problem;
use crate::sparse::terms::{sum, terms};

/// The factor by which a term is all but removed, while its product with a curve is tried in its place.
const FAINT: f64 = 1.0 / 65536.0;

/// A place for a curve, in the formula `rest + coefficient*factor*curve`.
pub(super) struct Host {
    /// Its constants are fitted along with the new coefficient.
    rest: Expr,
    factor: Expr,
}

impl Host {
    /// The curve is added to `formula`, which may be 0.
    pub fn beside(formula: &Expr) -> Self {
        Self::beside_times(formula, Expr::constant(1.0))
    }

    /// The curve times `factor` is added to `formula`.
    pub fn beside_times(formula: &Expr, factor: Expr) -> Self {
        Self { rest: formula.clone(), factor }
    }

    /// The curve multiplies the term of `formula` that `choose` takes out of those that read a variable.
    pub fn within(formula: &Expr, choose: impl FnOnce(&mut Vec<Expr>) -> Expr) -> Self {
        let (mut terms, offsets): (Vec<Expr>, Vec<Expr>) =
            terms(formula).into_iter().partition(|term| term.variables().next().is_some());
        if terms.is_empty() {
            return Self::beside(formula);
        }
        let factor = choose(&mut terms);
        Self { rest: sum(terms.into_iter().chain(offsets)), factor }
    }
}

/// A host with the best curve of one motif.
pub(super) struct Found {
    pub motif: Motif,
    pub formula: Expr,
    /// The share of the loss of the host's rest that it is expected to save.
    pub gain: f64,
}

/// The curves of some motifs.
#[derive(Default)]
pub(super) struct Scan {
    curves: Vec<Expr>,
    motifs: Vec<(Motif, Range<usize>)>,
}

impl Scan {
    /// Adds about `count` curves of `motif` along each of `axes`, if the `operators` can spell it.
    pub fn add(&mut self, motif: Motif, axes: &[&Axis], count: usize, operators: &Operators, rng: &mut Rng) {
        if !motif.is_allowed(operators) {
            return;
        }
        let first = self.curves.len();
        for axis in axes {
            self.curves.extend(motif.curves(axis, count, rng));
        }
        if self.curves.len() > first {
            self.motifs.push((motif, first..self.curves.len()));
        }
    }

    /// For each of `hosts`, what each motif that gains anything offers, from the greatest gain down.
    pub fn run(&self, hosts: &[Host], problem: &Problem<'_>) -> Vec<Vec<Found>> {
        if self.curves.is_empty() {
            return hosts.iter().map(|_| Vec::new()).collect();
        }
        let probed: Vec<Expr> =
            hosts.iter().map(|host| host.rest.clone() + host.factor.clone() * FAINT).collect();
        let probe = |(host, expr): (&Host, _)| {
            let is_empty = host.rest.nodes() == [Node::Const(0.0)];
            let parameters =
                if is_empty { Default::default() } else { problem.genome().searched_constants(&host.rest) };
            let node = host.rest.size() + host.factor.root();
            Probe { expr, parameters, node, join: Join::Multiply, features: 0..self.curves.len() }
        };
        let probes: Vec<Probe<'_>> = hosts.iter().zip(&probed).map(probe).collect();
        let gains = problem.evaluator.probe.probe(&probes, &self.curves);

        let operators = &problem.job.settings.operators;
        let offers = |(host, gains): (&Host, Vec<PredictedGain>)| {
            let best = |(motif, span): &(Motif, Range<usize>)| {
                let best_of = if *motif == Motif::Wave { best_wave } else { best_curve };
                let (curve, predicted) =
                    best_of(&self.curves[span.clone()], &gains[span.clone()], operators)?;
                let formula =
                    host.rest.clone() + host.factor.clone() * curve * (FAINT * predicted.coefficient);
                (predicted.gain > 0.0).then_some(Found { motif: *motif, formula, gain: predicted.gain })
            };
            let mut found: Vec<Found> = self.motifs.iter().filter_map(best).collect();
            found.sort_by(|a, b| b.gain.total_cmp(&a.gain));
            found
        };
        hosts.iter().zip(gains).map(offers).collect()
    }
}

/// `formula` with the variable at `position` held beyond the knot that gains most, as in `min(x, c)`.
pub(super) fn clamped(
    formula: &Expr,
    position: usize,
    axis: &Axis,
    problem: &Problem<'_>,
    rng: &mut Rng,
) -> Option<Expr> {
    let mut clamps = Motif::Clamp.curves(axis, TUNING.shapes.curves / 2, rng);
    clamps.retain(|clamp| problem.job.settings.operators.admit(clamp.nodes()));
    if clamps.is_empty() {
        return None;
    }
    let changes = Vec::from_iter(clamps.iter().map(|clamp| clamp.clone() - Expr::variable(axis.column)));
    let parameters = problem.genome().searched_constants(formula);
    let probe =
        Probe { expr: formula, parameters, node: position, join: Join::Add, features: 0..changes.len() };
    let gains = problem.evaluator.probe.probe(&[probe], &changes).pop()?;
    // The test gives the gain at the best multiple of the change, and a clamp makes it exactly once.
    let gain =
        |predicted: &PredictedGain| predicted.gain * (1.0 - (1.0 - predicted.coefficient.recip()).powi(2));
    let gaining = clamps.iter().zip(gains.iter().map(gain)).filter(|(_, gain)| *gain > 0.0);
    let (clamp, _) = gaining.max_by(|(_, a), (_, b)| a.total_cmp(b))?;
    Some(formula.replace(position, clamp))
}

fn best_curve(
    curves: &[Expr],
    gains: &[PredictedGain],
    operators: &Operators,
) -> Option<(Expr, PredictedGain)> {
    let allowed = curves.iter().zip(gains).filter(|(curve, _)| operators.admit(curve.nodes()));
    let (curve, predicted) = allowed.max_by(|(_, a), (_, b)| a.gain.total_cmp(&b.gain))?;
    Some((curve.clone(), *predicted))
}

/// The peak of the periodogram, as one wave with a phase. A sine and its cosine are nearly orthogonal, so their
/// gains add.
fn best_wave(
    curves: &[Expr],
    gains: &[PredictedGain],
    operators: &Operators,
) -> Option<(Expr, PredictedGain)> {
    let power = |pair: &[PredictedGain]| pair[0].gain + pair[1].gain;
    let pairs = curves.chunks(2).zip(gains.chunks(2));
    let (curves, pair) = pairs.max_by(|(_, a), (_, b)| power(a).total_cmp(&power(b)))?;
    let angle = curves[0].subtree(curves[0].root() - 1);
    let (sine, cosine) = (pair[0].coefficient, pair[1].coefficient);
    let wave = if operators.has(Op::Sin) {
        (angle + cosine.atan2(sine)).apply(Op::Sin, &[])
    } else {
        (angle - sine.atan2(cosine)).apply(Op::Cos, &[])
    };
    Some((wave, PredictedGain { gain: power(pair), coefficient: sine.hypot(cosine) }))
}
