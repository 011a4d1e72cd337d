//! Sums over a common divisor, which is a polynomial.
//!
//! A divisor that passes near zero cannot be reached in small steps, since every near miss has its poles on the wrong
//! rows. But `y*divisor = dividend` is linear in both (Levy, 1959), so the divisor can be solved for. Its reciprocal is
//! then a leaf for a sparse regression, which also splits off the terms that need no divisor.

use evolute_core::{BackendError, Expr, Op, Outer};

use super::plain_terms::plain_terms;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::Stream;
use crate::sparse::{Found, Goal, Projection, exponents, monomial, terms};

/// A term of the divisor stays if its square of Student's t is above this.
const SIGNIFICANT: f64 = 16.0;
/// A relation that leaves less than this share of its pivot is exact.
const EXACT: f64 = 1e-19;
const HIGHEST_DEGREE: usize = 6;

pub(in crate::sources) struct Rational;

impl Strategy for Rational {
    const NAME: &'static str = "rational";
    const STREAM: Stream = Stream::Rational;
    const SHARE: f64 = 0.05;
    const ADVANCE: f64 = 8.0;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let sample = attempt.sample;
        if !sample.operators.divides() {
            return Ok(Vec::new());
        }
        let context = match attempt.number % 4 {
            2 => plain_terms(attempt)?.map_or_else(|| sample.hole(), |kept| kept + sample.hole()),
            3 if attempt.allows(Outer::Function(Op::Sqrt)) => sample.hole().apply(Op::Sqrt, &[]),
            _ => sample.hole(),
        };
        let mut goal = attempt.wrapped_goal(context);
        goal.weigh_by(&goal.target.clone(), 0.5);

        // The first attempt has every variable. A later one may have those of a parent, and so a higher degree.
        let mut variables = Vec::from_iter(0..sample.columns.len());
        if attempt.number > 0
            && let Some(parent) = attempt.parent()
            && attempt.rng.chance(0.7)
        {
            variables = crate::data::inputs::read_by([&parent]);
        }
        let mut most = TUNING.sparse.most_dividend_terms.min(sample.rows() / 3);
        if attempt.number > 0 {
            most = 1 + variables.len() + attempt.rng.below(most);
        }
        let monomials = polynomial_terms(&variables, most);
        attempt.effort.work += (monomials.len().pow(2) * sample.rows()) as f64 / 8e3;
        let Some(divisor) = divisor(&goal, &monomials, sample.values(&monomials, sample.rows())?) else {
            return Ok(Vec::new());
        };
        let reciprocal = divisor.pow(-1.0);
        attempt.regress(&goal, std::slice::from_ref(&reciprocal), vec![reciprocal.clone()])
    }
}

/// The monomials in `variables` of each degree from 0 up, for as long as they are at `most` so many.
fn polynomial_terms(variables: &[usize], most: usize) -> Vec<Expr> {
    let mut monomials = Vec::new();
    for degree in 0..=HIGHEST_DEGREE {
        let more = exponents(variables.len(), degree, false);
        if monomials.len() + more.len() > most {
            break;
        }
        monomials.extend(more.iter().map(|exponents| monomial(variables, exponents)));
    }
    monomials
}

/// The sum of a few `monomials`, which have these `values`, that times the goal's target is nearest to a polynomial.
fn divisor(goal: &Goal, monomials: &[Expr], values: Vec<Vec<f64>>) -> Option<Expr> {
    let times_target =
        |values: &Vec<f64>| Vec::from_iter(values.iter().zip(&goal.target).map(|(value, y)| value * y));
    let mut dividend = Projection::new(goal.target.clone());
    let products = Vec::from_iter(values.iter().map(times_target));
    for values in values {
        dividend.push(&goal.column(values));
    }
    let rests = Vec::from_iter(products.iter().map(|product| dividend.split(&dividend.split(product).0).0));

    // The pivot is the last term of the divisor. The first that makes an exact relation has no needless factor.
    let mut earlier = [(); 2].map(|()| Projection::new(goal.target.clone()));
    let mut best: Option<(usize, f64)> = None;
    for (place, (product, rest)) in products.iter().zip(&rests).enumerate() {
        let left = earlier[0].squares_beyond(rest);
        let share = left / earlier[1].squares_beyond(product);
        // Noise lets each further term gain a little.
        if best.is_none_or(|(_, least)| share < least / 4.0) {
            best = Some((place, share));
        }
        if share < EXACT {
            break;
        }
        earlier[0].push(rest);
        earlier[1].push(product);
    }
    let (pivot, share) = best.filter(|(pivot, share)| *pivot > 0 && *share < TUNING.sparse.close_ratio)?;

    let spare_rows = (goal.target.len() - dividend.basis().len() - pivot) as f64;
    let mut places = Vec::from_iter(0..pivot);
    loop {
        let mut fit = Projection::new(rests[pivot].clone());
        places.retain(|&place| fit.push(&rests[place]));
        let variance = fit.squares() * (EXACT / share).max(1.0) / spare_rows;
        let worths = fit.worths();
        let mut order = Vec::from_iter(0..places.len());
        order.sort_by(|&a, &b| worths[a].total_cmp(&worths[b]));
        let idle = order.iter().take_while(|&&at| worths[at] < SIGNIFICANT * variance).count();
        if idle == 0 {
            let others = places
                .iter()
                .zip(fit.coefficients())
                .map(|(&place, coefficient)| monomials[place].clone() * -coefficient);
            let is_short = (1..TUNING.sparse.most_divisor_terms).contains(&places.len());
            return is_short.then(|| terms::sum(others.chain([monomials[pivot].clone()])));
        }
        // Dropping them all at once could lose a term for which another stood in.
        let dropped = Vec::from_iter(order[..idle.div_ceil(3)].iter().map(|&at| places[at]));
        places.retain(|place| !dropped.contains(place));
    }
}
