//! Laws of the form `m*g(u)`, where `m` is a power law and the leaf `u` is a composite of several variables, such as a
//! ratio or a difference (Kahlmeyer and others, 2025).
//!
//! Parents suggest pairs of `m` and `u`. A pair is kept if a flexible curve of `u` fits as well as the parents do, since
//! the target then depends on the inputs only through it. Over that one leaf, the library reaches far deeper.

use evolute_core::{BackendError, Expr, Node, Op, Rng};

use super::leaves::{best_of_families, leaves};
use super::wrappers::wrappers;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::data::Spacing;
use crate::sources::Stream;
use crate::sources::shapes::{Axis, Motif};
use crate::sparse::{
    Found, Goal, Library, Pool, Projection, Sample, Scan, Stepwise, power_law, some_of, terms,
};

/// The pairs that one attempt tests.
const PAIRS: usize = 16;
/// The degree of the flexible curve, which is a polynomial in the leaf's rank.
const DEGREE: usize = 12;
/// The curves of each motif that are tried.
const CURVES: usize = 32;

pub(in crate::sources) struct Composites;

impl Strategy for Composites {
    const NAME: &'static str = "composites";
    const STREAM: Stream = Stream::Composites;
    const SHARE: f64 = 0.15;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let tuning = &TUNING.sparse;
        let Some(pair) = best_pair(attempt)? else { return Ok(Vec::new()) };
        let sample = &attempt.sample.over(&pair)?;
        let Attempt { rng, effort, .. } = attempt;
        let library = Library::new(sample, vec![0], tuning.most_separated_arguments)?;
        effort.work += 3.0 * tuning.work_per_library;

        let goal_of = |wrapper: Expr| Goal::new(sample, Expr::variable(1) * wrapper, None, &[]);
        let plain = goal_of(sample.hole());
        let others = some_of(&library.factors, tuning.scanned_factors, rng);
        let curves = Pool::of_equals(curves(sample, rng), sample)?;
        let one = library.monomials.part([0]);
        let scans = [
            Scan::products(&library.monomials, &library.monomials),
            Scan::products(&library.monomials, &library.factors),
            Scan::products(&others, &library.factors),
            Scan::products(&one, &curves),
        ];
        let mut found = Stepwise::new(sample, &plain, &[], effort, rng)?.with_each_of_the_best(&scans)?;

        let unfitted = |wrapper: &Expr| !wrapper.nodes().contains(&Node::Op(Op::Exp));
        let wrappers = Vec::from_iter(wrappers(&plain, sample).into_iter().filter(unfitted));
        let goal = goal_of(rng.pick(&wrappers).clone());
        let mut stepwise = Stepwise::new(sample, &goal, &[], effort, rng)?;
        stepwise.grow(&library, tuning.separated_steps)?;
        let sums = stepwise.finish();
        found.splice(0..0, sums.into_iter().take(1));

        found.splice(0..0, best_of_families(&Expr::variable(0), &library, &plain, sample, effort, rng)?);
        found
            .iter_mut()
            .for_each(|found| found.formula = found.formula.substitute(|leaf| pair[leaf].clone()));
        Ok(found)
    }
}

/// The leaf and the power law that pass the test best, if any do.
fn best_pair(attempt: &mut Attempt<'_>) -> Result<Option<[Expr; 2]>, BackendError> {
    let sample = attempt.sample;
    let parents = Vec::from_iter((0..TUNING.sparse.donors).filter_map(|_| attempt.parent()));
    let leaves = Vec::from_iter(parents.iter().flat_map(|parent| leaves(parent, sample)));
    let laws = parents
        .iter()
        .flat_map(terms::terms)
        .map(|term| power_law(&terms::rounded_exponents(&term, sample.columns.len())));
    let laws = Vec::from_iter(laws.chain([Expr::constant(1.0)]));
    if leaves.is_empty() {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for _ in 0..PAIRS {
        let pair = [attempt.rng.pick(&leaves).clone(), attempt.rng.pick(&laws).clone()];
        if !pairs.contains(&pair) {
            pairs.push(pair);
        }
    }
    attempt.effort.work += TUNING.sparse.work_per_parent * pairs.len() as f64;
    let values = sample.values(pairs.iter().flatten(), sample.rows())?;
    let losses = values.chunks(2).map(|pair| loss_of_any_curve(&pair[0], &pair[1], sample));
    let generation = attempt.generation;
    let to_match = generation.parents.overall.best().map_or(0.0, |best| best.loss);
    let most = (TUNING.sparse.composite_slack * to_match)
        .max(TUNING.sparse.composite_share * generation.problem.evaluator.scale.baseline);
    let passing = Vec::from_iter(pairs.into_iter().zip(losses).filter(|(_, loss)| *loss < most));
    Ok(if passing.is_empty() { None } else { Some(attempt.rng.pick(&passing).0.clone()) })
}

/// The loss of a `power_law` times a polynomial in the rank of a `leaf`. The leaf and its reciprocal are terms too, for the ends.
fn loss_of_any_curve(leaf: &[f64], power_law: &[f64], sample: &Sample<'_>) -> f64 {
    if !leaf.iter().chain(power_law).all(|value| value.is_finite()) {
        return f64::INFINITY;
    }
    let mut sorted = leaf.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let rank =
        |value: &f64| 2.0 * sorted.partition_point(|other| other < value) as f64 / sorted.len() as f64 - 1.0;
    let ranks = Vec::from_iter(leaf.iter().map(rank));
    let times = |a: &[f64], b: &[f64]| Vec::from_iter(a.iter().zip(b).map(|(a, b)| a * b));
    let mut fit = Projection::new(times(&sample.target, &sample.roots));
    let mut column = times(power_law, &sample.roots);
    fit.push(&times(&column, leaf));
    fit.push(&times(&column, &Vec::from_iter(leaf.iter().map(|value| value.recip()))));
    for _ in 0..=DEGREE.min(sample.rows() / 8) {
        fit.push(&column);
        column = times(&column, &ranks);
    }
    fit.squares() / sample.roots.iter().map(|root| root * root).sum::<f64>()
}

/// The common curves of the leaf, each on a grid of its constants.
fn curves(sample: &Sample<'_>, rng: &mut Rng) -> Vec<Expr> {
    let Some(spacing) = Spacing::of(sample.columns[0].clone()) else { return Vec::new() };
    let axis = Axis { column: 0, spacing };
    let motifs =
        Motif::ALL.into_iter().map(|(motif, _)| motif).filter(|motif| motif.is_allowed(sample.operators));
    motifs.flat_map(|motif| motif.curves(&axis, CURVES, rng)).collect()
}
