//! The functions that may be put round a hole, so that a transform of its goal is regressed: `1/y`, `y**2`, `log(y)`
//! and the like.

use evolute_core::{Expr, Op};

use crate::sparse::{Goal, Sample, terms};

/// The share of the rows on which a sign must hold. Noise and a parent's faults turn some.
const LEAST_AGREEMENT: f64 = 0.75;

/// The formulas of the hole that could meet `goal`, from the hole itself and the commonest on. An exponent of 0 is to be fitted.
pub(super) fn wrappers(goal: &Goal, sample: &Sample<'_>) -> Vec<Expr> {
    let hole = || sample.hole();
    let mut wrappers = vec![hole()];
    if let Some(sign) = sign(goal, sample) {
        let positive = sample.positive(&Vec::from_iter(0..sample.columns.len()));
        let powers = positive.into_iter().map(|variable| Expr::variable(variable).pow(0.0));
        let exponential = terms::product(powers.chain([hole().apply(Op::Exp, &[])]));
        let positive = [hole().apply(Op::Sqrt, &[]), hole().pow(-0.5), exponential, hole().pow(2.0)];
        wrappers.extend(positive.map(|wrapper| sign.clone() * wrapper));
    }
    wrappers.insert(wrappers.len().min(2), hole().pow(-1.0));
    wrappers.retain(|wrapper| sample.operators.admit(sample.algebra.simplify(wrapper).nodes()));
    wrappers
}

/// The same for functions whose values have a natural scale, which is that of the table's own units. The hole must be
/// a term of the whole formula.
pub(super) fn natural_wrappers(goal: &Goal, sample: &Sample<'_>) -> Vec<Expr> {
    let largest = goal.wanted().flatten().fold(0.0, |most, y| y.abs().max(most)) / sample.target_scale;
    let bounds = [
        (Op::Log, 50.0),
        (Op::Sin, 1.01),
        (Op::Tanh, 1.01),
        (Op::Asin, 1.6),
        (Op::Acos, 3.2),
        (Op::Atan, 1.6),
    ];
    let suits =
        |(op, bound): &(Op, f64)| sample.operators.has(*op) && (0.05 * bound..*bound).contains(&largest);
    bounds
        .into_iter()
        .filter(suits)
        .map(|(op, _)| sample.hole().apply(op, &[]) * sample.target_scale)
        .collect()
}

/// Both kinds, for a hole that is a term of the whole formula.
pub(super) fn all_wrappers(goal: &Goal, sample: &Sample<'_>) -> Vec<Expr> {
    [wrappers(goal, sample), natural_wrappers(goal, sample)].concat()
}

/// A number or a product of one or two variables that has the sign which the hole needs on most rows, if there is one.
fn sign(goal: &Goal, sample: &Sample<'_>) -> Option<Expr> {
    let count = sample.columns.len();
    let singles = (0..count).map(|variable| vec![variable]);
    let pairs = (0..count).flat_map(|second| (0..second).map(move |first| vec![first, second]));
    [Vec::new()].into_iter().chain(singles).chain(pairs).find_map(|variables| {
        let agreement = |(row, wanted): (usize, Option<f64>)| {
            let signs = variables.iter().map(|&variable| sample.columns[variable][row].signum());
            wanted.map_or(0.0, f64::signum) * signs.product::<f64>()
        };
        let mean = goal.wanted().enumerate().map(agreement).sum::<f64>() / sample.rows() as f64;
        let sign = terms::product(variables.iter().copied().map(Expr::variable)) * mean.signum();
        (mean.abs() > 2.0 * LEAST_AGREEMENT - 1.0).then_some(sign)
    })
}
