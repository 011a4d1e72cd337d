//! The two terms that make a transform of the target exact, beside a polynomial or a parent's terms.
//!
//! Terms that are not needed do no harm there, since they go once the fit is exact. So no term has to show by itself.

use evolute_core::{BackendError, Expr, Op, Outer};

use super::opening::{Opening, is_plain};
use super::wrappers::all_wrappers;
use super::{Attempt, Strategy, remainder};
use crate::config::TUNING;
use crate::sources::{Generation, Stream};
use crate::sparse::{Found, Goal, Scan, Stepwise, exponents, monomial, some_of, terms};

/// The polynomial has no higher degree, even if it has room. It would come so close that no digits were left to find a term by.
const HIGHEST_DEGREE: usize = 2;
/// The exponent of a factor that all terms share is within this of a whole number.
const NEARLY_WHOLE: f64 = 0.04;
/// A term of an exact formula is only rounding if it stays below this share of the target.
const NEGLIGIBLE: f64 = 1e-8;

pub(in crate::sources) struct Completion;

impl Strategy for Completion {
    const NAME: &'static str = "completion";
    const STREAM: Stream = Stream::Completion;
    const SHARE: f64 = 0.2;
    const ADVANCE: f64 = 16.0;

    fn suits(generation: &Generation<'_>) -> bool {
        generation.may_be_exact()
    }

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let sample = attempt.sample;
        let plain = attempt.wrapped_goal(sample.hole());
        let contexts = all_wrappers(&plain, sample);
        let (round, turn) =
            (attempt.number as usize / contexts.len(), attempt.number as usize % contexts.len());
        if round % 2 == 1 && attempt.rng.chance(0.4) {
            return root_of_quadratic(attempt);
        }
        let (mut goal, terms) = match round % 4 {
            1 if turn % 2 == 0 => {
                let Some(parent) = attempt.parent() else { return Ok(Vec::new()) };
                let Opening { goal, terms } = Opening::at(&parent, parent.root(), attempt);
                (goal, terms)
            }
            1 | 3 => {
                let Some(goal) = remainder::goal(attempt)? else { return Ok(Vec::new()) };
                (goal, Vec::new())
            }
            _ => (attempt.wrapped_goal(contexts[turn].clone()), Vec::new()),
        };
        attempt.weigh_relatively(&mut goal);
        let enveloped = round == 0 || (terms.is_empty() && attempt.rng.chance(0.5));
        let found = completed(&goal, terms, enveloped, attempt)?;
        attempt.settled(&goal, found)
    }
}

/// The exact formulas `p + sqrt(s)`, where `p` is a sum of a parent's plain terms and of variables.
///
/// The square `(y - p)**2` is linear in the target times those terms, and in their products with each other. So with all
/// these as columns, it does not matter which of them belong to `p`, or what their coefficients are.
fn root_of_quadratic(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
    let sample = attempt.sample;
    let (Some(parent), true) = (attempt.parent(), attempt.allows(Outer::Function(Op::Sqrt))) else {
        return Ok(Vec::new());
    };
    let bare = |term: &Expr| sample.algebra.simplify(&terms::product(terms::factors(term)));
    let expanded = sample.algebra.expand(&parent).unwrap_or(parent);
    let mut inherited = Vec::from_iter(terms::terms(&expanded).iter().map(bare).filter(is_plain));
    inherited.sort_by_key(Expr::size);
    let mut parts = vec![Expr::constant(1.0)];
    for part in inherited.into_iter().chain((0..sample.columns.len()).map(Expr::variable)) {
        if !parts.contains(&part) && parts.len() < TUNING.sparse.most_parts_beside_root {
            parts.push(part);
        }
    }
    // From far below the target, a root reaches every row.
    let largest = sample.target.iter().fold(0.0, |most, y| y.abs().max(most));
    let beside = terms::sum(
        parts.iter().map(|part| part.clone() * 0.0).chain([Expr::constant(-3.0 * largest)]).skip(1),
    );
    let mut goal = attempt.wrapped_goal(beside + sample.hole().apply(Op::Sqrt, &[]));
    attempt.weigh_relatively(&mut goal);
    let products = (0..parts.len()).flat_map(|second| (0..=second).map(move |first| (first, second)));
    let products = products.map(|(first, second)| parts[first].clone() * parts[second].clone()).collect();
    let found = completed(&goal, products, false, attempt)?;
    let Some(exact) = found.into_iter().find(|found| found.is_exact) else { return Ok(Vec::new()) };

    let mut beside = terms::terms(&exact.context).split_off(1);
    let sizes = sample.values(&beside, sample.screened_rows())?;
    let mut matters =
        sizes.iter().map(|values| values.iter().any(|value| value.abs() > NEGLIGIBLE * largest));
    beside.retain(|_| matters.next() == Some(true));
    let beside = terms::sum(beside);
    let mut found = Vec::new();
    for sign in [1.0, -1.0] {
        let goal = attempt.wrapped_goal(beside.clone() + sample.hole().apply(Op::Sqrt, &[]) * sign);
        let again =
            Stepwise::new(sample, &goal, &exact.terms, &mut attempt.effort, &mut attempt.rng)?.pruned();
        found.extend(again);
    }
    Ok(found)
}

/// The exact formulas for `goal` that have two new terms, beside some of these `terms` and of a polynomial's. If it is
/// `enveloped`, all but the former share the power law that is nearest to the goal.
pub(super) fn completed(
    goal: &Goal,
    mut terms: Vec<Expr>,
    enveloped: bool,
    attempt: &mut Attempt<'_>,
) -> Result<Vec<Found>, BackendError> {
    let (tuning, sample, library) = (&TUNING.sparse, attempt.sample, attempt.library);
    let real = if enveloped { goal.exponents(&goal.target, &library.variables, sample) } else { None };
    let is_strict = attempt.rng.chance(0.6);
    let whole = |exponent: &f64| {
        let is_common = !is_strict || (exponent - exponent.round()).abs() < NEARLY_WHOLE;
        if is_common { terms::whole_exponent(*exponent) } else { 0 }
    };
    let powers = Vec::from_iter(real.iter().flatten().map(whole));
    let envelope = monomial(&library.variables, &powers);
    // A variable whose exponent is whole is most likely in no sum.
    let mut variables = library.variables.clone();
    variables.retain(|&at| !is_strict || powers.get(at).is_none_or(|power| *power == 0));
    let room = (sample.screened_rows() * 5 / 8).saturating_sub(terms.len() + goal.slopes().count());
    let polynomial =
        (0..=HIGHEST_DEGREE).flat_map(|degree| exponents(variables.len(), degree, false)).take(room);
    terms.extend(polynomial.map(|exponents| monomial(&variables, &exponents) * envelope.clone()));

    let rng = &mut attempt.rng;
    let [monomials, factors] =
        [&library.monomials, &library.factors].map(|pool| some_of(pool, tuning.paired_partners, rng));
    let scans = [
        (&factors, &library.monomials),
        (&monomials, &library.monomials),
        (&monomials, &library.factors),
        (&factors, &library.short_factors),
    ]
    .map(|(left, right)| Scan { factor: Some(&envelope), ..Scan::products(left, right) });
    let mut stepwise = Stepwise::new(sample, goal, &terms, &mut attempt.effort, rng)?;
    stepwise.complete(&scans)?;
    Ok(stepwise.finish())
}
