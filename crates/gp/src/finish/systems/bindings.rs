//! Holds constants at round values and ties them to each other, wherever that shortens the description.
//!
//! Each such constraint is linear, so the fit's covariance says what it costs in chi-squared and what digits it saves,
//! with no new fit (the ratio of Savage and Dickey).

use evolute_core::{Node, Op};

use super::shooting::Shot;
use super::system::{Binding, Entry, System};
use crate::config::TUNING;

/// A constant, what might decide it, and the price of that.
type Constraint = (usize, Binding, f64);

/// The system of `shot`, none of whose constants is bound, with the bindings that pay, and what they gain. Each row
/// counts for the share `trust`, and `may_be_one` says whether an entry's units allow it a coefficient of 1.
pub(super) fn bind(shot: &Shot, trust: f64, may_be_one: impl Fn(&Entry) -> bool) -> (System, f64) {
    let mut values = shot.system.constants();
    let mut covariance = shot.covariance(trust);
    let mut constraints = constraints(&shot.system, may_be_one);
    let mut system = shot.system.clone();
    let mut total = 0.0;
    loop {
        // It gives the constraint's miss, that one's covariance with each constant, and its variance.
        let miss = |at: usize, binding: Binding| {
            let (other, factor, goal) = match binding {
                Binding::Tied(other, factor) => (other, factor, 0.0),
                Binding::Held(goal) => (at, 0.0, goal),
                Binding::Free => unreachable!("it is no constraint"),
            };
            let with = Vec::from_iter(
                covariance[at].iter().zip(&covariance[other]).map(|(own, other)| own - factor * other),
            );
            (values[at] - factor * values[other] - goal, with[at] - factor * with[other], with)
        };
        let gain = |&(at, binding, price): &Constraint| {
            let (miss, variance, _) = miss(at, binding);
            // A round number that the data cannot tell from 0 only hides a needless term.
            let is_lost =
                matches!(binding, Binding::Held(goal) if goal != 0.0 && goal * goal < 4.0 * variance);
            let is_open = variance > 1e-12 * shot.widths[at].powi(2) * f64::EPSILON && !is_lost;
            let gain = (shot.widths[at].powi(2) / variance).ln() - miss * miss / variance - price;
            (if is_open && gain.is_finite() { gain } else { 0.0 }, at, binding)
        };
        let best = constraints.iter().map(gain).max_by(|a, b| a.0.total_cmp(&b.0));
        let Some((gain, at, binding)) = best.filter(|best| best.0 > 0.0) else { break };
        let (miss, variance, with) = miss(at, binding);
        for ((value, row), own) in values.iter_mut().zip(&mut covariance).zip(&with) {
            *value -= own * miss / variance;
            evolute_core::axpy(row, -own / variance, &with);
        }
        system.bindings[at] = binding;
        total += gain;
        let is_free = |at: usize| system.bindings[at] == Binding::Free;
        constraints.retain(|&(at, binding, _)| {
            is_free(at) && !matches!(binding, Binding::Tied(other, _) if !is_free(other))
        });
    }
    (system.at(&system.of_parameters(&values)), total)
}

fn constraints(system: &System, may_be_one: impl Fn(&Entry) -> bool) -> Vec<Constraint> {
    let tuning = &TUNING.systems;
    let places = Vec::from_iter(system.places().zip(system.constants()));
    let mut constraints = Vec::new();
    for (at, &((entry, inner), value)) in places.iter().enumerate() {
        let mut hold = |goal: f64, price: f64| constraints.push((at, Binding::Held(goal), price));
        match inner.map(|inner| entry.term.inner[inner]) {
            None if may_be_one(entry) => hold(value.signum(), tuning.unit_coefficient),
            None => {}
            Some(position) if entry.term.expr.is_exponent(position) => {
                hold((2.0 * value).round() / 2.0, tuning.round_exponent)
            }
            Some(position) => {
                hold(value.signum(), tuning.plain_inner_constant);

                let arguments = entry.term.expr.arguments();
                let is_offset = entry.term.expr.nodes().iter().zip(&arguments).any(|(node, arguments)| {
                    matches!(node, Node::Op(Op::Add | Op::Sub)) && arguments[..2].contains(&position)
                });
                if is_offset {
                    hold(0.0, tuning.plain_inner_constant);
                } else if (2.0..=4.0).contains(&value.round().abs()) {
                    hold(value.round(), tuning.whole_inner_constant);
                }
            }
        }
        for (other, &((earlier, earlier_inner), earlier_value)) in places[..at].iter().enumerate() {
            let sign = (value * earlier_value).signum();
            let is_same_equation = earlier.equation == entry.equation;
            let price = match (inner, earlier_inner) {
                _ if earlier.term.shape == entry.term.shape
                    && !is_same_equation
                    && inner == earlier_inner =>
                {
                    tuning.shared_constant
                }
                (None, None) if is_same_equation && sign < 0.0 => tuning.common_factor,
                (Some(_), Some(_)) if is_same_equation => tuning.common_factor,
                _ => continue,
            };
            constraints.push((at, Binding::Tied(other, sign), price));
        }
    }
    constraints
}
