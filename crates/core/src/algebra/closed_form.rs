//! Numbers that have a short exact spelling, such as `2/3`, `4*pi` and `1/sqrt(2*pi)`.

use std::f64::consts::PI;
use std::sync::LazyLock;

/// A closed form is `numerator/denominator * pi**pi_power`, or the square root of that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClosedForm {
    /// This is the number, which is positive.
    pub value: f64,
    /// This says how surprising it is, in nats: more for larger whole numbers, for `pi` and for a root.
    pub cost: f64,
    pub(super) numerator: f64,
    pub(super) denominator: f64,
    pub(super) pi_power: i32,
    pub(super) root: bool,
}

/// Numbers this close are one number, told apart by rounding alone.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The forms are in order of value, with the cheapest spelling of each.
static FORMS: LazyLock<Vec<ClosedForm>> = LazyLock::new(|| {
    let mut forms = Vec::new();
    for (pi_power, root, limit) in (-3..=3).flat_map(|power: i32| {
        [
            (power, false, if power == 0 { 1000 } else { 64 }),
            (power, true, if power.abs() < 2 { 8 } else { 0 }),
        ]
    }) {
        for (numerator, denominator) in (1..=limit)
            .flat_map(|top| (1..=limit / top).map(move |bottom| (f64::from(top), f64::from(bottom))))
        {
            let inner = numerator / denominator * PI.powi(pi_power);
            let cost = (numerator * denominator).ln()
                + 1.5 * f64::from(pi_power.abs())
                + if root { 3.0 } else { 0.0 };
            if cost < 8.0 && (denominator <= 64.0 || numerator == 1.0) {
                forms.push(ClosedForm {
                    value: if root { inner.sqrt() } else { inner },
                    cost,
                    numerator,
                    denominator,
                    pi_power,
                    root,
                });
            }
        }
    }
    forms.sort_by(|a, b| a.value.total_cmp(&b.value));
    let spellings = forms.chunk_by(|a, b| b.value - a.value <= ROUNDING * a.value);
    spellings.filter_map(|same| same.iter().copied().min_by(|a, b| a.cost.total_cmp(&b.cost))).collect()
});

impl ClosedForm {
    /// Returns the forms within `radius` of the magnitude of `value`.
    pub fn near(value: f64, radius: f64) -> &'static [ClosedForm] {
        let first = FORMS.partition_point(|form| form.value < value.abs() - radius);
        let forms = &FORMS[first..];
        &forms[..forms.partition_point(|form| form.value <= value.abs() + radius)]
    }

    /// Returns the form of the magnitude of `value`, if it has one.
    pub fn of(value: f64) -> Option<ClosedForm> {
        Self::near(value, ROUNDING * value.abs()).first().copied()
    }

    /// Says whether the form is a decimal with few digits, and so best written as one.
    pub(super) fn is_decimal(&self) -> bool {
        self.pi_power == 0 && !self.root && 1000.0 % self.denominator == 0.0
    }
}
