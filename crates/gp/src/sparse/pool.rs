//! Subformulas beside their operands, so that a screened pair can be written out.

use std::sync::Arc;

use evolute_core::{BackendError, Expr, Operands, Rng};

use super::Sample;
use crate::config::TUNING;

/// A value that is so much smaller than a typical one counts as 0, since subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-12;

pub(crate) struct Pool {
    members: Vec<Arc<Member>>,
    pub operands: Operands,
}

/// A formula, and its operand's values before they were narrowed to float32.
struct Member {
    formula: Expr,
    values: Vec<f64>,
}

impl Pool {
    pub fn new(sample: &Sample<'_>) -> Self {
        Self { members: Vec::new(), operands: Operands::new(sample.screened_rows()) }
    }

    /// A pool of `formulas` that are only to be multiplied, so that their scales do not matter.
    pub fn of_factors(formulas: Vec<Expr>, sample: &Sample<'_>) -> Result<Self, BackendError> {
        Self::of(formulas, sample, |pool, formula, values| {
            let cost = formula.size().isqrt();
            pool.push_factor(formula, &values, cost);
        })
    }

    /// The same with no penalties.
    pub fn of_equals(formulas: Vec<Expr>, sample: &Sample<'_>) -> Result<Self, BackendError> {
        Self::of(formulas, sample, |pool, formula, values| pool.push_factor(formula, &values, 0))
    }

    /// A pool of `formulas` as they are. None has a penalty.
    pub fn of_arguments(formulas: Vec<Expr>, sample: &Sample<'_>) -> Result<Self, BackendError> {
        Self::of(formulas, sample, |pool, formula, values| pool.push(formula, values, 0))
    }

    fn of(
        formulas: Vec<Expr>,
        sample: &Sample<'_>,
        push: fn(&mut Self, Expr, Vec<f64>),
    ) -> Result<Self, BackendError> {
        let mut pool = Self::new(sample);
        let values = sample.values(&formulas, sample.screened_rows())?;
        formulas.into_iter().zip(values).for_each(|(formula, values)| push(&mut pool, formula, values));
        Ok(pool)
    }

    /// A pool of the formulas at these `places`.
    pub fn part(&self, places: impl IntoIterator<Item = usize>) -> Self {
        let mut part = Self { members: Vec::new(), operands: Operands::new(self.operands.rows()) };
        for place in places {
            part.members.push(Arc::clone(&self.members[place]));
            part.operands.push(self.operands.values(place), self.operands.penalty(place));
        }
        part
    }

    /// The same formulas and penalties, with each operand at its formula's own scale.
    pub fn at_own_scales(&self, sample: &Sample<'_>) -> Result<Self, BackendError> {
        let mut pool = self.first(0);
        for (place, values) in sample.values(self.formulas(), sample.screened_rows())?.into_iter().enumerate()
        {
            pool.add(Member { formula: self.formula(place).clone(), values }, self.operands.penalty(place));
        }
        Ok(pool)
    }

    /// A pool of the first formulas, up to so many.
    pub fn first(&self, count: usize) -> Self {
        self.part(0..count.min(self.count()))
    }

    /// A pool of the formulas whose magnitudes stay within `limit`.
    pub fn within(&self, limit: f32) -> Self {
        self.part(
            (0..self.count()).filter(|&place| self.operands.values(place).all(|value| value.abs() <= limit)),
        )
    }

    /// Each formula over its interquartile range, so that one grid of rates suits them all.
    pub fn over_their_spreads(&self) -> Self {
        self.remapped(|sorted| vec![(0.0, spread(sorted).recip())])
    }

    /// Each formula as its distance from its least value and from its greatest, over its range.
    pub fn distances_from_ends(&self) -> Self {
        self.remapped(|sorted| {
            let (least, greatest) = (sorted[0], sorted[sorted.len() - 1]);
            vec![(least, (greatest - least).recip()), (greatest, (least - greatest).recip())]
        })
    }

    /// Each formula as `(formula - origin)*scale`, for each origin and scale that its sorted values give. The formulas
    /// must be at their own scales.
    fn remapped(&self, maps: impl Fn(&[f64]) -> Vec<(f64, f64)>) -> Self {
        let mut pool = self.first(0);
        for (place, member) in self.members.iter().enumerate() {
            let mut sorted = member.values.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            for (origin, scale) in maps(&sorted).into_iter().filter(|(_, scale)| scale.is_normal()) {
                let values = member.values.iter().map(|value| (value - origin) * scale).collect();
                let formula = (member.formula.clone() - origin) * scale;
                pool.add(Member { formula, values }, self.operands.penalty(place));
            }
        }
        pool
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Expr> {
        self.members.iter().map(|member| &member.formula)
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn formula(&self, place: usize) -> &Expr {
        &self.members[place].formula
    }

    /// An operand's values in float64.
    pub fn values(&self, place: usize) -> &[f64] {
        &self.members[place].values
    }

    /// Adds a `formula` that has these `values` and this `cost` in the library.
    pub fn push(&mut self, formula: Expr, values: Vec<f64>, cost: usize) {
        let penalty = (TUNING.sparse.price_per_cost * cost as f64 / self.operands.rows() as f64).exp();
        self.add(Member { formula, values }, penalty as f32);
    }

    fn add(&mut self, member: Member, penalty: f32) {
        self.operands.push(member.values.iter().copied().map(narrowed), penalty);
        self.members.push(Arc::new(member));
    }

    /// The same at a scale that suits float32.
    pub fn push_factor(&mut self, formula: Expr, values: &[f64], cost: usize) {
        let scale = typical_size(values).recip();
        self.push(formula, values.iter().map(|value| value * scale).collect(), cost);
    }
}

/// `value` in float32, where typical values are near 1.
pub(super) fn narrowed(value: f64) -> f32 {
    if value.abs() < NEGLIGIBLE { 0.0 } else { value as f32 }
}

fn spread(sorted: &[f64]) -> f64 {
    sorted[3 * sorted.len() / 4] - sorted[sorted.len() / 4]
}

/// A power of two near the geometric mean of the magnitudes of `values`, apart from zeros.
pub(super) fn typical_size(values: &[f64]) -> f64 {
    let exponents = values.iter().filter(|value| value.is_normal()).map(|value| value.abs().to_bits() >> 52);
    let (sum, count) = exponents.fold((0_u64, 0), |(sum, count), exponent| (sum + exponent, count + 1));
    sum.checked_div(count).map_or(1.0, |mean| f64::from_bits(mean << 52))
}

/// About `count` of the formulas of `pool`, of which the cheaper are the likelier.
pub(crate) fn some_of(pool: &Pool, count: usize, rng: &mut Rng) -> Pool {
    // The chance falls as 1 over the place, from a place that gives the right number in all.
    let expected = |sure: f64| sure * (1.0 + (pool.count() as f64 / sure).max(1.0).ln());
    let sure = (1..=count.min(pool.count()))
        .take_while(|&sure| expected(sure as f64) <= count as f64)
        .last()
        .unwrap_or(1);
    pool.part((0..pool.count()).filter(|&place| rng.chance(sure as f64 / (place + 1) as f64)))
}
