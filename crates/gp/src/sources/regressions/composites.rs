//! Laws of the form `m*g(u)`, where `m` is a power law and the leaf `u` is a composite of several variables, such as a
//! ratio or a difference (Kahlmeyer and others, 2025).
//!
//! Parents suggest pairs of `m` and `u`. A pair is kept if a flexible curve of `u` fits as well as the parents do, since
//! the target then depends on the inputs only through it. Over that one leaf, the library reaches far deeper.

use evolute_core::{BackendError, Expr, Node, Op, Rng};

use super::inner_constants::geometric;
use super::wrappers::wrappers;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::data::{Magnitudes, Spacing, inputs};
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

        let few_powers = library.monomials.first(5);
        let mut powers = Vec::new();
        for family in families(sample, rng) {
            let mut stepwise = Stepwise::new(sample, &plain, &[], effort, rng)?;
            stepwise.trust_every_row();
            stepwise.add_best_of(&[Scan::products(&few_powers, &Pool::of_equals(family, sample)?)])?;
            powers.extend(stepwise.finish().into_iter().take(1));
        }
        found.splice(0..0, powers.into_iter().min_by(|a, b| a.length.total_cmp(&b.length)));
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

/// The composites in `parent`: the power laws in its sums and their ratios, and its parts that read several variables.
fn leaves(parent: &Expr, sample: &Sample<'_>) -> Vec<Expr> {
    let mut leaves = Vec::new();
    for root in terms::sum_roots(parent) {
        let sum = parent.subtree(root);
        let laws = Vec::from_iter(
            terms::terms(&sum).iter().map(|term| terms::rounded_exponents(term, sample.columns.len())),
        );
        for (place, law) in laws.iter().enumerate() {
            let over =
                |other: &Vec<i32>| Vec::from_iter(law.iter().zip(other).map(|(own, other)| own - other));
            leaves.extend(
                laws[..place].iter().map(over).chain([law.clone()]).map(|law| power_law(&reduced(law))),
            );
        }
        if root != parent.root() {
            leaves.push(terms::product(terms::factors(&sum)));
        }
    }
    leaves.retain(|leaf| inputs::read_by([leaf]).len() > 1 && leaf.size() <= TUNING.sparse.largest_composite);
    leaves
}

/// `exponents` over their greatest common divisor.
fn reduced(exponents: Vec<i32>) -> Vec<i32> {
    let divides_all = |divisor: &i32| exponents.iter().all(|exponent| exponent % divisor == 0);
    let divisor = (1..=8).rev().find(divides_all).unwrap_or(1);
    exponents.into_iter().map(|exponent| exponent / divisor).collect()
}

/// The common functions of a multiple of a power of the leaf, and their reciprocals. Each family has a grid of multiples.
fn families(sample: &Sample<'_>, rng: &mut Rng) -> Vec<Vec<Expr>> {
    let Some(mut magnitudes) = Magnitudes::of(&sample.columns[0]) else { return Vec::new() };
    let typical = magnitudes.floor_at(0.5);
    let mut multiples = Vec::new();
    for exponent in [1.0, -1.0, 2.0, -2.0] {
        let rates = geometric(0.02, 20.0, rng).flat_map(|rate| [rate, -rate]);
        multiples.extend(rates.map(|rate| Expr::variable(0).pow(exponent) * (rate / typical.powf(exponent))));
    }
    let under = |op: Op, argument: Expr| argument.apply(op, &[]);
    let s = || Expr::variable(0);
    let shapes = [
        (s() + 1.0).pow(0.5),
        under(Op::Log, s() + 1.0),
        under(Op::Exp, s()) - 1.0,
        under(Op::Exp, s()) + 1.0,
        under(Op::Tanh, s()),
        under(Op::Log, (s() + 1.0) / (Expr::constant(1.0) - s())),
    ];
    let family = |shape: &Expr| {
        let members = multiples.iter().map(|multiple| shape.substitute(|_| multiple.clone()));
        members.flat_map(|member| [member.clone().pow(-1.0), member]).collect()
    };
    shapes.iter().filter(|shape| sample.operators.admit(shape.nodes())).map(family).collect()
}

/// The common curves of the leaf, each on a grid of its constants.
fn curves(sample: &Sample<'_>, rng: &mut Rng) -> Vec<Expr> {
    let Some(spacing) = Spacing::of(sample.columns[0].clone()) else { return Vec::new() };
    let axis = Axis { column: 0, spacing };
    let motifs =
        Motif::ALL.into_iter().map(|(motif, _)| motif).filter(|motif| motif.is_allowed(sample.operators));
    motifs.flat_map(|motif| motif.curves(&axis, CURVES, rng)).collect()
}
