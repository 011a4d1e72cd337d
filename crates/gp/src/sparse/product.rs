//! A product of powers, which a regression finds as a sum of the logarithms of magnitudes.
//!
//! Logarithms lose the signs. So the exponents are rounded where they can be, and the signs are then matched to the goal's.

use evolute_core::{Expr, Op, reference};

use super::{Goal, Projection, Sample, terms};

/// An exponent within this of a multiple of a half is rounded to it.
const NEARLY_ROUND: f64 = 0.12;
/// The rows on which signs and the coefficient are matched.
const MATCHED_ROWS: usize = 32;

/// What a goal needs beside its columns if its hole holds a product.
#[derive(Clone)]
pub(super) struct Product {
    /// What the hole has to be on each row that counts.
    wanted: Vec<Option<f64>>,
    /// A number and the variables, whose powers every fit has, each with its column.
    bases: Vec<(Expr, Vec<f64>)>,
}

/// One factor, with the values of its base on the matched rows.
struct Power {
    base: Expr,
    exponent: f64,
    values: Vec<f64>,
}

impl Product {
    /// The product for a `goal` that is in logarithms already.
    pub fn new(wanted: Vec<Option<f64>>, goal: &Goal, sample: &Sample<'_>) -> Self {
        let column = |values: &Vec<f64>| {
            let logs = values.iter().map(|value| (value.abs() + f64::MIN_POSITIVE).ln());
            Vec::from_iter(logs.zip(&goal.multipliers).map(|(log, multiplier)| log * multiplier))
        };
        let mut bases = vec![(Expr::constant(1.0), goal.multipliers.clone())];
        bases.extend(
            sample.columns.iter().enumerate().map(|(at, values)| (Expr::variable(at), column(values))),
        );
        let mut projection = Projection::new(goal.target.clone());
        for slope in goal.slopes() {
            projection.push(slope);
        }
        bases.retain(|(_, column)| projection.push(column));
        Self { wanted, bases }
    }

    pub fn columns(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.bases.iter().map(|(_, column)| column)
    }

    /// The product of its own bases and then of `factors`, to these `exponents`.
    pub fn formula(&self, factors: &[&Expr], exponents: &[f64], sample: &Sample<'_>) -> Expr {
        let counted =
            self.wanted.iter().enumerate().filter_map(|(row, &wanted)| Some((sample.point(row), wanted?)));
        let (points, wanted): (Vec<Vec<f64>>, Vec<f64>) = counted.take(MATCHED_ROWS).unzip();
        let values =
            |formula: &Expr| Vec::from_iter(points.iter().map(|point| reference::value(formula, point)));

        let bases = self.bases.iter().map(|(base, _)| base).chain(factors.iter().copied());
        let powers = bases
            .zip(exponents)
            .map(|(base, &exponent)| Power {
                base: base.clone(),
                exponent: rounded(exponent),
                values: values(base),
            })
            .filter(|power| power.exponent != 0.0 && power.base.variables().next().is_some());
        let (round, real): (Vec<Power>, Vec<Power>) =
            powers.partition(|power| (2.0 * power.exponent).fract() == 0.0);
        let (mut whole, mut under_root): (Vec<Power>, Vec<Power>) =
            round.into_iter().partition(|power| power.exponent.fract() == 0.0);
        while let Some(place) = (0..whole.len()).find(|&place| has_wrong_signs(&whole, place, &wanted)) {
            under_root.push(whole.remove(place));
        }

        let mut factors = Vec::from_iter(whole.into_iter().map(|power| power.base.pow(power.exponent)));
        let unsigned = |base: Expr| {
            let values = values(&base);
            match values.iter().filter(|value| **value < 0.0).count() {
                0 => base,
                negative if negative == values.len() => base * -1.0,
                _ => base.apply(Op::Abs, &[]),
            }
        };
        factors.extend(real.into_iter().map(|power| unsigned(power.base).pow(power.exponent)));
        let square = terms::product(under_root.into_iter().map(|power| power.base.pow(2.0 * power.exponent)));
        factors.push(unsigned(square).pow(0.5));
        let product = terms::product(factors);

        let mut ratios =
            Vec::from_iter(wanted.iter().zip(values(&product)).map(|(wanted, value)| wanted / value));
        ratios.sort_by(f64::total_cmp);
        product * ratios.get(ratios.len() / 2).copied().unwrap_or(1.0)
    }
}

fn rounded(exponent: f64) -> f64 {
    let half = (2.0 * exponent).round() / 2.0;
    if (half - exponent).abs() < NEARLY_ROUND { half } else { exponent }
}

/// Whether the signs of a product of whole `powers` would match those that are `wanted` better if the one at `place` had none.
fn has_wrong_signs(powers: &[Power], place: usize, wanted: &[f64]) -> bool {
    let sign = |power: &Power, row: usize| power.values[row].signum().powi(power.exponent as i32);
    let (mut with, mut without) = (0.0, 0.0);
    for (row, wanted) in wanted.iter().enumerate() {
        let agreement = wanted.signum() * powers.iter().map(|power| sign(power, row)).product::<f64>();
        with += agreement;
        without += agreement * sign(&powers[place], row);
    }
    f64::abs(without) > f64::abs(with) + 0.4 * wanted.len() as f64
}
