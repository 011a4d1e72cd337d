//! One screening of enumerated terms against what a sum leaves.

use evolute_core::{BackendError, Enumeration, Enumerator, Expr, Family, Op, Outer, Regressand};

use super::pool::{narrowed, typical_size};
use super::{Effort, Goal, Pool, Projection, Sample, terms};
use crate::config::TUNING;

/// The phases at which a wave is tried. With the other of `sin` and `cos`, one is within 0.4 of any.
const PHASES: [f64; 3] = [0.0, 0.77, -0.77];

/// The terms `factor*(outer(left join right) + offset)`. Only those of a product have an offset, and they have no factor.
#[derive(Clone, Copy)]
pub(crate) struct Scan<'a> {
    pub left: &'a Pool,
    pub right: &'a Pool,
    pub join: Op,
    pub outer: Outer,
    pub offset: f32,
    pub factor: Option<&'a Expr>,
    /// What screens them, if not the host.
    pub device: Option<&'a dyn Enumerator>,
}

impl<'a> Scan<'a> {
    pub fn products(left: &'a Pool, right: &'a Pool) -> Self {
        Self { left, right, join: Op::Mul, outer: Outer::Plain, offset: 0.0, factor: None, device: None }
    }

    /// The few terms that explain most of what `fit` leaves of `goal`, to judge by the screened rows.
    pub(super) fn best_terms(
        &self,
        fit: &Projection,
        goal: &Goal,
        sample: &Sample<'_>,
        effort: &mut Effort,
    ) -> Result<Vec<Expr>, BackendError> {
        let tuning = &TUNING.sparse;
        let Self { left, right, join, outer, .. } = *self;
        let log_offset = goal.is_product().then_some(self.offset);
        let enumeration =
            Enumeration { left: &left.operands, right: &right.operands, join, outer, log_offset };
        let per_fit = if outer == Outer::Plain && log_offset.is_none() {
            tuning.products_per_fit
        } else {
            tuning.functions_per_fit
        };
        effort.screened += enumeration.count();
        let passes = (fit.basis().len() + 8) as f64 / 12.0 * sample.screened_rows() as f64
            / tuning.screened_rows as f64;
        effort.work += passes * (tuning.work_per_scan + enumeration.count() as f64 / per_fit);

        let regressand = regressand(fit, goal, self.factor, sample)?;
        let enumerator = self.device.unwrap_or(sample.cpu);
        let best = enumerator.screen(&enumeration, &regressand, tuning.confirmed_terms)?;
        let is_wave = matches!(outer, Outer::Function(op) if op.family() == Family::Periodic);
        let shifts = if is_wave { &PHASES[..] } else { &[0.0] };
        let terms = best
            .iter()
            .flat_map(|best| shifts.iter().map(|&shift| self.term([best.left, best.right], shift)));
        Ok(terms.collect())
    }

    pub(super) fn penalty(&self, [left, right]: [usize; 2]) -> f64 {
        f64::from(self.left.operands.penalty(left) * self.right.operands.penalty(right))
    }

    /// The term of a pair of operands, with a `shift` added to their join.
    pub(super) fn term(&self, [left, right]: [usize; 2], shift: f64) -> Expr {
        let joined = self.left.formula(left).clone().apply(self.join, &[self.right.formula(right)]);
        let shifted = if shift == 0.0 { joined } else { joined + shift };
        terms::product(self.factor.cloned().into_iter().chain([self.outer_of(shifted)]))
    }

    pub(super) fn outer_of(&self, joined: Expr) -> Expr {
        let value = match self.outer {
            Outer::Plain => joined,
            Outer::Reciprocal => joined.pow(-1.0),
            Outer::Function(op) => joined.apply(op, &[]),
        };
        if self.offset == 0.0 { value } else { value + f64::from(self.offset) }
    }

    /// The number of its terms.
    pub(super) fn count(&self) -> usize {
        self.left.count() * self.right.count()
    }
}

/// What `fit` leaves of `goal` on the screened rows, for formulas that are multiplied by `factor`.
pub(super) fn regressand(
    fit: &Projection,
    goal: &Goal,
    factor: Option<&Expr>,
    sample: &Sample<'_>,
) -> Result<Regressand, BackendError> {
    let rows = sample.screened_rows();
    let mut projection = Projection::new(fit.residual()[..rows].to_vec());
    for vector in fit.basis() {
        projection.push(&vector[..rows]);
    }
    let multipliers = multipliers(goal, factor, sample, rows)?;
    let over = |values: &[f64], size: f64| Vec::from_iter(values.iter().map(|value| narrowed(value / size)));
    Ok(Regressand {
        multipliers: over(&multipliers, typical_size(&multipliers)),
        basis: projection.basis().iter().map(|vector| over(vector, 1.0)).collect(),
        residual: over(projection.residual(), projection.squares().sqrt()),
    })
}

/// What formulas with this `factor` are multiplied by on the first so many `rows`.
pub(super) fn multipliers(
    goal: &Goal,
    factor: Option<&Expr>,
    sample: &Sample<'_>,
    rows: usize,
) -> Result<Vec<f64>, BackendError> {
    Ok(match factor {
        Some(factor) => goal.column(sample.values([factor], rows)?.remove(0)),
        None => goal.multipliers[..rows].to_vec(),
    })
}
