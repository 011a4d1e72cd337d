//! A parent with a new function of a small formula, whose frequency, rate or offset is the best of a grid.
//!
//! A fit finds a frequency only from within half a cycle over the range of the data, so a random start seldom does.

use std::f64::consts::TAU;

use evolute_core::{BackendError, Expr, Op, Outer, Rng};

use super::opening::Opening;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::Stream;
use crate::sparse::{Found, Pool, Scan, some_of};

#[derive(Clone, Copy)]
enum Family {
    /// `sin(w*u + phase)`
    Frequency,
    /// `sin(w*u + v + phase)`
    FrequencyBeside,
    /// `exp(k*u)` or `tanh(k*u)`
    Rate(Op),
    /// `f(u + c)` or `f(c - u)`, whose argument is positive.
    Offset(Outer),
}

const FAMILIES: [(Family, f64); 7] = [
    (Family::Frequency, 4.0),
    (Family::FrequencyBeside, 2.0),
    (Family::Rate(Op::Exp), 1.0),
    (Family::Rate(Op::Tanh), 0.3),
    (Family::Offset(Outer::Reciprocal), 1.0),
    (Family::Offset(Outer::Function(Op::Sqrt)), 1.0),
    (Family::Offset(Outer::Function(Op::Log)), 0.5),
];

pub(in crate::sources) struct InnerConstants;

impl Strategy for InnerConstants {
    const NAME: &'static str = "inner-constants";
    const STREAM: Stream = Stream::InnerConstants;
    const SHARE: f64 = 0.1;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let (sample, library) = (attempt.sample, attempt.library);
        let waves = Vec::from_iter(
            [Op::Sin, Op::Cos].map(Outer::Function).into_iter().filter(|wave| attempt.allows(*wave)),
        );
        let outers = |family: Family| match family {
            Family::Frequency | Family::FrequencyBeside => waves.clone(),
            Family::Rate(op) => vec![Outer::Function(op)],
            Family::Offset(outer) => vec![outer],
        };
        let is_allowed =
            |(family, _): &(Family, f64)| outers(*family).iter().any(|outer| attempt.allows(*outer));
        let families = Vec::from_iter(FAMILIES.into_iter().filter(is_allowed));
        if families.is_empty() {
            return Ok(Vec::new());
        }
        let Some(opening) = Opening::for_a_new_term(attempt)? else { return Ok(Vec::new()) };
        let factor = opening.factor(attempt)?;
        let rng = &mut attempt.rng;
        let family = rng.pick_weighted(&families);
        let numbers =
            |values: Vec<f64>| Pool::of_arguments(values.into_iter().map(Expr::constant).collect(), sample);
        let some = some_of(&library.arguments, TUNING.sparse.tuned_arguments, rng);
        let (left, right, join) = match family {
            Family::Frequency => {
                (numbers(frequencies(sample.rows(), rng))?, some.over_their_spreads(), Op::Mul)
            }
            Family::FrequencyBeside => {
                let tuned = some_of(&library.arguments, 2 * sample.columns.len(), rng).over_their_spreads();
                if tuned.count() == 0 {
                    return Ok(Vec::new());
                }
                let place = rng.below(tuned.count());
                let signed =
                    frequencies(sample.rows(), rng).into_iter().flat_map(|frequency| [frequency, -frequency]);
                let angles = signed.map(|frequency| tuned.formula(place).clone() * frequency);
                (Pool::of_arguments(angles.collect(), sample)?, some, Op::Add)
            }
            Family::Rate(_) => {
                let rates = geometric(0.1, 10.0, rng).flat_map(|rate| [rate, -rate]);
                (numbers(rates.collect())?, some.over_their_spreads(), Op::Mul)
            }
            Family::Offset(_) => {
                (numbers(geometric(1e-3, 2.0, rng).collect())?, some.distances_from_ends(), Op::Add)
            }
        };
        let scan =
            |outer: Outer| Scan { join, outer, factor: factor.as_ref(), ..Scan::products(&left, &right) };
        attempt.extend(&opening, &Vec::from_iter(outers(family).into_iter().map(scan)))
    }
}

/// An even grid of the frequencies that so many `rows` resolve, in radians over an argument's interquartile range.
fn frequencies(rows: usize, rng: &mut Rng) -> Vec<f64> {
    let step = TAU / (2.0 * TUNING.shapes.frequencies_per_cycle);
    let first = rng.uniform(0.5, 1.5);
    (0..TUNING.sparse.frequencies.min(rows)).map(|place| step * (first + place as f64)).collect()
}

/// A grid from `low` to `high` in steps of a factor of 2, at a random offset.
pub(super) fn geometric(low: f64, high: f64, rng: &mut Rng) -> impl Iterator<Item = f64> + use<> {
    let first = low * rng.uniform(0.0, 1.0).exp2();
    std::iter::successors(Some(first), |value| Some(2.0 * value)).take_while(move |value| *value < high)
}
