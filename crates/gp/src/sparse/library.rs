//! The pools of small formulas from which a regression's terms are joined.

use std::collections::HashSet;

use evolute_core::{BackendError, Expr};

use super::small_formulas::{self, Entry, Kind, fingerprint};
use super::{Pool, Sample, monomials};
use crate::config::TUNING;

/// The cost of `x + y`. A dearer sum is better found a term at a time, each with its coefficient.
const DEAREST_SUM: usize = 3;
/// The product of two angles within this is still reduced on vectors.
const LARGEST_ANGLE: f32 = 500.0;
/// The exponential of the sum of two exponents within this is still a normal float32.
const LARGEST_EXPONENT: f32 = 30.0;

pub(crate) struct Library {
    /// The variables that its formulas read.
    pub variables: Vec<usize>,
    /// Products of whole powers, by degree, from 1 on.
    pub monomials: Pool,
    /// The first of those.
    pub short_monomials: Pool,
    /// The same at their own scales, for sums.
    pub addends: Pool,
    /// Factors that are no monomials, by cost. No two are multiples of each other.
    pub factors: Pool,
    /// The first of those, apart from sums.
    pub short_factors: Pool,
    /// All formulas at their own scales, by cost.
    pub arguments: Pool,
    /// Those that are small enough for angles.
    pub angles: Pool,
    /// Those that are small enough for exponents.
    pub exponents: Pool,
}

impl Library {
    /// The library over these `variables`, with at most so many `arguments`.
    pub fn new(sample: &Sample<'_>, variables: Vec<usize>, arguments: usize) -> Result<Self, BackendError> {
        let leaves = Vec::from_iter(variables.iter().copied().map(Expr::variable));
        Self::over_leaves(sample, variables, &leaves, arguments)
    }

    /// The same, where all but the monomials read the variables only through some `leaves`. With fewer it reaches deeper.
    pub fn over_leaves(
        sample: &Sample<'_>,
        variables: Vec<usize>,
        leaves: &[Expr],
        arguments: usize,
    ) -> Result<Self, BackendError> {
        let tuning = &TUNING.sparse;
        let levels = small_formulas::by_cost(sample, leaves, arguments)?;
        let [mut factors, mut short_factors, mut arguments] = [(); 3].map(|()| Pool::new(sample));
        let mut seen = HashSet::new();
        for (cost, level) in levels.into_iter().enumerate() {
            for Entry { formula, values, kind, .. } in level {
                let scale = values.iter().find(|value| **value != 0.0).map_or(1.0, |first| first.recip());
                let is_factor = kind == Kind::Other || (kind == Kind::Sum && cost <= DEAREST_SUM);
                if is_factor && seen.insert(fingerprint(&values, scale)) {
                    if kind == Kind::Other && short_factors.count() < tuning.short_factors {
                        short_factors.push_factor(formula.clone(), &values, cost);
                    }
                    factors.push_factor(formula.clone(), &values, cost);
                }
                arguments.push(formula, values, cost);
            }
        }
        let monomials = monomials::pool(sample, &variables)?;
        let short_monomials = monomials.first(tuning.short_monomials);
        Ok(Self {
            variables,
            addends: short_monomials.at_own_scales(sample)?,
            short_monomials,
            monomials,
            factors,
            short_factors,
            angles: arguments.within(LARGEST_ANGLE),
            exponents: arguments.within(LARGEST_EXPONENT),
            arguments,
        })
    }
}
