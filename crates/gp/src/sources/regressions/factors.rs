//! Products of powers of enumerated factors, found as sums for the logarithm of the target's magnitude.
//!
//! Near a pole a few rows hold nearly all the squares, so a formula that lacks one factor shows no gain from the others.
//! In logarithms every factor shows by itself.

use evolute_core::{BackendError, Expr, Op, Outer};

use super::wrappers::natural_wrappers;
use super::{Attempt, Strategy};
use crate::config::TUNING;
use crate::sources::Stream;
use crate::sparse::{Found, Goal, Pool, Scan, Stepwise, some_of};

/// The multiples of a variable in the angles that are tried.
const MULTIPLES: [f64; 2] = [1.0, 0.5];
/// The offsets that are tried in `u + c`, in spreads of `u` and with both signs. A fit reaches the right one from the nearest.
const OFFSETS: [f64; 5] = [0.3, 0.7, 1.4, 3.0, 10.0];

pub(in crate::sources) struct Factors;

impl Strategy for Factors {
    const NAME: &'static str = "factors";
    const STREAM: Stream = Stream::Factors;
    const SHARE: f64 = 0.3;
    const ADVANCE: f64 = 12.0;

    fn attempt(attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
        let hole = attempt.sample.hole();
        let kept = if attempt.number % 3 == 0 { None } else { attempt.plain_terms() };
        let beside_kept = |part: Expr| kept.iter().fold(part, |part, kept| kept.clone() + part);
        let plain = attempt.wrapped_goal(beside_kept(hole));
        let wrappers = natural_wrappers(&plain, attempt.sample);
        if attempt.number == 0 || wrappers.is_empty() || attempt.rng.chance(0.6) {
            return factorised(plain, attempt);
        }
        let wrapper = attempt.rng.pick(&wrappers).clone();
        factorised(attempt.wrapped_goal(beside_kept(wrapper)), attempt)
    }
}

/// The formulas that have a product in the hole of `goal`.
pub(super) fn factorised(goal: Goal, attempt: &mut Attempt<'_>) -> Result<Vec<Found>, BackendError> {
    let (tuning, sample, library) = (&TUNING.sparse, attempt.sample, attempt.library);
    let goal = goal.as_product(sample, *attempt.rng.pick(&[0.01, 0.1, 0.3]));
    let pool = |formulas: Vec<Expr>| Pool::of_arguments(formulas, sample);
    let variables = || (0..sample.columns.len()).map(Expr::variable);
    let one = pool(vec![Expr::constant(1.0)])?;
    let leaves = pool(variables().flat_map(|x| [x.clone(), x.pow(-1.0)]).chain([Expr::constant(1.0)]).collect())?;
    let rates = variables().chain([Expr::constant(1.0)]).flat_map(|x| MULTIPLES.map(|multiple| x.clone() * multiple));
    let rates = pool(rates.collect())?;
    let offsets = pool(OFFSETS.iter().flat_map(|&size| [size, -size]).map(Expr::constant).collect())?;
    let near = library.arguments.first(tuning.near_arguments);
    let angles = library.angles.first(tuning.near_arguments / 4);
    let scaled = some_of(&library.arguments, tuning.tuned_arguments, &mut attempt.rng).over_their_spreads(sample)?;
    let partners = [(); 2].map(|()| some_of(&library.arguments, tuning.scanned_arguments / 2, &mut attempt.rng));

    let joined = |left, join, right| Scan { join, ..Scan::products(left, right) };
    let mut usual = vec![
        Scan::products(&one, &library.arguments),
        joined(&leaves, Op::Add, &near),
        joined(&leaves, Op::Sub, &near),
        joined(&offsets, Op::Add, &scaled),
    ];
    let waves = [Op::Sin, Op::Cos].map(Outer::Function).into_iter().filter(|wave| attempt.allows(*wave));
    usual.extend(waves.map(|outer| Scan { outer, ..Scan::products(&rates, &angles) }));

    let mut stepwise = Stepwise::new(sample, &goal, &[], &mut attempt.effort, &mut attempt.rng)?;
    let mut wide_scans = partners.iter().take(usize::from(attempt.number > 0)).map(|some| {
        [Op::Add, Op::Sub].map(|join| joined(some, join, &library.arguments))
    });
    for _ in 0..tuning.most_factors {
        if stepwise.is_exact() {
            break;
        }
        if stepwise.add_best_of(&usual)? < tuning.weak_saving {
            let Some(wide) = wide_scans.next() else { break };
            if stepwise.add_best_of(&wide)? < tuning.weak_saving {
                break;
            }
        }
    }
    let found = stepwise.finish();
    attempt.settled(&goal, found)
}
