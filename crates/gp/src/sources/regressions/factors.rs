//! Products of powers of enumerated factors, found as sums for the logarithm of the target's magnitude.
//!
//! Near a pole a few rows hold nearly all the squares, so a formula that lacks one factor shows no gain from the others.
//! In logarithms every factor shows by itself.

use evolute_core::{BackendError, Expr, Op, Outer};

use super::plain_terms::plain_terms;
use super::wrappers::natural_wrappers;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::{Generation, Stream};
use crate::sparse::{Found, Goal, Pool, Scan, Stepwise, some_of, terms, with_round_powers};

/// The multiples of a variable in the angles that are tried.
const MULTIPLES: [f64; 2] = [1.0, 0.5];
/// The offsets that are tried in `u + c`, in spreads of `u` and with both signs. A fit reaches the right one from the nearest.
const OFFSETS: [f64; 5] = [0.3, 0.7, 1.4, 3.0, 10.0];

pub(in crate::sources) struct Factors;

impl Strategy for Factors {
    const NAME: &'static str = "factors";
    const STREAM: Stream = Stream::Factors;
    const SHARE: f64 = 0.3;
    const ADVANCE: f64 = 4.0;

    fn suits(generation: &Generation<'_>) -> bool {
        generation.may_follow_a_law()
    }

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let sample = attempt.sample;
        let plain = attempt.wrapped_goal(sample.hole());
        let first_contexts = [vec![sample.hole()], natural_wrappers(&plain, sample)].concat();
        if let Some(context) = first_contexts.get(attempt.number as usize) {
            return factorised(attempt.wrapped_goal(context.clone()), attempt);
        }
        let Some(kept) = plain_terms(attempt)?.filter(|_| attempt.rng.chance(0.8)) else {
            return factorised(plain, attempt);
        };
        let remainder = attempt.wrapped_goal(kept.clone() + sample.hole());
        let wrappers = natural_wrappers(&remainder, sample);
        if wrappers.is_empty() || attempt.rng.chance(0.75) {
            return factorised(remainder, attempt);
        }
        let wrapper = attempt.rng.pick(&wrappers).clone();
        factorised(attempt.wrapped_goal(kept + wrapper), attempt)
    }
}

/// The formulas that have a product in the hole of `goal`.
fn factorised(goal: Goal, attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
    let (tuning, sample, library) = (&TUNING.sparse, attempt.sample, attempt.library);
    let goal = goal.into_product(sample, *attempt.rng.pick(&[0.01, 0.1, 0.3]));
    let pool = |formulas: Vec<Expr>| Pool::of_arguments(formulas, sample);
    let variables = || (0..sample.columns.len()).map(Expr::variable);
    let one = pool(vec![Expr::constant(1.0)])?;
    let leaves =
        pool(variables().flat_map(|x| [x.clone(), x.pow(-1.0)]).chain([Expr::constant(1.0)]).collect())?;
    let rates =
        variables().chain([Expr::constant(1.0)]).flat_map(|x| MULTIPLES.map(|multiple| x.clone() * multiple));
    let rates = pool(rates.collect())?;
    let signed = pool(variables().flat_map(|x| [x.clone(), x * -1.0]).collect())?;
    let exponents = library.exponents.first(tuning.near_arguments / 4);
    let offsets = pool(OFFSETS.iter().flat_map(|&size| [size, -size]).map(Expr::constant).collect())?;
    let near = library.arguments.first(tuning.near_arguments);
    let addends = library.addends.first(tuning.near_addends);
    let nearest = library.short_factors.first(2 * tuning.near_addends).at_own_scales(sample)?;
    let angles = library.angles.first(tuning.near_arguments / 4);
    let scaled = some_of(&library.arguments, tuning.tuned_arguments, &mut attempt.rng).over_their_spreads();
    let partners = some_of(&library.arguments, tuning.scanned_arguments / 2, &mut attempt.rng);

    let joined = |left, join, right| Scan { join, ..Scan::products(left, right) };
    let mut usual = vec![
        Scan::products(&one, &library.arguments),
        joined(&leaves, Op::Add, &near),
        joined(&leaves, Op::Sub, &near),
        joined(&addends, Op::Add, &nearest),
        joined(&addends, Op::Sub, &nearest),
    ];
    let waves = [Op::Sin, Op::Cos].map(Outer::Function).into_iter().filter(|wave| attempt.allows(*wave));
    usual.extend(waves.map(|outer| Scan { outer, ..Scan::products(&rates, &angles) }));

    if attempt.allows(Outer::Function(Op::Exp)) {
        let scan = Scan { outer: Outer::Function(Op::Exp), ..Scan::products(&signed, &exponents) };
        usual.extend([1.0, -1.0].map(|offset| Scan { offset, ..scan }));
    }
    if attempt.allows(Outer::Function(Op::Tanh)) {
        usual.push(Scan { outer: Outer::Function(Op::Tanh), ..Scan::products(&rates, &exponents) });
    }
    let without_constants = usual.clone();
    usual.push(joined(&offsets, Op::Add, &scaled));

    let mut stepwise = Stepwise::new(sample, &goal, &[], &mut attempt.effort, &mut attempt.rng)?;
    let mut wide_scans = (attempt.number > 2)
        .then(|| [Op::Add, Op::Sub].map(|join| joined(&partners, join, &library.arguments)));
    for _ in 0..tuning.most_factors {
        if stepwise.is_exact() {
            break;
        }
        // One part of a law is often in several of its factors.
        let found = pool(stepwise.terms().cloned().chain([Expr::constant(1.0)]).collect())?;
        let beside_found =
            [Op::Add, Op::Sub].map(|join| Scan { join, ..Scan::products(&found, &library.addends) });
        if stepwise.add_best_of(&[&usual[..], &beside_found].concat())? < tuning.weak_saving {
            let Some(wide) = wide_scans.take() else { break };
            if stepwise.add_best_of(&wide)? < tuning.weak_saving {
                break;
            }
        }
    }
    stepwise.complete(&without_constants)?;
    let mut found = stepwise.finish();
    for start in found.clone().iter().filter(|found| !found.is_exact).rev().take(tuning.relaxed_products) {
        found.extend(with_relaxed_bracket(&goal, &start.terms, attempt)?);
    }
    found.sort_by(|a, b| a.length.total_cmp(&b.length));
    attempt.settled(&goal, found)
}

/// The product of these `factors`, once a term in the last bracket among them has had its exponents fitted and rounded.
/// No library holds every monomial that a bracket may have.
fn with_relaxed_bracket(
    goal: &Goal,
    factors: &[Expr],
    attempt: &mut Attempt<'_>,
) -> Result<Option<Found>, BackendError> {
    let sample = attempt.sample;
    let addends =
        |factor: &Expr| sample.algebra.parametrise(factor).map_or_else(Vec::new, |sum| terms::terms(&sum));
    let Some(place) = factors.iter().rposition(|factor| addends(factor).len() == 2) else { return Ok(None) };
    let [first, second] = &addends(&factors[place])[..] else { return Ok(None) };
    // A constant that is round would not be fitted.
    let powers =
        sample.positive(&attempt.library.variables).into_iter().map(|at| Expr::variable(at).pow(1.234e-3));
    let mut factors = factors.to_vec();
    factors[place] = terms::product(powers) * 1.001_234 * first.clone() / second.clone() + 1.0;
    if !terms::factors(second).iter().all(terms::is_power_of_variable) {
        factors.push(second.clone());
    }
    let Attempt { effort, rng, .. } = attempt;
    let mut factors = Vec::from_iter(Stepwise::new(sample, goal, &factors, effort, rng)?.terms().cloned());
    if let Some(bracket) = factors.get_mut(place) {
        *bracket = terms::sum(
            addends(bracket).iter().map(|term| with_round_powers(term) * terms::coefficient(term)),
        );
    }
    Ok(Stepwise::new(sample, goal, &factors, effort, rng)?.pruned().into_iter().next())
}
