//! Subformulas beside their operands, so that a screened pair can be written out.

use evolute_core::{BackendError, Expr, Operands, Rng};

use super::Sample;
use crate::config::TUNING;

/// A value that is so much smaller than a typical one counts as 0, since subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-12;

pub(crate) struct Pool {
    formulas: Vec<Expr>,
    pub operands: Operands,
}

impl Pool {
    pub fn new(sample: &Sample<'_>) -> Self {
        Self { formulas: Vec::new(), operands: Operands::new(sample.screened_rows()) }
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
        let mut part = Self { formulas: Vec::new(), operands: Operands::new(self.operands.rows()) };
        for place in places {
            part.formulas.push(self.formulas[place].clone());
            part.operands.push(self.operands.values(place), self.operands.penalty(place));
        }
        part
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
    pub fn over_their_spreads(&self, sample: &Sample<'_>) -> Result<Self, BackendError> {
        self.remapped(sample, |sorted| vec![(0.0, spread(sorted).recip())])
    }

    /// Each formula as its distance from its least value and from its greatest, over its range.
    pub fn distances_from_ends(&self, sample: &Sample<'_>) -> Result<Self, BackendError> {
        self.remapped(sample, |sorted| {
            let (least, greatest) = (sorted[0], sorted[sorted.len() - 1]);
            vec![(least, (greatest - least).recip()), (greatest, (least - greatest).recip())]
        })
    }

    /// Each formula as `(formula - origin)*scale`, for each origin and scale that its sorted values give.
    fn remapped(
        &self,
        sample: &Sample<'_>,
        maps: impl Fn(&[f64]) -> Vec<(f64, f64)>,
    ) -> Result<Self, BackendError> {
        let mut pool = Self::new(sample);
        // The values are computed again, since float32 may not hold them at their own scale.
        let all = sample.values(&self.formulas, sample.screened_rows())?;
        for (place, (formula, values)) in self.formulas.iter().zip(all).enumerate() {
            let mut sorted = values.clone();
            sorted.sort_unstable_by(f64::total_cmp);
            for (origin, scale) in maps(&sorted).into_iter().filter(|(_, scale)| scale.is_normal()) {
                let values = values.iter().map(|value| narrowed((value - origin) * scale));
                pool.operands.push(values, self.operands.penalty(place));
                pool.formulas.push((formula.clone() - origin) * scale);
            }
        }
        Ok(pool)
    }

    pub fn into_formulas(self) -> Vec<Expr> {
        self.formulas
    }

    pub fn count(&self) -> usize {
        self.formulas.len()
    }

    pub fn formula(&self, place: usize) -> &Expr {
        &self.formulas[place]
    }

    /// Adds a `formula` that has these `values` and this `cost` in the library.
    pub fn push(&mut self, formula: Expr, values: impl IntoIterator<Item = f64>, cost: usize) {
        let penalty = (TUNING.sparse.price_per_cost * cost as f64 / self.operands.rows() as f64).exp();
        self.operands.push(values.into_iter().map(narrowed), penalty as f32);
        self.formulas.push(formula);
    }

    /// The same at a scale that suits float32.
    pub fn push_factor(&mut self, formula: Expr, values: &[f64], cost: usize) {
        let scale = typical_size(values).recip();
        self.push(formula, values.iter().map(|value| value * scale), cost);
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
    let sure = (1..=count).take_while(|&sure| expected(sure as f64) <= count as f64).last().unwrap_or(1);
    pool.part((0..pool.count()).filter(|&place| rng.chance(sure as f64 / (place + 1) as f64)))
}
