//! Interval arithmetic: bounds on a formula over a box of inputs.
//!
//! Bounds are not rounded outwards, so they can be short by a few units in the last place.

use std::f64::consts::TAU;

use crate::expr::special::digamma;
use crate::{Expr, Monotonicity, Node, Op};

/// An interval holds the numbers from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// This is the least number in it.
    pub low: f64,
    /// This is the greatest number in it.
    pub high: f64,
}

impl Interval {
    /// It holds every number.
    pub const EVERYTHING: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// Returns the smallest interval that holds all of `values`.
    pub fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };
        values
            .into_iter()
            .fold(empty, |all, value| Self { low: all.low.min(value), high: all.high.max(value) })
    }

    /// Bounds `expr` where column `i` lies in `inputs[i]`. It gives nothing unless that proves every part of
    /// `expr` finite on the whole box.
    pub fn of(expr: &Expr, inputs: &[Interval]) -> Option<Self> {
        let mut stack: Vec<Interval> = Vec::with_capacity(16);
        for &node in expr.nodes() {
            let first = stack.len() - node.arity();
            let bounds = match node {
                Node::Const(value) => Self { low: value, high: value },
                Node::Var(column) => inputs[column as usize],
                Node::Op(op) => Self::apply(op, &stack[first..])?,
            };
            stack.truncate(first);
            stack.push(bounds);
        }
        stack.pop()
    }

    fn holds(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    /// Says whether it holds `phase` plus some multiple of `period`.
    fn meets(self, phase: f64, period: f64) -> bool {
        ((self.low - phase) / period).ceil() <= ((self.high - phase) / period).floor()
    }

    /// Returns where in it `lgamma` is least, by bisection on the slope. It must hold no pole.
    fn least_of_lgamma(self) -> f64 {
        // The last turn comes before 2.
        let (mut low, mut high) = (self.low, self.high.min(self.low.max(2.0)));
        // The value is flat at a turn, so half the digits of the place are enough.
        while high - low > 1e-9 * high.abs().max(1.0) {
            let middle = low.midpoint(high);
            *(if digamma(middle) < 0.0 { &mut low } else { &mut high }) = middle;
        }
        low
    }

    /// Between its turning points and poles each operator is monotonic in each argument, so its
    /// bounds are among its values at the corners and at those points.
    fn apply(op: Op, arguments: &[Interval]) -> Option<Self> {
        if let Op::Defined(defined) = op {
            return Self::of(defined.inlined(), arguments);
        }
        let a = arguments[0];
        let b = arguments[arguments.len() - 1];
        // A negative base has a power only at whole exponents.
        if op == Op::Pow && a.low < 0.0 && b.low != b.high {
            return None;
        }
        let turning = match op.properties().monotonicity {
            Monotonicity::PoleAtZero if b.holds(0.0) => return None,
            Monotonicity::Poles { first, period } if a.meets(first, period) => return None,
            Monotonicity::Monotonic
            | Monotonicity::Steps
            | Monotonicity::PoleAtZero
            | Monotonicity::Poles { .. } => [None, None],
            Monotonicity::TurnsAtZero => [a.holds(0.0).then(|| op.value([0.0, b.low, 0.0])), None],
            Monotonicity::Wave { crest, trough } => {
                [a.meets(crest, TAU).then_some(1.0), a.meets(trough, TAU).then_some(-1.0)]
            }
            Monotonicity::TurnsBetweenPoles if a.low.ceil() <= a.high.min(0.0) => return None,
            Monotonicity::TurnsBetweenPoles => [Some(op.value([a.least_of_lgamma(), 0.0, 0.0])), None],
            Monotonicity::Ripples => {
                let middle = op.value([a.low.midpoint(a.high), 0.0, 0.0]);
                let reach = 0.5 * (a.high - a.low);
                [middle - reach, middle + reach].map(|bound| Some(bound.clamp(-1.0, 1.0)))
            }
            Monotonicity::PeakAtZero => {
                let [nearest, sigma, gamma] =
                    [0, 1, 2].map(|at| 0f64.max(arguments[at].low).max(-arguments[at].high));
                let offsets = [nearest, a.high.max(-a.low)];
                let has_fixed_widths = arguments[1..].iter().all(|width| width.low == width.high);
                let [high, low] = if has_fixed_widths { offsets } else { [0.0, f64::INFINITY] }
                    .map(|offset| op.value([offset, sigma, gamma]));
                return high.is_finite().then_some(Self { low, high });
            }
            Monotonicity::PeakWhereEqual => [(a.low <= b.high && b.low <= a.high).then_some(1.0), None],
            Monotonicity::Branches if a.low == a.high => {
                return Some(arguments[if a.low == 0.0 { 2 } else { 1 }]);
            }
            Monotonicity::Branches => {
                return Some(Self::around(
                    arguments[1..].iter().flat_map(|branch| [branch.low, branch.high]),
                ));
            }
            Monotonicity::OfBody => unreachable!("only a defined operator has a body"),
        };
        let corners = [[a.low, b.low], [a.high, b.high], [a.low, b.high], [a.high, b.low]];
        let values = corners[..2 * op.arity()]
            .iter()
            .map(|&[a, b]| op.value([a, b, 0.0]))
            .chain(turning.into_iter().flatten());
        let mut finite = true;
        let bounds = Self::around(values.inspect(|value| finite &= value.is_finite()));
        finite.then_some(bounds)
    }
}
